"""The primal of a `SumOfNorms`, the dual that follows from it, and their solver.

``read`` gives A, and all the flows end to end; ``problem.split`` parts them.
"""

from typing import cast

import cvxpy as cp
import numpy as np

from proxcert.model.sum_of_norms import SumOfNorms, SumOfNormsSolution, end_to_end
from proxcert.reference._cvxpy import NOT_RUN, Formulation, Solver, Statement, multiplier, value

_ZERO = 1e-7  # a group is zero below this share of the size of the terms' images of X


def primal(problem: SumOfNorms, lam: float) -> Formulation:
    """``min ½ Σ W (A − X)² + Σ_t Σ_g c_g ‖z_g‖`` subject to ``Z_t = L_t A`` and the bounds."""
    A, (i, j) = cp.Variable(problem.X.shape, name="A"), problem.missing.nonzero()
    objective = cp.sum_squares(cp.multiply(np.sqrt(problem.loss_weights), A - problem.X)) / 2
    variables, splits = {"A": A}, []
    for t, (part, capacity) in enumerate(zip(problem.parts, problem.capacities(lam), strict=True)):
        if len(capacity):
            Z = variables[f"Z{t}"] = cp.Variable(part.shape, name=f"Z{t}")
            objective += capacity @ cast(cp.Expression, part.term.norm.expression(Z))
            splits.append(Z == part.term.apply(A))
    bounds = [A[i, j] >= problem.low[j], A[i, j] <= problem.high[j]] if i.size else []
    return Formulation(
        _problem(cp.Minimize(objective), splits + bounds),
        variables,
        lambda: (value(A), end_to_end([-multiplier(split) for split in splits])),
    )


def dual(problem: SumOfNorms, lam: float) -> Formulation:
    """``max Σ (UX − U²/2W)`` subject to ``U = Σ_t L_tᵀF_t`` and ``‖f_g‖_* ≤ c_g``.

    An entry of weight 0 adds ``min(U·low, U·high)`` instead. Its X is the middle of those bounds,
    so that is ``UX − |U| (high − low)/2``.
    """
    U, missing = cp.Variable(problem.X.shape, name="U"), problem.missing
    softness = ~missing / np.sqrt(np.where(missing, 1, problem.loss_weights))
    gain = cp.sum(cp.multiply(problem.X, U)) - cp.sum_squares(cp.multiply(softness, U)) / 2
    if missing.any():
        i, j = missing.nonzero()
        gain -= (problem.high - problem.low)[j] @ cp.abs(U[i, j]) / 2
    flows, limits, outflow = {}, [], 0 * problem.X
    for t, (part, capacity) in enumerate(zip(problem.parts, problem.capacities(lam), strict=True)):
        if len(capacity):
            F = flows[f"F{t}"] = cp.Variable(part.shape, name=f"F{t}")
            limits.append(cast(cp.Expression, part.term.norm.dual_expression(F)) <= capacity)
            outflow = part.term.adjoint(F) + outflow
    balance = U == outflow
    return Formulation(
        _problem(cp.Maximize(gain), [balance, *limits]),
        {"U": U, **flows},
        lambda: (multiplier(balance), end_to_end([value(F) for F in flows.values()])),
    )


def _problem(objective: cp.Minimize | cp.Maximize, constraints: list[cp.Constraint]) -> cp.Problem:
    problem = cp.Problem(objective, constraints)
    if not problem.is_dcp():
        raise ValueError("a Norm's expression is not DCP: CVXPY cannot tell that it is convex")
    return problem


def solve_sum_of_norms(
    state: Statement[SumOfNorms], problem: SumOfNorms, lam: float, solver: Solver
) -> SumOfNormsSolution:
    """See `reference.solve`."""
    A, flows, ending = problem.X, [np.zeros(part.shape) for part in problem.parts], NOT_RUN
    if problem.certify(lam, A, flows).objective:  # or else P ≥ 0 shows that A = X is optimal
        # The same problem in units where the data and the loss weights have size 1.
        length, mass = np.abs(problem.X).max(), problem.loss_weights.max() or 1
        bounds = (problem.low / length, problem.high / length) if problem.missing.any() else None
        scaled = SumOfNorms(problem.X / length, problem.terms, problem.loss_weights / mass, bounds)
        stated = state(scaled, lam / length / mass)
        ending = solver.run(stated)
        A, all_flows = stated.read()
        A, flows = length * A, problem.split(length * mass * all_flows)
    zeros = [
        np.linalg.norm(term.apply(A), axis=1)
        <= _ZERO * np.abs(term.apply(problem.X)).max(initial=0)
        for term in problem.terms
    ]
    return SumOfNormsSolution.best(problem, lam, (A, flows, zeros), solver.tol, *ending)
