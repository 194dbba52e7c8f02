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

    Clusters that merge at one level join as a balanced tree, and the largest joins last. So the
    depth, on which SciPy recurses, grows by about 1 a level. Those that never merge join at twice
    the last λ.
    """
    n, row = len(levels[0]), 0
    matrix = np.empty((n - 1, 4))
    members, nodes, sizes = np.arange(n), np.arange(n), np.ones(n)  # one entry a cluster
    for labels, height in zip(
        [*levels, np.zeros(n, int)], [*lambdas, 2 * lambdas[-1]], strict=True
    ):
        parents = labels[members]
        tied = np.flatnonzero(np.bincount(parents)[parents] > 1)
        tied = tied[np.lexsort((sizes[tied], parents[tied]))]
        first, places = np.diff(parents[tied], prepend=-1) != 0, np.arange(len(tied))
        rank = places - np.maximum.accumulate(first * places)
        # Each joins the sibling that is `back` places before it: first 1 place, then 2, 4, ….
        back = np.where(np.roll(first, -1), rank, rank & -rank)
        waiting, reach = np.flatnonzero(rank), 1
        while waiting.size:
            ready = back[waiting] <= reach
            now, waiting, reach = waiting[ready], waiting[~ready], 2 * reach
            a, b, new = tied[now - back[now]], tied[now], matrix[row : row + len(now)].T
            new[0], new[1], new[2], new[3] = nodes[a], nodes[b], height, sizes[a] + sizes[b]
            nodes[a], sizes[a], sizes[b] = n + row + np.arange(len(now)), new[3], 0
            row += len(now)
        kept = sizes > 0
        members, nodes, sizes = members[kept], nodes[kept], sizes[kept]
    return matrix
