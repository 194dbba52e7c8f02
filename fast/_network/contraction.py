"""Contraction: the same problem on fewer nodes, if the contracted edges are fused.

Each group of nodes becomes one node, with the sum of their masses. Edges inside a group vanish. The
edges between two groups form a *bundle*, which becomes one edge with the sum of their capacities.

Flows go to the coarse graph by adding up each bundle. To come back, a bundle whose flow has changed
from g to g′ must share that change among its edges, within their capacities:

    f_e ← (1 − t) f_e + (c_e / c) (g′ − (1 − t) g)

Here c is the bundle's capacity. These flows add up to g′. They are feasible if the *mixing* t is
large enough that ``‖g′ − (1 − t) g‖ ≤ t c``, and a small t keeps most of what the fine flows knew.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from proxcert._numerics.arrays import Floats, Indices
from proxcert._numerics.compiled.jit import inline_kernel, kernel, unroll, vector_kernel
from proxcert.fast._core.run import Start
from proxcert.fast._core.warm_start import WarmStart
from proxcert.fast._network.bands import banded
from proxcert.fast._network.network import FlowGraph, Links
from proxcert.model.graphs.partition import totals

# The hash table of bundles
_SLOTS_FOR_AN_EDGE = 1.5  # at least, so that it is never over two thirds full
_NEARBY = 8  # slots that are tried before a jump, which a hub needs to leave its crowd
_SCATTER = 2_654_435_761  # a prime near 2³² over the golden ratio, which spreads the jumps

_LOAD_ROUNDING = 1e-15  # a load this far above the mixing is put down to rounding
_SATURATED = 1 - 1e-12  # a squared load above this is 1 but for rounding


class Crossing(NamedTuple):
    """The fine edges between groups, in rising order, and the bundle of each.

    ``signed_capacity`` is negative where an edge runs against its bundle.
    """

    edges: Indices
    bundles: Indices
    signed_capacity: Floats

    def among(self, span: slice, n_edges: int) -> "Crossing":
        """Those that lie in a range of all the ``n_edges`` fine edges."""
        limits = np.array(span.indices(n_edges)[:2], np.uint32)
        start, stop = self.edges.searchsorted(limits)
        return Crossing(
            self.edges[start:stop], self.bundles[start:stop], self.signed_capacity[start:stop]
        )


class Coarsening:
    """Merges each group of nodes, and each bundle of parallel edges.

    Attributes
    ----------
    groups : ndarray
        The coarse node of each fine node.
    coarse : FlowGraph
    crossing : Crossing
    """

    def __init__(self, fine: FlowGraph, groups: Indices, n_columns: int) -> None:
        self._fine = fine
        self.groups = groups
        masses = totals(fine.masses, groups)
        edges, capacity, crossing, bundles, signed_capacity = _bundle(
            fine.edges, fine.capacity, groups, len(masses)
        )
        bands = None
        banding = banded(len(masses), edges, n_columns)
        if banding is not None:
            bands, order = banding
            edges = edges.take(order, axis=0)
            capacity = capacity[order]
            new_numbers = np.empty(len(order), np.uint32)
            new_numbers[order] = np.arange(len(order))
            bundles = new_numbers.take(bundles)
        self.crossing = Crossing(crossing, bundles, signed_capacity)
        self.coarse = FlowGraph(masses, edges, capacity, fine.norm, bands)

    def sum(self, flows: Floats) -> Floats:
        """The flow of each bundle, from those of the fine edges."""
        return _sum_flows(self.crossing, flows, len(self.coarse.edges), unroll(flows.shape[1]))

    def carried(self, warm: WarmStart, centers: Floats) -> WarmStart:
        """A start for the coarse graph, with these centroids and the sums of the start's flows."""
        old_flows = None if warm.old_flows is None else self.sum(warm.old_flows)
        return replace(warm, point=Start(centers, self.sum(warm.point.dual)), old_flows=old_flows)

    def apply(self, flows: Floats) -> tuple[Floats, Floats]:
        """The `sum` of feasible flows, as `FlowGraph.clipped` returns it. `invert` leads back."""
        self._applied = self.sum(flows)
        return self.coarse.clipped(self._applied)

    def invert(self, coarse_flows: Floats, flows: Floats, positions: Floats) -> None:
        """Change the ``flows`` that `apply` was given, in place, to add up to ``coarse_flows``.

        Their ``positions`` move along. Each call needs a call of `apply` before it.
        """
        coarse = self.coarse
        columns = unroll(flows.shape[1])
        mixing = np.empty(len(coarse_flows))
        shortfall = self._applied  # `_least_mixing` turns the old sums into the shortfalls

        def find_mixing(span: slice) -> None:
            _least_mixing(
                new_flows=coarse_flows[span],
                capacity=coarse.capacity[span],
                l1=coarse.has_l1_flows,
                mixing=mixing[span],
                old_flows=shortfall[span],
                unroll=columns,
            )

        def share_out(span: slice) -> None:
            _share_out(
                crossing=self.crossing.among(span, len(flows)),
                links=self._fine.links,
                mixing=mixing,
                shortfall=shortfall,
                flows=flows,
                positions=positions,
                unroll=columns,
            )

        coarse.over_edges(find_mixing)
        self._fine.over_edges(share_out)

    def spread(self, coarse_values: Floats, values: Floats) -> None:
        """Set the value of each edge between groups to that of its bundle."""
        _spread(self.crossing.edges, self.crossing.bundles, coarse_values, values)


