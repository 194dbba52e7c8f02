"""The fast layer's answer, judged on the user's problem."""

from dataclasses import dataclass

import numpy as np

from proxcert.fast.clustering._iterate import Iterate
from proxcert.fast.clustering._layout import Layout
from proxcert.model._arrays import Floats
from proxcert.model.clustering._gap import certify
from proxcert.model.clustering._problem import ClusteringSolution


@dataclass(frozen=True, eq=False, repr=False)
class FastSolution(ClusteringSolution):
    """A `ClusteringSolution` that says how the problem was made smaller.

    For q = 1, an edge counts only if it was contracted in every column.

    Attributes
    ----------
    n_screened : int
        Edges contracted because a rule proved them fused.
    n_proposed : int
        Edges contracted on a guess, by the multilevel method or by Cigar.
    n_restored : int
        Those proposed edges that the full problem showed to be active.
    """

    n_screened: int
    n_proposed: int
    n_restored: int


def solution_of(
    layout: Layout, lam: float, iterate: Iterate, converged: bool, centroids: Floats | None = None
) -> FastSolution:
    """Carry an iterate back, and report the gap and labels of exactly what the user gets.

    ``centroids``, in the user's layout, take the place of the iterate's.
    """
    problem = layout.problem
    if centroids is None:
        centroids = layout.centroids_out(iterate.centroids) if lam else problem.X.copy()
    flows = layout.flows_out(iterate.flows, lam)
    certificate, labels = certify(problem, lam, centroids, flows), problem.clusters(centroids)
    n_screened = n_proposed = n_restored = 0
    if iterate.screened is not None:
        n_screened = int(layout.in_every_column(iterate.screened).sum())
    if iterate.proposed is not None:
        i, j = problem.graph.edges.compress(layout.in_every_column(iterate.proposed), axis=0).T
        n_proposed, n_restored = len(i), int(np.sum(labels[i] != labels[j]))
    return FastSolution(
        primal=centroids,
        dual=flows,
        objective=certificate.objective,
        gap=certificate.gap,
        converged=converged,
        n_iter=iterate.n_iter,
        labels=labels,
        lam=lam,
        n_screened=n_screened,
        n_proposed=n_proposed,
        n_restored=n_restored,
    )
