"""Exact solves on forests, one column at a time: for q = 1, and what reduces to it."""

from functools import cached_property

import numpy as np

from proxcert.fast._clustering.spanning import rooted
from proxcert.fast._clustering.tree_dp_kernels import Column, Order, up_by_heaps, up_by_lists
from proxcert.fast._run import Start
from proxcert.fast._threads import threaded
from proxcert.model.arrays import Floats, Indices, frozen
from proxcert.model.clustering import ClusteringProblem
from proxcert.model.jit import kernel

_TIE = 1e-13  # of the usual distance from the centre; rounding must not part what is just fused
_SAMPLE = 1001  # values that locate the centre
_COST = 10  # of a node, in array entries


class TreeDP:
    """A problem's graph, ordered from the leaves up."""

    def __init__(self, problem: ClusteringProblem) -> None:
        self._problem, graph, n = problem, problem.graph, problem.graph.n_nodes
        if n > 1 and graph.n_components == 1 and _is_in_order(graph.edges):  # a signal, as a rule
            nodes = np.arange(n + 1, dtype=np.uint32)
            nodes[n] = n - 1
            self._order: Order = (nodes[:n], nodes[1:], nodes[:n])
        else:
            child, edge, parent = rooted(n, graph.edges, np.flatnonzero(graph.weights > 0))[::-1].T
            is_root = np.zeros(n, bool)
            is_root[parent], is_root[child] = True, False
            roots = np.flatnonzero(is_root).astype(np.uint32)
            self._order = (np.r_[child, roots], np.r_[parent, roots], np.r_[edge, 0 * roots])

    @staticmethod
    def supports(problem: ClusteringProblem) -> bool:
        """Whether the problem falls apart into columns on a forest."""
        separable = problem.norm == 1 or problem.X.shape[1] == 1 or _is_turned(problem)
        return separable and problem.graph.is_forest

    def solve(self, lam: float) -> Start:
        """The optimum, up to rounding. That can be large if the data span many magnitudes."""
        problem, capacity = self._problem, self._problem.capacity(lam)
        if _is_turned(problem):
            centroids, flows = map(_turned, self._by_column(_turned(problem.X / 2), capacity / 2))
            centroids[self._lone] = problem.X[self._lone]  # turning twice rounds
        else:
            centroids, flows = self._by_column(problem.X, capacity)
        return Start(centroids, flows)

    @cached_property
    def _lone(self) -> Indices:
        return np.flatnonzero(self._problem.graph.degrees == 0)

    def _by_column(self, points: Floats, capacity: Floats) -> tuple[Floats, Floats]:
        (n, p), problem, order = points.shape, self._problem, self._order
        centroids = np.empty((n, p)) if len(order[0]) == n else points.copy()
        flows = np.zeros((len(capacity), p))

        def solve_column(k: int) -> None:
            values = np.ascontiguousarray(points[:, k])
            sample = values[:: 1 + n // _SAMPLE]
            center = _quantile(sample, 0.5)
            spread = _quantile(np.abs(sample - center), 0.75)
            center *= abs(center) > spread  # near the origin, centring gains no digits
            values = frozen(values - center if center else values.view())
            column, scale = (values, problem.sample_weight, capacity), (center, _TIE * spread)
            bounds = np.empty((n, 2))
            if not up_by_lists(order, column, bounds):
                up_by_heaps(order, column, bounds)
            _down(order, column, problem.graph.edges, bounds, scale, (centroids, flows), k)

        threaded(solve_column, range(p), _COST * n * p)
        return centroids, flows


def _is_turned(problem: ClusteringProblem) -> bool:
    """In the plane, q = ∞ is q = 1 turned by 45°: ``max(|u + v|, |u − v|) = |u| + |v|``."""
    return problem.norm == np.inf and problem.X.shape[1] == 2


def _turned(table: Floats) -> Floats:
    u, v = table.T
    return np.column_stack([u + v, u - v])


def _quantile(values: Floats, share: float) -> float:
    place = int(share * len(values))
    return float(np.partition(values, place)[place])


@kernel
def _is_in_order(edges: Indices) -> bool:
    for e in range(len(edges)):  # noqa: SIM110  # numba compiles no generators
        if edges[e, 0] != e or edges[e, 1] != e + 1:
            return False
    return True


@kernel
def _down(
    order: Order,
    column: Column,
    edges: Indices,
    bounds: Floats,
    scale: tuple[float, float],
    out: tuple[Floats, Floats],
    k: int,
) -> None:
    """Write column k of the centroids, and of the flows that hold them in place."""
    (child, parent, edge), (x, masses, capacity), (centroids, flows) = order, column, out
    center, tie = scale
    a, pull = bounds[:, 0], bounds[:, 1]  # each takes the place of a bound that was used
    for t in range(len(child) - 1, -1, -1):
        v, above = child[t], a[parent[t]]
        clipped = max(min(above, bounds[v, 1]), bounds[v, 0])
        here = clipped if abs(clipped - above) > tie else above
        a[v], pull[v], centroids[v, k] = here, masses[v] * (x[v] - here), here + center
    for t in range(len(child)):
        v, up, e = child[t], parent[t], edge[t]
        if v != up:
            c = capacity[e]
            least, most = c if a[v] > a[up] else -c, -c if a[v] < a[up] else c
            flow = min(max(pull[v], least), most)
            pull[up] += flow
            flows[e, k] = flow if edges[e, 0] == v else -flow
