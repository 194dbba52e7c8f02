"""Solve a clustering problem at one λ."""

from proxcert.fast._progress import progress_bar
from proxcert.fast.clustering._iterate import MAX_ITER, Iterate, Start, rescaled
from proxcert.fast.clustering._solution import FastSolution, solution_of
from proxcert.fast.clustering._solver import Solver
from proxcert.model._checks import as_lam
from proxcert.model._solution import warn_if_unconverged
from proxcert.model.clustering._problem import ClusteringProblem, ClusteringSolution


def solve(
    problem: ClusteringProblem,
    lam: float,
    tol: float = 1e-6,
    *,
    method: str = "auto",
    screening: str | None = "auto",
    start: ClusteringSolution | None = None,
    max_iter: int = MAX_ITER,
    progress: bool = True,
) -> FastSolution:
    """Solve convex clustering at one λ, to a certified accuracy.

    Parameters
    ----------
    problem : ClusteringProblem
    lam : float
        The penalty's strength λ ≥ 0.
    tol : float
        Stop at ``gap ≤ tol · objective``, where outliers do not count towards the objective.
    method : {"auto", "multilevel", "admm"}
        "multilevel" contracts on guesses that the full gap then confirms; "admm" makes no
        guesses. "auto" is multilevel, but first tries ADMM after a short step on a small graph.
    screening : {"auto", "gap", "eater", "cigar", None}
        The rule whose edges are contracted; see `screen`. "auto" screens only where that is faster.
    start : ClusteringSolution, optional
        A solution on the same graph, at any λ, to start from.
    max_iter : int
        The most sweeps or ADMM steps. Running out gives ``converged=False`` and a warning.
    progress : bool
        Show progress on standard error once the run has taken three seconds.

    Returns
    -------
    FastSolution
        Fused points have exactly equal centroids.
    """
    lam, solver = as_lam(lam), Solver(problem, tol, max_iter, method, screening)
    point, known_lam = solver.layout.cold_start(), 0.0
    if start is not None:
        point, known_lam = solver.layout.start_from(start), start.lam
    point = Start(point.centroids, rescaled(point.flows, known_lam, lam))
    with progress_bar(progress, "solve", "iterations") as bar:

        def report(iterate: Iterate) -> None:
            bar.set_postfix_str(f"gap {iterate.certificate.gap:.1e}", refresh=False)
            bar.update(iterate.n_iter - bar.n)

        last = solver.run(lam, point, known_lam, report)
    solution = solution_of(solver.layout, lam, last, last.certificate.meets(solver.tol))
    warn_if_unconverged(solution, solver.tol, f" at lam={lam:g}")
    return solution
