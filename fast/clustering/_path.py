"""Solve along a grid of λ, each solve starting from the last two."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from proxcert.fast._grids import FAR, MAX_ITER, MOST_STEPS, STEP, PathSummary, rescaled
from proxcert.fast._progress import progress_bar
from proxcert.fast.clustering._iterate import Start
from proxcert.fast.clustering._lambda_max import Bounds
from proxcert.fast.clustering._layout import Layout
from proxcert.fast.clustering._multilevel import multilevel
from proxcert.fast.clustering._solution import FastSolution, solution_of
from proxcert.fast.clustering._solver import Solver
from proxcert.model._arrays import Floats, Indices, frozen
from proxcert.model._checks import as_count
from proxcert.model._partition import first_members
from proxcert.model._solution import Immutable, warn_if_unconverged
from proxcert.model.clustering._problem import ClusteringProblem


@dataclass(frozen=True, eq=False)
class _Level(Immutable):
    """A solution without its flows, and with one centroid a cluster."""

    lam: float
    objective: float
    gap: float
    converged: bool
    labels: Indices
    centers: Floats
    n_iter: int
    n_screened: int
    n_proposed: int
    n_restored: int

    @classmethod
    def of(cls, solution: FastSolution) -> Self:
        shared = {name: v for name, v in vars(solution).items() if not isinstance(v, np.ndarray)}
        centers = solution.centroids[first_members(solution.labels)]
        return cls(**shared, labels=solution.labels.astype(np.int32), centers=centers)


@dataclass(frozen=True, eq=False, repr=False)
class ClusteringPath(PathSummary[_Level]):
    """Certified solutions along a grid of λ. Index ``i`` refers to ``lambdas[i]``.

    Attributes
    ----------
    problem : ClusteringProblem
    tol : float
        The tolerance of each solve.
    """

    problem: ClusteringProblem
    tol: float
    _levels: tuple[_Level, ...]

    @property
    def n_clusters(self) -> Indices:
        """The number of clusters at each λ. It can rise with λ, as clusters may split."""
        return frozen(np.array([len(level.centers) for level in self._levels]))

    @property
    def n_screened(self) -> Indices:
        """The edges contracted on a proof at each λ; see `FastSolution`."""
        return frozen(np.array([level.n_screened for level in self._levels]))

    @property
    def n_proposed(self) -> Indices:
        """The edges contracted on a guess at each λ."""
        return frozen(np.array([level.n_proposed for level in self._levels]))

    @property
    def n_restored(self) -> Indices:
        """The proposed edges that turned out active at each λ."""
        return frozen(np.array([level.n_restored for level in self._levels]))

    def labels(self, i: int) -> Indices:
        """Each point's cluster, of shape (n,)."""
        return self._levels[i].labels

    def centers(self, i: int) -> Floats:
        """Each cluster's centroid, of shape (n_clusters[i], p)."""
        return self._levels[i].centers

    def centroids(self, i: int) -> Floats:
        """Each point's centroid, of shape (n, p)."""
        return self.centers(i)[self.labels(i)]

    def solution(self, i: int, *, max_iter: int = MAX_ITER) -> FastSolution:
        """The stored centroids, with flows that certify them as tightly as ``gaps[i]`` says.

        Flows are not stored, so this takes about one cold solve.
        """
        level, layout = self._levels[i], Layout(self.problem)
        network, centroids = layout.network(level.lam), layout.centroids_in(self.centroids(i))
        tight = min(level.gap / level.objective, self.tol) / 10 if level.objective else self.tol
        max_iter = as_count(max_iter, "max_iter")
        for iterate in multilevel(network, layout.cold_start(), tight, max_iter):
            certificate = network.certify(centroids, iterate.flows)
            converged = certificate.meets(self.tol)
            if (converged and certificate.gap <= level.gap) or iterate.certificate.meets(0):
                break
        # Optimal flows cannot undo the rounding of centroids that lie far from the origin.
        converged |= level.converged and iterate.certificate.meets(0)
        solution = solution_of(layout, level.lam, iterate, converged, self.centroids(i))
        warn_if_unconverged(solution, self.tol, f" at lam={level.lam:g}")
        return solution

    def including(self, solution: FastSolution) -> Self:
        """A copy, sorted by λ, with ``solution`` added or in place of the one at its λ."""
        return self._including(_Level.of(solution))

    def _columns(self) -> dict[str, NDArray[Any]]:
        return {"lam": self.lambdas, "n_clusters": self.n_clusters, **super()._columns()}


def path(solver: Solver, lambdas: Floats | None, progress: bool) -> ClusteringPath:
    """See `fast.path`."""
    layout, tol, problem = solver.layout, solver.tol, solver.layout.problem
    grid = _default_grid(layout) if lambdas is None else lambdas
    problem.capacity(grid.max())  # refuses a λ that overflows

    levels: dict[float, _Level] = {}
    history = [(0.0, layout.cold_start())]
    fused: _Level | None = None
    with progress_bar(progress, "path", "λ", len(set(grid))) as bar:
        for lam in np.unique(grid).tolist():
            if fused:  # with no active edge, neither the objective nor the gap depends on λ
                if lambdas is not None:
                    levels[lam] = replace(fused, lam=lam)
                continue
            iterate = solver.run(
                lam, _predict(history, lam), history[-1][0], lambda _: bar.update(0)
            )
            solution = solution_of(layout, lam, iterate, iterate.certificate.meets(tol))
            levels[lam] = _Level.of(solution)
            history = [history[-1], (lam, iterate.start)]
            if solution.converged and solution.n_clusters == problem.graph.n_components:
                fused = replace(levels[lam], n_iter=0, n_screened=0, n_proposed=0, n_restored=0)
            bar.set_postfix_str(f"{solution.n_clusters} clusters", refresh=False)
            bar.update()
    return ClusteringPath(problem, tol, tuple(levels[lam] for lam in grid if lam in levels))


def _predict(history: list[tuple[float, Start]], lam: float) -> Start:
    """Extrapolate the flows linearly in λ, which keeps lasting clusters in balance."""
    (before, (_, old)), (last, (centroids, flows)) = history[0], history[-1]
    if not 0 < lam <= FAR * last or lam - last > FAR * (last - before):
        return Start(centroids, rescaled(flows, last, lam))
    return Start(centroids, flows + (flows - old) * ((lam - last) / (last - before)))


def _default_grid(layout: Layout) -> Floats:
    problem = layout.problem
    graph = problem.graph
    # Point i moves at most λ·speed_i in the norm q̄, so no edge fuses before its ends can meet.
    speed = graph.degrees / problem.sample_weight
    i, j = graph.edges[graph.weights > 0].T
    distance = np.linalg.norm(problem.X[i] - problem.X[j], problem.dual_norm, axis=1)
    meetings = (distance / np.maximum(speed[i] + speed[j], 1e-150))[distance > 0]
    if not meetings.size:
        return np.zeros(1)
    # A few near-duplicates should not stretch the grid, so the first step may be longer.
    first, second = meetings.min() / STEP**2, np.quantile(meetings, 0.01, method="lower") / STEP
    last = min(Bounds(layout).upper * STEP, 1e300 / max(float(graph.weights.max()), 1))
    n_steps = min(math.ceil((math.log(last) - math.log(second)) / math.log(STEP)), MOST_STEPS)
    return np.array([first, *np.geomspace(second, last, n_steps + 1)])
