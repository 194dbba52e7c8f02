"""The duality gap of convex clustering. docs/method.md derives its bounds on rounding."""

import math
from collections.abc import Callable

import numpy as np

from proxcert.model.arrays import EPS, Floats, Indices
from proxcert.model.jit import kernel, unroll
from proxcert.model.rounding import UNIT, UPSCALE, gamma, sum_error, two_sum
from proxcert.model.solution import Certificate

Sums = tuple[float, float, float, float]  # of the objective, gap, reducible gap, robust objective

SPACING = 4 * EPS  # how finely a solver can place a number, relative to its size


def duality_gap(
    network: tuple[Floats, Floats, Indices, Floats],
    norm: float,
    robust_scale: float,
    centroids: Floats,
    flows: Floats,
    over_edges: Callable[[Callable[[slice], Sums]], list[Sums]] = lambda add: [add(slice(None))],
) -> Certificate:
    """`ClusteringProblem.certify`, from valid points, masses, edges and capacities.

    ``over_edges`` must call its argument on ranges that cover the edges, and may do so at once for
    ranges that share no node. The data enter only as differences, so a shift of X costs no digits.
    """
    (points, masses, edges, capacity), (n, p) = network, centroids.shape
    rule, columns = (norm, robust_scale), unroll(p)
    tally = np.zeros((n, p + 2))  # for each node: CᵀF, the ℓ1 size of its flows, and its degree
    parts = over_edges(
        lambda e: _edge_sums((edges[e], capacity[e], flows[e]), rule, centroids, tally, columns)
    )
    parts.append(_node_sums(points, masses, robust_scale, centroids, tally, columns))
    objective, gap, reducible, robust = (sum(each, 0.0) for each in zip(*parts, strict=True))
    n_terms = n + len(edges)
    error = (gamma(p + 3 + len(parts)) + sum_error(n_terms)) * objective
    gap *= 1 + gamma(n_terms + p + 16)
    return Certificate._rounded_up(objective, error, gap, reducible, robust)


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
    rounding = (3 * p + 12) * UNIT
    objective = carry = gap = reducible_gap = robust_objective = 0.0
    for e in range(len(edges)):
        i, j, c = np.uint64(edges[e, 0]), np.uint64(edges[e, 1]), capacity[e]
        scale = UPSCALE if c < 1e-100 else 1.0
        length = size = inner = traffic = top = 0.0
        for k in range(p):
            z, f = centroids[i, k] - centroids[j, k], flows[e, k]
            inner, traffic, top = inner + f * z, traffic + abs(f), max(top, abs(centroids[i, k]))
            if norm == 2:
                length, size = length + z * z, size + (scale * f) ** 2
            elif norm == 1:
                length, size = length + abs(z), max(size, scale * abs(f))
            else:
                length, size = max(length, abs(z)), scale * traffic
        if norm == 2:
            length, size = math.sqrt(length), math.sqrt(size)
            for k in range(
                p if length < 1e-140 else 0
            ):  # squares underflow; this is an upper bound
                length += abs(centroids[i, k] - centroids[j, k])
        shrink = scale * c / size if size > scale * c else 1.0
        for k in range(p):
            tally[i, k] += shrink * flows[e, k]
        for k in range(p):
            tally[j, k] -= shrink * flows[e, k]
        tally[i, p], tally[i, p + 1] = tally[i, p] + shrink * traffic, tally[i, p + 1] + 1
        tally[j, p], tally[j, p + 1] = tally[j, p] + shrink * traffic, tally[j, p + 1] + 1
        if length > 0:
            penalty, spacing = c * length, SPACING * (2 * top + length)
            term = penalty - shrink * inner
            objective, lost = two_sum(objective, penalty)
            carry += lost
            robust_objective += c * min(max(length - spacing, 0.0), robust_scale)
            if norm == 2 and spacing < length:
                spacing *= spacing / length  # where the norm is smooth, it counts to second order
            gap += max(term, 0.0) + rounding * penalty
            reducible_gap += max(term - rounding * penalty - c * spacing, 0.0)
    return objective + carry, gap, reducible_gap, robust_objective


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
    objective = carry = gap = reducible_gap = robust_objective = 0.0
    for node in range(len(points)):
        mass, mobility = masses[node], 1 / masses[node]
        moved = residual = top = 0.0
        for k in range(p):
            move = centroids[node, k] - points[node, k]
            moved, top = moved + move * move, max(top, abs(centroids[node, k]))
            residual += (move + tally[node, k] * mobility) ** 2
        residual, traffic, degree = math.sqrt(residual), tally[node, p], tally[node, p + 1]
        error = UNIT * (math.sqrt(moved) + (degree + p + 6) * traffic * mobility)
        objective, lost = two_sum(objective, mass * moved / 2)
        carry += lost
        robust_objective += mass * min(moved, robust_scale**2) / 2
        gap += mass * (residual + error) ** 2 / 2
        reducible_gap += (
            mass * max(residual - 2 * error - math.sqrt(p) * SPACING * top, 0.0) ** 2 / 2
        )
    return objective + carry, gap, reducible_gap, robust_objective