@kernel
def _spread(crossing: Indices, bundles: Indices, coarse_values: Floats, values: Floats) -> None:
    for t in range(len(crossing)):
        values[crossing[t]] = coarse_values[bundles[t]]


@kernel
def _bundle(
    edges: Indices, capacity: Floats, groups: Indices, n_groups: int
) -> tuple[Indices, Floats, Indices, Indices, Floats]:
    """The coarse edges and their capacities, and then the fields of a `Crossing`."""
    # Every edge is written, and only a crossing one is kept. That spares an unpredictable branch.
    crossing = np.empty(len(edges) + 1, np.uint32)
    n_crossing = 0
    for e in range(len(edges)):
        crossing[n_crossing] = e
        n_crossing += int(groups[edges[e, 0]] != groups[edges[e, 1]])

    # Bundles are found in a hash table. Each group has a row of slots, which suits the cache.
    row_length = 2
    while row_length < n_groups and row_length * n_groups < _SLOTS_FOR_AN_EDGE * n_crossing:
        row_length *= 2
    slots = np.zeros(row_length * n_groups + _NEARBY, np.uint32)  # a bundle's number, plus 1

    coarse_edges = np.empty((n_crossing, 2), np.uint32)
    coarse_capacity = np.empty(n_crossing)
    bundles = np.empty(n_crossing, np.uint32)
    signed_capacity = np.empty(n_crossing)
    n_bundles = 0
    for t in range(n_crossing):
        edge = crossing[t]
        i = groups[edges[edge, 0]]
        j = groups[edges[edge, 1]]
        low = min(i, j)
        high = max(i, j)

        # Probe until the slot is empty, or holds the bundle from `low` to `high`.
        slot = low * row_length + ((high - low) & (row_length - 1))
        n_tries = 1
        bundle = np.int64(slots[np.uint64(slot)]) - 1
        while bundle >= 0 and (coarse_edges[bundle, 0] != low or coarse_edges[bundle, 1] != high):
            slot += 1 if n_tries % _NEARBY else high * _SCATTER + n_tries
            slot %= len(slots)
            n_tries += 1
            bundle = np.int64(slots[np.uint64(slot)]) - 1
        if bundle < 0:
            bundle = np.int64(n_bundles)
            n_bundles += 1
            slots[np.uint64(slot)] = n_bundles
            coarse_edges[bundle, 0] = low
            coarse_edges[bundle, 1] = high
            coarse_capacity[bundle] = 0.0

        coarse_capacity[np.uint64(bundle)] += capacity[edge]
        bundles[t] = bundle
        signed_capacity[t] = math.copysign(capacity[edge], j - i)
    return (
        coarse_edges[:n_bundles].copy(),
        coarse_capacity[:n_bundles].copy(),
        crossing[:n_crossing],
        bundles,
        signed_capacity,
    )


