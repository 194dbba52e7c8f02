"""The tree of clusters along a path."""

from collections.abc import Sequence

import numpy as np

from proxcert.model.arrays import Floats, Indices
from proxcert.model.partition import first_members


def nested(partitions: Sequence[Indices]) -> list[Indices]:
    """Make each partition refine the next: a merge that later splits does not count."""
    levels = [partitions[-1]]
    for labels in partitions[-2::-1]:
        above = levels[-1]
        if (above[first_members(labels)][labels] != above).any():
            pairs = labels.astype(np.int64) * len(labels) + above
            labels = np.unique(pairs, return_inverse=True)[1].astype(labels.dtype)
        levels.append(labels)
    return levels[::-1]


def linkage(levels: Sequence[Indices], lambdas: Floats) -> Floats:
    """SciPy's linkage matrix for nested levels, with λ as the height.

    Clusters that merge at one level join one by one at that height. Those that never merge join
    at twice the last λ.
    """
    n = len(levels[0])
    matrix = np.empty((n - 1, 4))
    members, nodes, sizes = np.arange(n), np.arange(n), np.ones(n)  # one entry a cluster
    for labels, height in zip(
        [*levels, np.zeros(n, int)], [*lambdas, 2 * lambdas[-1]], strict=True
    ):
        order = np.argsort(labels[members], kind="stable")
        members, nodes, sizes = members[order], nodes[order], sizes[order]
        # In each run of siblings, every one but the first joins all those before it.
        first = np.diff(labels[members], prepend=-1) != 0
        total = np.cumsum(sizes)
        joined_sizes = total - np.maximum.accumulate(np.where(first, total - sizes, 0))
        joiners = np.flatnonzero(~first)
        rows = n - len(members) + np.arange(len(joiners))
        joined = nodes.copy()
        joined[joiners] = n + rows
        matrix[rows, 0], matrix[rows, 1] = joined[joiners - 1], nodes[joiners]
        matrix[rows, 2], matrix[rows, 3] = height, joined_sizes[joiners]
        last = np.roll(first, -1)
        members, nodes, sizes = members[last], joined[last], joined_sizes[last]
    return matrix
