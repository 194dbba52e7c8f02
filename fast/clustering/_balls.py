"""Kernels on the dual balls ``‖f_e‖ ≤ c_e``.

A ball is an ℓ2 ball (q = 2, and any q with one column) or an ℓ1 ball (q = ∞).
"""

import math

import numpy as np

from proxcert.model.arrays import Floats, Indices
from proxcert.model.jit import inline_kernel, kernel, vector_kernel

Links = tuple[Indices, Floats, Floats]  # edges, their capacities, and the nodes' inverse masses
# Flows, positions and room; flows and positions a sweep ago; positions after the momentum step.
State = tuple[Floats, Floats, Floats, Floats, Floats, Floats]


@kernel
def _clip_l2(flow: Floats, capacity: float) -> None:
    """Project on the ℓ2 ball, in its own units so that tiny flows do not underflow."""
    square = 0.0
    for value in flow:
        square += (value / capacity) ** 2
    if square > 1:
        for k in range(len(flow)):
            flow[k] /= math.sqrt(square)


@inline_kernel
def _clip_l1(flow: Floats, capacity: float, p: int) -> None:
    """Project the p entries of a flow on the ℓ1 ball, by Michelot's iteration.

    Entries are measured down from the largest, so that a tiny ball keeps its digits.
    """
    top = total = 0.0
    for k in range(p):
        top, total = max(top, abs(flow[k])), total + abs(flow[k])
    if total > capacity:
        depth, kept = capacity, -1
        for _ in range(p - 1):  # each turn but the last drops an entry
            count, below = 0, 0.0
            for k in range(p):
                drop = top - abs(flow[k])
                count, below = count + (drop <= depth), below + (drop if drop <= depth else 0.0)
            if count == kept:
                break
            depth, kept = min(depth, (capacity + below) / count), count
        for k in range(p):
            flow[k] = math.copysign(max(depth - (top - abs(flow[k])), 0.0), flow[k])


@vector_kernel
def half_sweep(
    links: Links,
    state: State,
    span: tuple[int, int, int, int],
    momentum: float,
    scratch: Floats | None,
    unroll: tuple[int, ...],
) -> float:
    """Maximise the dual over each edge of a span in turn, keeping positions = A(F).

    ``f ← Proj(f + (a_i − a_j) / (1/m_i + 1/m_j))``. The way there starts with a step of
    ``momentum``. A negative one selects the way back, which returns how well the sweep agreed
    with that step. Only ℓ1 balls have a ``scratch`` row.
    """
    edges, capacity, mobility = links
    flows, positions, room, old_flows, old_positions, ahead = state
    p = len(unroll) if len(unroll) else flows.shape[1]
    first_node, last_node, first, last = span
    back = momentum < 0
    for node in range(np.uint64(first_node), np.uint64(first_node if back else last_node)):
        for k in range(p):
            now = positions[node, k]
            ahead[node, k] = now + momentum * (now - old_positions[node, k]) if momentum else now
            positions[node, k], old_positions[node, k] = ahead[node, k], now

    for place in range(first, last):
        e = np.uint64(first + last - 1 - place if back else place)
        if momentum > 0:
            for k in range(p):
                now = flows[e, k]
                flows[e, k], old_flows[e, k] = now + momentum * (now - old_flows[e, k]), now
        elif not back:
            for k in range(p):
                old_flows[e, k] = flows[e, k]
        i, j = edges[e, 0], edges[e, 1]
        at_i, at_j = mobility[i], mobility[j]
        step, size = 1 / (at_i + at_j), 0.0
        for k in range(p):
            wanted = flows[e, k] + step * (positions[i, k] - positions[j, k])
            if scratch is None:
                size += wanted * wanted
            else:
                scratch[k], size = wanted, size + abs(wanted)
        if scratch is None:
            size = math.sqrt(size)
        else:
            _clip_l1(scratch, capacity[e], p)
        spare = room[e] = capacity[e] / size
        for k in range(p):
            old, a_i, a_j = flows[e, k], positions[i, k], positions[j, k]
            new = min(spare, 1.0) * (old + step * (a_i - a_j)) if scratch is None else scratch[k]
            flows[e, k] = new
            positions[i, k] = a_i - at_i * (new - old)
            positions[j, k] = a_j + at_j * (new - old)

    agreement = 0.0
    for node in range(np.uint64(first_node), np.uint64(last_node if back else first_node)):
        along = 0.0
        for k in range(p):
            now = positions[node, k]
            along += (now - ahead[node, k]) * (now - old_positions[node, k])
        agreement += along / mobility[node]
    return agreement


