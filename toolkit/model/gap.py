"""The duality gap of convex clustering: the one judge of every solver."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from proxcert.model.arrays import EPS, Floats, Indices
from proxcert.model.clustering import ClusteringProblem
from proxcert.model.jit import kernel, unroll
from proxcert.model.solution import Certificate
from proxcert.model.validation import as_shaped

Sums = tuple[float, float, float, float]  # shares of the fields of a `Certificate`


def certify(
    problem: ClusteringProblem, lam: float, centroids: ArrayLike, flows: ArrayLike
) -> Certificate:
    """Judge any solver's answer by its duality gap.

    With ``A(F) = X − M⁻¹CᵀF``, ``z = CA`` and ``c = λw``, the gap is a sum of non-negative terms:

    ``P(A) − D(F) = ½ Σ_i m_i ‖a_i − a_i(F)‖² + Σ_e (c_e ‖z_e‖_q − ⟨f_e, z_e⟩)``

    Parameters
    ----------
    problem : ClusteringProblem
    lam : float
    centroids : array_like of shape (n, p)
        Any primal point A.
    flows : array_like of shape (m, p)
        Any dual point F. A row past its capacity is scaled back to it, so the gap always holds.
    """
    X, graph = problem.X, problem.graph
    return duality_gap(
        (X, problem.sample_weight, graph.edges, problem.capacity(lam)),
        problem.norm,
        problem.robust_scale,
        as_shaped(centroids, "centroids", X.shape),
        as_shaped(flows, "flows", (graph.n_edges, X.shape[1])),
    )


def duality_gap(
    network: tuple[Floats, Floats, Indices, Floats],
    norm: float,
    robust_scale: float,
    centroids: Floats,
    flows: Floats,
    over_edges: Callable[[Callable[[slice], Sums]], list[Sums]] = lambda add: [add(slice(None))],
) -> Certificate:
    """`certify`, from points, masses, edges and capacities that are known to be valid.

    ``over_edges`` must call its argument on ranges that cover the edges, and may do so at once for
    ranges that share no node. The data enter only as differences, so a shift of X costs no digits.
    """
    (points, masses, edges, capacity), (n, p) = network, centroids.shape
    rule, columns = (norm, robust_scale), unroll(p)
    # For each node: CᵀF; the size of all its flows; how finely float64 can place its centroid.
    tally = np.zeros((n, p + 2))
    _note_spacing(centroids, tally, columns)
    parts = over_edges(
        lambda e: _edge_sums((edges[e], capacity[e], flows[e]), rule, centroids, tally, columns)
    )
    parts.append(_node_sums(points, masses, robust_scale, centroids, tally, columns))
    return Certificate(*map(sum, zip(*parts, strict=True)))


@kernel
def _note_spacing(centroids: Floats, tally: Floats, unroll: tuple[int, ...]) -> None:
    p = len(unroll) if len(unroll) else centroids.shape[1]
    for node in range(len(centroids)):
        top = 0.0
        for k in range(p):
            top = max(top, abs(centroids[node, k]))
        tally[node, p + 1] = 4 * EPS * top


@kernel
def _edge_sums(
    links: tuple[Indices, Floats, Floats],
    rule: tuple[float, float],
    centroids: Floats,
    tally: Floats,
    unroll: tuple[int, ...],
) -> Sums:
    (edges, capacity, flows), (norm, robust_scale) = links, rule
    p = len(unroll) if len(unroll) else centroids.shape[1]
    rounding = (8 + p) * EPS
    objective = gap = reducible_gap = robust_objective = 0.0
    for e in range(len(edges)):
        i, j = np.uint64(edges[e, 0]), np.uint64(edges[e, 1])
        length = size = inner = 0.0
        for k in range(p):
            z, f = centroids[i, k] - centroids[j, k], flows[e, k]
            inner += f * z
            if norm == 2:
                length, size = length + z * z, size + f * f
            elif norm == 1:
                length, size = length + abs(z), max(size, abs(f))
            else:
                length, size = max(length, abs(z)), size + abs(f)
        if norm == 2:
            length, size = math.sqrt(length), math.sqrt(size)
        shrink = capacity[e] / size if size > capacity[e] else 1.0
        for k in range(p):
            tally[i, k] += shrink * flows[e, k]
        for k in range(p):
            tally[j, k] -= shrink * flows[e, k]
        tally[i, p] += shrink * size
        tally[j, p] += shrink * size
        if length > 0:
            penalty = capacity[e] * length
            term = penalty - shrink * inner
            blur = tally[i, p + 1] + tally[j, p + 1]
            if norm == 2 and blur < length:
                blur *= blur / length  # where the norm is smooth, blur counts to second order
            objective += penalty
            robust_objective += capacity[e] * min(length, robust_scale)
            gap += max(term, 0.0) + rounding * penalty
            reducible_gap += max(term - rounding * penalty - capacity[e] * blur, 0.0)
    return objective, gap, reducible_gap, robust_objective


@kernel
def _node_sums(
    points: Floats,
    masses: Floats,
    robust_scale: float,
    centroids: Floats,
    tally: Floats,
    unroll: tuple[int, ...],
) -> Sums:
    p = len(unroll) if len(unroll) else centroids.shape[1]
    rounding, root_p = (8 + p) * EPS, math.sqrt(p)
    objective = gap = reducible_gap = robust_objective = 0.0
    for node in range(len(points)):
        mass, moved, missed = masses[node], 0.0, 0.0
        mobility = 1 / mass
        for k in range(p):
            move = centroids[node, k] - points[node, k]
            moved += move * move
            missed += (move + tally[node, k] * mobility) ** 2
        missed = math.sqrt(missed)
        error = rounding * (math.sqrt(moved) + root_p * tally[node, p] * mobility)
        blur = error + root_p * tally[node, p + 1]
        objective += mass * moved / 2
        robust_objective += mass * min(moved, robust_scale**2) / 2
        gap += mass * (missed + error) ** 2 / 2
        reducible_gap += mass * max(missed - blur, 0.0) ** 2 / 2
    return objective, gap, reducible_gap, robust_objective
