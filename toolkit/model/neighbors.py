"""Euclidean neighbours and spanning trees, with nothing n×n."""

import numpy as np
from scipy.spatial import KDTree

from proxcert.model.arrays import Floats, Indices
from proxcert.model.jit import interrupt_deferred, n_threads
from proxcert.model.partition import components, spanning_forest

_BATCH = 2048  # queries between chances to see Ctrl-C
_MOST_EXACT_WORK = 1e10  # coordinates that a k-d tree would compare: some ten seconds
_BREADTH = 64  # of the approximate index's searches


def nearest(
    points: Floats, queries: Floats, k: int, approximate: bool | None = None
) -> tuple[Floats, Indices]:
    """Distances to, and rows of, the k nearest points; each (n_queries, k).

    By default the search is exact, unless that would be slow: in many dimensions, a k-d tree
    compares each query with most points.
    """
    n, p = points.shape
    if approximate is None:
        visited = min(n, 16 * 2 ** min(0.7 * p, 60))
        approximate = p >= 10 and len(queries) * visited * p > _MOST_EXACT_WORK
    if approximate and n > _BREADTH + k and len(queries):
        return _by_hnsw(points, queries, k)
    tree, workers = KDTree(points), n_threads()
    distances, rows = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)
    for start in range(0, len(queries), _BATCH):
        batch = slice(start, start + _BATCH)
        distances[batch], rows[batch] = tree.query(queries[batch], range(1, k + 1), workers=workers)
    return distances, rows


def _by_hnsw(points: Floats, queries: Floats, k: int) -> tuple[Floats, Indices]:
    """USearch's small-world graph proposes the rows. Their distances are exact."""
    from usearch.index import Index  # slow to import, and seldom needed

    # It compares squared distances in float32, so bring the usual ones near 1.
    center = np.median(points, axis=0)
    scale = float(np.median(np.abs(points - center).max(axis=1))) or 1.0

    def scaled(table: Floats) -> Floats:
        return np.clip((table - center) / scale, -1e15, 1e15)

    breadth = max(_BREADTH, 2 * k)
    index = Index(
        ndim=points.shape[1],
        metric="l2sq",
        dtype="f64",
        expansion_add=breadth,
        expansion_search=breadth,
    )
    for start in range(0, len(points), _BATCH):  # on one thread, so that every run is the same
        table = scaled(points[start : start + _BATCH])
        with interrupt_deferred():  # USearch would turn it into a RuntimeError
            index.add(start + np.arange(len(table)), table, threads=1)

    distances, rows = np.empty((len(queries), k)), np.empty((len(queries), k), np.int64)
    short = np.zeros(len(queries), bool)
    for batch in np.array_split(np.arange(len(queries)), 1 + len(queries) // _BATCH):
        with interrupt_deferred():
            matches = index.search(scaled(queries[batch]), k, threads=n_threads())
        short[batch] = getattr(matches, "counts", len(matches)) < k
        if not short[batch].all():
            found = np.minimum(matches.keys, len(points) - 1).astype(np.int64).reshape(-1, k)
            lengths = [np.linalg.norm(points[each] - queries[batch], axis=1) for each in found.T]
            order = np.argsort(lengths, axis=0, kind="stable").T
            distances[batch] = np.take_along_axis(np.transpose(lengths), order, axis=1)
            rows[batch] = np.take_along_axis(found, order, axis=1)
    if short.any():  # the graph led these to too few points
        distances[short], rows[short] = nearest(points, queries[short], k, approximate=False)
    return distances, rows


def neighbors(points: Floats, k: int, approximate: bool | None = None) -> tuple[Floats, Indices]:
    """Each point's k nearest other points, or all of them if there are fewer."""
    n = len(points)
    k = min(k, n - 1)
    distances, rows = nearest(points, points, k + 1, approximate)
    # Among rows at distance 0, a point need not be its own first neighbour.
    own = rows == np.arange(n)[:, None]
    own[~own.any(axis=1), -1] = True
    return distances[~own].reshape(n, k), rows[~own].reshape(n, k)


def bridges(
    points: Floats, parts: Indices, near: tuple[Floats, Indices], approximate: bool | None
) -> Indices:
    """The shortest edges that join ``parts`` into one, by Borůvka's method.

    ``near`` comes from `neighbors`, and settles most searches.
    """
    found = [np.empty((0, 2), np.int64)]
    while n_parts := int(parts.max()):
        lengths, targets = _nearest_outside(points, parts, near, approximate)
        shortest = np.full(n_parts + 1, np.inf)
        np.minimum.at(shortest, parts, lengths)
        sources = np.flatnonzero((lengths == shortest[parts]) & np.isfinite(lengths))
        sources = sources[np.unique(parts[sources], return_index=True)[1]]
        edges = np.column_stack([sources, targets[sources]])
        links = parts[edges]
        kept = spanning_forest(n_parts + 1, links, np.argsort(lengths[sources], kind="stable"))
        found.append(edges[kept])
        parts = components(n_parts + 1, links, np.ones(len(links), bool))[parts]
    return np.concatenate(found)


def _nearest_outside(
    points: Floats, parts: Indices, near: tuple[Floats, Indices], approximate: bool | None
) -> tuple[Floats, Indices]:
    """Each point's nearest point in another part; right for the closest point of each part.

    The largest part would be the dearest to search from, so it waits for the others to come.
    """
    distances, rows = near
    outside = np.where(parts[rows] != parts[:, None], distances, np.inf)
    first = (np.arange(len(points)), outside.argmin(axis=1))
    lengths, targets = outside[first], rows[first]
    shortest = np.full(parts.max() + 1, np.inf)
    np.minimum.at(shortest, parts, lengths)
    unsettled = np.isinf(lengths) & (distances[:, -1] < shortest[parts])
    largest = parts == np.bincount(parts).argmax()
    lengths[largest], unsettled[largest] = np.inf, False
    # Parts with an unsettled point get codes 1, 2, …. One search reaches the other parts. Two
    # codes differ in some bit, so one search across each bit reaches the rest.
    searching = np.bincount(parts, unsettled) > 0
    codes = (np.cumsum(searching) * searching)[parts]
    searches = [(codes > 0, codes == 0)]
    for bit in range(int(codes.max() - 1).bit_length() if codes.any() else 0):
        side = ((codes - 1) >> bit) & 1 == 1
        searches += [(side, ~side & (codes > 0)), (~side, side & (codes > 0))]
    for here, there in searches:
        askers, others = np.flatnonzero(here & unsettled), np.flatnonzero(there)
        if askers.size:
            length, row = nearest(points[others], points[askers], 1, approximate)
            closer = length[:, 0] < lengths[askers]
            lengths[askers[closer]] = length[closer, 0]
            targets[askers[closer]] = others[row[closer, 0]]
    return lengths, targets
