"""Flows on their way up the dual: accelerated sweeps, on a whole network or on a part of it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from proxcert.fast._threads import threaded
from proxcert.fast.clustering._balls import State, accelerate, half_sweep, shrink
from proxcert.fast.clustering._bands import Bands, Span, edge_cost
from proxcert.fast.clustering._contraction import Bundles
from proxcert.fast.clustering._network import Wiring
from proxcert.model.arrays import Floats, Indices, put_rows
from proxcert.model.jit import kernel, unroll
from proxcert.model.partition import components, means

SLACK = 1 + 1e-12  # the room of an edge that is not saturated
ROOMY = 1.1  # and of one that will hardly saturate soon

_OVERHEAD = 40_000  # Python's cost for a round, by `edge_cost`
_BATCH = 32  # sweeps between corrections of the rounding that momentum piles up


@dataclass
class Meter:
    """The work of one solve, on all its networks.

    ``updates`` counts edges swept, and stops at ``limit``. ``work`` adds everything else.
    """

    limit: float = math.inf
    updates: int = 0
    work: float = 0.0

    def allows(self, deadline: float) -> bool:
        """Whether neither the limit nor this total of ``work`` is reached."""
        return self.work < deadline and self.updates < self.limit


class Ascent:
    """Flows F and their positions A(F), which it changes in place.

    Attributes
    ----------
    room : ndarray of shape (m,)
        Each edge's capacity over the flow that it last asked for; at most 1 if saturated.
    """

    def __init__(
        self, wiring: Wiring, flows: Floats, positions: Floats, room: Floats, meter: Meter
    ) -> None:
        self.wiring, self.meter = wiring, meter
        self.flows, self.positions, self.room = flows, positions, room
        self.n_edges, self.n_columns = len(flows), int(flows.shape[1])
        self._overhead: float = _OVERHEAD / edge_cost(self.n_columns)
        self._age = self._drift = 0
        meter.work += self.n_edges + self._overhead

    @property
    def shortest_round(self) -> int:
        """Fewer sweeps would cost less than the Python around them."""
        return 1 + int(self._overhead / max(self.n_edges, 1))

    def after(self, n_sweeps: float) -> float:
        """The meter's work once that of so many more sweeps is done."""
        return self.meter.work + n_sweeps * (self.n_edges + self._overhead)

    def copy(self) -> Self:
        """The same flows, at rest."""
        arrays = (self.flows.copy(), self.positions.copy(), self.room.copy())
        return type(self)(self.wiring, *arrays, self.meter)

    def contracted(self, bundles: Bundles) -> Self:
        """The same flows, between groups."""
        positions = means(self.positions, self.wiring.masses, bundles.groups)
        flows, room = feasible(bundles.coarse, bundles.sum(self.flows))
        self.meter.work += self.n_edges
        return type(self)(bundles.coarse, flows, positions, room, self.meter)

    def follow(self, bundles: Bundles, coarse: "Ascent") -> None:
        """Take over the flows between groups."""
        bundles.share(coarse.flows, self.flows, self.positions)
        bundles.spread(coarse.room, self.room)
        self.restart()

    def groups(self, least_room: float) -> Indices:
        """The components of the edges with more room than this."""
        return components(len(self.positions), self.wiring.edges, self.room > least_room)

    def restart(self) -> None:
        """Drop the momentum, after flows were changed from outside."""
        self._age = self._drift = 0

    def correct(self, positions: Floats) -> None:
        """Replace the positions, which gather rounding, by freshly computed ones."""
        if self._age:
            self._state[4][:] += positions - self.positions
        self.positions[:] = positions

    def sweep(self, count: int) -> None:
        """Sweep ``count`` times, or as often as the meter allows, but at least once."""
        wiring, meter = self.wiring, self.meter
        count = int(max(min(count, (meter.limit - meter.updates) / max(self.n_edges, 1)), 1))
        meter.updates += count * self.n_edges
        meter.work += (count + 0.5) * self.n_edges + self._overhead
        batch = _BATCH * self.shortest_round if self.n_edges < 100 else _BATCH
        for done in range(0, count, batch):
            if self._drift >= batch and self._age:
                step = wiring.displacements(self.flows - self._state[3])
                self._state[4][:], self._drift = self.positions + step, 0
            repeats = min(batch, count - done)
            if wiring.bands:
                for _ in range(repeats):
                    self._sweep_in_bands(wiring.bands)
            else:
                self._age = accelerate(
                    wiring.links, self._state, self._age, repeats, *self._variant()
                )
            self._drift += repeats

    def _sweep_in_bands(self, bands: Bands) -> None:
        """`accelerate`, with the seam at the turning point."""
        links, state, momentum = self.wiring.links, self._state, self._age / (self._age + 3)

        def there(span: Span) -> float:
            return half_sweep(links, state, span, momentum, *self._variant())

        def back(span: Span) -> float:
            return half_sweep(links, state, span, -1.0, *self._variant())

        threaded(there, bands.spans)
        there(bands.seam)
        back(bands.seam)
        self._age = self._age + 1 if sum(threaded(back, bands.spans)) >= 0 else 0

    def _variant(self) -> tuple[Floats | None, tuple[int, ...]]:
        return np.empty(self.n_columns) if self.wiring.l1 else None, unroll(self.n_columns)

    @cached_property
    def _state(self) -> State:
        old_flows = np.empty_like(self.flows)
        old_positions, ahead = np.empty((2, *self.positions.shape))
        return self.flows, self.positions, self.room, old_flows, old_positions, ahead


