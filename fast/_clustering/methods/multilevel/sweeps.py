"""The sweep: block coordinate ascent on the dual, one edge at a time, with momentum.

With all other flows fixed, the dual is an isotropic quadratic in the flow of edge ``e = (i, j)``.
So its maximiser over the ball ``‖f_e‖ ≤ c_e`` is a projection:

    wanted = f_e + (a_i(F) − a_j(F)) / (1/m_i + 1/m_j),      f_e ← Proj(wanted).

The wanted flow is the one that would make the two positions meet. Both positions follow each
update at once, so that they remain A(F). A sweep has four steps:

1. **Extrapolate** flows and positions along their last change, by Nesterov's momentum.
2. **Forward pass:** update the edges from first to last.
3. **Backward pass:** update them from last to first. That makes the sweep symmetric, as a gradient
   step is. With forward passes alone, momentum diverges.
4. **Restart** the momentum if the forward pass pushed against it (O'Donoghue and Candès's test).

That test must look at the flows. The slowest errors are flows around cycles, which move no
position. A test on the positions sees only the fast errors swing, and so drops the momentum just
where it is needed most.

Reading the kernels
-------------------
They use the vector instructions of `_numerics.compiled.lanes`. A ``tile`` says how many rows and
columns share a vector register, whose places are its *lanes*. A ``block`` is one tile's rows.

- ``get(table, i, k)`` is ``table[i, k]``, ``put`` assigns and ``add`` is ``+=``. For a vector, k
  is 0. ``ends`` gives an edge's two nodes. ``0 - x`` stands for ``-x``, which tiles lack.
- ``across`` finishes a sum over the columns, ``peak`` a maximum over them, and ``total`` a sum over
  the blocks. ``differ`` is ``!=`` in any lane, and ``where`` chooses lane by lane.

With few columns, a block holds several edges, which move at once. If ``n_i`` of them meet at node
i, then ``n_i/m_i`` replaces ``1/m_i`` above. That shorter step keeps them from overshooting.

References
----------
O'Donoghue, B. and Candès, E. (2015). Adaptive restart for accelerated gradient schemes.
Foundations of Computational Mathematics 15, 715-732.
"""

import math
from typing import NamedTuple

import numpy as np

from proxcert._numerics.arrays import Floats, Indices
from proxcert._numerics.compiled.jit import inline_kernel, kernel, specialized_kernel
from proxcert._numerics.compiled.lanes import (
    Tile,
    across,
    add,
    block,
    columns,
    ends,
    get,
    prefetch,
    put,
    starts,
    total,
)
from proxcert.model.core.norms import project_on_l1_ball

# The processor does not foresee a backward pass, so flows are fetched about 2 KB ahead.
_PREFETCHED_ENTRIES = 256
_LEAST_PREFETCHED_EDGES = 8

# Flags for a `specialized_kernel`
_FORWARD = np.False_
_BACKWARD = np.True_
_WHOLE_BLOCKS = np.True_
_LAST_BLOCK = np.False_

Span = tuple[int, int, int, int]
"""The start and stop of a range of nodes, and then those of a range of edges."""


class SweptGraph(NamedTuple):
    """What a sweep reads of a graph."""

    edges: Indices
    capacity: Floats
    inverse_mass: Floats
    step_sizes: Floats  # 1 / (1/m_i + 1/m_j); less where edges of one block share a node


class SweepState(NamedTuple):
    """The arrays that a sweep changes in place."""

    flows: Floats
    positions: Floats
    inverse_load: Floats  # c_e / ‖wanted‖ in the last backward pass
    old_flows: Floats  # as they were before the last sweep
    old_positions: Floats


def momentum_after(n_sweeps: int) -> float:
    """Nesterov's weight on the last change, so many sweeps after a restart."""
    return n_sweeps / (n_sweeps + 3)


_compiled_momentum_after = inline_kernel(momentum_after)


@kernel
def accelerated_sweeps(
    graph: SweptGraph,
    state: SweepState,
    span: Span,
    since_restart: int,
    count: int,
    scratch: Floats | None,
    tile: Tile,
) -> int:
    """Sweep ``count`` times, and return the new number of sweeps since the momentum restarted."""
    for _ in range(count):
        momentum = _compiled_momentum_after(since_restart)
        agreement = 0.0
        for backward in (False, True):  # numba would compile the pass anew for each constant
            agreement += half_sweep(
                graph, state, span, momentum=momentum, backward=backward, scratch=scratch, tile=tile
            )
        since_restart = since_restart + 1 if agreement >= 0 else 0
    return since_restart


