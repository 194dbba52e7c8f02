"""Tell whether a table's columns are in different units, and give them one scale."""

import numpy as np

from proxcert.model.arrays import Floats

_MISMATCH = 5.0
_ENOUGH = 10  # columns of like spread, beside which narrower ones are just quiet


def mismatch(X: Floats) -> tuple[int, int, float] | None:
    """The widest column, one that it would drown, and the ratio of their spreads."""
    spreads = np.array([_spread(column) for column in X.T])
    widest = np.argsort(-spreads, kind="stable")[: min(np.count_nonzero(spreads), _ENOUGH)]
    if not widest.size or spreads[widest[0]] / _MISMATCH <= spreads[widest[-1]]:
        return None
    return int(widest[0]), int(widest[-1]), float(spreads[widest[0]]) / float(spreads[widest[-1]])


def standardized(X: Floats, robust: bool = False) -> Floats:
    """Mean 0 and variance 1; if ``robust``, but for a few far values that crush the rest."""
    from sklearn.preprocessing import StandardScaler

    from proxcert.clustering._sample import strays

    _, exponents = np.frexp(np.nanmax(np.abs(X), axis=0))  # so that no square overflows
    usual = (X := np.ldexp(X, -exponents)).copy()
    for column in usual.T if robust else ():
        seen = np.flatnonzero(~np.isnan(column))
        column[seen[strays(column[seen, None])]] = np.nan
    return np.asarray(StandardScaler().set_output(transform="default").fit(usual).transform(X))


def _spread(column: Floats) -> float:
    """The usual range of an eighth of the values in a row. Gaps between groups do not widen it."""
    values = np.sort(column[~np.isnan(column)]) / 2  # so that no difference overflows
    step = -(-len(values) // 8)
    ranges = values[step:] - values[:-step]
    return float(np.quantile(ranges[ranges > 0], 0.25)) if ranges.any() else 0.0
