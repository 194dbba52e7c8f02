"""What the methods for a `SumOfNorms` share, at one λ and along a path."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, cast

from proxcert.fast._run import Iterate
from proxcert.model.arrays import Floats, Mask
from proxcert.model.balance import Balancer, Dual
from proxcert.model.fenchel import Judge, Projects, Verdict
from proxcert.model.linear.normal import NormalEquations
from proxcert.model.sum_of_norms import Flows, SumOfNorms
from proxcert.model.term import Part

_DAMPING = 1e-9


@dataclass(frozen=True)
class GroupIterate(Iterate):
    """An `Iterate` with its dual point end to end, and each term's groups that are zero.

    ``estimate`` is the gap that guides the method; see `Verdict`.
    """

    zeros: Sequence[Mask] = field(kw_only=True)
    estimate: float = field(kw_only=True)


class GroupStart(NamedTuple):
    """A `Start`, with each term's groups that are known to be zero there."""

    primal: Floats
    dual: Floats
    zeros: Sequence[Mask] | None

    def flows(self, problem: SumOfNorms) -> Sequence[Floats]:
        """Each part's, as views."""
        return problem._by_part(problem.split(self.dual))

    def theta(self, problem: SumOfNorms) -> Floats | None:
        """Θ, if it is a variable of its own, and known."""
        return cast(Flows, problem.split(self.dual)).theta

    def zero(self, part: Part) -> Mask:
        """A part's. Only differences are made exactly zero, so A alone would not show all."""
        exact = part.zeros(self.primal)
        return exact if self.zeros is None else exact | self.zeros[part.index][part.groups]


class Context:
    """A problem, with the orderings and patterns that serve every λ."""

    def __init__(self, problem: SumOfNorms) -> None:
        self.problem = problem
        self._balancer = Balancer(problem.misfit, problem.parts)

    @cached_property
    def system(self) -> NormalEquations:
        """Of the parts' operators, and then the loss's."""
        return self._balancer.system

    @cached_property
    def newton_system(self) -> NormalEquations:
        """The same, with a matrix of weights on each group that does not separate."""
        groups = [None if part.is_separable else part.places for part in self.problem.parts]
        if all(each is None for each in groups):
            return self.system
        grouped = NormalEquations(self.problem.shape, self._balancer.operators, [*groups, None])
        if self.problem.misfit.model.on == "entries" and grouped.work < math.inf:
            self._balancer.system = grouped  # both lay A flat, so one ordering serves
        return grouped

    @cached_property
    def ridge(self) -> Floats:
        """Damps each step, as a design may leave directions free: a constant column does."""
        misfit = self.problem.misfit
        return _DAMPING * misfit.has_design * misfit.curvature

    def judge(self, lam: float) -> Judge:
        """For this λ."""
        return Judge(self.problem, lam, self._balancer)

    def iterate(
        self,
        judge: Judge,
        points: tuple[Floats, Dual, Sequence[Mask]],
        tol: float,
        n_iter: int,
        *,
        projects: Projects = "always",
        strict: bool = False,
    ) -> GroupIterate:
        """Judge A, a dual point and each part's zero groups.

        A is tidied if that does no harm, or if ``strict``. For ``projects``, see `Judge`.
        """
        problem, (A, dual, zeros) = self.problem, points
        by_term = problem._by_term(zeros)
        tried = [problem.tidied(A, by_term), problem.bounded(A)]
        return self._of(judge(tried[: 1 if strict else 2], dual, tol, projects), by_term, n_iter)

    def judged(
        self,
        judge: Judge,
        A: Floats,
        dual: Dual,
        tol: float,
        n_iter: int,
        projects: Projects = "if promising",
    ) -> GroupIterate:
        """Judge an A whose zero groups are exactly so, and a dual point."""
        problem = self.problem
        verdict = judge([problem.bounded(A)], dual, tol, projects)
        return self._of(verdict, problem._by_term(verdict.zeros), n_iter)

    def _of(self, verdict: Verdict, zeros: Sequence[Mask], n_iter: int) -> GroupIterate:
        figures = (self.problem._packed(verdict.dual), verdict.certificate, n_iter)
        return GroupIterate(verdict.primal, *figures, zeros=zeros, estimate=verdict.estimate)