@kernel
def accelerate(
    links: Links,
    state: State,
    age: int,
    repeats: int,
    scratch: Floats | None,
    unroll: tuple[int, ...],
) -> int:
    """Sweep with Nesterov's momentum, which restarts when a sweep pushes against it.

    ``age`` counts the steps since the last restart, and is returned. Sweeping both ways makes the
    step symmetric; with one-way sweeps, momentum diverges.
    """
    span = (0, len(state[1]), 0, len(state[0]))
    for _ in range(repeats):
        half_sweep(links, state, span, age / (age + 3), scratch, unroll)
        age = age + 1 if half_sweep(links, state, span, -1.0, scratch, unroll) >= 0 else 0
    return age


@vector_kernel
def shrink(
    flows: Floats, capacity: Floats, l1: bool, out: tuple[Floats, Floats], unroll: tuple[int, ...]
) -> None:
    """Fill ``out`` with the flows scaled back to their capacities, and their room before that."""
    p = len(unroll) if len(unroll) else flows.shape[1]
    feasible, room = out
    for e in range(len(flows)):
        total, scale = 0.0, 1 / capacity[e]
        for k in range(p):
            share = scale * flows[e, k]
            total += abs(share) if l1 else share * share
        spare = room[e] = 1 / (total if l1 else math.sqrt(total))
        for k in range(p):
            feasible[e, k] = min(spare, 1.0) * flows[e, k]


@kernel
def admm_step(
    links: tuple[Indices, Floats, Floats, Floats],
    l1: bool,
    state: tuple[Floats, Floats, Floats, Floats, Floats],
    relaxation: float,
    unroll: tuple[int, ...],
) -> Floats:
    """Update ADMM's Z and F, unless ``relaxation`` is 0, and return the residual of its A-step.

    ``links`` holds edges, capacities, penalties ρ and softness; ``state`` holds X, masses, A, Z
    and F. The residual is ``M(X − A) − Cᵀ(F + ρ(CA − Z))``.
    """
    edges, capacity, penalty, softness = links
    points, masses, centroids, differences, flows = state
    p = len(unroll) if len(unroll) else flows.shape[1]
    residual, trial, new = np.empty_like(points), np.empty(p), np.empty(p)
    for i in range(len(points)):
        for k in range(p):
            residual[i, k] = masses[i] * (points[i, k] - centroids[i, k])
    for e in range(len(edges)):
        i, j, rho = edges[e, 0], edges[e, 1], penalty[e]
        if relaxation:
            square, give = 0.0, 1 / (1 + rho * softness[e]) if softness[e] else 1.0
            for k in range(p):
                step = centroids[i, k] - centroids[j, k]
                trial[k] = flows[e, k] + rho * (
                    relaxation * step + (1 - relaxation) * differences[e, k]
                )
                new[k] = give * trial[k]
                square += new[k] ** 2
            if l1:
                _clip_l1(new, capacity[e], p)
            elif square >= capacity[e] ** 2:
                _clip_l2(new, capacity[e])
            for k in range(p):
                flows[e, k], differences[e, k] = new[k], (trial[k] - new[k]) / rho
        for k in range(p):
            pull = flows[e, k] + rho * (centroids[i, k] - centroids[j, k] - differences[e, k])
            residual[i, k] -= pull
            residual[j, k] += pull
    return residual


@kernel
def loads(flows: Floats, capacity: Floats, l1: bool) -> Floats:
    """``‖f_e‖ / c_e``, which is 1 on a saturated edge."""
    load = np.empty(len(flows))
    for e in range(len(flows)):
        total, scale = 0.0, 1 / capacity[e]
        for k in range(flows.shape[1]):
            share = scale * flows[e, k]
            total += abs(share) if l1 else share * share
        load[e] = total if l1 else math.sqrt(total)
    return load


@vector_kernel
def least_mixing(
    after: Floats, capacity: Floats, l1: bool, out: tuple[Floats, Floats], unroll: tuple[int, ...]
) -> None:
    """For each row, find a small t in [0, 1] with ``‖after − (1 − t)·before‖ ≤ t·c``.

    t = 1 always works, and no t below ``‖after − before‖ / 2c`` does. ``out`` takes t, and holds
    ``before``, which gives way to ``(after − (1 − t)·before) / c``.
    """
    (mixing, before), p = out, len(unroll) if len(unroll) else after.shape[1]
    for e in range(len(mixing)):
        t, scale = 0.0, 1 / capacity[e]
        while t < 1:
            total = 0.0
            for k in range(p):
                share = scale * (after[e, k] - (1 - t) * before[e, k])
                total += abs(share) if l1 else share * share
            load = total if l1 else math.sqrt(total)
            if not load > t + 1e-15:
                break
            t = 2 * t if t else load
        t = mixing[e] = min(t, 1.0)
        for k in range(p):
            before[e, k] = scale * (after[e, k] - (1 - t) * before[e, k])
