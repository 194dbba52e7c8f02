"""A proximal Newton step: convex clustering with a mass for each entry, solved roughly.

From centres A, with the data fit's gradient g and curvatures m, the step seeks

    argmin_B  ½ Σ_ik m_ik (b_ik − a_ik + g_ik/m_ik)² + Σ_e c_e ‖b_i − b_j‖.

One mass for a whole row would not do, as curvatures within a row can differ a millionfold. Flows of
divergence U move the nodes to the *positions* ``A − (g + U)/m``. A sweep maximises the dual over
one edge's flow f at a time. With z the difference of its ends' positions, and
``d_k = 1/m_ik + 1/m_jk``, the best flow is

    f′_k = (z_k + d_k f_k) / (d_k + μ),

for the least *multiplier* μ ≥ 0 at which ``‖f′‖ ≤ c``. So μ is 0 on an edge with slack, and the
edge's length over c on any other. Newton's method on ``1/‖f′‖`` finds it, as for a trust region.
For the vector instructions, see the opening of `multilevel.sweeps`.

References
----------
Moré, J. J. and Sorensen, D. C. (1983). Computing a trust region step. SIAM Journal on Scientific
and Statistical Computing 4(3), 553-572.
"""

import math
from typing import NamedTuple

import numpy as np

from proxcert._numerics.arrays import Floats, Indices
from proxcert._numerics.compiled.jit import kernel, vector_kernel
from proxcert._numerics.compiled.lanes import (
    Tile,
    across,
    add,
    block,
    columns,
    ends,
    get,
    put,
    some,
    total,
)
from proxcert._numerics.floors import TINY

# These were tuned.
_MOST_SWEEPS = 10
_FORCING = 0.03  # sweeps stop once one gains this share of what the first did
_MOST_MULTIPLIER_STEPS = 8
_LOAD_ERROR = 0.02  # that is left to scaling, and to the next sweep's step in the multiplier


class StepGraph(NamedTuple):
    """The edges at one λ, and the limits on a step.

    ``least_mass`` holds for all of a node's entries, and ``longest_step`` for each entry's move.
    """

    edges: Indices
    capacity: Floats
    least_mass: Floats
    longest_step: float


class StepFlows(NamedTuple):
    """Feasible flows, with their divergence and multipliers. A step changes them in place."""

    flows: Floats
    divergence: Floats
    multipliers: Floats


@kernel
def newton_step(
    links: StepGraph,
    dual: StepFlows,
    centers: Floats,
    gradient: Floats,
    curvature: Floats,
    goal: float,
    tile: Tile,
) -> tuple[Floats, Floats]:
    """The change of the centres, and the masses. Sweeps stop once one gains less than the goal."""
    divergence = dual.divergence
    masses = np.empty_like(centers)
    inverse_mass = np.empty_like(centers)
    positions = np.empty_like(centers)
    for node in range(len(centers)):
        i = block(node, len(centers), tile)
        for k in columns(centers, tile):
            mass = put(masses, i, k, max(get(curvature, i, k), links.least_mass[node]))
            inverse = put(inverse_mass, i, k, 1 / mass)
            force = get(gradient, i, k) + get(divergence, i, k)
            put(positions, i, k, get(centers, i, k) - force * inverse)

    for n_sweeps in range(_MOST_SWEEPS):
        gain = _sweep(links, dual, inverse_mass, positions, tile)
        if n_sweeps == 0:
            goal = max(goal, _FORCING * gain)
        if gain <= goal:
            break

    step = positions
    longest = links.longest_step
    for node in range(len(centers)):
        i = block(node, len(centers), tile)
        for k in columns(centers, tile):
            move = get(positions, i, k) - get(centers, i, k)
            put(divergence, i, k, 0 - get(masses, i, k) * move - get(gradient, i, k))
            put(step, i, k, min(max(move, -longest), longest))
    return step, masses


@vector_kernel
def take_step(
    step: Floats, masses: Floats, centers: Floats, extrapolated: Floats
) -> tuple[float, bool]:
    """Move the centres to ``extrapolated + step``, and leave their change in ``extrapolated``.

    Returns about what the step has gained, and whether it went along with the momentum.
    """
    step = step.ravel()
    masses = masses.ravel()
    centers = centers.ravel()
    extrapolated = extrapolated.ravel()
    gain = 0.0
    agreement = 0.0
    for t in range(len(step)):
        moved = extrapolated[t] + step[t]
        change = moved - centers[t]
        gain += masses[t] * step[t] * step[t]
        agreement += masses[t] * step[t] * change
        centers[t] = moved
        extrapolated[t] = change
    return gain / 2, agreement >= 0


@kernel
def _sweep(
    links: StepGraph, dual: StepFlows, inverse_mass: Floats, positions: Floats, tile: Tile
) -> float:
    """Update each edge's flow in turn, and return about what the dual has gained."""
    edges = links.edges
    capacity = links.capacity
    flows = dual.flows
    multipliers = dual.multipliers
    wanted = np.empty((1, flows.shape[1]))
    only_row = block(0, 1, tile)
    gain = 0.0
    for edge in range(len(edges)):
        e = block(edge, len(edges), tile)
        i, j = ends(edges, e)
        inverse_capacity = 1 / capacity[edge]

        load = 0.0
        for _ in range(_MOST_MULTIPLIER_STEPS):
            multiplier = get(multipliers, e, 0)
            square = 0.0
            decline = 0.0  # half the rate at which the squared load falls with the multiplier
            for k in columns(flows, tile):
                d = get(inverse_mass, i, k) + get(inverse_mass, j, k)
                z = get(positions, i, k) - get(positions, j, k)
                inverse = 1 / (d + multiplier)
                flow = put(wanted, only_row, k, (z + d * get(flows, e, k)) * inverse)
                share = flow * inverse_capacity
                square += share * share
                decline += share * share * inverse
            squared_load = across(square)
            load = math.sqrt(squared_load)
            correction = (load - 1) * squared_load / (across(decline) + TINY)
            corrected = put(multipliers, e, 0, max(multiplier + correction, 0.0))
            # Slack merges clusters for good, so it must be seen at μ = 0, and not extrapolated.
            has_slack = not some(multiplier + corrected > 0)
            is_saturated = some(corrected > 0) and not some(abs(load - 1) > _LOAD_ERROR)
            if has_slack or is_saturated:
                break

        scale = 1 / max(load, 1.0)
        for k in columns(flows, tile):
            change = scale * get(wanted, only_row, k) - get(flows, e, k)
            move_i = change * get(inverse_mass, i, k)
            move_j = change * get(inverse_mass, j, k)
            add(flows, e, k, change)
            add(positions, i, k, 0 - move_i)
            add(positions, j, k, move_j)
            gain += change * (move_i + move_j)
    return total(gain) / 2
