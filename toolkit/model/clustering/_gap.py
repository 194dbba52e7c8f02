"""The duality gap of convex clustering: the one judge of every solver."""

import math

import numpy as np
from numpy.typing import ArrayLike

from proxcert.model._arrays import EPS, Floats, Indices, kernel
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
    return Certificate(
        *gap_sums(
            (X, problem.sample_weight, graph.edges, problem.capacity(lam)),
            problem.norm,
            problem.robust_scale,
            as_shaped(centroids, "centroids", X.shape),
            as_shaped(flows, "flows", (graph.n_edges, X.shape[1])),
        )
    )


@kernel
def gap_sums(
    network: tuple[Floats, Floats, Indices, Floats],
    norm: float,
    robust_scale: float,
    centroids: Floats,
    flows: Floats,
) -> tuple[float, float, float, float]:
    """The fields of a `Certificate`, from points, masses, edges and capacities.

    The data enter only as differences, so a shift of X costs no accuracy.
    """
    points, masses, edges, capacity = network
    n, p = points.shape
    rounding = (8 + p) * EPS
    objective = gap = reducible_gap = robust_objective = 0.0

    spacing = np.zeros(n)  # how finely float64 can place each centroid
    for i in range(n):
        for k in range(p):
            spacing[i] = max(spacing[i], 4 * EPS * abs(centroids[i, k]))

    outflow = np.zeros((n, p))
    traffic = np.zeros(n)
    for e in range(len(edges)):
        i, j = edges[e, 0], edges[e, 1]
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
            outflow[i, k] += shrink * flows[e, k]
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

    for i in range(n):
        moved = missed = 0.0
        for k in range(p):
            move = centroids[i, k] - points[i, k]
            moved += move * move
            missed += (move + outflow[i, k] / masses[i]) ** 2
        missed = math.sqrt(missed)
        error = rounding * (math.sqrt(moved) + math.sqrt(p) * traffic[i] / masses[i])
        blur = error + math.sqrt(p) * spacing[i]
        objective += masses[i] * moved / 2
        robust_objective += masses[i] * min(moved, robust_scale**2) / 2
        gap += masses[i] * (missed + error) ** 2 / 2
        reducible_gap += masses[i] * max(missed - blur, 0.0) ** 2 / 2
    return objective, gap, reducible_gap, robust_objective
