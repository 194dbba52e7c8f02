"""Solve a `SumOfNorms` at one λ, or along a grid."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np

from proxcert.fast._general import interior_point
from proxcert.fast._general.admm import admm
from proxcert.fast._general.context import Context, GroupIterate, GroupStart
from proxcert.fast._path import Path, WarmStart, levels_along
from proxcert.fast._run import (
    MAX_ITER,
    SETTLED,
    Method,
    Monitor,
    Settings,
    Start,
    chosen,
    counted_from,
    run,
)
from proxcert.fast._threads import threaded
from proxcert.model.arrays import EPS, Floats, Indices
from proxcert.model.balance import Dual
from proxcert.model.losses import Absolute, Quantile
from proxcert.model.solution import warn_unless_solved
from proxcert.model.sum_of_norms import SumOfNorms
from proxcert.model.sum_of_norms_solution import SumOfNormsSolution
from proxcert.model.validation import as_kind, as_lam, as_shaped, require_choice

Iterates = Callable[[Context, float, GroupStart, Settings], Iterator[GroupIterate]]

METHODS: dict[str, Method[Context, Iterates]] = {
    "admm": Method(admm),
    "interior_point": Method(
        interior_point.interior_point, interior_point.supports, interior_point.NEEDS
    ),
}
_USUAL_STEPS = 50  # of ADMM; ten times as many under a design, or a loss with a kink
_TRIAL, _LAST_RESORT = 200, 3_000  # its least steps before Newton's method, and its steps after it
_LEAST_SHARED = 2_000  # unknowns, from which a second thread gains more than it waits


class SumOfNormsPath(Path[SumOfNorms, SumOfNormsSolution]):
    """Certified solutions along a grid of λ. Index ``i`` refers to ``lambdas[i]``."""

    def solution(self, i: int) -> SumOfNormsSolution:
        """The solution at ``lambdas[i]``."""
        return self._levels[i]

    def at(self, lam: float, *, max_iter: int = MAX_ITER) -> SumOfNormsSolution:
        """The solution at any λ in the path's range, solved from those on either side."""
        lam = as_lam(lam)
        below, above = (self._levels[i] for i in self._around(lam))
        if below is above:
            return below
        solver = Solver(self.problem, Settings(self.tol, max_iter).validated())
        found = solver.solve(lam, [below, above], Monitor("", False))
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


