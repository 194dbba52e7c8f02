"""The graph that is solved, over the rows and over the observations that stand for them."""

import math
from dataclasses import dataclass
from typing import Self, cast

import numpy as np
from scipy import sparse, stats

from proxcert.clustering._neighborhood import Neighborhood
from proxcert.clustering._sample import NEIGHBORS, Sample
from proxcert.model import Graph
from proxcert.model.arrays import Floats, Indices, Mask, Matrix, Sparse
from proxcert.model.graph import edge_lengths

_SOLVABLE = 1e-7, 1e6  # weights; beyond these, rounding spoils the gap


@dataclass(frozen=True, eq=False)
class Layout:
    """Observations, and the edges that pull them together.

    Attributes
    ----------
    sample : Sample
    edges, weights : ndarray of shapes (m, 2) and (m,)
        Between observations.
    graph : Graph
        The same between rows, or the user's own.
    near : Neighborhood, or None under a graph that does not follow the distances between rows
    """

    sample: Sample
    edges: Indices
    weights: Floats
    graph: Graph
    near: Neighborhood | None

    @classmethod
    def by_density(cls, sample: Sample, n_neighbors: int) -> Self:
        """The strongest edges of the `Neighborhood`, times the masses at their ends.

        Between two sites they add up. Each other row of a site is tied to its first by an edge
        that outweighs all others there.
        """
        near, n = Neighborhood.of(sample.points, n_neighbors), len(sample.firsts)
        kept = np.flatnonzero(near.strongest(n_neighbors))
        edges, masses = near.edges[kept], sample.masses / np.median(sample.masses)
        weights = np.clip(near.weights[kept] * masses[edges].prod(axis=1), *_SOLVABLE)

        ends = np.sort(sample.rows[edges], axis=1)
        apart = ends[:, 0] != ends[:, 1]
        keys, pair = np.unique(ends[apart] @ [n, 1], return_inverse=True)
        pairs, sums = np.column_stack(np.divmod(keys, n)), np.bincount(pair, weights[apart])
        repeats = np.flatnonzero((sample.firsts >= 0) & (sample.firsts != np.arange(n)))
        degrees = np.bincount(pairs.ravel(), sums.repeat(2), n)[sample.firsts[repeats]]
        ties = np.column_stack([sample.firsts[repeats], repeats])
        graph = Graph(n, np.concatenate([pairs, ties]), np.append(sums, np.maximum(degrees, 1)))
        graph._note(bridges=np.unique(pair[kept[apart] >= near.n_near]), duplicates=repeats)
        return cls(sample, edges, weights, graph, near)

    @classmethod
    def given(cls, graph: Graph, points: Floats, masses: Floats, kept: Mask) -> Self:
        """A graph such as a chain or an image's, on which each kept row is an observation."""
        rows = np.flatnonzero(kept)
        firsts, places = np.full((2, len(points)), -1)
        firsts[rows], places[rows] = rows, np.arange(len(rows))
        edges = places[graph.edges]
        real = (edges >= 0).all(axis=1) & (graph.weights > 0)
        sample = Sample(points[rows], masses[rows], rows, firsts)
        return cls(sample, edges[real], graph.weights[real], graph, None)

    def resembles(self, graph: Graph) -> bool:
        """Whether that graph, too, mostly joins nearest neighbours."""
        if len(self.sample.rows) <= NEIGHBORS:  # all rows are
            return False
        ours, theirs = self.graph.to_sparse() > 0, graph.to_sparse() > 0
        return bool(ours.multiply(theirs).sum() > min(ours.sum(), theirs.sum()) / 2)


def as_graph(graph: Graph | Sparse, points: Floats) -> Graph:
    """A user's graph over these rows."""
    if sparse.issparse(graph):
        _refuse_distances(sparse.coo_array(cast(Matrix, graph)), points)
        graph = Graph.from_sparse(graph)
    if not isinstance(graph, Graph):
        raise TypeError(f"graph must be a Graph or a sparse matrix, not {type(graph).__name__}")
    if graph.n_nodes != len(points):
        raise ValueError(f"X has {len(points)} rows, but the graph has {graph.n_nodes} nodes")
    return graph


def _refuse_distances(matrix: "sparse.coo_array[np.float64]", points: Floats) -> None:
    """Distances, in whatever metric, grow with the lengths of their edges. Weights do not."""
    if matrix.shape != (len(points), len(points)):
        return
    edges = np.column_stack(matrix.coords).astype(np.int64)
    real = (edges[:, 0] != edges[:, 1]) & (matrix.data != 0)
    values, lengths = matrix.data[real].astype(np.float64), edge_lengths(points, edges[real])
    if min(len(np.unique(values)), len(np.unique(lengths))) < 2:
        return
    chance = 4 / math.sqrt(len(values))
    if np.allclose(values, lengths, atol=0) or stats.spearmanr(values, lengths)[0] > max(
        chance, 0.2
    ):
        raise ValueError(
            "graph seems to hold distances, as its entries grow with the distances between rows, "
            "but it must hold weights, which pull rows together. For its edges alone, pass "
            "(graph + graph.T) > 0; if they are weights after all, pass Graph.from_sparse(graph)"
        )