@kernel
def _sum_flows(
    crossing: Crossing, flows: Floats, n_bundles: int, unroll: tuple[int, ...]
) -> Floats:
    fine_edges, bundles, signed_capacity = crossing
    p = len(unroll) if len(unroll) else flows.shape[1]
    total = np.zeros((n_bundles, p))
    for t in range(len(fine_edges)):
        e = fine_edges[t]
        bundle = bundles[t]
        sign = math.copysign(1, signed_capacity[t])
        for k in range(p):
            total[bundle, k] += sign * flows[e, k]
    return total


@vector_kernel
def _least_mixing(
    new_flows: Floats,
    capacity: Floats,
    l1: bool,
    mixing: Floats,
    old_flows: Floats,
    unroll: tuple[int, ...],
) -> None:
    """For each bundle, write to ``mixing`` a small t in [0, 1] with ``‖g′ − (1 − t) g‖ ≤ t c``.

    t = 1 always works, and no t below ``‖g′ − g‖ / 2c`` does, so t doubles from ``‖g′ − g‖ / c``.
    ``old_flows`` holds g, and is overwritten by the shortfall ``(g′ − (1 − t) g) / c``.
    """
    p = len(unroll) if len(unroll) else new_flows.shape[1]
    for e in range(len(mixing)):
        t = 0.0
        inverse_capacity = 1 / capacity[e]
        while t < 1:
            total = 0.0
            for k in range(p):
                share = inverse_capacity * (new_flows[e, k] - (1 - t) * old_flows[e, k])
                total += abs(share) if l1 else share * share
            load = total if l1 else math.sqrt(total)
            if not load > t + _LOAD_ROUNDING:
                break
            if not t:
                t = load
            elif _is_saturated(new_flows, e, inverse_capacity, p):
                t = 1.0  # it can be shared out in only one way, so doubling would end here
            else:
                t = 2 * t
        t = min(t, 1.0)
        mixing[e] = t
        for k in range(p):
            old_flows[e, k] = inverse_capacity * (new_flows[e, k] - (1 - t) * old_flows[e, k])


@inline_kernel
def _is_saturated(flows: Floats, e: int, inverse_capacity: float, n_columns: int) -> bool:
    """Whether a flow's Euclidean length is its capacity."""
    squared_load = 0.0
    for k in range(n_columns):
        share = inverse_capacity * flows[e, k]
        squared_load += share * share
    return squared_load > _SATURATED


@kernel
def _share_out(
    crossing: Crossing,
    links: Links,
    mixing: Floats,
    shortfall: Floats,
    flows: Floats,
    positions: Floats,
    unroll: tuple[int, ...],
) -> None:
    """Each edge keeps 1 − t of its flow, and takes its share of the bundle's shortfall."""
    fine_edges, bundles, signed_capacity = crossing
    edges, _, inverse_mass = links
    p = len(unroll) if len(unroll) else flows.shape[1]
    for t in range(len(fine_edges)):
        e = fine_edges[t]
        bundle = bundles[t]
        i = edges[e, 0]
        j = edges[e, 1]
        kept = 1 - mixing[bundle]
        share = signed_capacity[t]
        inverse_mass_i = inverse_mass[i]
        inverse_mass_j = inverse_mass[j]
        for k in range(p):
            old = flows[e, k]
            new = kept * old + share * shortfall[bundle, k]
            flows[e, k] = new
            positions[i, k] -= inverse_mass_i * (new - old)
            positions[j, k] += inverse_mass_j * (new - old)