class Solver:
    """A problem with its methods, in the order in which they are tried."""

    def __init__(self, problem: SumOfNorms, settings: Settings) -> None:
        require_choice(settings.screening, "for a SumOfNorms, screening", ["auto", None])
        if settings.n_jobs not in (None, 1):
            raise ValueError(
                "n_jobs needs a ClusteringProblem; a SumOfNorms is solved in one piece"
            )
        self.problem, self.settings, self._context = problem, settings, Context(problem)
        self._methods = chosen(METHODS, self._context, settings, "SumOfNorms")
        self._trial = settings.max_iter  # the steps of ADMM
        if len(self._methods) > 1:
            price = _newton_price(self._context)
            self._trial = min(max(_TRIAL, round(2 * price)), settings.max_iter)
            is_slow = problem.misfit.has_design or isinstance(problem.loss, Absolute | Quantile)
            if price < _USUAL_STEPS * (10 if is_slow else 1):
                self._methods.reverse()
                self._trial = min(_LAST_RESORT, settings.max_iter)

    @property
    def width(self) -> int:
        """How many λ to solve side by side. Newton's method hardly minds a start from further off.

        It does not depend on the number of threads, so that the results do not.
        """
        is_newton = self._methods[0] is not admm and self.problem.misfit.model.dense is None
        return 2 if is_newton and math.prod(self.problem.shape) >= _LEAST_SHARED else 1

    def solve(
        self, lam: float, known: Sequence[SumOfNormsSolution], monitor: Monitor
    ) -> SumOfNormsSolution:
        """Run the methods in turn, from the last solutions that are known, if any.

        Short of the tolerance, the answer is the best iterate.
        """
        settings, start = self.settings, self._start(lam, known if lam else [])
        best: list[GroupIterate] = []

        def keep_best(iterate: GroupIterate) -> None:
            monitor(iterate)
            best[:] = [min([*best, iterate], key=lambda each: each.certificate.gap)]

        n_iter = 0
        for method in self._methods:
            stage = replace(settings, max_iter=self._trial) if method is admm else settings
            iterates = counted_from(n_iter, method(self._context, lam, start, stage.after(n_iter)))
            last, status = run(iterates, stage, keep_best)
            n_iter = last.n_iter
            if status in SETTLED or n_iter >= settings.max_iter:
                break
            status, start = "stalled", GroupStart(*best[0].start, best[0].zeros)
        last = last if status in SETTLED else best[0]
        figures = (last.certificate.objective, last.certificate.gap, status, n_iter)
        zeros = tuple(last.zeros)
        return SumOfNormsSolution(last.primal, last.dual, *figures, self.problem, zeros, lam)

    def _start(self, lam: float, known: Sequence[SumOfNormsSolution]) -> GroupStart:
        problem, misfit = self.problem, self.problem.misfit
        size = sum(math.prod(layout.shape) for layout in problem.layouts)
        size += misfit.is_coupled * misfit.x.size * bool(known)  # a cold Θ is the loss's slope
        warm = WarmStart(0.0, Start(misfit.origin, np.zeros(size)))
        for solution in known[-2:]:
            warm = warm.then(solution.lam, Start(solution.primal, solution.dual))
        start = warm.predict(lam)
        # Flows around cycles rise with λ, so they are dropped before their rounding counts.
        gain = max((part.operator.largest for part in problem.parts), default=0)
        rounding = 1000 * EPS * gain * np.abs(start.dual).max(initial=0)
        if rounding and rounding > max(self.settings.tol, 1e-10) * misfit.force:
            start = warm.without_flows(lam).point
        return GroupStart(*start, known[-1].zeros if known else None)


def _newton_price(context: Context) -> float:
    """About how many steps of ADMM take as long as the ten factors of Newton's method."""
    model, p = context.problem.misfit.model, context.problem.X.shape[1]
    step = 1000 * math.prod(model.shape) + 100 * len(model.rows[2]) * p + 100_000
    return float(10 * context.newton_system.work / step)


def solve(problem: SumOfNorms, lam: float, settings: Settings, start: object) -> SumOfNormsSolution:
    """See `fast.solve`."""
    solver, known = Solver(problem, settings), []
    if start is not None:
        given = as_kind(start, "start", SumOfNormsSolution)
        as_shaped(given.primal, "start", problem.shape)
        flows, theta = problem._unpacked(given.flows)
        if problem.misfit.is_coupled and theta is None:
            theta = np.zeros(problem.X.shape)
        dual = problem._packed(Dual(flows, theta))
        # Another problem's zero groups say nothing of this one's.
        zeros = (
            given.zeros
            if given.problem.terms == problem.terms
            else tuple(np.zeros(len(t.weights), bool) for t in problem.layouts)
        )
        known = [replace(given, dual=dual, zeros=zeros)]
    with Monitor("solve", settings.progress) as monitor:
        solution = solver.solve(lam, known, monitor)
    return replace(solution, history=monitor.history(solution))


def path(problem: SumOfNorms, grid: Floats, settings: Settings, to_the_end: bool) -> SumOfNormsPath:
    """See `fast.path`. Unless ``to_the_end``, it stops where no greater λ changes the solution."""
    solver = Solver(problem, settings)

    def walk(rising: Floats, monitor: Monitor) -> Iterator[SumOfNormsSolution]:
        known: list[SumOfNormsSolution] = []
        for first in range(0, len(rising), solver.width):
            level = partial(solver.solve, known=known[-2:], monitor=monitor)
            known += threaded(level, rising[first : first + solver.width].tolist())
            yield from known[first:]

    def is_last(solution: SumOfNormsSolution) -> bool:
        return not to_the_end and (solution._is_null or solution._is_outweighed(settings.tol))

    levels = tuple(levels_along(grid, walk, is_last, settings.progress))
    return SumOfNormsPath(problem, settings.tol, levels)._in_order(grid)
