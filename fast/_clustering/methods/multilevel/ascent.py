"""The state of the dual ascent on one graph, and its restrictions to coarser or smaller graphs."""

from functools import cached_property
from typing import Self

import numpy as np

from proxcert._numerics.arrays import Floats, Indices, put_rows
from proxcert._numerics.compiled.jit import kernel
from proxcert._numerics.compiled.lanes import Tile, tile_for
from proxcert.fast._clustering.methods.multilevel.budget import Budget
from proxcert.fast._clustering.methods.multilevel.sweeps import (
    Span,
    SweepState,
    SweptGraph,
    accelerated_sweeps,
    half_sweep,
    momentum_after,
)
from proxcert.fast._core.threads import threaded
from proxcert.fast._network.bands import Bands, edge_cost
from proxcert.fast._network.contraction import Coarsening
from proxcert.fast._network.network import FlowGraph, Network
from proxcert.model.graphs.partition import components, means

UNSATURATED = 1 + 1e-12
"""An edge has slack if its inverse load is above this. Rounding alone stays below it."""

LEFT_OUT = -1
"""The label of a node that is no part of a `Subgraph`."""

# These were tuned. They affect only the speed.
_ROUND_OVERHEAD = 40_000  # Python's cost for one round of sweeps, in the units of `edge_cost`
_SMALL_GRAPH_ROUND = 3  # sweeps; a graph is small if its shortest round needs this many
_MOST_LOOPS = 0.3  # of the edges; past that, copying the others costs less than sweeping loops
_REFRESH_INTERVAL = 32  # sweeps between corrections of the rounding that momentum piles up
_TINY_GRAPH = 100  # edges; on fewer, a correction costs as much as many sweeps, so it is rarer


