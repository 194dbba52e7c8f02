"""Graphs built from the data: nearest neighbours, spanning tree, and complete."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from proxcert.model._arrays import Floats, Indices
from proxcert.model._checks import as_count, as_points
from proxcert.model._graph import Graph, edge_lengths
from proxcert.model._neighbors import bridges, neighbors
from proxcert.model._partition import components

Weighting = Callable[[Floats], ArrayLike]

_NEIGHBORS = 5
_LEAST_WEIGHT = 0.01  # keeps far parts from needing an astronomical λ
_MOST_EDGES = 50_000_000


def knn_graph(
    X: ArrayLike,
    n_neighbors: int = _NEIGHBORS,
    *,
    weights: Weighting | None = None,
    connect: bool = True,
) -> Graph:
    """Join each point to its nearest neighbours.

    Neighbours are sought among distinct rows. Each repeat of a row is tied to its first
    occurrence by an edge that outweighs all others there, so the copies act as one heavier point.

    Parameters
    ----------
    X : array_like of shape (n, p)
    n_neighbors : int
        An edge is kept if either end is among the other's ``n_neighbors`` nearest.
    weights : callable, optional
        Maps an array of edge lengths d to weights. The default is ``max(exp(−d²/σ²), 0.01)``,
        where σ is the median distance to the last neighbour.
    connect : bool
        Join separate components by the edges of their shortest spanning tree.
    """
    n_neighbors = as_count(n_neighbors, "n_neighbors")
    points, first, node = np.unique(as_points(X), axis=0, return_index=True, return_inverse=True)
    n = len(points)
    distances, rows = neighbors(points, n_neighbors)
    edges = _sorted_pairs(np.repeat(np.arange(n), rows.shape[1]), rows.ravel())
    n_near = len(edges)
    if connect:
        parts = components(n, edges, np.ones(len(edges), bool))
        edges = np.concatenate([edges, bridges(points, parts, distances, rows)])
    distinct = Graph(n, edges, (weights or _gaussian(distances))(edge_lengths(points, edges)))

    node = node.ravel()
    repeats = np.flatnonzero(first[node] != np.arange(len(node)))
    return Graph(
        len(node),
        np.concatenate([first[edges], np.column_stack([first[node[repeats]], repeats])]),
        np.concatenate([distinct.weights, np.maximum(distinct.degrees[node[repeats]], 1.0)]),
    )._note(bridges=np.arange(n_near, len(edges)), duplicates=repeats)


def mst_graph(X: ArrayLike, *, weights: Weighting | None = None) -> Graph:
    """The Euclidean minimum spanning tree: the graph of TCC.

    Parameters
    ----------
    X : array_like of shape (n, p)
    weights : callable, optional
        As in `knn_graph`, with σ from the 5th neighbour.
    """
    points = as_points(X)
    tree = bridges(points, np.arange(len(points)), *neighbors(points, 2 * _NEIGHBORS))
    edges = _sorted_pairs(*tree.T)
    return _weighted(points, edges, weights)


def complete_graph(X: ArrayLike, *, weights: Weighting | None = None) -> Graph:
    """Join every pair of points, up to 10,000 of them.

    Parameters
    ----------
    X : array_like of shape (n, p)
    weights : callable, optional
        As in `knn_graph`, with σ from the 5th neighbour. ``np.ones_like`` gives equal weights.
    """
    points = as_points(X)
    n = len(points)
    if (n_edges := n * (n - 1) // 2) > _MOST_EDGES:
        raise ValueError(
            f"a complete graph on {n:,} points has {n_edges:,} edges, over the limit of "
            f"{_MOST_EDGES:,}: they alone would take {24 * n_edges / 1e9:,.1f} GB; use knn_graph"
        )
    return _weighted(points, np.column_stack(np.triu_indices(n, 1)), weights)


def _weighted(points: Floats, edges: Indices, weights: Weighting | None) -> Graph:
    distinct, first = np.unique(points, axis=0, return_index=True)
    weights = weights or _gaussian(neighbors(distinct, _NEIGHBORS)[0])
    graph = Graph(len(points), edges, weights(edge_lengths(points, edges)))
    return graph._note(duplicates=np.delete(np.arange(len(points)), first))


def _sorted_pairs(i: Indices, j: Indices) -> Indices:
    keys = np.unique(np.minimum(i, j) << 32 | np.maximum(i, j))
    return np.column_stack(np.divmod(keys, 1 << 32))


def _gaussian(neighbor_distances: Floats) -> Weighting:
    last = neighbor_distances[:, -1:]
    sigma = np.median(last[last > 0]) if last.any() else 1.0
    return lambda lengths: np.maximum(np.exp(-((lengths / sigma) ** 2)), _LEAST_WEIGHT)
