"""Random problems for each of the structured routes, stated in roundabout ways."""

import numpy as np
from scipy import sparse

import proxcert as pc


def differences(n, rng, cycles=True):
    """Scaled and flipped differences, with parallel, empty and weightless rows, and a lone node."""
    ends = np.array([[i, rng.integers(max(i - 3, 0), i)] for i in range(1, n - rng.integers(2))])
    if cycles:
        extra = rng.integers(len(ends), size=(n, 2))
        ends = np.vstack([ends, extra[extra[:, 0] != extra[:, 1]], ends[:2, ::-1]])
    scales, rows = rng.choice([1, -1, 0.3, 7], len(ends)), np.arange(len(ends))
    L = np.zeros((len(ends) + 1, n))
    L[rows, ends[:, 0]], L[rows, ends[:, 1]] = scales, -scales
    return L, rng.choice([1, 1, 0.2, 3, 0], len(L))


def points(rng, n=None, p=None):
    n, p = n or rng.integers(6, 30), p or rng.integers(3, 7)
    return 3 * rng.normal(size=(3, p))[rng.integers(3, size=n)] + rng.normal(size=(n, p))


def plain(rng):
    X, on = points(rng, p=rng.integers(1, 6)), rng.choice(["rows", "columns"])
    terms = [pc.Term(*differences(len(X), rng), q, on=on) for q in [rng.choice([1, 2, np.inf])] * 2]
    W = rng.choice([1, 0.3, 5], (len(X), 1)) + 0 * X
    return pc.SumOfNorms(X, terms, W) if on == "rows" else pc.SumOfNorms(X.T, terms, W.T)


def entries(rng):
    X = points(rng, p=5)
    terms = [
        pc.Term(*differences(len(X), rng, rng.integers(2)), 1),
        pc.Term(differences(5, rng)[0], rng.uniform(0, 2, len(X)), 1, on="columns", across=True),
    ]
    return pc.SumOfNorms(X, terms, rng.choice([1, 0.3, 5], X.shape))


def under_a_loss(name):
    def draw(rng):
        X, loss = points(rng), name
        if name == "poisson":
            X = rng.poisson(np.exp(X / 3))
        elif name == "logistic":
            X = X + 2 * rng.normal(size=X.shape) > 0
        elif name == "huber":
            loss = pc.losses.Huber(rng.choice([0.2, 1]))
        W = rng.choice([1, 1, 1, 0.4, 0 if name == "squared" or rng.integers(2) else 2], X.shape)
        W[0] = 1
        return pc.SumOfNorms(X, [pc.Term(*differences(len(X), rng))], W, loss=loss)

    return draw


def both_sides(rng):
    X = points(rng, p=rng.integers(4, 12))
    n, p = X.shape
    terms = [pc.Term(*differences(n, rng)), pc.Term(*differences(p, rng), on="columns")]
    picks = [pc.Term(np.eye(p), rng.uniform(0, 4, p), on="columns"), pc.Term(-2 * np.eye(n)[:3])]
    return pc.SumOfNorms(X, [terms[:1] + picks[:1], terms, terms[::-1] + picks][rng.integers(3)])


def grid(rng):
    """An image or a volume, by the usual stack of differences that are zero at the far edges."""
    shape = tuple(rng.integers(3, 7, rng.integers(2, 4)))
    cells = np.eye(np.prod(shape)).reshape(*shape, -1)
    D = [np.diff(cells, axis=k, append=cells.take([-1], k)) for k in range(len(shape))]
    n = cells.shape[-1]
    L, ids = 2.5 * np.vstack([each.reshape(n, n) for each in D]), np.tile(np.arange(n), len(D))
    term = pc.Term(L, rng.choice([1, 0.3, 0], n), groups=ids)
    bounds = [None, (-1, 2), (0, None)][rng.integers(3)]
    return pc.SumOfNorms(points(rng, n, rng.integers(1, 5)), [term], rng.choice([1, 3]), bounds)


def wide(rng):
    n, d = rng.integers(5, 20), rng.integers(12, 40)
    Z = rng.normal(size=(n, d)) * (rng.random((n, d)) < rng.choice([1, 0.2]))
    Z[:, -1] = 1
    loss, signal = rng.choice(["squared", "poisson", "logistic"]), Z @ rng.normal(size=d) / 3
    y = {"poisson": rng.poisson(np.exp(signal.clip(-2, 2))), "logistic": np.arange(n) % 2}
    lasso = pc.Term(sparse.eye_array(d - 1, d), norm=1)  # the last is an intercept
    L, weights = differences(d - 1, rng, rng.integers(2))
    fused = pc.Term(np.pad(L, [(0, 0), (0, 1)]), weights, norm=1)
    terms, W = [[lasso], [fused], [fused, lasso]][rng.integers(3)], rng.choice([1, 2, 0], n)
    W[:2] = 1
    return pc.SumOfNorms(y.get(loss, signal), terms, W, loss=loss, design=Z)


KINDS = {
    "plain": plain,
    "entries": entries,
    **{name: under_a_loss(name) for name in ("squared", "huber", "poisson", "logistic")},
    "both sides": both_sides,
    "grid": grid,
    "wide": wide,
}
