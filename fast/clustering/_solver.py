"""A method and a screening rule, set up for one problem."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from proxcert.fast.clustering._admm import Admm
from proxcert.fast.clustering._iterate import Iterate, Method, converge, settled
from proxcert.fast.clustering._layout import Layout
from proxcert.fast.clustering._multilevel import multilevel
from proxcert.fast.clustering._network import Network
from proxcert.fast.clustering._steps import RUNG_TOL, Trail, rungs
from proxcert.fast.clustering._trees import Forest
from proxcert.fast.clustering.screening._cigar import Cigar
from proxcert.fast.clustering.screening._eater import eater
from proxcert.fast.clustering.screening._reduce import Rule, screened
from proxcert.fast.clustering.screening._rules import gap_rules
from proxcert.model.clustering import ClusteringProblem
from proxcert.model.validation import require_choice

RULES: dict[str, Rule] = {"gap": gap_rules, "eater": eater}


@dataclass(frozen=True)
class Options:
    """See `fast.solve`."""

    tol: float
    max_iter: int
    method: str = "auto"
    screening: str | None = None

    @property
    def plain(self) -> bool:
        """Whether neither ADMM nor a rule is asked for."""
        return self.method != "admm" and self.screening in ("auto", None)

    def check(self, problem: ClusteringProblem) -> None:
        """Refuse what is unknown, or does not suit the problem."""
        if not isinstance(problem, ClusteringProblem):
            raise TypeError(f"problem must be a ClusteringProblem, not {type(problem).__name__}")
        require_choice(self.method, "method", ["auto", "multilevel", "admm"])
        require_choice(self.screening, "screening", ["auto", *RULES, "cigar", None])
        require_applicable(self.screening, problem)


class Solver:
    """Solves at any λ, and keeps what one λ can share with the next.

    Attributes
    ----------
    forest : Forest or None
        The exact solver, if it is to be tried first.
    """

    def __init__(self, problem: ClusteringProblem, options: Options) -> None:
        self.problem, self.options, self._admm = problem, options, Admm()
        _keep_freed_memory()
        exact = options.method == "auto" and options.plain and Forest.suits(problem)
        self.forest = Forest(problem) if exact else None

    @cached_property
    def layout(self) -> Layout:
        """The problem as the iterative methods see it."""
        return Layout(self.problem)

    def run(self, lam: float, trail: Trail, report: Callable[[Iterate], object]) -> Iterate:
        """Iterate at ``lam``, which is positive, until the gap meets the tolerance."""
        network, tol = self.layout.network(lam), self.options.tol
        return converge(self.iterates(network, lam, trail), network, tol, report)

    def iterates(self, network: Network, lam: float, trail: Trail) -> Iterator[Iterate]:
        """Those of the method, on the ``network`` at ``lam``."""
        options, spent = self.options, 0
        method: Method = self._admm if options.method == "admm" else multilevel
        if self._rule or self._cigar:
            proposal = self._cigar.propose(lam, trail.lam) if self._cigar else None
            method = screened(method, self._rule, proposal)
        elif method is multilevel:
            ladder = rungs(self.layout, trail.lam, lam)
            if ladder or lam == trail.lam:  # a start at the same λ may be good enough as it is
                yield (first := settled(network, trail.predict(lam)))
            for rung in ladder:
                if (budget := options.max_iter // 2 - spent) < 1:
                    break
                trail, n_iter = self._loosely(rung, trail, budget)
                spent += n_iter
                yield replace(first, n_iter=spent)  # only to show progress
        for iterate in method(network, trail.predict(lam), options.tol, options.max_iter - spent):
            yield replace(iterate, n_iter=spent + iterate.n_iter)

    def _loosely(self, lam: float, trail: Trail, budget: int) -> tuple[Trail, int]:
        for iterate in multilevel(self.layout.network(lam), trail.predict(lam), RUNG_TOL, budget):
            if iterate.certificate.meets(RUNG_TOL):
                break
        return trail.then(lam, iterate.start), iterate.n_iter

    @cached_property
    def _cigar(self) -> Cigar | None:
        return Cigar(self.layout, None) if self.options.screening == "cigar" else None

    @cached_property
    def _rule(self) -> Rule | None:
        options = self.options
        if options.screening == "auto":
            return gap_rules if options.method == "admm" and self._screening_pays() else None
        return RULES.get(options.screening or "")

    def _screening_pays(self) -> bool:
        """Whether ADMM's steps cost more than the rules do; see docs/benchmarks.md."""
        network = self.layout.network(1.0)
        if self.problem.graph.is_forest:
            return len(network.edges) >= 3_000
        return not network.l1 and self._admm.laplacian(network).fill > 8


@cache
def _keep_freed_memory() -> None:
    """Once glibc has freed a block this large, it keeps smaller ones for reuse.

    That spares each temporary array its page faults: a fifth of the time with many columns.
    """
    np.empty(32_000_000, np.uint8)


def require_applicable(rule: str | None, problem: ClusteringProblem) -> None:
    """Refuse a rule that the graph does not allow."""
    if rule == "eater" and not problem.graph.is_forest:
        raise ValueError('Eater needs a tree or forest, but the graph has a cycle; use "gap"')
