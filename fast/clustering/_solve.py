"""Solve a clustering problem at one λ."""

import warnings
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from proxcert.fast._progress import progress_bar
from proxcert.fast.clustering._layout import Layout
from proxcert.fast.clustering._multilevel import Iterate, iterates
from proxcert.fast.clustering._network import Network
from proxcert.model._arrays import EPS, Floats
from proxcert.model._checks import as_count, as_lam, as_shaped, as_tol
from proxcert.model._graph import edge_lengths
from proxcert.model._partition import averaged, components
from proxcert.model._solution import ConvergenceWarning, describe_gap
from proxcert.model.clustering._gap import certify
from proxcert.model.clustering._problem import ClusteringProblem, ClusteringSolution

MAX_ITER = 200_000
FAR = 4.0  # flows predict those at another λ only up to this factor


def solve(
    problem: ClusteringProblem,
    lam: float,
    tol: float = 1e-6,
    *,
    start: ClusteringSolution | None = None,
    max_iter: int = MAX_ITER,
    progress: bool = True,
) -> ClusteringSolution:
    """Solve convex clustering at one λ, to a certified accuracy.

    Parameters
    ----------
    problem : ClusteringProblem
    lam : float
        The penalty's strength λ ≥ 0.
    tol : float
        Stop at ``gap ≤ tol · objective``, where outliers do not count towards the objective.
    start : ClusteringSolution, optional
        A solution on the same graph, at any λ, to start from.
    max_iter : int
        The most sweeps over the full graph. Running out gives ``converged=False`` and a warning.
    progress : bool
        Show progress on standard error once the run has taken three seconds.

    Returns
    -------
    ClusteringSolution
        Fused points have exactly equal centroids.
    """
    lam, tol, max_iter = as_lam(lam), as_tol(tol), as_count(max_iter, "max_iter")
    layout = Layout(problem)
    problem.capacity(lam)  # refuses a λ that overflows
    flows = layout.zero_flows()
    if start is not None:
        shape = (problem.graph.n_edges, problem.X.shape[1])
        flows = rescaled(
            layout.flows_in(as_shaped(start.flows, "start.flows", shape)), start.lam, lam
        )
    with progress_bar(progress, "solve", "sweeps") as bar:

        def report(iterate: Iterate) -> None:
            bar.set_postfix_str(f"gap {iterate.certificate.gap:.1e}", refresh=False)
            bar.update(iterate.n_sweeps - bar.n)

        best = converge(layout.network(lam), flows, tol, max_iter, report)
    solution = carry_back(layout, lam, best, tol)
    if not solution.converged:
        warn_unconverged(solution, tol)
    return solution


def rescaled(flows: Floats, lam: float, new_lam: float) -> Floats:
    """A start at ``new_lam`` from flows at ``lam``: nearby, saturated edges stay saturated."""
    return flows * (new_lam / lam) if 0 < new_lam <= FAR * lam else flows


def converge(
    network: Network, flows: Floats, tol: float, max_iter: int, report: Callable[[Iterate], object]
) -> Iterate:
    """Iterate until the gap meets ``tol``, or ``max_iter`` sweeps are spent."""
    for iterate in iterates(network, flows, tol, max_iter):
        report(iterate)
        if iterate.certificate.meets(tol):
            return _fuse_ties(network, iterate, tol)
    return iterate


def _fuse_ties(network: Network, iterate: Iterate, tol: float) -> Iterate:
    """Fuse clusters that the gap cannot tell apart, as long as that leaves it as good.

    Slack reveals most fused edges, but at a tie or a breakpoint a fused edge is saturated.
    """
    lengths = edge_lengths(iterate.centroids, network.edges)
    n_fused = np.count_nonzero(lengths == 0)
    radius = iterate.certificate.radius / np.sqrt(network.masses.min(initial=np.inf))
    for threshold in (2 * radius, radius / 100, radius / 10_000):
        close = lengths <= threshold
        if np.count_nonzero(close) == n_fused:
            break
        clusters = components(len(network.points), network.edges, close)
        centroids = averaged(iterate.centroids, network.masses, clusters)
        certificate = network.certify(centroids, iterate.flows)
        as_good = 1.5 * iterate.certificate.reducible_gap + EPS * certificate.robust_objective
        if certificate.reducible_gap <= as_good and certificate.meets(tol):
            return replace(iterate, centroids=centroids, certificate=certificate)
    return iterate


def carry_back(layout: Layout, lam: float, iterate: Iterate, tol: float) -> ClusteringSolution:
    """An iterate on the network, as a solution of the user's problem."""
    problem = layout.problem
    centroids = layout.centroids_out(iterate.centroids) if lam else problem.X.copy()
    flows = layout.flows_out(iterate.flows, lam)
    return finish(problem, lam, centroids, flows, iterate.certificate.meets(tol), iterate.n_sweeps)


def finish(
    problem: ClusteringProblem,
    lam: float,
    centroids: Floats,
    flows: Floats,
    converged: bool,
    n_iter: int,
) -> ClusteringSolution:
    """Report the gap and the labels of exactly the arrays that the user gets."""
    certificate = certify(problem, lam, centroids, flows)
    labels = problem.clusters(centroids)
    return ClusteringSolution(
        centroids, flows, certificate.objective, certificate.gap, converged, n_iter, labels, lam
    )


def warn_unconverged(solution: ClusteringSolution, tol: float, more: str = "") -> None:
    """Warn, at the caller of a public function, that iterations ran out."""
    warnings.warn(
        f"stopped after {solution.n_iter} iterations at lam={solution.lam:g} with "
        f"{describe_gap(solution, tol)}{more}; raise max_iter or tol",
        ConvergenceWarning,
        stacklevel=3,
    )
