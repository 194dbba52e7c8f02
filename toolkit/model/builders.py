"""Graphs built from the data: nearest neighbours, spanning tree, and complete."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from proxcert.model.arrays import Floats, Indices, Mask, Sparse
from proxcert.model.graph import Graph, edge_lengths
from proxcert.model.neighbors import bridges, nearest, neighbors
from proxcert.model.partition import components, distinct_rows
from proxcert.model.validation import as_count, as_dense_rows, as_points, require_choice

Weighting = Callable[[Floats], ArrayLike]

METRICS = ("euclidean", "cosine")

_NEIGHBORS = 5
_LEAST_WEIGHT = 0.01  # keeps far parts from needing an astronomical λ
_LEAST_TAPER = 1e-4
_GAP_WEAKENING = 1e-3
_MOST_EDGES = 50_000_000


def knn_graph(
    X: ArrayLike | Sparse,
    n_neighbors: int = _NEIGHBORS,
    *,
    metric: str = "euclidean",
    weights: Weighting | None = None,
    connect: bool = True,
    taper: bool = False,
    approximate: bool | None = None,
) -> Graph:
    """Join each point to its nearest neighbours.

    Neighbours are sought among distinct rows. Each repeat of a row is tied to its first
    occurrence by an edge that outweighs all others there, so the copies act as one heavier point.

    Parameters
    ----------
    X : array_like or sparse matrix, of shape (n, p)
    n_neighbors : int
        An edge is kept if either end is among the other's ``n_neighbors`` nearest.
    metric : {"euclidean", "cosine"}
        "cosine" measures lengths between the rows scaled to length 1, so that
        ``d² = 2 − 2 cos``. Rows of zeros then get no edges.
    weights : callable, optional
        Maps an array of edge lengths d to weights. The default is ``max(exp(−d²/σ²), 0.01)``,
        where σ is the median distance to the last neighbour.
    connect : bool
        Join separate components by the edges of their shortest spanning tree.
    taper : bool
        Hold distant groups apart. Past the floor of 0.01, the default
        weight falls with d³, down to 1e-6. A bridge over a wide gap is 1,000 times weaker still.
    approximate : bool, optional
        Search USearch's small-world index, which misses a few neighbours, in place of a k-d tree.
        By default only where that tree is slow: from 12,500 rows of 64 columns, or 500,000 of 10.
    """
    n_neighbors = as_count(n_neighbors, "n_neighbors")
    table, place = _measured(X, metric)
    points, first, node = distinct_rows(table)
    n = len(points)
    distances, _ = near = neighbors(points, n_neighbors, approximate)
    edges, links = neighbor_edges(points, near, connect, approximate)
    n_near, edges = len(edges), np.concatenate([edges, links])
    weights = weights or _gaussian(distances, taper)
    distinct = Graph(n, edges, weights(edge_lengths(points, edges)))
    added = np.arange(n_near, len(edges))
    gaps = added[_is_wide(points, edges[added], n_neighbors)] if taper else added[:0]

    repeats = np.flatnonzero(first[node] != np.arange(len(node)))
    strengths = np.concatenate([distinct.weights, np.maximum(distinct.degrees[node[repeats]], 1.0)])
    strengths[gaps] *= _GAP_WEAKENING
    ties = np.column_stack([first[node[repeats]], repeats])
    graph = Graph(len(node), np.concatenate([first[edges], ties]), strengths)
    return place(graph._note(bridges=added, gaps=gaps, duplicates=repeats))


def mst_graph(
    X: ArrayLike | Sparse,
    *,
    metric: str = "euclidean",
    weights: Weighting | None = None,
    approximate: bool | None = None,
) -> Graph:
    """The minimum spanning tree: the graph of TCC.

    Parameters
    ----------
    X, metric
        As in `knn_graph`.
    weights : callable, optional
        As in `knn_graph`, with σ from the 5th neighbour.
    approximate : bool, optional
        As in `knn_graph`. The tree may then be slightly longer than the shortest.
    """
    table, place = _measured(X, metric)
    points, first, node = distinct_rows(table)
    near = neighbors(points, 2 * _NEIGHBORS, approximate)
    tree = first[bridges(points, np.arange(len(points)), near, approximate)]
    repeats = np.flatnonzero(first[node] != np.arange(len(node)))
    edges = _sorted_pairs(*np.concatenate([tree.T, [first[node[repeats]], repeats]], axis=1))
    weights = weights or _gaussian(near[0][:, :_NEIGHBORS])
    graph = Graph(len(table), edges, weights(edge_lengths(table, edges)))
    return place(graph._note(duplicates=repeats))


def complete_graph(
    X: ArrayLike | Sparse, *, metric: str = "euclidean", weights: Weighting | None = None
) -> Graph:
    """Join every pair of points, up to 10,000 of them.

    Parameters
    ----------
    X, metric
        As in `knn_graph`.
    weights : callable, optional
        As in `knn_graph`, with σ from the 5th neighbour. ``np.ones_like`` gives equal weights.
    """
    points, place = _measured(X, metric)
    n = len(points)
    if (n_edges := n * (n - 1) // 2) > _MOST_EDGES:
        raise ValueError(
            f"a complete graph on {n:,} points has {n_edges:,} edges, over the limit of "
            f"{_MOST_EDGES:,}: they alone would take {24 * n_edges / 1e9:,.1f} GB; use knn_graph"
        )
    edges, (distinct, first, _) = np.column_stack(np.triu_indices(n, 1)), distinct_rows(points)
    weights = weights or _gaussian(neighbors(distinct, _NEIGHBORS)[0])
    graph = Graph(len(points), edges, weights(edge_lengths(points, edges)))
    return place(graph._note(duplicates=np.delete(np.arange(len(points)), first)))


def unit_rows(table: Floats) -> Floats:
    """Each row scaled to length 1, or left at 0."""
    largest = np.abs(table).max(axis=1, keepdims=True)
    table = table / np.where(largest > 0, largest, 1)  # so multiples of a row come out equal
    return np.asarray(table / np.maximum(np.linalg.norm(table, axis=1, keepdims=True), 1))


def _measured(X: ArrayLike | Sparse, metric: str) -> tuple[Floats, Callable[[Graph], Graph]]:
    """The points that the metric measures, and how to put their graph among all the rows."""
    require_choice(metric, "metric", METRICS)
    table = as_points(as_dense_rows(X))
    if metric == "euclidean":
        return table, lambda graph: graph
    if not (rows := np.flatnonzero(table.any(axis=1))).size:
        raise ValueError("every row of X is all zeros, and so has no direction")
    return unit_rows(table[rows]), lambda graph: graph._among(len(table), rows)


def neighbor_edges(
    points: Floats,
    near: tuple[Floats, Indices],
    connect: bool = True,
    approximate: bool | None = None,
) -> tuple[Indices, Indices]:
    """The edges to each point's `neighbors`, and the bridges that connect their components."""
    n, k = near[1].shape
    edges = _sorted_pairs(np.repeat(np.arange(n), k), near[1].ravel())
    if not connect:
        return edges, edges[:0]
    parts = components(n, edges, np.ones(len(edges), bool))
    return edges, bridges(points, parts, near, approximate)