class Ascent:
    """Feasible flows F and their positions A(F), which sweeps and cycles change in place.

    The points X are not kept. Each step moves the positions along with the flows that it changes.

    Attributes
    ----------
    inverse_load : ndarray
        Each edge's ``c_e / ‖f_e‖``, taken before the flow was last projected onto its ball; see
        `sweeps`. So it is at most 1 on a saturated edge, and grows with an edge's slack.
    """

    def __init__(
        self,
        graph: FlowGraph,
        flows: Floats,
        positions: Floats,
        inverse_load: Floats,
        budget: Budget,
    ) -> None:
        self.graph = graph
        self.flows = flows
        self.positions = positions
        self.inverse_load = inverse_load
        self.budget = budget
        self.n_edges = len(flows)
        self.n_columns = int(flows.shape[1])
        self._overhead: float = _ROUND_OVERHEAD / edge_cost(self.n_columns)  # in edge updates
        self._since_restart = 0  # sweeps; there is momentum unless this is 0
        self._since_refresh = 0  # sweeps
        budget.work += self.n_edges + self._overhead  # building an ascent counts as one sweep

    @classmethod
    def at(cls, network: Network, flows: Floats, budget: Budget) -> Self:
        """Start from a copy of any flows, scaled back to their capacities."""
        feasible, inverse_load = network.clipped(flows)
        return cls(network, feasible, network.positions(feasible), inverse_load, budget)

    @property
    def shortest_round(self) -> int:
        """The fewest sweeps that cost more than the Python code around them."""
        return 1 + int(self._overhead / max(self.n_edges, 1))

    @property
    def is_large(self) -> bool:
        """Whether working on a `Subgraph` can repay building it."""
        return self.shortest_round < _SMALL_GRAPH_ROUND

    def deadline_after(self, n_sweeps: float) -> float:
        """The deadline that allows as much further work as ``n_sweeps`` of this graph."""
        return self.budget.work + n_sweeps * (self.n_edges + self._overhead)

    def slack_components(self, least_inverse_load: float = UNSATURATED) -> Indices:
        """Label the nodes by the components of the edges whose inverse load is above this."""
        has_slack = self.inverse_load > least_inverse_load
        return components(len(self.positions), self.graph.edges, has_slack)

    def copy(self) -> Self:
        """A copy of the flows and positions, without momentum."""
        return type(self)(
            self.graph,
            flows=self.flows.copy(),
            positions=self.positions.copy(),
            inverse_load=self.inverse_load.copy(),
            budget=self.budget,
        )

    def confined_to(self, groups: Indices) -> Self | None:
        """An ascent on these very arrays that moves only the flows inside groups.

        Each edge between groups becomes a loop, whose flow moves no node and so never changes. That
        is cheaper than a `Subgraph`, unless such edges are many. Then the result is None.
        """
        graph = self.graph
        edges, n_loops = _with_loops_between(graph.edges, groups)
        if n_loops > _MOST_LOOPS * self.n_edges:
            return None
        looped = FlowGraph(graph.masses, edges, graph.capacity, graph.norm, graph.bands)
        looped = graph.lend_steps(looped)  # spares computing the step sizes again
        return type(self)(looped, self.flows, self.positions, self.inverse_load, self.budget)

    def coarsened(self, coarsening: Coarsening) -> Self:
        """The ascent on the contracted graph: parallel flows add, and positions are averaged."""
        positions = means(self.positions, self.graph.masses, coarsening.groups)
        flows, inverse_load = coarsening.apply(self.flows)
        self.budget.work += self.n_edges
        return type(self)(coarsening.coarse, flows, positions, inverse_load, self.budget)

    def prolong(self, coarsening: Coarsening, coarse: "Ascent") -> None:
        """Change the flows between groups, so that they add up to those of the coarse ascent.

        The positions move along, and each such edge takes the inverse load of its coarse edge.
        """
        coarsening.invert(coarse.flows, self.flows, self.positions)
        coarsening.spread(coarse.inverse_load, self.inverse_load)
        self.restart()

    def restart(self) -> None:
        """Drop the momentum. Any step but a sweep must do so if it changes the flows."""
        self._since_restart = 0
        self._since_refresh = 0
        vars(self).pop("_state", None)  # frees the old flows

    def move_positions(self, positions: Floats) -> None:
        """Replace the positions of the same flows, and keep the momentum.

        That rids them of the rounding that they gather, or follows a change in the points.
        """
        if self._since_restart:
            self._state.old_positions[:] += positions - self.positions
        self.positions[:] = positions

    def sweep(self, count: int) -> None:
        """Sweep ``count`` times, or as often as the budget allows, but at least once."""
        budget = self.budget
        affordable = budget.updates_left / max(self.n_edges, 1)
        count = int(max(min(count, affordable), 1))
        budget.updates += count * self.n_edges
        budget.work += (count + 0.5) * self.n_edges + self._overhead  # half a sweep to set up

        batch = _REFRESH_INTERVAL
        if self.n_edges < _TINY_GRAPH:
            batch *= self.shortest_round
        for n_done in range(0, count, batch):
            if self._since_refresh >= batch and self._since_restart:
                self._refresh_old_positions()
            n_sweeps = min(batch, count - n_done)
            if self.graph.bands:
                for _ in range(n_sweeps):
                    self._sweep_in_bands(self.graph.bands)
            else:
                self._sweep_whole(n_sweeps)
            self._since_refresh += n_sweeps

    @property
    def whole_span(self) -> Span:
        """All nodes and all edges."""
        return 0, len(self.positions), 0, self.n_edges

    def forward_pass(self, span: Span, momentum: float) -> float:
        """Extrapolate a span's nodes and edges, and update its edges from first to last.

        If the results of all spans add up to less than 0, the momentum should restart.
        """
        return self._half_sweep(span, momentum=momentum, backward=False)

    def backward_pass(self, span: Span) -> None:
        """Update a span's edges from last to first."""
        self._half_sweep(span, momentum=0.0, backward=True)

    def _half_sweep(self, span: Span, *, momentum: float, backward: bool) -> float:
        # On a small table, passing these by keyword would cost a noticeable share of the pass.
        scratch = self._new_scratch()
        graph = self._swept_graph
        return half_sweep(graph, self._state, span, momentum, backward, scratch, self._tile)

    def _sweep_whole(self, count: int) -> None:
        self._since_restart = accelerated_sweeps(
            self._swept_graph,
            self._state,
            self.whole_span,
            since_restart=self._since_restart,
            count=count,
            scratch=self._new_scratch(),
            tile=self._tile,
        )

    def _sweep_in_bands(self, bands: Bands) -> None:
        """One sweep by several threads, each on a band of nodes that no other band's edges touch.

        The edges between bands, the *seam*, come first on the way forward and last on the way back.
        So each band makes its two passes in a row, and the second finds the band in the cache.
        """
        # Cached properties are built now, so that threads do not race to build them.
        _ = self._swept_graph, self._state, self._tile
        momentum = momentum_after(self._since_restart)

        def there_and_back(band: slice) -> float:
            span = (0, 0, band.start, band.stop)
            agreement = self.forward_pass(span, momentum)
            self.backward_pass(span)
            return agreement

        # The seam reaches into every band, so its span is the one that extrapolates the nodes.
        seam = (0, len(self.positions), bands.seam.start, bands.seam.stop)
        agreement = self.forward_pass(seam, momentum)
        agreement += sum(threaded(there_and_back, bands.insides))
        self.backward_pass(seam)
        self._since_restart = self._since_restart + 1 if agreement >= 0 else 0

    def _refresh_old_positions(self) -> None:
        """Compute the old positions afresh, from the last change of the flows.

        Rounding lets the two drift apart, and momentum would magnify the difference.
        """
        # Positions are the points less the displacements, so adding one undoes it.
        last_displacement = self.graph.displacements(self.flows - self._state.old_flows)
        self._state.old_positions[:] = self.positions + last_displacement
        self._since_refresh = 0

    def _new_scratch(self) -> Floats | None:
        """A row for the projection on an ℓ1 ball. Each pass gets its own, for the threads' sake."""
        return np.empty((1, self.n_columns)) if self.graph.has_l1_flows else None

    @cached_property
    def _tile(self) -> Tile:
        return tile_for(self.n_columns, one_row=self.graph.has_l1_flows)

    @cached_property
    def _swept_graph(self) -> SweptGraph:
        edges, capacity, inverse_mass = self.graph.links
        edges_per_block = len(self._tile[0])
        return SweptGraph(edges, capacity, inverse_mass, self.graph.step_sizes(edges_per_block))

    @cached_property
    def _state(self) -> SweepState:
        return SweepState(
            flows=self.flows,
            positions=self.positions,
            inverse_load=self.inverse_load,
            old_flows=np.empty_like(self.flows),
            old_positions=np.empty_like(self.positions),
        )


