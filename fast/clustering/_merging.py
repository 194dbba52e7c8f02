"""The uncertified path: clusters merge for good, and only the contracted problem is solved."""

import math
import warnings
from dataclasses import replace

import numpy as np

from proxcert.fast.clustering._ascent import Meter
from proxcert.fast.clustering._contraction import Bundles
from proxcert.fast.clustering._guess import Guess, distances
from proxcert.fast.clustering._iterate import Start
from proxcert.fast.clustering._layout import Layout
from proxcert.fast.clustering._level import Level
from proxcert.fast.clustering._multilevel import begun, robust_objective
from proxcert.fast.clustering._network import LEAST_CAPACITY
from proxcert.fast.clustering._solution import at_zero
from proxcert.fast.clustering._steps import RUNG_TOL, Trail, rungs
from proxcert.model.arrays import Floats, Indices
from proxcert.model.graph import edge_lengths
from proxcert.model.partition import components, first_members, means, within
from proxcert.model.solution import ConvergenceWarning

_LOOSENING = 10  # of the tolerance; merging for good costs about as much at the default


class Merger:
    """Solves at rising λ on a network that only shrinks."""

    def __init__(self, layout: Layout, tol: float, max_iter: int) -> None:
        self._layout, self._tol, self._max_iter = layout, tol, max_iter
        self._unit, self._trail = layout.network(1.0), Trail(0.0, layout.cold_start())
        self._nodes: Indices = np.arange(len(self._unit.points))  # where each first node went
        self._spread = self._robust_spread = 0.0  # ½ Σ m_i ‖x_i − its node's mean‖²
        self._labels: Indices | None = None

    def level(self, lam: float) -> Level:
        """The answer at the next λ."""
        if lam == 0 or not len(self._nodes):
            exact = Level.of(at_zero(self._layout.problem))
            return replace(exact, lam=lam, gap=math.nan, converged=False)
        meter, tol = Meter(self._max_iter * len(self._layout.edges)), _LOOSENING * self._tol
        for rung in rungs(self._layout, self._trail.lam, lam):
            self._step(rung, min(100 * tol, RUNG_TOL), meter)
        centers = self._step(lam, tol, meter)
        if not meter.allows(math.inf):
            message = f"stopped after {self._max_iter} iterations at lam={lam:g}; raise max_iter"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)

        unit, own = self._unit, Guess(np.arange(len(centers)), centers)
        steps = (
            np.abs(unit.differences(centers)).max(axis=1)
            if unit.l1
            else edge_lengths(centers, unit.edges)
        )
        loss = self._spread + distances(unit.points, unit.masses, own).sum()
        labels, centers = self._layout.clusters_out(self._nodes, centers, alike=True)
        if self._labels is None or self._labels.max() >= len(centers):
            self._labels = labels  # otherwise they are the same, and stored once
        objective = float(loss + lam * (unit.capacity * steps).sum())
        n_iter = math.ceil(meter.updates / len(self._layout.edges))
        return Level(lam, objective, math.nan, False, self._labels, centers, n_iter)

    def _step(self, lam: float, tol: float, meter: Meter) -> Floats:
        """Solve, merge the clusters, and return their centroids."""
        unit = self._unit
        network = replace(unit, capacity=np.maximum(lam * unit.capacity, LEAST_CAPACITY))
        climb = begun(network, self._trail.predict(lam).flows, meter)
        while len(unit.edges) and meter.allows(math.inf):
            objective = self._robust_spread + robust_objective(network, climb.best)
            if climb.best.gap <= (goal := max(tol, 1e-13) * objective):
                break
            climb.step(goal, math.inf)
        labels, centers = self._whole_rows(climb.best.guess)
        self._trail = self._trail.then(lam, Start(centers, climb.ascent.flows))
        if len(centers) < len(labels):
            self._merge(labels)
        return centers

    def _whole_rows(self, guess: Guess) -> Guess:
        """At q = 1, merge only what is fused in every column: one column's values often cross."""
        if (copies := self._layout.copies) == 1:
            return guess
        columns, edges = guess.labels.reshape(copies, -1), self._unit.edges
        edges = edges.compress(edges[:, 0] < columns.shape[1], axis=0)
        fused = np.logical_and.reduce([within(edges, labels) for labels in columns])
        rows = components(columns.shape[1], edges, fused)
        firsts = first_members(rows)
        labels = rows + len(firsts) * np.arange(copies)[:, None]
        return Guess(labels.ravel(), guess.centers.take(columns[:, firsts].ravel(), axis=0))

    def _merge(self, labels: Indices) -> None:
        unit, trail = self._unit, self._trail
        assert trail.old_flows is not None
        bundles = Bundles(unit, labels, unit.points.shape[1])
        points = means(unit.points, unit.masses, labels)
        moved = distances(unit.points, unit.masses, Guess(labels, points))
        self._spread += moved.sum()
        self._robust_spread += np.minimum(moved, unit.masses * unit.robust_scale**2 / 2).sum()
        self._unit = replace(unit, points=points, **vars(bundles.coarse))
        self._nodes = labels.take(self._nodes)
        point = Start(trail.point.centroids, bundles.sum(trail.point.flows))
        self._trail = replace(trail, point=point, old_flows=bundles.sum(trail.old_flows))
