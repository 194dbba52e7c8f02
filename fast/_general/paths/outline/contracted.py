"""The problem on the clusters so far, and how it is carried on to the next λ."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from proxcert._numerics.arrays import EPS, Floats, Indices, Mask
from proxcert._numerics.compiled.lanes import tile_for
from proxcert._numerics.floors import LEAST_FACTOR
from proxcert.fast._clustering.methods.multilevel.primal import FusedCentroids
from proxcert.fast._clustering.methods.multilevel.sweeps import momentum_after
from proxcert.fast._core.run import Start
from proxcert.fast._core.warm_start import WarmStart
from proxcert.fast._general.paths.outline.newton_step import (
    StepFlows,
    StepGraph,
    newton_step,
    take_step,
)
from proxcert.fast._general.routes.proximal_gradient.cluster_fit import ClusterFit
from proxcert.fast._general.routes.proximal_gradient.layout import Layout
from proxcert.fast._network.contraction import Coarsening
from proxcert.fast._network.network import LEAST_CAPACITY, FlowGraph
from proxcert.model.graphs.graph import edge_lengths
from proxcert.model.graphs.partition import components, means, part_sums, totals

# These were tuned.
MOST_STEPS = 100
_REPEATED_SHARE = 0.8  # of the centres' last move, in the prediction of their next
_LONGEST_LOG_STEP = 1.0  # in a log-rate or log-odds, whose curvature changes e-fold in one unit
# The least mass of an entry, as a share of its edges' conductance c/‖z‖, where no edge counts as
# shorter than usual. An entry much lighter than its neighbours would slow the sweeps.
_LEAST_MASS_SHARE = 0.03
_MOST_SCATTER = 100  # of a solve's goal: what merging one group may add to the data fit


class _Solved(NamedTuple):
    """The end of a loose solve."""

    point: Start
    masses: Floats
    has_slack: Mask
    goal: float
    n_steps: int


@dataclass(frozen=True)
class MergedRows:
    """The clusters at one λ, as the nodes of a smaller problem.

    Attributes
    ----------
    labels : ndarray of shape (n,)
        The cluster of each node of the `Layout`.
    graph : FlowGraph
        Between the clusters, with the capacities at λ = 1, and masses that are not used.
    warm : WarmStart
        The λ, with its centres and flows.
    last_move : ndarray
        How the centres moved on the way from the λ before.
    objective : float
        Of the stated problem, at those centres.
    n_steps : int
        The proximal Newton steps that found them.
    """

    labels: Indices
    graph: FlowGraph
    fit: ClusterFit
    warm: WarmStart
    last_move: Floats
    objective: float
    n_steps: int
    usual_length: float
    longest_step: float

    @classmethod
    def at_zero(cls, layout: Layout, origin: Floats) -> Self:
        """Each row as a cluster of its own, at these centroids of the stated problem."""
        side = layout.side
        centers = layout.to_inside(origin)
        flows = np.zeros((len(side.edges), centers.shape[1]))
        lengths = edge_lengths(centers, side.edges)
        is_exponential = layout.data_fit.loss._unit != 0
        return cls(
            labels=np.arange(len(centers)),
            graph=FlowGraph(np.ones(len(centers)), side.edges, side.weights, norm=2.0, bands=None),
            fit=layout.node_fit,
            warm=WarmStart(0.0, Start(centers, flows)),
            last_move=np.zeros(centers.shape),
            objective=0.0,
            n_steps=0,
            usual_length=float(np.median(lengths[lengths > 0])) if lengths.any() else 1.0,
            longest_step=_LONGEST_LOG_STEP if is_exponential else math.inf,
        )

    @property
    def centers(self) -> Floats:
        """Each cluster's centre."""
        return self.warm.point.primal

    def advanced(self, lam: float, tol: float) -> Self:
        """Solve at a greater λ, and merge the clusters that fuse there."""
        solved = self._solve(lam, tol)
        ahead = replace(
            self,
            warm=self.warm.then(lam, solved.point),
            last_move=solved.point.primal - self.centers,
            n_steps=solved.n_steps,
        )
        if solved.has_slack.any():
            ahead = ahead._merged(_fused(self.graph.edges, solved))
        penalty = (ahead.graph.capacity * edge_lengths(ahead.centers, ahead.graph.edges)).sum()
        loss = max(ahead.fit.value(ahead.centers), 0.0)  # rounding may take a perfect fit below 0
        return replace(ahead, objective=loss + lam * float(penalty))

    def _solve(self, lam: float, tol: float) -> _Solved:
        """Take steps with Nesterov's momentum, until one gains under ``tol`` of the objective."""
        capacity = np.maximum(lam * self.graph.capacity, LEAST_CAPACITY)
        graph = replace(self.graph, masses=np.ones(len(self.centers)), capacity=capacity)
        centers, predicted_flows = self.warm.predict(lam)
        flows, _ = graph.clipped(predicted_flows)
        lengths = edge_lengths(centers, graph.edges)
        conductance = graph.at_nodes(capacity / np.maximum(lengths, self.usual_length))
        least_mass = _LEAST_MASS_SHARE * conductance + LEAST_FACTOR
        links = StepGraph(graph.edges, capacity, least_mass, self.longest_step)
        dual = StepFlows(flows, graph.displacements(flows), multipliers=lengths / capacity)
        tile = tile_for(centers.shape[1], one_row=True)

        centers = self._predicted_centers(lam)
        extrapolated = centers.copy()
        since_restart = 0
        n_steps = 0
        while n_steps < MOST_STEPS:
            n_steps += 1
            # The optimum rises with λ. At the first λ, the present penalty has to stand in for it.
            penalty = float((dual.multipliers * capacity * capacity).sum())
            goal = tol * max(self.objective, penalty)
            gradient, curvature = self.fit.model(extrapolated, damping=1.0)
            step, masses = newton_step(links, dual, extrapolated, gradient, curvature, goal, tile)
            gain, agrees = take_step(step, masses, centers, extrapolated)
            if gain <= goal:
                break
            if not agrees:
                since_restart = 0
            extrapolated *= momentum_after(since_restart)
            extrapolated += centers
            since_restart += 1
        return _Solved(Start(centers, flows), masses, dual.multipliers == 0, goal, n_steps)

    def _predicted_centers(self, lam: float) -> Floats:
        """Repeat most of the last move, in proportion to the steps in log λ, but no further."""
        warm = self.warm
        if warm.old_lam == 0:
            return self.centers.copy()
        share = min(math.log(lam / warm.lam) / math.log(warm.lam / warm.old_lam), 1.0)
        return self.centers + (_REPEATED_SHARE * share) * self.last_move

    def _merged(self, fused: FusedCentroids) -> Self:
        """Contract each group of clusters to one."""
        groups, centers = fused
        coarsening = Coarsening(self.graph, groups, centers.shape[1])
        return replace(
            self,
            labels=groups.take(self.labels),
            graph=coarsening.coarse,
            fit=self.fit.merged(groups),
            warm=coarsening.carried(self.warm, centers),
            last_move=means(self.last_move, np.ones(len(groups)), groups),
        )


def _fused(edges: Indices, solved: _Solved) -> FusedCentroids:
    """The groups that edges with slack join, if their centres have nearly met.

    A light node moves to meet each neighbour in turn, long before the flows through it have built
    up. So its edges may have slack though those neighbours are far apart.
    """
    centers = solved.point.primal
    masses = solved.masses

    def joined_by(is_fused: Mask) -> FusedCentroids:
        groups = components(len(centers), edges, is_fused)
        merged = part_sums(masses * centers, groups) / part_sums(masses, groups)
        return FusedCentroids(groups, merged)

    fused = joined_by(solved.has_slack)
    offsets = centers - fused.centroids
    # Equal rows must merge even if the goal is 0, so rounding does not count.
    squares = offsets**2 - EPS * centers**2
    scatter = totals(np.einsum("ik,ik->i", masses, squares.clip(min=0)), fused.labels) / 2
    has_met = scatter <= _MOST_SCATTER * solved.goal
    if has_met.all():
        return fused
    return joined_by(solved.has_slack & has_met.take(fused.labels.take(edges[:, 0])))
