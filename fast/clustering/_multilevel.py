"""Multilevel ascent on the dual: sweep the edges, and settle slow modes on a contracted network.

A contraction is only a guess that some edges are fused. It moves the flows, and the gap of the
uncontracted network alone decides when to stop.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from proxcert.fast.clustering._balls import accelerate
from proxcert.fast.clustering._contraction import Contraction
from proxcert.fast.clustering._forests import rooted, stars
from proxcert.fast.clustering._iterate import Iterate, Start, judged
from proxcert.fast.clustering._network import Network
from proxcert.model._arrays import Floats, Mask
from proxcert.model._partition import averaged, components, spanning_forest

_SATURATED = 1 - 1e-12
_FIRST_ROUND = 4  # sweeps
_GROWTH = 1.5  # of a round over the last
_OVERHEAD = 10_000  # Python's cost for a round, in edge updates
_BATCH = 5_000_000  # flow entries swept between chances to see Ctrl-C
_COARSE_BUDGET = 3  # work on coarser networks, over that of the round's own sweeps
_INNER_SWEEPS = 2  # inside the groups, after a lift
_STALLED = 40  # sweeps after which edges with little slack are contracted too


class Ascent:
    """Accelerated sweeps, whose momentum lasts from call to call."""

    def __init__(self, network: Network, flows: Floats) -> None:
        self._network = network
        self.flows, self.positions = flows.copy(), network.positions(flows)
        self._old_flows, self._old_positions = flows.copy(), self.positions.copy()
        self._age = 0

    def sweep(self, count: int) -> None:
        """Sweep ``count`` times. The flows are then feasible, whatever they were."""
        network = self._network
        state = (self.flows, self.positions, self._old_flows, self._old_positions)
        batch = 1 + _BATCH // max(self.flows.size, 1)
        for done in range(0, count, batch):
            repeats = min(batch, count - done)
            self._age = accelerate(
                network.links, network.l1, state, self._age, repeats, network.unroll
            )
            drift = network.positions(self.flows) - self.positions
            self.positions += drift
            self._old_positions += drift


def multilevel(network: Network, start: Start, tol: float, max_sweeps: int) -> Iterator[Iterate]:
    """A `Method` that improves the start's flows in ever longer rounds."""
    flows, proposed = start.flows, np.zeros(len(network.edges), bool)
    m = max(len(network.edges), 1)
    guesser = _Guesser(network, flows)
    ascent = Ascent(network, flows)
    n_sweeps, work = min(2, max(max_sweeps - 1, 0)), 0.0
    ascent.sweep(n_sweeps)
    length = max(_FIRST_ROUND, _OVERHEAD / 10 / m)
    while n_sweeps < max_sweeps:
        count = int(min(length, max_sweeps - n_sweeps))
        candidates = []
        if count * m >= _OVERHEAD and (contraction := guesser.guess(ascent.flows, n_sweeps)):
            start = Start(contraction.coarse.points, contraction.apply(ascent.flows))
            for coarse in multilevel(contraction.coarse, start, tol / 4, sys.maxsize):
                if coarse.certificate.meets(tol / 4) or coarse.work >= _COARSE_BUDGET * count * m:
                    break
            ascent = Ascent(network, contraction.invert(ascent.flows, coarse.flows, _INNER_SWEEPS))
            proposed |= contraction.inside
            guesser.observe(ascent.flows)
            candidates.append(coarse.centroids.take(contraction.groups, axis=0))
            work += coarse.work
        ascent.sweep(count)
        n_sweeps += count
        work += count * m + _OVERHEAD
        length *= _GROWTH

        # A(F) itself has no fused edge, so its gap closes far more slowly than its means' does.
        slack = network.loads(ascent.flows) < _SATURATED
        clusters = components(len(network.points), network.edges, slack)
        candidates.append(averaged(ascent.positions, network.masses, clusters))
        best = judged(network, candidates, ascent.flows)
        yield replace(best, n_iter=n_sweeps, work=work, proposed=proposed)


class _Guesser:
    """Picks edges to contract: those whose load has stayed low.

    Sweeps soon relieve an edge that a wrong contraction overloaded. Without a memory of peak
    loads, the same mistake would be made again.
    """

    def __init__(self, network: Network, flows: Floats) -> None:
        self._network, self._peaks = network, network.loads(flows)

    def observe(self, flows: Floats) -> Floats:
        """Remember, and return, the loads of these flows."""
        loads = self._network.loads(flows)
        np.maximum(self._peaks, loads, out=self._peaks)
        return loads

    def guess(self, flows: Floats, n_sweeps: int) -> Contraction | None:
        """The most cautious contraction that halves the network, if there is one."""
        loads, network = self.observe(flows), self._network
        attempts = [(self._peaks, 0.9)]
        # On a tree a wrong guess is cheap: flows lift exactly, and show where it failed.
        if n_sweeps > _STALLED or len(network.edges) < len(network.points):
            attempts += [(self._peaks, 0.99), (self._peaks, _SATURATED)]
            attempts += [(loads, 0.9), (loads, _SATURATED)]
        for evidence, limit in attempts:
            if contraction := _halving(network, evidence < limit):
                self._peaks = evidence
                return contraction
        return None


def _halving(network: Network, chosen: Mask) -> Contraction | None:
    n, m = len(network.points), len(network.edges)
    candidates = np.flatnonzero(chosen)
    if len(candidates) < 0.3 * m:
        return None
    # With cycles, only small groups can be balanced by a few sweeps.
    if len(candidates) < n and len(spanning_forest(n, network.edges, candidates)) == len(
        candidates
    ):
        forest = rooted(n, network.edges, candidates)
    else:
        forest = stars(n, network.edges, chosen)
    contraction = Contraction(network, forest)
    return contraction if len(contraction.coarse.edges) <= m / 2 else None
