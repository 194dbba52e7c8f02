"""A method and a screening rule, set up for one problem."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from proxcert.fast.clustering._admm import Admm
from proxcert.fast.clustering._iterate import Iterate, Method, Start, converge, settled
from proxcert.fast.clustering._layout import Layout
from proxcert.fast.clustering._multilevel import multilevel
from proxcert.fast.clustering._network import Network
from proxcert.fast.clustering.screening._cigar import Cigar
from proxcert.fast.clustering.screening._eater import eater
from proxcert.fast.clustering.screening._reduce import Rule, screened
from proxcert.fast.clustering.screening._rules import gap_rules
from proxcert.model._checks import require_choice
from proxcert.model.clustering._problem import ClusteringProblem

RULES: dict[str, Rule] = {"gap": gap_rules, "eater": eater}

_ADMM_TRIAL = 30  # steps, after which the multilevel method takes over


class Solver:
    """Solves at any λ, and keeps what one λ can share with the next."""

    def __init__(
        self,
        problem: ClusteringProblem,
        tol: float,
        max_iter: int,
        method: str = "auto",
        screening: str | None = None,
    ) -> None:
        self.tol, self._max_iter = tol, max_iter
        require_choice(method, "method", ["auto", "multilevel", "admm"])
        require_choice(screening, "screening", ["auto", *RULES, "cigar", None])
        self.layout = Layout(problem)
        require_applicable(screening, problem)
        self._auto_method, self._admm = method == "auto", Admm()
        self._method: Method = self._admm if method == "admm" else _multilevel_if_needed
        if screening == "auto":
            screening = "gap" if method == "admm" and self._screening_pays() else None
        self._rule = RULES.get(screening or "")
        self._cigar = Cigar(self.layout, None) if screening == "cigar" else None

    def run(
        self, lam: float, start: Start, known_lam: float, report: Callable[[Iterate], object]
    ) -> Iterate:
        """Iterate from ``start``, which is based on a solution at ``known_lam``."""
        network, method = self.layout.network(lam), self._method
        if self._auto_method and self._admm_pays(network, lam, known_lam):
            method = self._admm_then_multilevel
        if self._rule or self._cigar:
            proposal = self._cigar.propose(lam, known_lam) if self._cigar else None
            method = screened(method, self._rule, proposal)
        return converge(method(network, start, self.tol, self._max_iter), network, self.tol, report)

    def _screening_pays(self) -> bool:
        """Whether ADMM's steps cost more than the rules do; see docs/benchmarks.md."""
        network = self.layout.network(1.0)
        if self.layout.problem.graph.is_forest:
            return len(network.edges) >= 3_000
        return not network.l1 and self._admm.laplacian(network).fill > 8

    def _admm_pays(self, network: Network, lam: float, known_lam: float) -> bool:
        """After a short step in λ on a small graph, a few ADMM steps are all that is needed."""
        short = 0 < abs(lam - known_lam) < 0.1 * lam
        small = 500 <= len(network.edges) <= 10_000 and self.layout.problem.norm == 2
        return short and small and self._admm.laplacian(network).fill < 4

    def _admm_then_multilevel(
        self, network: Network, start: Start, tol: float, max_iter: int
    ) -> Iterator[Iterate]:
        for first in self._admm(network, start, tol, min(max_iter, _ADMM_TRIAL)):
            yield first
        for iterate in multilevel(network, first.start, tol, max_iter - first.n_iter):
            yield replace(iterate, n_iter=first.n_iter + iterate.n_iter)


def _multilevel_if_needed(
    network: Network, start: Start, tol: float, max_iter: int
) -> Iterator[Iterate]:
    """On a fine grid, the extrapolated start is often good enough already."""
    yield settled(network, start)
    yield from multilevel(network, start, tol, max_iter)


def require_applicable(rule: str | None, problem: ClusteringProblem) -> None:
    """Refuse a rule that the graph does not allow."""
    if rule == "eater" and not problem.graph.is_forest:
        raise ValueError('Eater needs a tree or forest, but the graph has a cycle; use "gap"')
