"""The solutions of a `SumOfNorms` along a grid of λ."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from proxcert.fast._clustering import path as clustering_path
from proxcert.fast._clustering import solver as clustering
from proxcert.fast._clustering import split
from proxcert.fast._clustering.solution import is_fully_fused
from proxcert.fast._general.graphs.clustering import AsClustering
from proxcert.fast._general.graphs.structure import Side
from proxcert.fast._general.grid import grid as default_grid
from proxcert.fast._general.solver import Solver
from proxcert.fast._path import Path, levels_along
from proxcert.fast._run import MAX_ITER, SETTLED, Monitor, Settings
from proxcert.fast._threads import threaded
from proxcert.model.arrays import Floats, Indices
from proxcert.model.operator import restored
from proxcert.model.partition import first_members
from proxcert.model.solution import Fusing, warn_unless_solved
from proxcert.model.sum_of_norms import SumOfNorms
from proxcert.model.sum_of_norms_solution import SumOfNormsSolution
from proxcert.model.validation import as_kind, as_lam

_TIGHTER = (0.1, 1e-3)  # shares of a level's gap, to which its flows are found again


@dataclass(frozen=True, eq=False, repr=False)
class Level(Fusing):
    """What a path keeps of a solution on graphs: no flows, and one value for each block.

    ``blocks`` has the labels along each axis of ``primal``, which is A oriented by ``on``.
    """

    problem: SumOfNorms
    lam: float
    on: str
    blocks: tuple[Indices, ...]
    _is_null: bool

    @classmethod
    def of(cls, solution: SumOfNormsSolution, sides: list[Side]) -> "Level | SumOfNormsSolution":
        """The solution itself, unless its clusters are exactly fused."""
        problem, on, blocks = solution.problem, sides[0].on, []
        table = sides[0].oriented(solution.primal)
        zeros = [solution.zeros[part.index][part.groups] for part in problem.parts]
        for axis, side in enumerate(sides):
            blocks.append(labels := side.clusters(zeros))
            centers = table.take(first_members(labels), axis=axis)
            if not np.array_equal(centers.take(labels, axis=axis), table):
                return solution
            table = centers
        figures = (solution.objective, solution.gap, solution.status, solution.n_iter)
        labels = tuple(each.astype(np.int32) for each in blocks)
        return cls(
            table, np.empty(0), *figures, problem, solution.lam, on, labels, solution._is_null
        )

    @property
    def centroids(self) -> Floats:
        table = self.primal
        for axis, labels in enumerate(self.blocks):
            table = table.take(labels, axis=axis)
        return np.ascontiguousarray(restored(table, self.on, self.problem.shape))

    @property
    def labels(self) -> Indices:  # type: ignore[override]
        return self.without_flows().labels

    def clusters(self, term: int) -> Indices:
        return self.without_flows().clusters(term)

    def without_flows(self) -> SumOfNormsSolution:
        """As a solution whose flows are all 0."""
        problem, A = self.problem, self.centroids
        figures = (self.objective, self.gap, self.status, self.n_iter)
        idle = np.zeros(problem._n_flows)
        return SumOfNormsSolution(A, idle, *figures, problem, problem._zeros(A), self.lam)

    def _is_outweighed(self, _: float) -> bool:
        return False


class SumOfNormsPath(Path[SumOfNorms, Level | SumOfNormsSolution]):
    """Certified solutions along a grid of λ. Index ``i`` refers to ``lambdas[i]``."""

    def solution(self, i: int, *, max_iter: int = MAX_ITER) -> SumOfNormsSolution:
        """The solution at ``lambdas[i]`` with its flows, so that anyone can verify its gap.

        A path by the multilevel method keeps no flows. Finding them again takes about one solve.
        """
        if isinstance(level := self._levels[i], SumOfNormsSolution):
            return level
        found = _with_flows(level, Settings(self.tol, max_iter).validated())
        warn_unless_solved(found, self.tol, f" at lam={level.lam:g}")
        return found

    def at(self, lam: float, *, max_iter: int = MAX_ITER) -> SumOfNormsSolution:
        """The solution at any λ in the path's range, solved from those on either side."""
        below, above = self._around(lam := as_lam(lam))
        if below == above:
            return self.solution(below, max_iter=max_iter)
        solver = Solver(self.problem, Settings(self.tol, max_iter).validated())
        found = solver.solve(lam, [self._start(below), self._start(above)], Monitor("", False))
        warn_unless_solved(found, self.tol, f" at lam={lam:g}")
        return found

    def labels(self, i: int, term: int | None = None) -> Indices:
        """The clusters that a term on a graph fuses; by default the first such."""
        return self._levels[i].labels if term is None else self._levels[i].clusters(term)

    def including(self, solution: SumOfNormsSolution) -> Self:
        """A copy, sorted by λ, with a solution of its problem added or in place of one at its λ."""
        found = self._recertified(as_kind(solution, "solution", SumOfNormsSolution))
        status = found.status(self.tol) or solution.status
        return self._including(
            replace(solution, objective=found.objective, gap=found.gap, status=status)
        )

    def _start(self, i: int) -> SumOfNormsSolution:
        """A level as a start, at no cost."""
        level = self._levels[i]
        return level.without_flows() if isinstance(level, Level) else level


