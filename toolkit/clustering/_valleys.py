"""How far the density falls between two clusters, in standard errors of a Poisson count."""

import math

import numpy as np
from scipy.spatial import KDTree

from proxcert.clustering._sample import probes
from proxcert.model.arrays import Floats
from proxcert.model.jit import kernel, n_threads

BORDER = 32  # the strongest edges between two clusters, among which the pass is sought
_SUMMITS = 48
_SCALES = (4, 8, 16, 32, 64, 128)  # observations in a ball
_RIDGE = 0.1  # of the largest variance


def summits(points: Floats, masses: Floats) -> Floats:
    """Where a cluster's peak is sought: some of its points, and last the most central one."""
    central = np.linalg.norm(points - np.average(points, axis=0, weights=masses), axis=1).argmin()
    return points[np.append(probes(len(points), _SUMMITS), central)]


def in_space(
    index: KDTree, masses: Floats, first: Floats, second: Floats, border: Floats, size: float
) -> float:
    """Compare counts in equal balls, at the lower peak and at the highest pass, at the best scale.

    Parameters
    ----------
    index, masses
        The observations that are counted.
    first, second
        Each cluster's `summits`.
    border : ndarray of shape (2, m, p)
        The ends of edges between the two.
    size
        The observations in the smaller cluster, which bound the scale.
    """
    scales = np.array([k for k in _SCALES if k <= min(size, index.n - 1)])
    if not scales.size:
        return 0.0
    groups = [first, second, *border, border.mean(axis=0)]
    stops = np.cumsum([len(group) for group in groups[:-1]])
    distances, rows = index.query(
        np.concatenate(groups), min(3 * scales[-1], index.n), workers=n_threads()
    )
    weights = masses[rows] / np.average(masses[rows], weights=masses[rows])
    weights[distances == 0], squares = (
        0,
        np.square(distances),
    )  # a point is no evidence for its own place
    spreads = np.split(np.cumsum(squares, axis=1)[:, scales] / scales, stops)[:2]
    widths = 3 * np.maximum(*(np.quantile(each[:-1], 0.1, axis=0) for each in spreads))
    *peaks, here, there, between = np.split(np.sqrt(_counts(squares, weights, widths)), stops)
    peak = np.minimum(*(np.maximum(np.quantile(c[:-1], 0.9, axis=0), c[-1]) for c in peaks))
    saddle = np.minimum(between, np.minimum(here, there)).max(axis=0)
    return max(2 * float((peak - saddle).max()), 0.0)


@kernel
def _counts(squares: Floats, weights: Floats, widths: Floats) -> Floats:
    """Epanechnikov's kernel, summed over each row's sorted squared distances, at each width."""
    counts = np.zeros((len(squares), len(widths)))
    for i in range(len(squares)):
        for s, width in enumerate(widths):
            for j in range(np.searchsorted(squares[i], width)):
                counts[i, s] += weights[i, j] * (1 - squares[i, j] / width)
    return counts


def on_a_line(points: Floats, masses: Floats, n_first: int) -> float:
    """The deepest valley along the ridge regression that tells the first points from the others.

    Each point is placed by the fit that leaves it out. Otherwise, any split of wide data would
    open a valley.
    """
    X, y = points - points.mean(axis=0), (np.arange(len(points)) >= n_first).astype(float)
    y -= y.mean()
    X /= np.abs(X).max() or 1
    gram = X @ X.T if len(X) < X.shape[1] else X.T @ X
    ridge = _RIDGE * np.linalg.eigvalsh(gram)[-1] or 1
    inverse = np.linalg.inv(gram + ridge * np.eye(len(gram)))
    if len(X) < X.shape[1]:
        leverage, fitted = 1 - ridge * inverse.diagonal(), y - ridge * (inverse @ y)
    else:
        leverage, fitted = ((X @ inverse) * X).sum(axis=1), X @ (inverse @ (y @ X))
    order = np.argsort(places := (fitted - leverage * y) / (1 - leverage))
    masses = masses[order] / np.average(masses, weights=masses)
    steps = np.unique(np.append(0, 1.3 ** np.arange(math.log(len(y), 1.3)))).astype(np.int64)
    left, right = (
        np.unique(np.minimum(np.append(steps, n), n - 1)) for n in (n_first, len(y) - n_first)
    )
    knots = np.concatenate([n_first - 1 - left[::-1], n_first + right])
    return _scan(places[order][knots], (np.cumsum(masses) - masses / 2)[knots], len(left))


@kernel
def _scan(places: Floats, below: Floats, border: int) -> float:
    """The best interval across the border that is thinner than an interval on each side of it."""
    best, total = -np.inf, below[-1] - below[0]
    for i in range(1, border):
        for j in range(border, len(places) - 1):
            count, width = below[j] - below[i], places[j] - places[i]
            left = right = -np.inf
            for s in range(i):
                beside = below[i] - below[s], places[i] - places[s]
                left = max(left, _deviance(count, width, *beside, total))
            for s in range(j + 1, len(places) if left > best else 0):
                beside = below[s] - below[j], places[s] - places[j]
                right = max(right, _deviance(count, width, *beside, total))
            best = max(best, min(left, right))
    return best


@kernel
def _deviance(count: float, width: float, beside: float, its_width: float, total: float) -> float:
    """The root deviance from one common rate, less what a scan of that scale finds by chance."""
    its_width = max(its_width, 1e-9 * width)
    if count * its_width >= beside * width:
        return -np.inf
    rate = (count + beside) / (width + its_width)
    half = count * math.log(count / (width * rate)) + beside * math.log(beside / (its_width * rate))
    return math.sqrt(max(2 * half, 0)) - math.sqrt(2 + 2 * math.log(total / (count + beside)))
