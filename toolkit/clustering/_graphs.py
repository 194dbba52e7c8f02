"""The estimator's graph, with each row's sample weight and island; see `Cutter`."""

import numpy as np
from scipy import sparse

from proxcert.clustering._strays import strays
from proxcert.model import Graph, knn_graph
from proxcert.model.arrays import Floats, Indices, Sparse
from proxcert.model.partition import components


def default_graph(points: Floats, n_neighbors: int, k: int) -> tuple[Graph, Floats, Indices]:
    """Tapered nearest neighbours among all rows but far outliers, unless k clusters need those."""
    for kept in (~strays(points), np.ones(len(points), bool)):
        rows = np.flatnonzero(kept)
        near = knn_graph(points[rows], n_neighbors, taper=True)
        if (n_distinct := len(rows) - len(near.duplicates)) >= k:
            graph = near if kept.all() else near._among(len(points), rows)
            on_land = np.ones(graph.n_edges, bool)
            on_land[graph.gaps] = False
            return graph, kept.astype(np.float64), components(len(points), graph.edges, on_land)
    raise ValueError(
        f"n_clusters={k} is more than the {n_distinct} distinct rows of X (n_samples={len(points)})"
    )


def given_graph(points: Floats, graph: Graph | Sparse) -> tuple[Graph, Floats, Indices]:
    """A user's graph, whose islands are its components."""
    if sparse.issparse(graph):
        graph = Graph.from_sparse(graph)
    if not isinstance(graph, Graph):
        raise TypeError(f"graph must be a Graph or a sparse matrix, not {type(graph).__name__}")
    return graph, np.ones(len(points)), graph.components
