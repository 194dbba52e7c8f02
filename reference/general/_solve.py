"""Solve a `SumOfNorms` with CVXPY, and let the duality gap judge the answer."""

from collections.abc import Callable

import numpy as np

from proxcert.model.solution import Status
from proxcert.model.sum_of_norms import SumOfNorms, SumOfNormsSolution
from proxcert.reference._cvxpy import Formulation, ending, run

Statement = Callable[[SumOfNorms, float], Formulation]

_ZERO = 1e-7  # a group is zero below this share of the size of the terms' images of X


def solve(
    state: Statement,
    problem: SumOfNorms,
    lam: float,
    solver: str,
    tol: float,
    options: dict[str, object],
) -> SumOfNormsSolution:
    """See `reference.solve`."""
    A, flows, n_iter = problem.X, [np.zeros(part.shape) for part in problem.parts], 0
    status: Status = "stalled"
    if problem.certify(lam, A, flows).objective:  # or else P ≥ 0 shows that A = X is optimal
        # The same problem in units where the data and the loss weights have size 1.
        length, mass = np.abs(problem.X).max(), problem.loss_weights.max() or 1
        bounds = (problem.low / length, problem.high / length) if problem.missing.any() else None
        scaled = SumOfNorms(problem.X / length, problem.terms, problem.loss_weights / mass, bounds)
        stated = state(scaled, lam / length / mass)
        n_iter, status = run(stated.problem, solver, options), ending(stated.problem)
        primal, dual = stated.read()
        A, flows = length * primal, problem.split(length * mass * dual)
    zeros = [
        np.linalg.norm(term.apply(A), axis=1)
        <= _ZERO * np.abs(term.apply(problem.X)).max(initial=0)
        for term in problem.terms
    ]
    return SumOfNormsSolution.best(problem, lam, (A, flows, zeros), tol, n_iter, status)
