"""`screen_edges` proves edges fused before a solve, and `prove_partition` after one."""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from proxcert._numerics.arrays import Floats, Immutable, Mask
from proxcert._numerics.rounding import gamma
from proxcert.fast._clustering.methods.min_cuts import swept_or_cut
from proxcert.fast._clustering.methods.multilevel.method import multilevel
from proxcert.fast._clustering.screening.cigar import Cigar
from proxcert.fast._clustering.screening.eater import eater
from proxcert.fast._clustering.screening.gap_ball import margin_of
from proxcert.fast._clustering.screening.proof import ProvedEdges, prove
from proxcert.fast._clustering.screening.reduce import require_rule
from proxcert.fast._clustering.screening.remainder import Remainder
from proxcert.fast._clustering.solution import at_zero, certified_solution
from proxcert.fast._core.run import Monitor, Settings, Start, run
from proxcert.fast._core.warm_start import WarmStart
from proxcert.fast._network.contracted import Contracted
from proxcert.fast._network.iterate import ClusterIterate, Iterates, certified, fuse_ties, recovered
from proxcert.fast._network.network import Network
from proxcert.fast._network.presolve import Presolve, as_start, is_separable
from proxcert.fast._network.spanning import EDGE
from proxcert.model import ClusteringProblem, SumOfNormsSolution
from proxcert.model.core.solution import Status
from proxcert.model.core.validation import as_count
from proxcert.model.graphs.partition import averaged, centered, components, is_within_part

_CIGAR_TOL = 1e-10  # of the solve from which Cigar's proposal is proved
_TOLERANCES = (1e-9, 1e-12, 1e-15)  # `prove_partition` tries these until all edges are decided


def screen_edges(
    presolve: Presolve, ends: tuple[float, float], start: WarmStart | None, rule: str
) -> Mask:
    """The user's edges that a rule proves fused for every λ between the two ends."""
    low, high = ends
    problem = presolve.problem
    require_rule(rule, "rule", problem)
    if rule == "cigar" and low < high:
        raise ValueError('Cigar solves at one λ, so it takes no range; use "gap"')
    network = presolve.network(low)
    warm = presolve.apply(start)
    is_range = low < high
    if not len(network.edges) or (is_range and low == 0):
        return np.zeros(problem.graph.n_edges, bool)

    if rule == "eater":
        fused = _by_eater(network, warm, low, high)
    elif rule == "cigar":
        fused = _by_cigar(presolve, network, warm, low)
    elif not is_range:
        fused = _by_gap_rules(network, warm, low)
    elif high < math.inf:
        middle, network = _covering(presolve, low, high)
        fused = _by_gap_rules(network, warm, middle)
    else:  # no error in the data covers an endless range
        fused = np.zeros(len(network.edges), bool)
    if is_range and Contracted.supports(problem, np.array([low])):
        fused |= _by_lasting_rules(presolve, warm, low)
    return presolve.in_every_column(fused)


def _by_gap_rules(network: Network, warm: WarmStart, lam: float) -> Mask:
    """The edges that the gap rules prove fused, in the network at ``lam``."""
    return prove(network, _best_iterate(network, warm, lam)).fused


def _by_eater(network: Network, warm: WarmStart, low: float, high: float) -> Mask:
    """The edges that Eater proves fused throughout a range. The network is that at ``low``."""
    flows = network.clipped(_scaled_flows(warm, low))[0]
    ratio = low / high if low < high else 1.0
    forest = eater(network, certified(network, warm.point.primal, flows), ratio)
    fused = np.zeros(len(network.edges), bool)
    fused[forest[:, EDGE]] = True
    return fused


def _by_cigar(presolve: Presolve, network: Network, warm: WarmStart, lam: float) -> Mask:
    """The edges that Cigar proposes, and that the gap rules prove after a tight solve."""
    proposal = Cigar(presolve, None).propose(lam, warm.lam)
    settings = Settings(tol=_CIGAR_TOL)
    start = _best_iterate(network, warm, lam).start
    solved, _ = run(multilevel(network, start, settings), settings)
    return proposal & prove(network, fuse_ties(network, solved, _CIGAR_TOL)).fused


