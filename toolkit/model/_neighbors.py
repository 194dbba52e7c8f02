"""Exact Euclidean neighbours and spanning trees, with nothing n×n."""

import numpy as np
from scipy.spatial import KDTree

from proxcert.model._arrays import Floats, Indices
from proxcert.model._partition import components, first_members, spanning_forest

_BATCH = 2048  # queries between chances to see Ctrl-C


def nearest(points: Floats, queries: Floats, k: int) -> tuple[Floats, Indices]:
    """Distances to, and rows of, the k nearest points; each (n_queries, k)."""
    tree = KDTree(points)
    distances, rows = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)
    for start in range(0, len(queries), _BATCH):
        batch = slice(start, start + _BATCH)
        distances[batch], rows[batch] = tree.query(queries[batch], range(1, k + 1), workers=-1)
    return distances, rows


def neighbors(points: Floats, k: int) -> tuple[Floats, Indices]:
    """Each point's k nearest other points, or all of them if there are fewer."""
    n = len(points)
    k = min(k, n - 1)
    distances, rows = nearest(points, points, k + 1)
    # Among rows at distance 0, a point need not be its own first neighbour.
    own = rows == np.arange(n)[:, None]
    own[~own.any(axis=1), -1] = True
    return distances[~own].reshape(n, k), rows[~own].reshape(n, k)


def bridges(points: Floats, parts: Indices, distances: Floats, rows: Indices) -> Indices:
    """The shortest edges that join ``parts`` into one, by Borůvka's method.

    ``distances`` and ``rows`` come from `neighbors`; they settle most searches.
    """
    found = [np.empty((0, 2), np.int64)]
    while n_parts := int(parts.max()):
        lengths, targets = _nearest_outside(points, parts, distances, rows)
        by_length = np.argsort(lengths, kind="stable")
        sources = by_length[first_members(parts[by_length])]
        edges = np.column_stack([sources, targets[sources]])
        links = parts[edges]
        kept = spanning_forest(n_parts + 1, links, np.argsort(lengths[sources], kind="stable"))
        found.append(edges[kept])
        parts = components(n_parts + 1, links, np.ones(len(links), bool))[parts]
    return np.concatenate(found)


def _nearest_outside(
    points: Floats, parts: Indices, distances: Floats, rows: Indices
) -> tuple[Floats, Indices]:
    """Each point's nearest point in another part; exact for the closest point of each part."""
    outside = np.where(parts[rows] != parts[:, None], distances, np.inf)
    first = (np.arange(len(points)), outside.argmin(axis=1))
    lengths, targets = outside[first], rows[first]
    shortest = np.full(parts.max() + 1, np.inf)
    np.minimum.at(shortest, parts, lengths)
    unsettled = np.isinf(lengths) & (distances[:, -1] < shortest[parts])
    # Parts with an unsettled point get codes 1, 2, …. Two codes differ in some bit, so one
    # search across each bit reaches all other parts.
    searching = np.bincount(parts, unsettled) > 0
    codes = (np.cumsum(searching) * searching)[parts]
    for bit in range(int(codes.max()).bit_length()):
        side = (codes >> bit) & 1 == 1
        for here in (side, ~side):
            askers, others = np.flatnonzero(here & unsettled), np.flatnonzero(~here)
            if askers.size:
                length, row = nearest(points[others], points[askers], 1)
                closer = length[:, 0] < lengths[askers]
                lengths[askers[closer]] = length[closer, 0]
                targets[askers[closer]] = others[row[closer, 0]]
    return lengths, targets
