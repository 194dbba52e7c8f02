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
    return Certificate(*_sums(network, norm, robust_scale, answer, np.zeros((n, p + 2)), unroll(p)))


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

    ``outflow`` gathers ``CᵀF``. Two more columns hold the size of all flows at each node, and how
    finely float64 can place its centroid.
    """
    (points, masses, edges, capacity), (centroids, flows) = network, answer
    p = len(unroll) if len(unroll) else points.shape[1]
    rounding, root_p = (8 + p) * EPS, math.sqrt(p)
    objective = gap = reducible_gap = robust_objective = 0.0

    traffic, spacing = outflow[:, p], outflow[:, p + 1]
    for node in range(len(points)):
        top = 0.0
        for k in range(p):
            top = max(top, abs(centroids[node, k]))
        spacing[node] = 4 * EPS * top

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
        shrink = min(1.0, capacity[e] / size) if size else 1.0
        for k in range(p):
            outflow[i, k] += shrink * flows[e, k]
        for k in range(p):
            outflow[j, k] -= shrink * flows[e, k]
        traffic[i] += shrink * size
        traffic[j] += shrink * size

        if length > 0:
            penalty = capacity[e] * length
            term = penalty - shrink * inner
            blur = spacing[i] + spacing[j]
            if norm == 2 and blur < length:
                blur *= blur / length  # where the norm is smooth, blur counts to second order
            objective += penalty
            robust_objective += capacity[e] * min(length, robust_scale)
            gap += max(term, 0.0) + rounding * penalty
            reducible_gap += max(term - rounding * penalty - capacity[e] * blur, 0.0)

    for node in range(len(points)):
        mass, moved, missed = masses[node], 0.0, 0.0
        mobility = 1 / mass
        for k in range(p):
            move = centroids[node, k] - points[node, k]
            moved += move * move
            missed += (move + outflow[node, k] * mobility) ** 2
        missed = math.sqrt(missed)
        error = rounding * (math.sqrt(moved) + root_p * traffic[node] * mobility)
        blur = error + root_p * spacing[node]
        objective += mass * moved / 2
        robust_objective += mass * min(moved, robust_scale**2) / 2
        gap += mass * (missed + error) ** 2 / 2
        reducible_gap += mass * max(missed - blur, 0.0) ** 2 / 2
    return objective, gap, reducible_gap, robust_objective