def _sorted_pairs(i: Indices, j: Indices) -> Indices:
    keys = np.sort(np.minimum(i, j) << 32 | np.maximum(i, j))  # np.unique's hashing is slower
    return np.column_stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], 1 << 32))


def _is_wide(points: Floats, edges: Indices, k: int) -> Mask:
    """Whether, from both ends, an edge passes the 2k-th neighbour or four times the k-th."""
    if not len(edges):
        return np.zeros(0, bool)
    radii = nearest(points, points[edges.ravel()], min(2 * k + 1, len(points)))[0]
    reach = np.minimum(radii[:, -1], 4 * radii[:, k]).reshape(-1, 2).max(axis=1)
    wide: Mask = edge_lengths(points, edges) > reach * (1 + 1e-6)
    return wide


def _gaussian(neighbor_distances: Floats, taper: bool = False) -> Weighting:
    last = neighbor_distances[:, -1:]
    sigma = float(np.median(last[last > 0])) if last.any() else 1.0
    knee = sigma * math.sqrt(-math.log(_LEAST_WEIGHT))

    def weights(lengths: Floats) -> Floats:
        fall = np.maximum((knee / np.maximum(lengths, knee)) ** 3, _LEAST_TAPER) if taper else 1.0
        return np.maximum(np.exp(-((lengths / sigma) ** 2)), _LEAST_WEIGHT * fall)

    return weights