@kernel
def half_sweep(
    graph: SweptGraph,
    state: SweepState,
    span: Span,
    momentum: float,
    backward: bool,
    scratch: Floats | None,
    tile: Tile,
) -> float:
    """Make one pass over a span's edges.

    A forward pass first extrapolates by ``momentum``. It returns the *agreement* of its own changes
    with the flows' whole move, which is negative if momentum overshot. A backward pass ignores the
    momentum, records the inverse loads, and returns 0.

    Flows that are bounded in ℓ1 need a ``scratch`` row for their projection, and go one edge at a
    time. For ℓ2 it is None. numba compiles each case on its own, so those tests cost nothing.
    """
    first_node, stop_node, first_edge, stop_edge = span
    # Whole blocks need no test for spare lanes, so the last few edges get a pass of their own.
    first_leftover = stop_edge - (stop_edge - first_edge) % len(tile[0])
    most = (first_edge, first_leftover, _WHOLE_BLOCKS)
    rest = (first_leftover, stop_edge, _LAST_BLOCK)
    if backward:
        _update_edges(graph, state, rest, 0.0, _BACKWARD, scratch, tile)
        _update_edges(graph, state, most, 0.0, _BACKWARD, scratch, tile)
        return 0.0
    _extrapolate_positions(state, first_node, stop_node, momentum, tile)
    agreement = _update_edges(graph, state, most, momentum, _FORWARD, scratch, tile)
    return agreement + _update_edges(graph, state, rest, momentum, _FORWARD, scratch, tile)


@specialized_kernel
def _update_edges(
    graph: SweptGraph,
    state: SweepState,
    edge_range: tuple[int, int, np.bool_],
    momentum: float,
    backward: np.bool_,
    scratch: Floats | None,
    tile: Tile,
) -> float:
    """Update a range of edges for `half_sweep`, which has a copy of this for each pair of flags."""
    edges, capacity, inverse_mass, step_sizes = graph
    flows = state.flows
    positions = state.positions
    inverse_load = state.inverse_load
    old_flows = state.old_flows
    first_edge, stop_edge, are_whole_blocks = edge_range
    extrapolates = momentum > 0 and not backward

    blocks = starts(first_edge, stop_edge, tile)
    last_start = first_edge + (len(blocks) - 1) * blocks.step
    lead = _LEAST_PREFETCHED_EDGES + _PREFETCHED_ENTRIES // flows.shape[1]
    if backward:
        lead = -lead
    is_one_edge_a_block = len(tile[0]) == 1
    agreement = 0.0

    for forward_start in blocks:
        start = last_start - (forward_start - first_edge) if backward else forward_start
        stop = start + blocks.step if are_whole_blocks else stop_edge
        e = block(start, stop, tile)
        i, j = ends(edges, e)
        inverse_mass_i = get(inverse_mass, i, 0)
        inverse_mass_j = get(inverse_mass, j, 0)
        step = get(step_sizes, e, 0)

        # Flows are prefetched for a `later` edge, and positions for a nearer one. That one's ends
        # are read, so it must lie within the span.
        later = block(start + lead, stop_edge, tile)
        soon = min(max(start + lead // 4, first_edge), stop_edge - 1)
        soon_i, soon_j = ends(edges, block(soon, stop_edge, tile))

        # Measure the wanted flow. Flows are extrapolated here, which spares a pass over them.
        norm_sum = 0.0  # of squares for ℓ2, and of absolute values for ℓ1
        for k in columns(flows, tile):
            prefetch(flows, later, k)
            if not backward:
                prefetch(old_flows, later, k)
            if is_one_edge_a_block:
                prefetch(positions, soon_i, k)
                prefetch(positions, soon_j, k)
            flow = get(flows, e, k)
            if extrapolates:
                flow += momentum * (flow - get(old_flows, e, k))
            wanted = flow + step * (get(positions, i, k) - get(positions, j, k))
            if scratch is None:
                norm_sum += wanted * wanted
            else:
                put(scratch, block(0, 1, tile), k, wanted)
                norm_sum += abs(wanted)

        # Project it. On an ℓ2 ball that is a scaling, which the next loop applies.
        if scratch is None:
            edge_inverse_load = get(capacity, e, 0) / math.sqrt(across(norm_sum))
        else:
            edge_inverse_load = get(capacity, e, 0) / across(norm_sum)
            project_on_l1_ball(scratch, block(0, 1, tile), capacity[start], flows, e, tile)

        # Store the new flow, and move both ends by its change.
        curvature = inverse_mass_i + inverse_mass_j
        for k in columns(flows, tile):
            stored = get(flows, e, k)
            flow = stored
            if extrapolates:
                flow += momentum * (flow - get(old_flows, e, k))
            if scratch is None:
                wanted = flow + step * (get(positions, i, k) - get(positions, j, k))
                projected = min(edge_inverse_load, 1.0) * wanted
            else:
                projected = get(scratch, block(0, 1, tile), k)
            put(flows, e, k, projected)
            change = projected - flow
            add(positions, j, k, inverse_mass_j * change)
            add(positions, i, k, (0 - inverse_mass_i) * change)
            if not backward:
                put(old_flows, e, k, stored)
                agreement += (curvature * change) * (projected - stored)
        if backward:
            put(inverse_load, e, 0, edge_inverse_load)
    return total(agreement)


@inline_kernel
def _extrapolate_positions(
    state: SweepState, first_node: int, stop_node: int, momentum: float, tile: Tile
) -> None:
    """Move the positions as the extrapolation of the flows will. A(F) is affine, so that fits."""
    positions = state.positions
    old_positions = state.old_positions
    for start in starts(first_node, stop_node, tile):
        node = block(start, stop_node, tile)
        for k in columns(positions, tile):
            position = get(positions, node, k)
            moved = position
            if momentum > 0:  # after a restart, the old positions may not have been written yet
                moved = position + momentum * (position - get(old_positions, node, k))
            put(old_positions, node, k, position)
            put(positions, node, k, moved)
