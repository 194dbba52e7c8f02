"""Check what a picture is given, and pick the rows to show."""

from collections.abc import Iterable

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from proxcert.model.arrays import Indices
from proxcert.model.partition import first_members
from proxcert.model.validation import as_count, as_kind


def require(value: object, name: str, *kinds: type) -> None:
    """Refuse a value of another type, or an estimator that is not fitted."""
    if isinstance(as_kind(value, name, *kinds), BaseEstimator):
        check_is_fitted(value)


def as_names(names: Iterable[object], count: int, thing: str) -> list[str]:
    """One string for each of ``count`` things."""
    texts = [str(name) for name in names]
    if len(texts) != count:
        raise ValueError(f"names must have {count} entries, one a {thing}, not {len(texts)}")
    return texts


def sample(groups: Indices, most: int, name: str = "max_rows") -> Indices:
    """Up to ``most`` sorted indices: one of each group first, then in proportion to its size."""
    most = as_count(most, name)
    shuffled = np.random.default_rng(0).permutation(len(groups))
    order = shuffled[np.argsort(groups[shuffled], kind="stable")]
    _, group, sizes = np.unique(groups[order], return_inverse=True, return_counts=True)
    turn = (np.arange(len(order)) - first_members(group)[group]) / sizes[group]
    return np.sort(order[np.lexsort((-sizes[group], turn))[:most]])
