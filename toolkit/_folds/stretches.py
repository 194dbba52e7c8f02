"""Folds that hide whole stretches of a series, or whole tiles of a picture.

Where noise is correlated, the neighbours of a hidden point give its noise away, and the least λ
seems to predict best. So a fold hides stretches that outlast the correlation, and scores only
their insides. This is Racine's hv-block cross-validation (Journal of Econometrics 99, 2000).

Stretches are no longer than the correlation asks for, since one that hides a whole feature of the
signal makes every λ look alike.
"""

import math
from collections.abc import Mapping

import numpy as np

from proxcert._folds.lattice import Lattice
from proxcert.model import SumOfNorms
from proxcert.model.arrays import Floats, Mask

# A stretch is this many correlation lengths long, and so is the side of a tile. A tile hides far
# more for its side. Both were chosen on simulated steps, trends and pictures.
_STRETCH_IN_LENGTHS = 14
_TILE_IN_LENGTHS = 4
_LEAST_STRETCH = 5  # as a weak correlation cannot be told from none in a short series
_OUTLYING = 4.0  # times the median absolute difference: a jump of the signal, and no noise
_CORRELATIONS = np.linspace(0, 0.99, 100)


def stretch_splits(
    problem: SumOfNorms, lattices: Mapping[str, Lattice], n_folds: int, rng: np.random.Generator
) -> list[tuple[Mask, Mask]]:
    """Each fold's entries to train on and to score, given the lattice on "rows" or "columns"."""
    n, p = problem.X.shape
    sides = [lattices.get("rows"), lattices.get("columns")]
    rows = sides[0].nodes if sides[0] else np.arange(n)
    columns = sides[1].nodes if sides[1] else np.arange(p)
    entries = np.add.outer(rows * p, columns)  # the places in X.ravel(), with all the axes
    values = np.where(problem.missing, np.nan, problem.loss._stabilized(problem.X)).take(entries)

    # The order of the differences along each axis; 0 if it only counts channels or series.
    orders = [
        order for side in sides for order in ([side.order] * side.nodes.ndim if side else [0])
    ]
    is_series = np.count_nonzero(orders) == 1
    turns = np.zeros(entries.shape, int)
    is_inside = np.ones(entries.shape, bool)
    n_ordered = 0
    for axis, places in enumerate(np.indices(entries.shape, sparse=True)):
        if not orders[axis]:
            turns += places  # so that no fold hides a place in all channels
            continue
        correlation = _noise_correlation(np.moveaxis(values, axis, 0), orders[axis])
        length = _length(correlation, entries.shape[axis], n_folds, is_series)
        stretches, within = np.divmod(places + rng.integers(length), length)
        margin = max(length - 3, 0) // 3 if is_series else length // 3
        is_inside &= (within >= margin) & (within < length - margin)
        # With five folds, one fold's tiles are a knight's move apart, and so never touch.
        turns += (1 + n_ordered % (n_folds - 1)) * stretches
        n_ordered += 1

    in_table_order = np.argsort(entries.ravel())
    folds = (turns % n_folds).take(in_table_order).reshape(n, p)
    is_scored = is_inside.take(in_table_order).reshape(n, p)
    return [(folds != k, (folds == k) & is_scored) for k in range(n_folds)]


def _length(correlation: float, size: int, n_folds: int, is_series: bool) -> int:
    """Of a stretch, or of a tile's side, on an axis of this size."""
    correlation_length = -1 / math.log(correlation) if correlation else 0
    if is_series:
        wanted = max(_STRETCH_IN_LENGTHS * correlation_length, _LEAST_STRETCH)
    else:
        wanted = _TILE_IN_LENGTHS * correlation_length
    most = min(math.sqrt(size), size / n_folds)  # so that each fold has several, and none is empty
    return max(round(min(wanted, most)), 1)


def _noise_correlation(values: Floats, order: int) -> float:
    """From one place to the next along the first axis, taking the noise as autoregressive.

    Differences remove the signal. Under a correlation ρ, those over two places then have a larger
    variance than those over one: by ``1 + ρ`` for first differences, and by
    ``(1 + ρ)(3 − ρ²)/(3 − ρ)`` for second ones.
    """
    order = min(order, 2)
    near, far = (_difference_variance(values, order, lag) for lag in (1, 2))
    if not near:
        return 0.0
    ratios = 1 + _CORRELATIONS
    if order == 2:
        ratios *= (3 - _CORRELATIONS**2) / (3 - _CORRELATIONS)
        ratios = np.maximum.accumulate(ratios)  # it peaks a little before ρ = 1
    return float(np.interp(far / near, ratios, _CORRELATIONS))


def _difference_variance(values: Floats, order: int, lag: int) -> float:
    """Without the signal's jumps."""
    for _ in range(order):
        values = values[lag:] - values[:-lag]
    sizes = np.abs(values[~np.isnan(values)])
    if not sizes.any():
        return 0.0
    usual = np.median(sizes[sizes > 0])
    return float(np.mean(sizes[sizes <= _OUTLYING * usual] ** 2))
