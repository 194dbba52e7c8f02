"""Exact solves on forests, one column at a time: for q = 1, and what reduces to it.

Working up from the leaves, ``g_v(a)`` is the derivative of the least cost of v's subtree when v
sits at a. It is piecewise linear and rising:

    g_v(a) = m_v (a − x_v) + Σ_children clip(g_child(a), −c, c)

The clip starts at ``g_v(low_v) = −c`` and ``g_v(high_v) = c``. On the way back down,
``a_v = clip(a_parent, low_v, high_v)``. A function is kept as its kinks, each a place and a change
of slope. A node adds two kinks, and drops those that its clip hides, so each is handled once.
"""

from functools import cached_property

import numpy as np

from proxcert.fast._threads import threaded
from proxcert.fast.clustering._solution import FastSolution, judged_solution
from proxcert.model._arrays import Floats, Indices, inline_kernel, kernel
from proxcert.model.clustering._problem import ClusteringProblem

_TIE = 1e-13  # of the usual distance from the centre; rounding must not part what is just fused
_SAMPLE = 1001
_COST = 10  # of a node, in array entries

# For each edge, leaves first: the child, its parent, and the edge's number.
Order = tuple[Indices, Indices, Indices]
Column = tuple[Floats, Floats, Floats]  # x less a centre, masses, and the capacities by edge


