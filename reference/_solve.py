"""The entry points that every kind of problem shares."""

from typing import cast, overload

from proxcert.model import ClusteringProblem, SumOfNorms, SumOfNormsSolution
from proxcert.model.validation import as_kind, as_lam, as_tol
from proxcert.reference._cvxpy import as_solver, warn_if_inaccurate
from proxcert.reference.clustering import _solve as clustering
from proxcert.reference.clustering._formulations import cgcc_dual, cgcc_primal
from proxcert.reference.clustering._solve import ReferenceSolution
from proxcert.reference.general import _solve as general
from proxcert.reference.general._formulations import dual, primal

Statement = clustering.Statement | general.Statement


@overload
def solve(
    problem: ClusteringProblem, lam: float, solver: str = ..., **options: object
) -> ReferenceSolution: ...
@overload
def solve(
    problem: SumOfNorms, lam: float, solver: str = ..., **options: object
) -> SumOfNormsSolution: ...
def solve(
    problem: ClusteringProblem | SumOfNorms,
    lam: float,
    solver: str = "CLARABEL",
    *,
    tol: float = 1e-7,
    formulation: Statement | None = None,
    **options: object,
) -> ReferenceSolution | SumOfNormsSolution:
    """Solve the primal with CVXPY. The flows are its multipliers.

    Parameters
    ----------
    problem : ClusteringProblem or SumOfNorms
    lam : float
    solver : {"CLARABEL", "ECOS", "SCS"}
    tol : float
        The solver runs as far as it can. If the recomputed gap is above ``tol · objective``, the
        result has another ``status`` than "solved", and a warning, whatever the solver reported.
    formulation : callable, optional
        By default `cgcc_primal`, or `primal` for a `SumOfNorms`. Others are `tcc_primal`,
        `tcc_difference_primal`, or your own.
    **options
        Passed to the solver.

    Raises
    ------
    SolverError
        If the solver gives no point at all.
    """
    default = primal if isinstance(problem, SumOfNorms) else cgcc_primal
    solution = _solve(formulation or default, problem, lam, solver, tol, options)
    warn_if_inaccurate(solution, solver, tol)
    return solution


@overload
def solve_dual(
    problem: ClusteringProblem, lam: float, solver: str = ..., **options: object
) -> ReferenceSolution: ...
@overload
def solve_dual(
    problem: SumOfNorms, lam: float, solver: str = ..., **options: object
) -> SumOfNormsSolution: ...
def solve_dual(
    problem: ClusteringProblem | SumOfNorms,
    lam: float,
    solver: str = "CLARABEL",
    *,
    tol: float = 1e-7,
    formulation: Statement | None = None,
    **options: object,
) -> ReferenceSolution | SumOfNormsSolution:
    """Solve the dual: `cgcc_dual`, `tcc_dual` or `dual`. The primal point is its multipliers.

    The parameters are those of `solve`.
    """
    default = dual if isinstance(problem, SumOfNorms) else cgcc_dual
    solution = _solve(formulation or default, problem, lam, solver, tol, options)
    warn_if_inaccurate(solution, solver, tol)
    return solution


def _solve(
    state: Statement,
    problem: ClusteringProblem | SumOfNorms,
    lam: float,
    solver: str,
    tol: float,
    options: dict[str, object],
) -> ReferenceSolution | SumOfNormsSolution:
    settings = (as_lam(lam), as_solver(solver), as_tol(tol), options)
    if isinstance(problem, SumOfNorms):
        return general.solve(cast(general.Statement, state), problem, *settings)
    as_kind(problem, "problem", ClusteringProblem, SumOfNorms)
    return clustering.solve(cast(clustering.Statement, state), problem, *settings)
