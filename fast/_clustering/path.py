"""A clustering problem's solutions along a grid of λ."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from proxcert.fast._clustering import split
from proxcert.fast._clustering.iterate import ClusterIterate, judged
from proxcert.fast._clustering.lambda_max import Bounds
from proxcert.fast._clustering.multilevel.method import continued
from proxcert.fast._clustering.presolve import Presolve
from proxcert.fast._clustering.solution import (
    FastSolution,
    Level,
    compact,
    is_fully_fused,
    judged_solution,
    make_level,
)
from proxcert.fast._clustering.solver import Solver, is_plain
from proxcert.fast._clustering.tree_dp import TreeDP
from proxcert.fast._path import STEP, Path, WarmStart, default_grid, levels_along
from proxcert.fast._run import MAX_ITER, Settings, Start, run
from proxcert.model import ClusteringProblem, ClusteringSolution
from proxcert.model.arrays import Floats, Indices, frozen
from proxcert.model.clustering import contracted
from proxcert.model.merges import Merges
from proxcert.model.solution import warn_unless_solved
from proxcert.model.validation import as_kind

_NO_LABELS = np.empty(0, np.int32)


@dataclass(frozen=True, eq=False, repr=False)
class ClusteringPath(Path[ClusteringProblem, Level]):
    """Solutions along a grid of λ. Index ``i`` refers to ``lambdas[i]``.

    Attributes
    ----------
    problem : ClusteringProblem
    tol : float
        The tolerance of each solve.
    """

    # Levels without labels of their own have those of the merges, which are at these rising λ.
    _merges: Merges
    _merged_at: Floats

    @classmethod
    def _of(cls, problem: ClusteringProblem, tol: float, rising: Iterable[Level]) -> Self:
        """Keep levels as they come, with their labels as merges and splits."""
        levels = []

        def partitions() -> Iterator[Indices]:
            for level in rising:
                levels.append(replace(level, labels=_NO_LABELS))
                yield level.labels

        merges = Merges.of(len(problem.X), partitions())
        return cls(problem, tol, tuple(levels), merges, np.array([each.lam for each in levels]))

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

    def centers(self, i: int) -> Floats:
        """Each cluster's centroid, of shape (n_clusters[i], p)."""
        level = self._levels[i]
        return (level if level.primal.size else self._level(i)).primal

    def solution(self, i: int, *, max_iter: int = MAX_ITER) -> FastSolution:
        """The solution at ``lambdas[i]`` with its flows, so that anyone can verify its gap.

        A certified level keeps its centroids, and gets flows as good as ``gaps[i]`` says. An
        uncertified one is solved afresh, to ``tol``. Either takes about one solve.
        """
        level, settings = self._level(i), Settings(self.tol, max_iter).validated()
        flows, start = np.zeros((self.problem.graph.n_edges, level.primal.shape[1])), None
        if 2 * level.n_clusters < len(level.labels):  # enough has fused to beat a cold start
            start = WarmStart(level.lam, Start(level.centroids, flows))
        if math.isnan(level.gap) or level.lam == 0:
            solution = split.solve(self.problem, level.lam, settings, start)
        else:
            solution = self._with_flows(level, settings, start)
        warn_unless_solved(solution, self.tol, f" at lam={level.lam:g}")
        return solution

    def including(self, solution: ClusteringSolution) -> Self:
        """A copy, sorted by λ, with a solution of its problem added or in place of one at its λ."""
        certificate = self._recertified(as_kind(solution, "solution", ClusteringSolution))
        status = certificate.status(self.tol) or solution.status
        counts = solution._counts if isinstance(solution, FastSolution) else (0, 0, 0)
        clusters = compact(solution.labels, solution.centroids)
        return self._including(
            make_level(solution.lam, certificate, status, solution.n_iter, clusters, counts)
        )

    def _level(self, i: int) -> Level:
        """With its labels; and its centres, which an uncertified level need not keep either."""
        level = self._levels[i]
        if not level.labels.size:
            labels = self._merges.labels(int(self._merged_at.searchsorted(level.lam)))
            level = replace(level, labels=labels.astype(np.int32))
        if not level.primal.size:
            problem = contracted(self.problem, level.labels)
            found = split.solve(problem, level.lam, Settings(self.tol), None)
            level = replace(level, primal=found.centroids)
        return level

    def _with_flows(
        self, level: Level, settings: Settings, start: WarmStart | None
    ) -> FastSolution:
        """Solve ten times more tightly, until the flows certify the level's centroids."""
        problem, lam = self.problem, level.lam
        presolve, centroids = Presolve(problem), level.centroids
        network, inside = presolve.network(lam), presolve.centroids_in(centroids)
        if TreeDP.supports(problem):
            start = WarmStart(lam, TreeDP(problem).solve(lam))
        warm = presolve.apply(start)
        tighter = replace(settings, tol=min(level.gap / (level.objective or 1), self.tol) / 10)

        def iterates() -> Iterator[ClusterIterate]:
            for own in continued(presolve, network, lam, warm, tighter, lambda _: None):
                yield (iterate := judged(network, inside, own.dual, own.n_iter))
                found = iterate.certificate
                suffices = found.gap <= level.gap and found.status(self.tol)
                if suffices or own.certificate.status(0):  # or they are as good as they get
                    return

        last, status = run(iterates(), replace(settings, tol=0))
        point = Start(centroids, presolve.invert(last.start, lam).dual)
        status = status if status == "max_iter" else level.status
        found = judged_solution(problem, lam, point, self.tol, status, counts=level._counts)
        return replace(found, labels=level.labels, n_iter=last.n_iter)

    def _columns(self) -> dict[str, NDArray[np.generic]]:
        return {"lam": self.lambdas, "n_clusters": self.n_clusters, **super()._columns()}


def path(
    problem: ClusteringProblem, lambdas: Floats | None, settings: Settings, certify: bool
) -> ClusteringPath:
    """See `fast.path`."""
    solver = Solver(problem, settings)
    if not certify and (not is_plain(settings) or settings.method == "tree_dp"):
        raise ValueError(
            "certify=False merges on the multilevel method's guesses, "
            "so it takes neither ADMM nor screening nor tree_dp"
        )
    grid = _default_grid(solver.presolve) if lambdas is None else lambdas
    problem.capacity(grid.max())  # refuses a λ that overflows

    def is_last(level: Level) -> bool:
        return lambdas is None and is_fully_fused(problem, level)

    rising = levels_along(grid, partial(split.walk, solver, certify), is_last, settings.progress)
    return ClusteringPath._of(problem, settings.tol, rising)._in_order(grid)


def _default_grid(presolve: Presolve) -> Floats:
    """From before anything fuses until everything has."""
    if not presolve.fusions.size:
        return np.zeros(1)
    heaviest = float(presolve.problem.graph.weights.max())
    last = min(Bounds(presolve).upper * STEP, 1e300 / max(heaviest, 1))
    return default_grid(presolve.fusions, STEP, last)