def _by_lasting_rules(presolve: Presolve, warm: WarmStart, lam: float) -> Mask:
    """The edges that are proved fused from ``lam`` on: first with a start's help, then without."""
    remainder = Remainder(presolve)
    # The remainder ignores a start whose λ is 0.
    start_lams = [warm.lam, 0.0] if warm.lam else [0.0]
    for start_lam in start_lams:
        warm = replace(warm, lam=start_lam)
        carried = remainder.contract(lam, warm)
        while carried is not None:
            warm = carried
            carried = remainder.contract(lam, warm)
    return remainder.fused


def _scaled_flows(warm: WarmStart, lam: float) -> Floats:
    """A start's flows, scaled in proportion to λ."""
    factor = lam / warm.lam if warm.lam else 1.0
    return warm.point.dual * factor


def _best_iterate(network: Network, warm: WarmStart, lam: float) -> ClusterIterate:
    """An iterate at ``lam`` from a start, with its flows scaled or not, whichever has less gap.

    Scaled flows suit a near λ. Past λ_max, or far above the start, unscaled ones do better.
    """
    candidates = [_scaled_flows(warm, lam), warm.point.dual] if warm.lam else [warm.point.dual]
    iterates = (recovered(network, Start(warm.point.primal, flows)) for flows in candidates)
    return min(iterates, key=lambda iterate: iterate.certificate.point_gap)


def _covering(presolve: Presolve, low: float, high: float) -> tuple[float, Network]:
    """A λ in the range, and its network with an error in the data that covers all the others.

    The same edges fuse at tλ as at λ for the centred data over t. So a range of λ is one λ with a
    segment of data. See "Ranges of λ" in docs/screening.md.
    """
    harmonic_mean = low * (2 / (1 + low / high))
    network = presolve.network(harmonic_mean)
    relative_change = max(harmonic_mean / low - 1, 1 - harmonic_mean / high) + gamma(4)
    data_size = network.size(centered(network.points, network.masses, network.parts))
    error = network.data_error + relative_change * (data_size + network.data_error)
    return harmonic_mean, replace(network, data_error=error * (1 + margin_of(network)))


@dataclass(frozen=True, eq=False)
class PartitionProof(Immutable):
    """What is proved about each edge at one λ. Edges of weight 0 are in none of the masks.

    Attributes
    ----------
    fused, active, undecided : ndarray of bool, of shape (m,)
        The edges whose two centroids are proved equal at the optimum, those whose centroids are
        proved to differ, and all the others.
    solution : SumOfNormsSolution
        The tightened solution. If ``proved``, its labels are the components of the fused edges, and
        so those of the exact optimum. They can differ from those of the solution passed in. Its
        ``method`` is the one that tightened it, or that of the solution passed in if none did.

    Examples
    --------
    >>> import proxcert as pc
    >>> X = [[0.0], [0.2], [5.0], [5.1]]
    >>> problem = pc.ClusteringProblem(X, pc.Graph(4, [[0, 1], [1, 2], [2, 3]]))
    >>> proof = pc.fast.prove_partition(problem, pc.fast.solve(problem, 0.5))
    >>> proof
    PartitionProof(proved=True: 2 edges fused, 1 active, 0 undecided)
    >>> proof.active.tolist()
    [False, True, False]
    """

    fused: Mask = field(repr=False)
    active: Mask = field(repr=False)
    undecided: Mask = field(repr=False)
    solution: SumOfNormsSolution = field(repr=False)

    @property
    def proved(self) -> bool:
        """Whether every edge is decided, and with that the partition."""
        return not self.undecided.any()

    def __repr__(self) -> str:
        return (
            f"PartitionProof(proved={self.proved}: {self.fused.sum()} edges fused, "
            f"{self.active.sum()} active, {self.undecided.sum()} undecided)"
        )