def path(problem: SumOfNorms, lambdas: Floats | None, settings: Settings) -> SumOfNormsPath:
    """See `fast.path`. A default one stops where no greater λ changes the solution."""
    solver = Solver(problem, settings)
    if isinstance(route := solver.route, AsClustering):
        tuned = clustering.Solver(route.problem, replace(settings, method="auto"))
        grid = clustering_path.whole_grid(tuned.presolve) if lambdas is None else lambdas
        walk = partial(_as_clustering, problem, route.sides[0], tuned)
    else:
        grid = default_grid(problem, settings) if lambdas is None else lambdas
        walk = partial(_walk, solver)

    def is_last(level: Level | SumOfNormsSolution) -> bool:
        return lambdas is None and (level._is_null or level._is_outweighed(settings.tol))

    levels = tuple(levels_along(grid, walk, is_last, settings.progress))
    return SumOfNormsPath(problem, settings.tol, levels)._in_order(grid)


def _walk(solver: Solver, rising: Floats, monitor: Monitor) -> Iterator[Level | SumOfNormsSolution]:
    known: list[SumOfNormsSolution] = []
    for first in range(0, len(rising), solver.width):
        level = partial(solver.solve, known=known, monitor=monitor)
        found = threaded(level, rising[first : first + solver.width].tolist())
        known = [*known, *found][-2:]
        for each in found:
            yield Level.of(each, solver.route.sides) if solver.route else each


def _as_clustering(
    problem: SumOfNorms, side: Side, tuned: clustering.Solver, rising: Floats, monitor: Monitor
) -> Iterator[Level]:
    """The tuned path's levels. The edges' weights were rounded, which the figures allow for."""
    problem.capacities(rising[-1])  # refuses a λ that overflows
    for level in split.walk(tuned, True, rising, monitor):
        margin = side.rounding * level.objective
        figures = (level.objective + margin, level.gap + 3 * margin, level.status, level.n_iter)
        rest = (side.on, (level.labels,), is_fully_fused(tuned.problem, level))
        yield Level(level.primal, np.empty(0), *figures, problem, level.lam, *rest)


def _with_flows(level: Level, settings: Settings) -> SumOfNormsSolution:
    """Solve more tightly, until the flows certify the level's own centroids."""
    kept = tight = level.without_flows()
    problem, n_iter = level.problem, 0
    for share in _TIGHTER:
        tol = share * min(level.relative_gap, settings.tol)
        solver = Solver(problem, replace(settings.after(n_iter), tol=tol))
        tight = solver.solve(level.lam, [tight], Monitor("", False))
        found, n_iter = problem.certify(level.lam, kept.primal, tight.dual), n_iter + tight.n_iter
        if (found.gap <= level.gap and found.status(settings.tol)) or not tight.converged:
            break
    status = found.status(settings.tol) or (
        tight.status if level.status in SETTLED else level.status
    )
    figures = {"objective": found.objective, "gap": found.gap, "status": status, "n_iter": n_iter}
    return replace(kept, dual=tight.dual, **figures)
