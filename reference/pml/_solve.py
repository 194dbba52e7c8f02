"""Solve the formulations, and let the duality gap judge what the solver returns."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from proxcert.model.arrays import Floats
from proxcert.model.denoising import DenoisingProblem
from proxcert.model.kernel import Kernel, as_kernel
from proxcert.model.kernel_prox import as_prox_inputs, prox_certificate
from proxcert.model.low_rank import LowRankSolution, as_point_capacities, low_rank_certificate
from proxcert.model.solution import Solution, Status
from proxcert.model.validation import as_tol
from proxcert.reference._cvxpy import Formulation, as_solver, ending, run, warn_if_inaccurate
from proxcert.reference.pml._formulations import (
    denoising_primal,
    kernel_prox_primal,
    low_rank_primal,
)


def kernel_prox(
    K: Kernel | ArrayLike,
    C: ArrayLike,
    tau: ArrayLike,
    solver: str = "CLARABEL",
    *,
    tol: float = 1e-7,
    formulation: Callable[[Kernel, Floats, Floats], Formulation] = kernel_prox_primal,
    **options: object,
) -> Solution:
    """`fast.kernel_prox` by `kernel_prox_primal` or `kernel_prox_dual`; keywords as in `solve`."""
    (kernel, columns, taus), solver, tol = as_prox_inputs(K, C, tau), as_solver(solver), as_tol(tol)
    data = kernel._coordinates(columns)
    status: Status = "stalled"
    primal, forces, n_iter = columns.copy(), np.zeros(data.T.shape), 0
    if (live := data.any(axis=1)).any():  # where c is in the null space, p = c
        # The same problem with σ_max = 1 and columns of length 1.
        lengths, top = np.linalg.norm(columns[:, live], axis=0), kernel.scales[0]
        stated = formulation(
            kernel.scaled(1 / top), columns[:, live] / lengths, taus[live] * lengths / top
        )
        n_iter, status = run(stated.problem, solver, options), ending(stated.problem)
        scaled, forces[:, live] = stated.read()
        primal[:, live] = scaled * lengths
    forces /= np.maximum(np.linalg.norm(forces, axis=0), 1)

    coordinates = (data, kernel._coordinates(primal), forces.T.copy())
    certificate = prox_certificate(kernel, taus, (columns, primal, columns - primal), coordinates)
    dual, shape = kernel.root.T @ forces, np.shape(C)
    solution = Solution.judged(
        primal.reshape(shape), dual.reshape(shape), certificate, tol, n_iter, status
    )
    warn_if_inaccurate(solution, solver, tol)
    return solution


def kernel_low_rank(
    K: Kernel | ArrayLike,
    lam: float,
    weights: ArrayLike | None = None,
    solver: str = "CLARABEL",
    *,
    tol: float = 1e-7,
    formulation: Callable[[Kernel, float, Floats], Formulation] = low_rank_primal,
    **options: object,
) -> LowRankSolution:
    """`fast.kernel_low_rank` by `low_rank_primal` or `low_rank_dual`; keywords as in `solve`.

    This is a semidefinite program, for up to 60 points. ECOS cannot solve those.
    """
    kernel, solver, tol = as_kernel(K), as_solver(solver), as_tol(tol)
    if solver == "ECOS":
        raise ValueError("ECOS has no semidefinite cone; use CLARABEL or SCS")
    capacity = as_point_capacities(kernel, lam, weights)
    J = R = np.zeros(kernel.basis.T.shape)
    n_iter = 0
    status: Status = "stalled"
    if kernel.rank and capacity.any():
        top = kernel.scales[0]
        stated = formulation(kernel.scaled(1 / top), top, capacity)
        n_iter, status = run(stated.problem, solver, options), ending(stated.problem)
        Z, scaled = stated.read()
        J, R = kernel.basis.T @ Z, scaled / top
    dual, certificate = low_rank_certificate(kernel, capacity, J, R)
    solution = LowRankSolution(kernel, Solution.judged(J, dual, certificate, tol, n_iter, status))
    warn_if_inaccurate(solution, solver, tol)
    return solution


def denoise(
    problem: DenoisingProblem, solver: str = "CLARABEL", *, tol: float = 1e-7, **options: object
) -> Solution:
    """`fast.denoise` by `denoising_primal`; keywords as in `solve`."""
    stated, solver, tol = denoising_primal(problem), as_solver(solver), as_tol(tol)
    n_iter, status = run(stated.problem, solver, options), ending(stated.problem)
    shares = problem.project(stated.read()[0])
    solution = Solution.judged(
        shares, problem.pull(shares), problem.certify(shares), tol, n_iter, status
    )
    warn_if_inaccurate(solution, solver, tol)
    return solution