def prove_partition(
    problem: ClusteringProblem,
    solution: SumOfNormsSolution,
    *,
    max_iter: int = 20_000,
    progress: bool = True,
) -> PartitionProof:
    """Mark each edge fused, active or undecided at ``solution.lam``, tightening as needed.

    At a breakpoint of the path, or at a tie, some edges stay undecided however tight the solve.

    Parameters
    ----------
    problem : ClusteringProblem
    solution : SumOfNormsSolution
        From any solver, however inexact.
    max_iter : int
        The most sweeps to spend on tightening. Finding inner flows with more slack, at each of the
        three tolerances, may take four times as many; under 100, it is not tried.
    progress : bool
        As in `solve`.

    Examples
    --------
    >>> import proxcert as pc
    >>> X = [[0.0], [0.2], [5.0], [5.1]]
    >>> problem = pc.ClusteringProblem(X, pc.Graph(4, [[0, 1], [1, 2], [2, 3]]))
    >>> proof = pc.fast.prove_partition(problem, pc.fast.solve(problem, 0.5))
    >>> proof.proved, proof.solution.labels.tolist()
    (True, [0, 0, 1, 1])
    """
    presolve = Presolve(problem, may_turn=True)
    max_iter = as_count(max_iter, "max_iter")
    start = as_start(solution, problem)
    lam = start.lam
    if lam == 0:
        return _proof_at_zero(problem)

    network = presolve.network(lam)
    iterate = recovered(network, presolve.apply(start).point)
    del start  # it holds a copy of the flows
    with Monitor("prove_partition", progress, "tolerances", len(_TOLERANCES)) as monitor:
        tightened = _tighten_until_proved(
            presolve,
            network,
            iterate,
            best_method=solution.method,
            max_iter=max_iter,
            monitor=monitor,
        )

    graph = problem.graph
    has_weight = graph.weights > 0
    fused = presolve.in_every_column(tightened.proved.fused)
    active = presolve.in_some_column(tightened.proved.active)

    # What is proved fused gets exactly equal centroids.
    best = tightened.best
    groups = components(len(network.points), network.edges, tightened.proved.fused)
    point = Start(averaged(best.primal, network.masses, groups), best.dual)
    answer = certified_solution(
        problem,
        lam,
        presolve.invert(point, lam),
        tol=_TOLERANCES[0],
        method=tightened.method,
        statuses=[tightened.status],
    )
    # The centroids of an active edge may round to the same value, so the proof overrules them.
    is_joined = is_within_part(graph.edges, answer.labels) & has_weight & ~active
    labels = components(graph.n_nodes, graph.edges, is_joined)
    answer = replace(answer, _labels=labels, n_iter=tightened.n_iter)
    return PartitionProof(fused, active, undecided=has_weight & ~fused & ~active, solution=answer)


def _proof_at_zero(problem: ClusteringProblem) -> PartitionProof:
    """At λ = 0 the optimum is X itself, so an edge is fused exactly if its two rows are equal."""
    has_weight = problem.graph.weights > 0
    i, j = problem.graph.edges.T
    is_equal = (problem.X[i] == problem.X[j]).all(axis=1)
    return PartitionProof(
        fused=is_equal & has_weight,
        active=~is_equal & has_weight,
        undecided=np.zeros_like(is_equal),
        solution=at_zero(problem),
    )


class _Tightened(NamedTuple):
    """The iterate of least gap, the method that made it, and all that was proved on the way.

    ``status`` is that of the last solve, and ``n_iter`` counts the sweeps of all of them.
    """

    best: ClusterIterate
    method: str
    proved: ProvedEdges
    status: Status
    n_iter: int


def _tighten_until_proved(
    presolve: Presolve,
    network: Network,
    best: ClusterIterate,
    best_method: str,
    max_iter: int,
    monitor: Monitor,
) -> _Tightened:
    """Solve to each tolerance in turn and apply the gap rules, until every edge is decided.

    ``best`` is the iterate to start from, and ``best_method`` names the method that made it.
    """
    method: Iterates = multilevel
    method_name = "multilevel"
    if is_separable(presolve.problem):
        method = swept_or_cut
        method_name = "min_cuts"
    has_weight = presolve.problem.graph.weights > 0
    fused = np.zeros(len(network.edges), bool)
    active = np.zeros(len(network.edges), bool)
    status: Status = "solved"
    n_iter = 0
    for tol in _TOLERANCES:
        if best.certificate.status(tol) is None:
            settings = Settings(tol, max_iter - n_iter)
            tighter, status = run(method(network, best.start, settings), settings, monitor)
            n_iter += tighter.n_iter
            tighter = fuse_ties(network, tighter, tol)
            if tighter.certificate.reducible_gap < best.certificate.reducible_gap:
                best = tighter
                best_method = tighter.source(method_name)

        proved = prove(network, best, rerouting_sweeps=max_iter)
        fused |= proved.fused
        active |= proved.active
        is_decided = presolve.in_every_column(fused) | presolve.in_some_column(active)
        if n_iter >= max_iter or is_decided[has_weight].all():
            break
        monitor.advance()
    return _Tightened(best, best_method, ProvedEdges(fused, active), status, n_iter)
