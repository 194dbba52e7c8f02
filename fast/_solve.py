"""The two entry points that every kind of problem shares."""

from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike

from proxcert.fast._grids import MAX_ITER, as_grid
from proxcert.fast.clustering import _path as clustering_path
from proxcert.fast.clustering import _pieces
from proxcert.fast.clustering._layout import as_start
from proxcert.fast.clustering._path import ClusteringPath
from proxcert.fast.clustering._solution import FastSolution
from proxcert.fast.clustering._solver import Options
from proxcert.fast.general import _solve as general
from proxcert.fast.general._solve import SumOfNormsPath
from proxcert.model import ClusteringProblem, SumOfNorms, SumOfNormsSolution
from proxcert.model.solution import warn_if_unconverged
from proxcert.model.validation import as_count, as_jobs, as_lam, as_tol


@overload
def solve(
    problem: ClusteringProblem, lam: float, tol: float = ..., **options: Any
) -> FastSolution: ...
@overload
def solve(
    problem: SumOfNorms, lam: float, tol: float = ..., **options: Any
) -> SumOfNormsSolution: ...
def solve(  # type: ignore[misc]  # the overloads abbreviate the keywords
    problem: ClusteringProblem | SumOfNorms,
    lam: float,
    tol: float = 1e-6,
    *,
    method: str = "auto",
    screening: str | None = "auto",
    start: Any = None,
    max_iter: int = MAX_ITER,
    n_jobs: int | None = None,
    progress: bool = True,
) -> FastSolution | SumOfNormsSolution:
    """Solve at one λ, to a certified accuracy.

    Parameters
    ----------
    problem : ClusteringProblem or SumOfNorms
        A `SumOfNorms` is solved by ADMM, without screening.
    lam : float
        The penalty's strength λ ≥ 0.
    tol : float
        Stop at ``gap ≤ tol · objective``, where outliers do not count towards the objective.
    method : {"auto", "multilevel", "admm"}
        "multilevel" contracts on guesses that the full gap then confirms; "admm" makes no
        guesses. "auto" is multilevel, but exact on a forest at q = 1, and at q = ∞ in the plane.
    screening : {"auto", "gap", "eater", "cigar", None}
        The rule whose edges are contracted; see `screen`. "auto" screens only where that is faster.
    start : Solution, optional
        A solution on the same graph or terms, at any λ, to start from.
    max_iter : int
        The most sweeps or ADMM steps. Running out gives ``converged=False`` and a warning.
    n_jobs : int, optional
        The number of joblib workers for a `ClusteringProblem`'s components and, at q = 1, its
        columns; −1 for all. The result does not depend on it.
    progress : bool
        Show progress on standard error once the run has taken three seconds.

    Returns
    -------
    FastSolution or SumOfNormsSolution
        Fused points have exactly equal centroids.
    """
    lam, tol, max_iter = as_lam(lam), as_tol(tol), as_count(max_iter, "max_iter")
    solution: FastSolution | SumOfNormsSolution
    if isinstance(problem, SumOfNorms):
        general.require_general_options(method, screening)
        solution = general.solve(problem, lam, tol, start, max_iter, progress)
    else:
        options = Options(tol, max_iter, method, screening)
        options.check(problem)
        start = None if start is None else as_start(start, problem)
        solution = _pieces.solve(problem, lam, options, start, as_jobs(n_jobs), progress)
    warn_if_unconverged(solution, tol, f" at lam={lam:g}")
    return solution


@overload
def path(
    problem: ClusteringProblem, lambdas: ArrayLike | None = ..., tol: float = ..., **options: Any
) -> ClusteringPath: ...
@overload
def path(
    problem: SumOfNorms, lambdas: ArrayLike | None = ..., tol: float = ..., **options: Any
) -> SumOfNormsPath: ...
def path(  # type: ignore[misc]  # the overloads abbreviate the keywords
    problem: ClusteringProblem | SumOfNorms,
    lambdas: ArrayLike | None = None,
    tol: float = 1e-6,
    *,
    method: str = "auto",
    screening: str | None = "auto",
    certify: bool = True,
    max_iter: int = MAX_ITER,
    n_jobs: int | None = None,
    progress: bool = True,
) -> ClusteringPath | SumOfNormsPath:
    """Solve at many λ, each to a certified accuracy.

    Parameters
    ----------
    problem : ClusteringProblem or SumOfNorms
    lambdas : array_like of shape (n_lambdas,), optional
        In any order, which the result keeps. By default, λ starts before anything fuses, and rises
        in geometric steps until everything has.
    certify : bool
        If false, clusters merge for good, and only the contracted problem is solved, to 10 times
        ``tol``. ``gaps`` are then NaN and ``converged`` false; `ClusteringPath.solution` certifies
        any λ afterwards.
    tol, method, screening, max_iter, n_jobs, progress
        As in `solve`, for each λ.
    """
    tol, max_iter = as_tol(tol), as_count(max_iter, "max_iter")
    grid = None if lambdas is None else as_grid(lambdas)
    result: ClusteringPath | SumOfNormsPath
    if isinstance(problem, SumOfNorms):
        general.require_general_options(method, screening)
        if not certify:
            raise ValueError("certify=False needs a ClusteringProblem, whose clusters can merge")
        result = general.path(problem, grid, tol, max_iter, progress)
    else:
        options = Options(tol, max_iter, method, screening)
        options.check(problem)
        result = clustering_path.path(problem, grid, options, certify, as_jobs(n_jobs), progress)
    if certify and (failed := np.flatnonzero(~result.converged)).size:
        worst = result._levels[failed[(result.gaps[failed] / result.objectives[failed]).argmax()]]
        warn_if_unconverged(worst, tol, f" at lam={worst.lam:g}, the worst of {len(failed)} such,")
    return result
