"""The methods for a `ClusteringProblem`, each set up to solve at one λ after another."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

from proxcert.fast._clustering.admm import Admm
from proxcert.fast._clustering.iterate import ClusterIterate, Iterates, fuse_ties
from proxcert.fast._clustering.multilevel.method import continued, multilevel
from proxcert.fast._clustering.network import Network
from proxcert.fast._clustering.presolve import Presolve
from proxcert.fast._clustering.screening.cigar import Cigar
from proxcert.fast._clustering.screening.eater import eater
from proxcert.fast._clustering.screening.reduce import Rule, screened
from proxcert.fast._clustering.screening.rules import gap_rules
from proxcert.fast._clustering.solution import Answer, PresolvedAnswer
from proxcert.fast._clustering.tree_dp import TreeDP
from proxcert.fast._path import WarmStart
from proxcert.fast._run import Method, Monitor, Settings, chosen, run
from proxcert.model import ClusteringProblem
from proxcert.model.validation import require_choice

RULES: dict[str, Rule] = {"gap": gap_rules, "eater": eater}
_LEAST_SCREENED_TREE, _LEAST_SCREENED_FILL = 3_000, 8  # below these, ADMM's steps beat the rules


class _Exact:
    def __init__(self, solver: "Solver") -> None:
        self._problem, self._tol = solver.problem, solver.settings.tol
        self._dp = TreeDP(solver.problem)

    def __call__(self, lam: float, start: WarmStart | None, monitor: Monitor) -> Answer:
        return Answer.judged(self._problem, lam, self._dp.solve(lam), self._tol, "stalled")


class _Multilevel:
    """Starts from the user's point if there is one, and else from its own last two answers."""

    def __init__(self, solver: "Solver") -> None:
        self._presolve, self._settings = solver.presolve, solver.settings
        self._warm = WarmStart(0.0, self._presolve.cold_start())
        self._method: Iterates = multilevel
        self._rule = RULES.get(self._settings.screening or "")
        self._cigar = Cigar(self._presolve, None) if self._settings.screening == "cigar" else None

    def __call__(self, lam: float, start: WarmStart | None, monitor: Monitor) -> PresolvedAnswer:
        presolve, network, tol = self._presolve, self._presolve.network(lam), self._settings.tol
        if start:
            self._warm = WarmStart(start.lam, presolve.apply(start.point))
        # Centroids round once more on their way out of a presolve that moved them.
        settings = replace(self._settings, tol=tol if presolve.is_exact(lam) else 0.9 * tol)
        iterate, status = run(self._iterates(network, lam, settings, monitor), settings, monitor)
        if status in ("solved", "rounding"):
            iterate = fuse_ties(network, iterate, settings.tol)
        else:
            iterate = replace(iterate, labels=None)
        self._warm = self._warm.then(lam, iterate.start)
        return PresolvedAnswer(presolve, lam, iterate, status, tol)

    def _iterates(
        self, network: Network, lam: float, settings: Settings, monitor: Monitor
    ) -> Iterator[ClusterIterate]:
        guide = self._cigar.propose(lam, self._warm.lam) if self._cigar else self._rule
        if guide is not None:
            return screened(
                self._method, guide, network, self._warm.predict(lam), settings, monitor.tick
            )
        if self._method is multilevel:
            return continued(self._presolve, network, lam, self._warm, settings, monitor.tick)
        return self._method(network, self._warm.predict(lam), settings)


class _Admm(_Multilevel):
    def __init__(self, solver: "Solver") -> None:
        super().__init__(solver)
        self._method = admm = Admm()
        if self._settings.screening == "auto":
            unit = self._presolve.network(1.0)
            if solver.problem.graph.is_forest:
                pays = len(unit.edges) >= _LEAST_SCREENED_TREE
            else:
                pays = not unit.l1 and admm.laplacian(unit).fill > _LEAST_SCREENED_FILL
            self._rule = gap_rules if pays else None


_Stage = Callable[[float, WarmStart | None, Monitor], Answer | PresolvedAnswer]

METHODS: dict[str, Method[ClusteringProblem, Callable[["Solver"], _Stage]]] = {
    "tree_dp": Method(
        _Exact,
        lambda problem, settings: is_plain(settings) and TreeDP.supports(problem),
        "a forest, no screening, and q = 1, or one column, or q = ∞ with two",
    ),
    "multilevel": Method(_Multilevel),
    "admm": Method(_Admm, by_default=False),
}


def is_plain(settings: Settings) -> bool:
    """Whether neither ADMM nor a rule is asked for."""
    return settings.method != "admm" and settings.screening in ("auto", None)


def require_rule(
    rule: str | None, name: str, problem: ClusteringProblem, *more: str | None
) -> None:
    """Refuse a rule that is unknown, or that the graph does not allow."""
    require_choice(rule, name, [*RULES, "cigar", *more])
    if rule == "eater" and not problem.graph.is_forest:
        raise ValueError('Eater needs a tree or forest, but the graph has a cycle; use "gap"')


class Solver:
    """Tries the chosen methods in turn, and keeps what one λ can share with the next."""

    def __init__(self, problem: ClusteringProblem, settings: Settings) -> None:
        require_rule(settings.screening, "screening", problem, "auto", None)
        self.problem, self.settings = problem, settings
        self._methods = chosen(METHODS, problem, settings)
        self._stages: list[_Stage] = []

    @cached_property
    def presolve(self) -> Presolve:
        """The problem as the iterative methods see it."""
        return Presolve(self.problem)

    def solve(
        self, lam: float, start: WarmStart | None, monitor: Monitor
    ) -> Answer | PresolvedAnswer:
        """The answer of the first method that does not stall; each goes on from the one before."""
        answer: Answer | PresolvedAnswer
        if lam == 0:
            return Answer.at_zero(self.problem)
        for turn, set_up in enumerate(self._methods):
            if turn == len(self._stages):
                self._stages.append(set_up(self))
            if (answer := self._stages[turn](lam, start, monitor)).status != "stalled":
                break
            start = WarmStart(lam, answer.inverted().point)
        return answer
