"""Solve a `SumOfNorms` at one λ, or along a grid."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Self

import numpy as np

from proxcert.fast._general import interior_point
from proxcert.fast._general.admm import GroupIterate, admm
from proxcert.fast._path import Path, WarmStart, collect, default_grid
from proxcert.fast._run import SETTLED, Method, Monitor, Settings, Start, chosen, counted_from, run
from proxcert.model.arrays import Floats, Indices, frozen
from proxcert.model.sum_of_norms import SumOfNorms, SumOfNormsSolution, end_to_end
from proxcert.model.validation import as_kind, as_shaped, require_choice

Iterates = Callable[[SumOfNorms, float, Start, Settings], Iterator[GroupIterate]]

METHODS: dict[str, Method[SumOfNorms, Iterates]] = {
    "admm": Method(admm),
    "interior_point": Method(
        interior_point.interior_point, interior_point.supports, interior_point.NEEDS
    ),
}
_TRIAL = 200  # steps of a method, if another could take over
_LEAD = 4.0  # of a default grid; `_fusions` only estimates


class SumOfNormsPath(Path[SumOfNorms, SumOfNormsSolution]):
    """Certified solutions along a grid of λ. Index ``i`` refers to ``lambdas[i]``."""

    def solution(self, i: int) -> SumOfNormsSolution:
        """The solution at ``lambdas[i]``."""
        return self._levels[i]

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


def solve(problem: SumOfNorms, lam: float, settings: Settings, start: object) -> SumOfNormsSolution:
    """See `fast.solve`."""
    methods, warm = _methods(problem, settings), _cold_start(problem)
    if start is not None:
        known = as_kind(start, "start", SumOfNormsSolution)
        primal = as_shaped(known.primal, "start", problem.X.shape)
        flows = end_to_end(problem.feasible(known.lam, known.flows))
        warm = WarmStart(known.lam, Start(primal, flows))
    with Monitor("solve", settings.progress) as monitor:
        solution = _solve(methods, problem, lam, warm.predict(lam), settings, monitor)
    return replace(solution, history=monitor.history(solution))


def path(problem: SumOfNorms, grid: Floats | None, settings: Settings) -> SumOfNormsPath:
    """See `fast.path`. Without a grid, λ rises until every group is zero."""
    methods, is_default = _methods(problem, settings), grid is None
    if grid is None:
        grid = default_grid(fusions, _LEAD) if (fusions := _fusions(problem)).size else np.ones(1)

    def walk(rising: Floats, monitor: Monitor) -> Iterator[SumOfNormsSolution]:
        warm = _cold_start(problem)
        for lam in rising.tolist():
            last = _solve(methods, problem, lam, warm.predict(lam), settings, monitor)
            if last.status == "rounding" and warm.point.dual.any():
                afresh = warm.without_flows(lam)
                again = _solve(methods, problem, lam, afresh.point, settings, monitor)
                last, warm = (again, afresh) if again.status in SETTLED else (last, warm)
            yield last
            warm = warm.then(lam, Start(last.primal, last.dual))

    def is_last(solution: SumOfNormsSolution) -> bool:
        pairs = zip(solution.zeros, problem.parts, strict=True)
        return is_default and all(zero[part.weights > 0].all() for zero, part in pairs)

    return SumOfNormsPath(problem, settings.tol, collect(grid, walk, is_last, settings.progress))


def _methods(problem: SumOfNorms, settings: Settings) -> list[Iterates]:
    require_choice(settings.screening, "for a SumOfNorms, screening", ["auto", None])
    if settings.n_jobs not in (None, 1):
        raise ValueError("n_jobs needs a ClusteringProblem; a SumOfNorms is solved in one piece")
    return chosen(METHODS, problem, settings)


def _solve(
    methods: list[Iterates],
    problem: SumOfNorms,
    lam: float,
    start: Start,
    settings: Settings,
    monitor: Monitor,
) -> SumOfNormsSolution:
    """Run the methods in turn. Short of the tolerance, the answer is the best iterate of all."""
    best: list[GroupIterate] = []

    def keep_best(iterate: GroupIterate) -> None:
        monitor(iterate)
        best[:] = [min([*best, iterate], key=lambda each: each.certificate.gap)]

    n_iter = 0
    for method in methods:
        most = settings.max_iter if method is methods[-1] else min(settings.max_iter, _TRIAL)
        stage = replace(settings, max_iter=most)
        iterates = counted_from(n_iter, method(problem, lam, start, stage.after(n_iter)))
        last, status = run(iterates, stage, keep_best)
        n_iter = last.n_iter
        if status in SETTLED or n_iter >= settings.max_iter:
            break
    last = last if status in SETTLED else best[0]
    figures = (last.certificate.objective, last.certificate.gap, status, n_iter)
    zeros = tuple(map(frozen, last.zeros))
    return SumOfNormsSolution(last.primal, last.dual, *figures, problem, zeros, lam)


def _cold_start(problem: SumOfNorms) -> WarmStart:
    flows = end_to_end(np.zeros(part.shape) for part in problem.parts)
    return WarmStart(0.0, Start(problem.X, flows))


def _fusions(problem: SumOfNorms) -> Floats:
    """The λ at which each group that moves would reach zero, at its first speed."""
    images = [term.apply(problem.X) for term in problem.terms]
    lengths = [np.linalg.norm(Z, axis=1) for Z in images]
    forces = [
        part.weights[:, None]
        * part.term.norm.nearest(1e6 * Z / np.where(length, length, 1)[:, None], np.ones(len(Z)))
        for part, Z, length in zip(problem.parts, images, lengths, strict=True)
    ]
    W = problem.loss_weights
    velocity = problem.outflow(forces) / np.where(W > 0, W, W.max() or 1)
    speeds = end_to_end(np.linalg.norm(term.apply(velocity), axis=1) for term in problem.terms)
    distances = end_to_end(lengths)
    moving = (speeds > 0) & (distances > 0)
    return distances[moving] / speeds[moving]
