"""Block coordinate ascent on the dual, an edge at a time."""

import math

import numpy as np

from proxcert.fast._clustering.network import Links
from proxcert.model.arrays import Floats
from proxcert.model.jit import kernel, vector_kernel
from proxcert.model.norms import clip_l1

# Flows, positions and inverse loads; flows and positions a sweep ago; positions after momentum.
State = tuple[Floats, Floats, Floats, Floats, Floats, Floats]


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
    flows, positions, inverse_load, old_flows, old_positions, ahead = state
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
            clip_l1(scratch, capacity[e], p)
        fit = inverse_load[e] = capacity[e] / size
        for k in range(p):
            old, a_i, a_j = flows[e, k], positions[i, k], positions[j, k]
            new = min(fit, 1.0) * (old + step * (a_i - a_j)) if scratch is None else scratch[k]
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