class Part:
    """The edges inside groups of nodes, with all other flows held fixed. Group −1 is left out."""

    def __init__(self, whole: Ascent, groups: Indices) -> None:
        self._whole, wiring = whole, whole.wiring
        self.nodes = np.flatnonzero(groups >= 0)
        self._edges, edges = _inside(wiring.edges, groups)
        bands = wiring.bands and wiring.bands.among(self.nodes, self._edges, whole.n_columns)
        masses, capacity = wiring.masses.take(self.nodes), wiring.capacity.take(self._edges)
        self.ascent = Ascent(
            Wiring(masses, edges, capacity, wiring.norm, bands),
            whole.flows.take(self._edges, axis=0),
            whole.positions.take(self.nodes, axis=0),
            whole.room.take(self._edges),
            whole.meter,
        )

    def write_back(self, ascent: Ascent) -> None:
        """Put these flows of the part into the whole."""
        whole = self._whole
        put_rows(whole.flows, self._edges, ascent.flows)
        put_rows(whole.positions, self.nodes, ascent.positions)
        whole.room[self._edges] = ascent.room
        whole.restart()


def feasible(wiring: Wiring, flows: Floats) -> tuple[Floats, Floats]:
    """A copy of the flows within their capacities, and the room that each had."""
    within, room, columns = np.empty_like(flows), np.empty(len(flows)), unroll(flows.shape[1])
    wiring.over_edges(
        lambda e: shrink(flows[e], wiring.capacity[e], wiring.l1, (within[e], room[e]), columns)
    )
    return within, room


@kernel
def _inside(edges: Indices, groups: Indices) -> tuple[Indices, Indices]:
    """The edges within a group, and their ends, numbered among the nodes that are in one."""
    places, count = np.empty(len(groups), np.uint32), 0
    for node in range(len(groups)):
        places[node] = count
        count += groups[node] >= 0
    chosen, ends = np.empty(len(edges) + 1, np.int64), np.empty((len(edges) + 1, 2), np.uint32)
    count = 0
    for e in range(len(edges)):
        i, j = edges[e, 0], edges[e, 1]
        chosen[count], ends[count, 0], ends[count, 1] = e, places[i], places[j]
        count += (groups[i] == groups[j]) & (groups[i] >= 0)
    return chosen[:count], ends[:count]
