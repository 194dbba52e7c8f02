"""The moves of the multilevel method, and the choice between them."""

import math

import numpy as np

from proxcert.fast._clustering.contraction import Coarsening
from proxcert.fast._clustering.multilevel.balance import balance, star_forest
from proxcert.fast._clustering.multilevel.primal import (
    Clusters,
    Estimate,
    estimate,
    negligible,
    polished,
)
from proxcert.fast._clustering.multilevel.settings import (
    BALANCE_GOAL,
    COARSE_GOAL,
    CYCLE_WORK,
    FIRST_CYCLE,
    GROWTH,
    LARGE_CLUSTER,
    MOST_KEPT,
    MOST_REPAIRED,
    REPAIR_GOAL,
    REPAIR_WORK,
    SAFELY_UNSATURATED,
    UNSATURATED,
    WITHIN_POLISH,
)
from proxcert.fast._clustering.multilevel.sweeps import Ascent, Subgraph
from proxcert.fast._clustering.spanning import tree_labels
from proxcert.model.arrays import Floats, Indices, Mask
from proxcert.model.graph import edge_lengths
from proxcert.model.jit import kernel
from proxcert.model.partition import between, components


class Driver:
    """Raises an `Ascent` until its gap meets a goal.

    Parameters
    ----------
    clusters : Clusters, optional
        A standing clusters at the centroids, which the ascent's own must beat.
    longest : float
        The cap on distances in the estimates' penalty.

    Attributes
    ----------
    best : Estimate
        For the best clusters so far.
    proposed : ndarray of bool, of shape (m,)
        The edges that were contracted.
    far : float
        Above this gap, the flows do not yet show the clusters.
    """

    best: Estimate

    def __init__(
        self, ascent: Ascent, longest: float = math.inf, clusters: Clusters | None = None
    ) -> None:
        self.ascent, self._standing, self._longest = ascent, clusters, longest
        self.proposed, self.far = np.zeros(ascent.n_edges, bool), math.inf
        self._n_sweeps, self._next_cycle, self._next_stars = 0, FIRST_CYCLE, 2
        self._gap_at_repair = math.inf
        self._judge(own=clusters is None)

    def run(self, goal: float, deadline: float) -> None:
        """Step until the goal is met, or the work is spent."""
        while self.best.gap > goal and self.ascent.n_edges and self.ascent.budget.allows(deadline):
            self.step(goal, deadline)

    def open(self, goal: float, centroids: Floats) -> None:
        """Cycle at once if the clusters show: in flows from a nearby λ, or else in centroids."""
        ascent, edges = self.ascent, self.ascent.graph.edges
        if self.best.gap <= goal or not ascent.budget.allows(math.inf):
            return
        if ascent.inverse_load.min(initial=math.inf) <= UNSATURATED:
            # On a tree a wrong clusters is cheap: flows lift exactly, and show where it failed.
            groups = self._groups(
                UNSATURATED if len(edges) < len(centroids) else SAFELY_UNSATURATED
            )
        else:
            fused = edge_lengths(centroids, edges) == 0
            known = not ascent.flows.any() and np.count_nonzero(~fused) < MOST_KEPT * len(edges)
            groups = components(len(centroids), edges, fused) if known else None
        if groups is not None:
            self._cycle(groups, goal, math.inf)

    def step(self, goal: float, deadline: float) -> None:
        """Make the most promising move."""
        ascent, n_sweeps = self.ascent, self._n_sweeps
        if self._repair(goal, deadline):
            return
        if self.best.gap > self.far and n_sweeps >= self._next_stars and ascent.shortest_round < 5:
            self._next_stars = 2 * n_sweeps
            if (forest := star_forest(ascent)) is not None:
                groups = tree_labels(len(ascent.positions), ascent.graph.edges, forest)
                self._cycle(groups, max(goal, self.far), deadline)
                self._next_cycle = n_sweeps + FIRST_CYCLE // 2
        elif n_sweeps >= self._next_cycle:
            self._next_cycle = 2 * n_sweeps
            if self._try_cycle(goal, deadline):
                return
        self._sweep(max(2, ascent.shortest_round, int(GROWTH * n_sweeps)))
        if n_sweeps >= 4 and self.best.clusters is not self._standing and not ascent.graph.l1:
            self._polish(goal)

    def _groups(self, *rooms: float) -> Indices | None:
        """Components by the first of these least rooms that leaves few edges between them."""
        ascent = self.ascent
        most = MOST_KEPT * ascent.n_edges
        if np.count_nonzero(ascent.inverse_load <= UNSATURATED) < most:
            for least_room in rooms:
                groups = ascent.groups(least_room)
                if len(between(ascent.graph.edges, groups)) < most:
                    return groups
        return None

    def _cycle(self, groups: Indices, goal: float, deadline: float) -> None:
        """Solve with each group as one node, then balance the clusters of that solution."""
        ascent, work = self.ascent, max(CYCLE_WORK, self._n_sweeps)
        bundles = Coarsening(ascent.graph, groups, ascent.n_columns)
        coarse = Driver(ascent.contracted(bundles))
        coarse.far = self.far
        coarse.run(COARSE_GOAL * goal, min(deadline, ascent.after(work)))
        ascent.follow(bundles, coarse.ascent)
        labels = coarse.best.clusters.labels.take(groups)
        self._standing = Clusters(labels, coarse.best.clusters.centers)
        balance(ascent, labels, BALANCE_GOAL * goal, min(deadline, ascent.after(work)), False)
        self.proposed |= bundles.inside
        self._gap_at_repair = math.inf
        self._judge(own=False)

    def _try_cycle(self, goal: float, deadline: float) -> bool:
        """Cycle on a copy, and keep its flows only if they are better."""
        if (groups := self._groups(SAFELY_UNSATURATED, 1.01, UNSATURATED)) is None:
            return False
        kept, self.ascent = self.ascent, self.ascent.copy()
        self._cycle(groups, goal, deadline)
        while self.best.gap > goal and self._repair(goal, deadline):
            pass
        if self.best.gap > goal:
            self._sweep(max(self._n_sweeps // 4, 2))
        if estimate(kept, self.best.clusters).gap < self.best.gap:
            self.ascent, self._standing = kept, self.best.clusters
            self._judge(own=True)
        return True

    def _repair(self, goal: float, deadline: float) -> bool:
        """Where a cycle's clusters failed to balance, solve again with all other flows fixed."""
        ascent, best = self.ascent, self.best
        worthwhile = ascent.shortest_round < 3 and best.gap < min(self._gap_at_repair / 2, self.far)
        if best.clusters is not self._standing or not worthwhile:
            return False
        self._gap_at_repair = best.gap
        if (region := self._open_region(2 * REPAIR_GOAL * goal)) is None:
            return False
        part = Subgraph(ascent, region.astype(np.int64) - 1)
        labels, centers = self.best.clusters
        local = Driver(part.ascent, math.inf, Clusters(labels.take(part.nodes), centers))
        work = max(REPAIR_WORK, 2 * self._n_sweeps)
        local.run(REPAIR_GOAL * goal, min(deadline, ascent.after(work)))
        part.write_back(local.ascent)
        self._judge(own=False)
        return True

    def _open_region(self, allowance: float) -> Mask | None:
        """The clusters that hold all but ``allowance`` of the gap and their neighbours, if few."""
        (labels, centers), shares = self.best.clusters, self.best.shares
        sizes, most = np.bincount(labels, minlength=len(centers)), MOST_REPAIRED * len(labels)
        mean = (np.bincount(labels, shares, len(centers)) / np.maximum(sizes, 1)).take(labels)
        density = np.where(
            (sizes < LARGE_CLUSTER).take(labels), mean, np.maximum(shares, 0.3 * mean)
        )
        region = ~negligible(density, shares, allowance)
        if not 0 < np.count_nonzero(region) < most:
            return None
        region = _with_neighbors(self.ascent.graph.edges, region)
        whole = (np.bincount(labels, region) > 0).take(labels)
        return next((each for each in (whole, region) if np.count_nonzero(each) < most), None)

    def _sweep(self, count: int) -> None:
        self.ascent.sweep(count)
        self._n_sweeps += count
        self._judge(own=True)

    def _polish(self, goal: float) -> None:
        for attempt in (1, 2):
            if goal < self.best.gap < WITHIN_POLISH * goal / attempt:
                clusters = polished(self.ascent, self.best.clusters)
                found = estimate(self.ascent, clusters, self._longest)
                self.best = min(self.best, found, key=lambda each: each.gap)

    def _judge(self, own: bool) -> None:
        """Choose between the means of the ascent's ``own`` clusters and the standing clusters."""
        ascent = self.ascent
        guesses = [Clusters.of(ascent, ascent.groups(UNSATURATED))] if own else []
        guesses += [self._standing] if self._standing else []
        estimates = (estimate(ascent, clusters, self._longest) for clusters in guesses)
        self.best = min(estimates, key=lambda each: each.gap)


@kernel
def _with_neighbors(edges: Indices, chosen: Mask) -> Mask:
    wider = chosen.copy()
    for e in range(len(edges)):
        if chosen[edges[e, 0]] != chosen[edges[e, 1]]:
            wider[edges[e, 0]] = wider[edges[e, 1]] = True
    return wider