class Subgraph:
    """A copy of the edges inside groups of nodes, to be solved with all other flows held fixed.

    The fixed flows need no place here, as the positions already include their pull.

    Attributes
    ----------
    nodes : ndarray
        The nodes of the whole graph whose group is not `LEFT_OUT`.
    ascent : Ascent
        Their positions, and the flows of the copied edges.
    """

    def __init__(self, whole: Ascent, groups: Indices) -> None:
        self._whole = whole
        self.nodes = np.flatnonzero(groups != LEFT_OUT)
        graph = whole.graph
        self._edge_numbers, edges = _edges_inside(graph.edges, groups)
        bands = None
        if graph.bands:
            bands = graph.bands.among(self._edge_numbers, whole.n_columns)
        masses = graph.masses.take(self.nodes)
        capacity = graph.capacity.take(self._edge_numbers)
        self.ascent = Ascent(
            FlowGraph(masses, edges, capacity, graph.norm, bands),
            flows=whole.flows.take(self._edge_numbers, axis=0),
            positions=whole.positions.take(self.nodes, axis=0),
            inverse_load=whole.inverse_load.take(self._edge_numbers),
            budget=whole.budget,
        )

    def write_back(self, solved: Ascent) -> None:
        """Put the flows and positions of an ascent on this subgraph into the whole."""
        whole = self._whole
        put_rows(whole.flows, self._edge_numbers, solved.flows)
        put_rows(whole.positions, self.nodes, solved.positions)
        whole.inverse_load[self._edge_numbers] = solved.inverse_load
        whole.restart()


@kernel
def _with_loops_between(edges: Indices, groups: Indices) -> tuple[Indices, int]:
    """The edges, with a loop in place of each one between groups; and the number of loops."""
    looped = np.empty_like(edges)
    n_loops = 0
    for e in range(len(edges)):
        i = edges[e, 0]
        j = edges[e, 1]
        is_between = groups[i] != groups[j]
        looped[e, 0] = i
        looped[e, 1] = i if is_between else j
        n_loops += int(is_between)
    return looped, n_loops


@kernel
def _edges_inside(edges: Indices, groups: Indices) -> tuple[Indices, Indices]:
    """The numbers of the edges within a group, and their ends, renumbered among the kept nodes.

    Each loop writes every item and counts only those that it keeps, which spares it a branch.
    """
    new_numbers = np.empty(len(groups), np.uint32)
    n_nodes = 0
    for node in range(len(groups)):
        new_numbers[node] = n_nodes
        n_nodes += int(groups[node] != LEFT_OUT)

    edge_numbers = np.empty(len(edges) + 1, np.int64)
    new_ends = np.empty((len(edges) + 1, 2), np.uint32)
    n_kept = 0
    for e in range(len(edges)):
        i = edges[e, 0]
        j = edges[e, 1]
        edge_numbers[n_kept] = e
        new_ends[n_kept, 0] = new_numbers[i]
        new_ends[n_kept, 1] = new_numbers[j]
        is_inside = (groups[i] == groups[j]) & (groups[i] != LEFT_OUT)
        n_kept += int(is_inside)
    return edge_numbers[:n_kept], new_ends[:n_kept]
