"""The reduction from a user's problem to a `Network`, and back."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from proxcert.fast.clustering._iterate import Start
from proxcert.fast.clustering._network import Network
from proxcert.model._arrays import EPS, Floats, Indices, Mask
from proxcert.model._checks import as_shaped
from proxcert.model._partition import medians
from proxcert.model.clustering._problem import ClusteringProblem, ClusteringSolution

_LEAST_CAPACITY = 1e-290  # keeps 1/c finite; `flows_out` scales such flows back
_SHUFFLE_WINDOW = 16_000  # edges whose nodes stay in cache together


class Layout:
    """Drops absent edges and lone nodes, centres each component, and orders all for the cache.

    The order rests on the points' values, so row order does not affect the arithmetic. For
    q = 1 the columns are independent: each becomes a one-column copy of the graph, and fuses
    on its own.
    """

    def __init__(self, problem: ClusteringProblem) -> None:
        if not isinstance(problem, ClusteringProblem):
            raise TypeError(f"problem must be a ClusteringProblem, not {type(problem).__name__}")
        self.problem = problem
        X, graph = problem.X, problem.graph
        present = np.flatnonzero(graph.weights > 0)
        self._rows = _node_order(X, graph.edges[present])
        n = len(self._rows)
        node_of_row = np.empty(len(X), np.int64)
        node_of_row[self._rows] = np.arange(n)

        i, j = node_of_row[graph.edges[present]].T
        low, high = np.minimum(i, j), np.maximum(i, j)
        order = np.argsort(low * n + high)
        # Successive edges that share a node stall the processor, and mix more slowly.
        jitter = np.random.default_rng(0).random(len(order))
        order = order[np.argsort(np.arange(len(order)) // _SHUFFLE_WINDOW + jitter)]
        self._edges = present[order]
        self._places = np.zeros(graph.n_edges, np.int64)
        self._places[self._edges] = np.arange(len(order))
        self._signs = np.where(i < j, 1.0, -1.0)[order, None]

        self._centers = medians(X, graph.components)[graph.components[self._rows]]
        self._copies = X.shape[1] if problem.norm == 1 else 1
        offsets = n * np.arange(self._copies)[:, None, None]
        self._unit = Network(
            points=self._stack(X[self._rows] - self._centers),
            masses=np.tile(problem.sample_weight[self._rows], self._copies),
            edges=(np.column_stack([low, high])[order] + offsets).reshape(-1, 2).astype(np.uint32),
            capacity=np.tile(graph.weights[self._edges], self._copies),
            norm=problem.norm if X.shape[1] > self._copies else 2.0,
            robust_scale=problem.robust_scale,
            data_error=0.0,
        )
        self._unit = replace(self._unit, data_error=64 * EPS * self._unit.size(self._unit.points))

    def network(self, lam: float) -> Network:
        """The problem at this λ."""
        self.problem.capacity(lam)  # refuses a λ that is not valid
        return replace(self._unit, capacity=np.maximum(lam * self._unit.capacity, _LEAST_CAPACITY))

    def cold_start(self) -> Start:
        """The solution at λ = 0."""
        points = self._unit.points
        return Start(points, np.zeros((len(self._unit.edges), points.shape[1])))

    def start_from(self, solution: ClusteringSolution) -> Start:
        """A user's solution on the same graph, as points of the network."""
        if not isinstance(solution, ClusteringSolution):
            raise TypeError(f"expected a ClusteringSolution, not {type(solution).__name__}")
        X, m = self.problem.X, self.problem.graph.n_edges
        centroids = as_shaped(solution.centroids, "the solution's centroids", X.shape)
        flows = as_shaped(solution.flows, "the solution's flows", (m, X.shape[1]))
        flows = self._stack(flows.take(self._edges, axis=0) * self._signs)
        return Start(self.centroids_in(centroids), flows)

    def in_every_column(self, marked: Mask) -> Mask:
        """The user's (m,) edges all of whose copies are marked. Absent edges never are."""
        return self._edges_out(marked.reshape(self._copies, -1).sum(axis=0) == self._copies)

    def in_some_column(self, marked: Mask) -> Mask:
        """The user's (m,) edges with a marked copy."""
        return self._edges_out(marked.reshape(self._copies, -1).sum(axis=0) > 0)

    def _edges_out(self, marked: Mask) -> Mask:
        out = np.zeros(self.problem.graph.n_edges, bool)
        out[self._edges] = marked
        return out

    def flows_out(self, flows: Floats, lam: float) -> Floats:
        """Feasible flows of the network at ``lam``, as the user's (m, p) flows."""
        kept = np.minimum(lam * self.problem.graph.weights, _LEAST_CAPACITY) / _LEAST_CAPACITY
        if not flows.size:
            return np.zeros((len(kept), self.problem.X.shape[1]))
        out = (self._unstack(flows) * self._signs).take(self._places, axis=0)
        return out if kept.min() == 1 else out * kept[:, None]

    def centroids_in(self, centroids: Floats) -> Floats:
        """The user's (n, p) centroids, as centroids of the network."""
        return self._stack(centroids[self._rows] - self._centers)

    def centroids_out(self, centroids: Floats) -> Floats:
        """The network's centroids, as the user's (n, p) centroids."""
        out = self.problem.X.copy()
        out[self._rows] = self._unstack(centroids) + self._centers
        return out

    def _stack(self, table: Floats) -> Floats:
        return table.T.reshape(-1, 1).copy() if self._copies > 1 else table

    def _unstack(self, table: Floats) -> Floats:
        return table.reshape(self._copies, -1).T if self._copies > 1 else table


def _node_order(X: Floats, edges: Indices) -> Indices:
    """The rows that have an edge, with neighbours close together."""
    rows = np.flatnonzero(np.bincount(edges.ravel()))
    if not rows.size:
        return rows
    rows = rows[np.lexsort(X[rows].T)]
    rank = np.empty(len(X), np.int64)
    rank[rows] = np.arange(len(rows))
    i, j = rank[edges].T
    half = sparse.csr_array((np.ones(len(i), bool), (i, j)), shape=(len(rows), len(rows)))
    return rows[reverse_cuthill_mckee(sparse.csr_array(half + half.T), symmetric_mode=True)]
