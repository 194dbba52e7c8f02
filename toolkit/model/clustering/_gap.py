"""The duality gap of convex clustering: the one judge of every solver."""

import math

import numpy as np
from numpy.typing import ArrayLike

from proxcert.model._arrays import EPS, Floats, Indices, kernel, unroll
from proxcert.model._checks import as_shaped
from proxcert.model._solution import Certificate
from proxcert.model.clustering._problem import ClusteringProblem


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
) -> Certificate:
    """`certify`, from points, masses, edges and capacities that are known to be valid."""
    n, p = centroids.shape
    answer = (centroids, flows)
    return Certificate(*_sums(network, norm, robust_scale, answer, np.zeros((n, p + 1)), unroll(p)))


@kernel
def _sums(
    network: tuple[Floats, Floats, Indices, Floats],
    norm: float,
    robust_scale: float,
    answer: tuple[Floats, Floats],
    outflow: Floats,
    unroll: tuple[int, ...],
) -> tuple[float, float, float, float]:
    """The data enter only as differences, so a shift of X costs no accuracy.

    ``outflow`` gathers ``CᵀF`` and, in one more column, the size of all flows at each node.
    """
    (points, masses, edges, capacity), (centroids, flows) = network, answer
    p = len(unroll) if len(unroll) else points.shape[1]
    rounding = (8 + p) * EPS
    objective = gap = reducible_gap = robust_objective = 0.0

    for e in range(len(edges)):
        i, j = np.uint64(edges[e, 0]), np.uint64(edges[e, 1])
        length = size = inner = top_i = top_j = 0.0
        for k in range(p):
            z, f = centroids[i, k] - centroids[j, k], flows[e, k]
            inner += f * z
            top_i, top_j = max(top_i, abs(centroids[i, k])), max(top_j, abs(centroids[j, k]))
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
            outflow[i, k] += shrink * flows[e, k]
        for k in range(p):
            outflow[j, k] -= shrink * flows[e, k]
        outflow[i, p] += shrink * size
        outflow[j, p] += shrink * size

        penalty = capacity[e] * length  # on a fused edge, this and all below are 0
        term = penalty - shrink * inner
        blur = 4 * EPS * (top_i + top_j)  # how finely float64 can place the two centroids
        if norm == 2 and blur < length:
            blur *= blur / length  # where the norm is smooth, blur counts to second order
        objective += penalty
        robust_objective += capacity[e] * min(length, robust_scale)
        gap += max(term, 0.0) + rounding * penalty
        reducible_gap += max(term - rounding * penalty - capacity[e] * blur, 0.0)

    for node in range(len(points)):
        mass, moved, missed, top = masses[node], 0.0, 0.0, 0.0
        for k in range(p):
            move = centroids[node, k] - points[node, k]
            moved, top = moved + move * move, max(top, abs(centroids[node, k]))
            missed += (move + outflow[node, k] / mass) ** 2
        missed = math.sqrt(missed)
        error = rounding * (math.sqrt(moved) + math.sqrt(p) * outflow[node, p] / mass)
        blur = error + math.sqrt(p) * 4 * EPS * top
        objective += mass * moved / 2
        robust_objective += mass * min(moved, robust_scale**2) / 2
        gap += mass * (missed + error) ** 2 / 2
        reducible_gap += mass * max(missed - blur, 0.0) ** 2 / 2
    return objective, gap, reducible_gap, robust_objective
