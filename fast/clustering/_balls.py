"""Kernels on the dual balls ``‖f_e‖ ≤ c_e``.

A ball is an ℓ2 ball (q = 2, and any q with one column) or an ℓ1 ball (q = ∞).
"""

import math

import numpy as np

from proxcert.model._arrays import Floats, Indices, kernel, vector_kernel

Links = tuple[Indices, Floats, Floats]  # edges, their capacities, and the nodes' inverse masses


@kernel
def _clip_l2(flow: Floats, capacity: float) -> None:
    """Project on the ℓ2 ball, in its own units so that tiny flows do not underflow."""
    square = 0.0
    for value in flow:
        square += (value / capacity) ** 2
    if square > 1:
        for k in range(len(flow)):
            flow[k] /= math.sqrt(square)


@kernel
def _clip_l1(flow: Floats, capacity: float) -> None:
    """Project on the ℓ1 ball by Michelot's iteration.

    Entries are measured down from the largest, so that a tiny ball keeps its digits.
    """
    top = total = 0.0
    for value in flow:
        top, total = max(top, abs(value)), total + abs(value)
    if total <= capacity:
        return
    depth, kept = capacity, -1
    while True:
        count, below = 0, 0.0
        for value in flow:
            if top - abs(value) <= depth:
                count, below = count + 1, below + (top - abs(value))
        if count == kept:
            break
        depth, kept = min(depth, (capacity + below) / count), count
    for k in range(len(flow)):
        flow[k] = math.copysign(max(depth - (top - abs(flow[k])), 0.0), flow[k])


@vector_kernel
def sweep_l2(
    links: Links, flows: Floats, positions: Floats, repeats: int, unroll: tuple[int, ...]
) -> None:
    """Maximise the dual over each edge in turn, there and back, keeping positions = A(F).

    ``f ← Proj(f + (a_i − a_j) / (1/m_i + 1/m_j))``. A non-empty ``unroll`` has one entry a
    column: its length is part of its type, so the column loops are unrolled at compile time.
    """
    edges, capacity, mobility = links
    p = len(unroll) if len(unroll) else flows.shape[1]
    m = len(edges)
    for turn in range(2 * repeats):
        for place in range(m):
            e = np.uint64(m - 1 - place if turn % 2 else place)
            i, j = edges[e, 0], edges[e, 1]
            at_i, at_j = mobility[i], mobility[j]
            step = 1 / (at_i + at_j)
            square = 0.0
            for k in range(p):
                square += (flows[e, k] + step * (positions[i, k] - positions[j, k])) ** 2
            shrink = min(capacity[e] / math.sqrt(square), 1.0)
            for k in range(p):
                old, a_i, a_j = flows[e, k], positions[i, k], positions[j, k]
                new = shrink * (old + step * (a_i - a_j))
                flows[e, k] = new
                positions[i, k] = a_i - at_i * (new - old)
                positions[j, k] = a_j + at_j * (new - old)


@kernel
def sweep_l1(
    links: Links, flows: Floats, positions: Floats, repeats: int, unroll: tuple[int, ...]
) -> None:
    """`sweep_l2` for ℓ1 balls."""
    edges, capacity, mobility = links
    p = len(unroll) if len(unroll) else flows.shape[1]
    m = len(edges)
    new = np.empty(p)
    for turn in range(2 * repeats):
        for place in range(m):
            e = np.uint64(m - 1 - place if turn % 2 else place)
            i, j = edges[e, 0], edges[e, 1]
            at_i, at_j = mobility[i], mobility[j]
            step = 1 / (at_i + at_j)
            for k in range(p):
                new[k] = flows[e, k] + step * (positions[i, k] - positions[j, k])
            _clip_l1(new, capacity[e])
            for k in range(p):
                change = new[k] - flows[e, k]
                flows[e, k] = new[k]
                positions[i, k] -= at_i * change
                positions[j, k] += at_j * change


@kernel
def _extrapolate(now: Floats, before: Floats, momentum: float) -> None:
    for i in range(len(now)):
        now[i], before[i] = now[i] + momentum * (now[i] - before[i]), now[i]


@kernel
def accelerate(
    links: Links,
    l1: bool,
    state: tuple[Floats, Floats, Floats, Floats],
    age: int,
    repeats: int,
    unroll: tuple[int, ...],
) -> int:
    """Sweep with Nesterov's momentum, which restarts when a sweep pushes against it.

    ``state`` holds flows and positions, then both as they were one step before. ``age`` counts
    the steps since the last restart, and is returned. Sweeping both ways makes the step
    symmetric; with one-way sweeps, momentum diverges.
    """
    flows, positions, old_flows, old_positions = state
    mobility = links[2]
    ahead = np.empty_like(positions)
    for _ in range(repeats):
        momentum = age / (age + 3)
        _extrapolate(flows.ravel(), old_flows.ravel(), momentum)
        _extrapolate(positions.ravel(), old_positions.ravel(), momentum)
        for i in range(len(positions)):
            for k in range(positions.shape[1]):
                ahead[i, k] = positions[i, k]
        if l1:
            sweep_l1(links, flows, positions, 1, unroll)
        else:
            sweep_l2(links, flows, positions, 1, unroll)
        agreement = 0.0
        for i in range(len(positions)):
            along = 0.0
            for k in range(positions.shape[1]):
                along += (positions[i, k] - ahead[i, k]) * (positions[i, k] - old_positions[i, k])
            agreement += along / mobility[i]
        age = age + 1 if agreement >= 0 else 0
    return age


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
                _clip_l1(new, capacity[e])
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


@kernel
def least_mixing(before: Floats, after: Floats, capacity: Floats, l1: bool) -> Floats:
    """For each row, a small t in [0, 1] with ``‖after − (1 − t)·before‖ ≤ t·c``.

    t = 1 always works, and no t below ``‖after − before‖ / 2c`` does.
    """
    mixing = loads(after - before, capacity, l1)
    for e in range(len(mixing)):
        while 0 < mixing[e] < 1:
            total = 0.0
            for k in range(after.shape[1]):
                share = (after[e, k] - (1 - mixing[e]) * before[e, k]) / capacity[e]
                total += abs(share) if l1 else share * share
            if (total if l1 else math.sqrt(total)) <= mixing[e] + 1e-15:
                break
            mixing[e] *= 2
        mixing[e] = min(mixing[e], 1.0)
    return mixing
