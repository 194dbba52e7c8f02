"""The fast layer's answer, judged on the user's problem."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from operator import call
from typing import Any

import numpy as np

from proxcert.fast._threads import threaded
from proxcert.fast.clustering._iterate import Iterate
from proxcert.fast.clustering._layout import Layout
from proxcert.model.arrays import Floats
from proxcert.model.clustering import ClusteringProblem, ClusteringSolution
from proxcert.model.gap import duality_gap
from proxcert.model.graph import edge_lengths
from proxcert.model.partition import within


@dataclass(frozen=True, eq=False, repr=False)
class FastSolution(ClusteringSolution):
    """A `ClusteringSolution` that says how the problem was made smaller.

    For q = 1, an edge counts as screened only if it was in every column. The other two counts are
    means over the columns.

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
    if centroids is None:
        centroids = layout.centroids_out(iterate.centroids)
    flows = layout.flows_out(iterate.flows, lam)
    n_screened, n_proposed, n_restored = counts(layout, iterate)
    return replace(
        judged_solution(layout.problem, lam, centroids, flows, 0.0),
        converged=converged,
        n_iter=iterate.n_iter,
        n_screened=n_screened,
        n_proposed=n_proposed,
        n_restored=n_restored,
    )


def judged_solution(
    problem: ClusteringProblem,
    lam: float,
    centroids: Floats,
    flows: Floats,
    tol: float,
    capacity: Floats | None = None,
) -> FastSolution:
    """The solution that two points in the user's layout make, with no iteration counted."""
    capacity = problem.capacity(lam) if capacity is None else capacity
    arrays = (problem.X, problem.sample_weight, problem.graph.edges, capacity)
    tasks: list[Callable[[], Any]] = [
        lambda: duality_gap(arrays, problem.norm, problem.robust_scale, centroids, flows),
        lambda: problem.clusters(centroids),
    ]
    certificate, labels = threaded(call, tasks, flows.size)
    objective, gap, converged = certificate.objective, certificate.gap, certificate.meets(tol)
    return FastSolution(centroids, flows, objective, gap, converged, 0, labels, lam, 0, 0, 0)


def at_zero(problem: ClusteringProblem) -> FastSolution:
    """At λ = 0 the data themselves are the solution."""
    flows = np.zeros((problem.graph.n_edges, problem.X.shape[1]))
    return judged_solution(problem, 0.0, problem.X.copy(), flows, 0.0)


def counts(layout: Layout, iterate: Iterate) -> tuple[int, int, int]:
    """The user's edges that were screened, proposed and restored."""
    n_screened = 0
    if iterate.screened is not None:
        n_screened = int(np.count_nonzero(layout.in_every_column(iterate.screened)))
    if iterate.proposed is None or not iterate.proposed.any():
        return n_screened, 0, 0
    if iterate.labels is None:
        fused = edge_lengths(iterate.centroids, layout.edges) == 0
    else:
        fused = within(layout.edges, iterate.labels)
    return n_screened, layout.count(iterate.proposed), layout.count(iterate.proposed & ~fused)