class Forest:
    """A problem's graph, ordered from the leaves up."""

    def __init__(self, problem: ClusteringProblem) -> None:
        self._problem, graph = problem, problem.graph
        if graph.n_components == 1 and _is_in_order(graph.edges):  # a signal, as a rule
            nodes = np.arange(graph.n_nodes, dtype=np.uint32)
            self._order, self._chains = (nodes[:-1], nodes[1:], nodes[:-1]), True
        else:
            child, parent, edge = np.empty((3, graph.n_nodes - graph.n_components), np.uint32)
            self._order, notes = (child, parent, edge), np.zeros((graph.n_nodes, 2), np.uint32)
            self._chains = _peel(graph.edges, graph.weights, notes, self._order) <= 2

    @staticmethod
    def suits(problem: ClusteringProblem) -> bool:
        """Whether the problem falls apart into columns on a forest."""
        separable = problem.norm == 1 or problem.X.shape[1] == 1 or _is_turned(problem)
        return separable and problem.graph.is_forest

    def solve(self, lam: float, tol: float) -> FastSolution:
        """The optimum, up to rounding. That can pass ``tol`` if the data span many magnitudes."""
        problem, capacity = self._problem, self._problem.capacity(lam)
        if _is_turned(problem):
            centroids, flows = map(_turned, self._by_column(_turned(problem.X / 2), capacity / 2))
            centroids[self._lone] = problem.X[self._lone]  # turning twice rounds
            return judged_solution(problem, lam, centroids, flows, tol)
        return judged_solution(problem, lam, *self._by_column(problem.X, capacity), tol)

    @cached_property
    def _lone(self) -> Indices:
        return np.flatnonzero(self._problem.graph.degrees == 0)

    def _by_column(self, points: Floats, capacity: Floats) -> tuple[Floats, Floats]:
        (n, p), problem = points.shape, self._problem
        centroids, flows = points.copy(), np.zeros((len(capacity), p))

        def solve_column(k: int) -> None:
            sample = points[:: 1 + n // _SAMPLE, k]
            center = _quantile(sample, 0.5)
            scale = (center, _TIE * _quantile(np.abs(sample - center), 0.75))
            column = (points[:, k] - center, problem.sample_weight, capacity)
            bounds, kinks = np.empty((n, 2)), np.empty((2 * n + 2, 2))
            (_up_chains if self._chains else _up_trees)(self._order, column, kinks, bounds)
            _down(self._order, column, problem.graph.edges, bounds, scale, (centroids, flows), k)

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
def _peel(edges: Indices, weights: Floats, notes: Indices, order: Order) -> int:
    """Fill ``order``, and return the greatest degree. A chain is listed from end to end."""
    degree, remaining = notes[:, 0], notes[:, 1]  # the XOR of a node's edges: at a leaf, the last
    most = count = 0
    for e in range(len(edges)):
        for end in range(2 if weights[e] > 0 else 0):
            node = np.uint64(edges[e, end])
            degree[node] += 1
            remaining[node] ^= e
            most = max(most, degree[node])
    for start in range(len(notes)):
        leaf = np.uint64(start)
        while degree[leaf] == 1:
            e = remaining[leaf]
            parent = np.uint64(edges[e, 0] + edges[e, 1]) - leaf
            order[0][count], order[1][count], order[2][count] = leaf, parent, e
            degree[leaf], degree[parent] = 0, degree[parent] - 1
            remaining[parent] ^= e
            leaf, count = parent, count + 1
    return most


@kernel
def _most_flow(column: Column) -> float:
    """More than any edge can carry. Greater capacities would only cost digits."""
    x, masses, _ = column
    total = 0.0
    for i in range(len(x)):
        total += masses[i] * abs(x[i])
    return 2 * total


@kernel
def _up_chains(order: Order, column: Column, kinks: Floats, bounds: Floats) -> None:
    """With one child a node, new kinks are the outermost, so a deque keeps them sorted: O(n)."""
    (child, parent, edge), (x, masses, capacity) = order, column
    most, one = _most_flow(column), np.uint64(1)
    first = last = np.uint64(len(x))  # the deque is kinks[first:last]
    t, below, at_root = 0, 0.0, False
    while t < len(child):
        v = parent[t] if at_root else child[t]
        c = 0.0 if at_root else min(capacity[edge[t]], most)
        mass, moment = masses[v], masses[v] * x[v]
        left, offset = mass, c - below - moment  # the line of g_v + c, from the far left
        while first < last and left * kinks[first, 0] + offset < 0:
            left, offset = left + kinks[first, 1], offset - kinks[first, 1] * kinks[first, 0]
            first += one
        low = -offset / left
        right, offset = mass, below - c - moment  # and of g_v − c, from the far right
        while first < last and right * kinks[last - one, 0] + offset > 0:
            last -= one
            right, offset = right - kinks[last, 1], offset + kinks[last, 1] * kinks[last, 0]
        high = -offset / right
        bounds[v, 0], bounds[v, 1] = low, high
        kinks[first - one, 0], kinks[first - one, 1] = low, left
        kinks[last, 0], kinks[last, 1] = high, -right
        first, last, below = first - one, last + one, c
        if at_root:
            first = last = np.uint64(len(x))
        at_root = not at_root and (t + 1 == len(child) or child[t + 1] != parent[t])
        t += not at_root


@inline_kernel
def _meld(kinks: Floats, heaps: Indices, side: int, a: np.uint32, b: np.uint32) -> np.uint32:
    """Merge two skew heaps, with the outermost kink of that side on top. Kink 0 is no heap."""
    tail, sign = np.uint32(0), 1.0 - 2 * side
    while a and b:
        if sign * kinks[b, 0] < sign * kinks[a, 0]:
            a, b = b, a
        heaps[tail, side, 0], tail, rest = a, a, heaps[a, side, 1]
        heaps[a, side, 1], a = heaps[a, side, 0], rest
    heaps[tail, side, 0] = max(a, b)
    return np.uint32(heaps[0, side, 0])


@kernel
def _up_trees(order: Order, column: Column, kinks: Floats, bounds: Floats) -> None:
    """Each kink is in two mergeable heaps, for the two ends: O(n log n) in all.

    A kink that one heap drops stays in the other, with no change of slope.
    """
    (child, parent, edge), (x, masses, capacity) = order, column
    n, most = len(x), _most_flow(column)
    heaps, tops = np.zeros((len(kinks), 2, 2), np.uint32), np.zeros((n, 2), np.uint32)
    below, waiting = np.zeros(n), np.zeros(n, np.bool_)
    for t in range(len(child) + n):  # the edges' children, then the roots
        v = child[t] if t < len(child) else np.uint32(t - len(child))
        if t >= len(child) and not waiting[v]:
            continue
        c = min(capacity[edge[t]], most) if t < len(child) else 0.0
        waiting[v], new = False, 2 * min(t, len(child)) + 1
        for side in range(2):
            sign, top = 1.0 - 2 * side, tops[v, side]
            slope, offset = masses[v], sign * (c - below[v]) - masses[v] * x[v]
            while top and (not kinks[top, 1] or sign * (slope * kinks[top, 0] + offset) < 0):
                change, kinks[top, 1] = sign * kinks[top, 1], 0.0
                slope, offset = slope + change, offset - change * kinks[top, 0]
                top = _meld(kinks, heaps, side, heaps[top, side, 0], heaps[top, side, 1])
            tops[v, side], bounds[v, side] = top, -offset / slope
            kinks[new + side, 0], kinks[new + side, 1] = bounds[v, side], sign * slope
        if t < len(child):
            up = parent[t]
            waiting[up], below[up] = True, below[up] + c
            for side in range(2):
                near, far = np.uint32(new + side), np.uint32(new + 1 - side)
                heaps[near, side, 0] = _meld(kinks, heaps, side, tops[v, side], far)
                tops[up, side] = _meld(kinks, heaps, side, tops[up, side], near)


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
        v, up = child[t], parent[t]
        clipped = max(min(a[up], bounds[v, 1]), bounds[v, 0])
        a[v] = clipped if abs(clipped - a[up]) > tie else a[up]
        pull[v] = pull[up] = 0.0
        centroids[v, k], centroids[up, k] = a[v] + center, a[up] + center
    for t in range(len(child)):
        v, up, e = child[t], parent[t], edge[t]
        c = capacity[e]
        least, most = c if a[v] > a[up] else -c, -c if a[v] < a[up] else c
        flow = min(max(pull[v] + masses[v] * (x[v] - a[v]), least), most)
        pull[up] += flow
        flows[e, k] = flow if edges[e, 0] == v else -flow
