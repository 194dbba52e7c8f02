"""Prove the clusters themselves, not only the objective."""

from dataclasses import dataclass, field, replace

import numpy as np

from proxcert.fast._progress import progress_bar
from proxcert.fast.clustering._iterate import converge, judged, settled
from proxcert.fast.clustering._layout import Layout
from proxcert.fast.clustering._multilevel import multilevel
from proxcert.fast.clustering._solution import FastSolution, at_zero, solution_of
from proxcert.fast.clustering.screening._proof import Proof
from proxcert.model.arrays import Mask
from proxcert.model.clustering import ClusteringProblem, ClusteringSolution
from proxcert.model.partition import averaged
from proxcert.model.solution import Immutable
from proxcert.model.validation import as_count

_TOLERANCES = (1e-9, 1e-12, 1e-15)


@dataclass(frozen=True, eq=False)
class PartitionProof(Immutable):
    """What is proved about each edge at one λ. Edges of weight 0 are in none of the masks.

    Attributes
    ----------
    fused, active, undecided : ndarray of bool, of shape (m,)
    solution : FastSolution
        The tightened solution. If ``proved``, its labels are those of the exact optimum. They can
        differ from those of the solution that was passed in.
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
        Show progress on standard error once the run has taken three seconds.
    """
    layout, max_iter = Layout(problem), as_count(max_iter, "max_iter")
    start, lam = layout.start_from(solution), solution.lam
    network, present = layout.network(lam), problem.graph.weights > 0
    iterate, n_iter = settled(network, start), 0
    if lam == 0:  # the optimum is X itself
        i, j = problem.graph.edges.T
        same = (problem.X[i] == problem.X[j]).all(axis=1)
        exact = at_zero(problem)
        return PartitionProof(same & present, ~same & present, np.zeros_like(same), exact)

    fused, active = np.zeros((2, len(present)), bool)
    with progress_bar(progress, "prove_partition", "tolerances", len(_TOLERANCES)) as bar:
        for tol in _TOLERANCES:
            if not iterate.certificate.meets(tol):
                iterates = multilevel(network, iterate.start, tol, max_iter - n_iter)
                tighter = converge(iterates, network, tol, lambda _: bar.update(0))
                n_iter += tighter.n_iter
                iterate = min(iterate, tighter, key=lambda each: each.certificate.reducible_gap)
            proof = Proof(network, iterate, reroute=True)
            fused |= layout.in_every_column(proof.fused)
            active |= layout.in_some_column(proof.active)
            if n_iter >= max_iter or (fused | active)[present].all():
                break
            bar.update()

    # What is proved fused gets exactly equal centroids, so the labels agree with the proof.
    merged = judged(
        network, [averaged(iterate.centroids, network.masses, proof.groups)], iterate.flows
    )
    converged = merged.certificate.meets(_TOLERANCES[0])
    tightened = solution_of(layout, lam, replace(merged, n_iter=n_iter), converged)
    return PartitionProof(fused, active, present & ~fused & ~active, tightened)
