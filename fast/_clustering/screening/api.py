"""Prove edges fused before solving, and prove the clusters of a solution."""

from dataclasses import dataclass, field, replace

import numpy as np

from proxcert.fast._clustering.iterate import fuse_ties, judged, recovered
from proxcert.fast._clustering.multilevel.method import multilevel
from proxcert.fast._clustering.presolve import Presolve, as_start
from proxcert.fast._clustering.screening.cigar import Cigar
from proxcert.fast._clustering.screening.proof import Proof
from proxcert.fast._clustering.screening.reduce import RULES, Reduction, require_rule
from proxcert.fast._clustering.solution import FastSolution, at_zero, judged_solution
from proxcert.fast._run import Monitor, Settings, Start, run
from proxcert.model import ClusteringProblem, ClusteringSolution
from proxcert.model.arrays import Immutable, Mask
from proxcert.model.partition import averaged, components, within
from proxcert.model.solution import Status
from proxcert.model.validation import as_count, as_lam

_CIGAR = Settings(tol=1e-10)
_TOLERANCES = (1e-9, 1e-12, 1e-15)


def screen(
    problem: ClusteringProblem,
    lam: float,
    start: ClusteringSolution | None = None,
    rule: str = "gap",
) -> Mask:
    """The edges that are proved fused at ``lam``.

    Parameters
    ----------
    problem : ClusteringProblem
    lam : float
    start : ClusteringSolution, optional
        Any solution on the same graph, however inexact, at a larger or smaller λ. The closer it
        is, the more is proved. Without one, Eater starts from λ_max, and the others from λ = 0.
    rule : {"gap", "eater", "cigar"}
        "gap" applies the bridge, level-set and cluster rules, on any graph. "eater" needs a
        forest. "cigar" solves at ``lam``, and returns the part of `cigar_proposal` that the gap
        rules then prove.

    Returns
    -------
    ndarray of bool, of shape (m,)
        False for edges of weight 0.
    """
    lam, presolve = as_lam(lam), Presolve(problem)
    require_rule(rule, "rule", problem)
    network = presolve.network(lam)
    warm = presolve.apply(None if start is None else as_start(start, problem))
    point, known_lam = warm.point, warm.lam
    if not len(network.edges):
        return np.zeros(problem.graph.n_edges, bool)

    # Scaled flows suit a near λ. Past λ_max, or far above the start, they are better left alone.
    flows = [point.dual * (lam / known_lam), point.dual] if known_lam else [point.dual]
    if rule == "eater":
        reduction = Reduction(network)
        iterate = judged(network, point.primal, network.clipped(flows[0])[0])
        reduction.apply(RULES[rule](network, iterate), iterate)
        return presolve.in_every_column(reduction.contracted)

    starts = [recovered(network, Start(point.primal, each)) for each in flows]
    iterate = min(starts, key=lambda each: each.certificate.point_gap)
    if rule == "gap":
        return presolve.in_every_column(Proof(network, iterate).fused)
    proposal = Cigar(presolve, None).propose(lam, known_lam)
    iterate = fuse_ties(
        network, run(multilevel(network, iterate.start, _CIGAR), _CIGAR)[0], _CIGAR.tol
    )
    return presolve.in_every_column(proposal & Proof(network, iterate).fused)


@dataclass(frozen=True, eq=False)
class PartitionProof(Immutable):
    """What is proved about each edge at one λ. Edges of weight 0 are in none of the masks.

    Attributes
    ----------
    fused, active, undecided : ndarray of bool, of shape (m,)
    solution : FastSolution
        The tightened solution. If ``proved``, its labels are the components of the fused edges, and
        so those of the exact optimum. They can differ from those of the solution passed in.
    """

    fused: Mask = field(repr=False)
    active: Mask = field(repr=False)
    undecided: Mask = field(repr=False)
    solution: FastSolution = field(repr=False)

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
    solution: ClusteringSolution,
    *,
    max_iter: int = 20_000,
    progress: bool = True,
) -> PartitionProof:
    """Mark each edge fused, active or undecided at ``solution.lam``, tightening as needed.

    At a breakpoint of the path, or at a tie, some edges stay undecided however tight the solve.

    Parameters
    ----------
    problem : ClusteringProblem
    solution : ClusteringSolution
        From any solver, however inexact.
    max_iter : int
        The most sweeps to spend on tightening.
    progress : bool
        As in `solve`.
    """
    presolve, max_iter = Presolve(problem), as_count(max_iter, "max_iter")
    start, graph = as_start(solution, problem), problem.graph
    lam, present, (i, j) = start.lam, graph.weights > 0, graph.edges.T
    if lam == 0:  # the optimum is X itself
        same, exact = (problem.X[i] == problem.X[j]).all(axis=1), at_zero(problem)
        return PartitionProof(same & present, ~same & present, np.zeros_like(same), exact)

    network, n_iter = presolve.network(lam), 0
    iterate = recovered(network, presolve.apply(start).point)
    inside, apart = np.zeros((2, len(network.edges)), bool)
    status: Status = "solved"
    with Monitor("prove_partition", progress, "tolerances", len(_TOLERANCES)) as monitor:
        for tol in _TOLERANCES:
            if not iterate.certificate.status(tol):
                settings = Settings(tol, max_iter - n_iter)
                tighter, status = run(
                    multilevel(network, iterate.start, settings), settings, monitor
                )
                n_iter, tighter = n_iter + tighter.n_iter, fuse_ties(network, tighter, tol)
                iterate = min(iterate, tighter, key=lambda each: each.certificate.reducible_gap)
            proof = Proof(network, iterate, reroute=True)
            inside, apart = inside | proof.fused, apart | proof.active
            fused, active = presolve.in_every_column(inside), presolve.in_some_column(apart)
            if n_iter >= max_iter or (fused | active)[present].all():
                break
            monitor.advance()

    # What is proved fused gets exactly equal centroids. Those of an active edge may round to the
    # same value, so the labels come from the proof.
    groups = components(len(network.points), network.edges, inside)
    point = Start(averaged(iterate.primal, network.masses, groups), iterate.dual)
    answer = judged_solution(problem, lam, presolve.invert(point, lam), _TOLERANCES[0], status)
    joined = within(graph.edges, answer.labels) & present & ~active
    answer = replace(answer, labels=components(graph.n_nodes, graph.edges, joined), n_iter=n_iter)
    return PartitionProof(fused, active, present & ~fused & ~active, answer)
