"""A clustering problem's solutions along a grid of λ."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from proxcert.fast._grids import MAX_ITER, PathSummary
from proxcert.fast.clustering import _pieces
from proxcert.fast.clustering._iterate import Start
from proxcert.fast.clustering._level import Level
from proxcert.fast.clustering._solution import FastSolution, judged_solution, solution_of
from proxcert.fast.clustering._solver import Options, Solver
from proxcert.fast.clustering._steps import Trail, default_grid
from proxcert.model.arrays import Floats, Indices, frozen
from proxcert.model.clustering import ClusteringProblem
from proxcert.model.solution import warn_if_unconverged
from proxcert.model.validation import as_count


@dataclass(frozen=True, eq=False, repr=False)
class ClusteringPath(PathSummary[Level]):
    """Solutions along a grid of λ. Index ``i`` refers to ``lambdas[i]``.

    Attributes
    ----------
    problem : ClusteringProblem
    tol : float
        The tolerance of each solve.
    """

    problem: ClusteringProblem
    tol: float
    _levels: tuple[Level, ...]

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
        """The solution at ``lambdas[i]`` with its flows, so that anyone can verify its gap.

        A certified level keeps its centroids, and gets flows as good as ``gaps[i]`` says. An
        uncertified one is solved afresh, to ``tol``. Either takes about one solve.
        """
        level, max_iter = self._levels[i], as_count(max_iter, "max_iter")
        if math.isnan(level.gap) or level.lam == 0:
            flows = np.zeros((self.problem.graph.n_edges, level.centers.shape[1]))
            start = judged_solution(self.problem, level.lam, self.centroids(i), flows, 0.0)
            options, lead = Options(self.tol, max_iter), start if _leads(level) else None
            solution = _pieces.solve(self.problem, level.lam, options, lead, None, False)
        else:
            solution = self._with_flows(level, self.centroids(i), max_iter)
        warn_if_unconverged(solution, self.tol, f" at lam={level.lam:g}")
        return solution

    def including(self, solution: FastSolution) -> Self:
        """A copy, sorted by λ, with ``solution`` added or in place of the one at its λ."""
        return self._including(Level.of(solution))

    def _with_flows(self, level: Level, centroids: Floats, max_iter: int) -> FastSolution:
        tight = min(level.gap / level.objective, self.tol) / 10 if level.objective else self.tol
        solver = Solver(self.problem, Options(tight, max_iter))
        layout, lam = solver.layout, level.lam
        network, inside = layout.network(lam), layout.centroids_in(centroids)
        trail = Trail(0.0, layout.cold_start())
        if solver.forest:
            trail = Trail(lam, layout.start_from(solver.forest.solve(lam, tight)))
        elif _leads(level):
            trail = Trail(lam, Start(inside, trail.point.flows))
        for iterate in solver.iterates(network, lam, trail):
            certificate = network.certify(inside, iterate.flows)
            converged = certificate.meets(self.tol)
            if (converged and certificate.gap <= level.gap) or iterate.certificate.meets(0):
                break
        # Optimal flows cannot undo the rounding of centroids that lie far from the origin.
        converged |= level.converged and iterate.certificate.meets(0)
        return solution_of(layout, lam, iterate, converged, centroids)

    def _columns(self) -> dict[str, NDArray[Any]]:
        return {"lam": self.lambdas, "n_clusters": self.n_clusters, **super()._columns()}


def _leads(level: Level) -> bool:
    """Whether enough has fused that a solve should start from these clusters, not from λ = 0."""
    return 2 * len(level.centers) < len(level.labels)


def path(
    problem: ClusteringProblem,
    lambdas: Floats | None,
    options: Options,
    certify: bool,
    n_jobs: int | None,
    progress: bool,
) -> ClusteringPath:
    """See `fast.path`."""
    if not certify and not options.plain:
        raise ValueError("certify=False merges on guesses, so it takes neither ADMM nor screening")
    solver = Solver(problem, options)
    grid = default_grid(solver.layout) if lambdas is None else lambdas
    problem.capacity(grid.max())  # refuses a λ that overflows
    rising = _pieces.levels(solver, np.unique(grid), certify, n_jobs, progress)
    found = {level.lam: level for level in rising}
    levels = [found[lam] for lam in grid.tolist()]
    if lambdas is None:
        n_parts = problem.graph.n_components
        ends = [len(each.centers) == n_parts and (each.converged or not certify) for each in levels]
        levels = levels[: [*ends, True].index(True) + 1]
    return ClusteringPath(problem, options.tol, tuple(levels))
