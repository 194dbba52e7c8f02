"""A primal-dual interior-point method for penalties that are sums of absolute values.

ADMM moves a kink of a trend filter one node at a time. Newton steps do not mind the conditioning.
The conditions are ``W(a − x) + Lᵀf = 0``, ``La = u − v`` and ``u(c − f) = v(c + f) = μ``, as μ → 0.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from proxcert.model.arrays import EPS, Floats
from proxcert.model.norms import Norm
from proxcert.model.sum_of_norms import SumOfNorms, SumOfNormsSolution

_MOST_STEPS = 80
_MOST_ENTRIES = 200_000
_TO_BOUNDARY = 0.99


def applies(problem: SumOfNorms) -> bool:
    """Whether every norm is a sum of absolute values, and the Newton system stays sparse."""
    return (
        all(
            (t.norm == 1 or (size == 1 and not isinstance(t.norm, Norm)))
            and t.on == "rows"
            and not t.across
            for t, _, (_, size) in problem.parts
        )
        and problem.X.size <= _MOST_ENTRIES
        and not problem.missing.any()
    )


def interior_point(
    problem: SumOfNorms,
    best: SumOfNormsSolution,
    tol: float,
    max_iter: int,
    report: Callable[[SumOfNormsSolution], object],
) -> SumOfNormsSolution:
    """Try to beat ``best``, from a cold start, with Mehrotra's predictor and corrector."""
    lam, p = best.lam, problem.X.shape[1]
    capacity = np.concatenate(problem.capacities(lam)).repeat(p)
    live = capacity > 0
    stacked = sparse.vstack([term.operator for term in problem.terms])
    L = sparse.csr_array(sparse.kron(stacked, sparse.eye_array(p)))[live]
    x, W, c = problem.X.ravel(), problem.loss_weights.ravel(), capacity[live]
    a, f, typical = x.copy(), np.zeros(len(c)), np.abs(L @ x).mean()
    signs = np.array([[1.0], [-1.0]])
    multipliers, slacks = np.maximum(signs * (L @ x), 0) + typical, np.array([c, c])  # u, v; c ∓ f

    floor = 4 * EPS * (L * L) @ (1 / W) + 1e-300
    first = best.n_iter + 1
    for n_iter in range(first, min(first + _MOST_STEPS, max_iter + 1)):
        # The floor keeps the system regular where rows of L depend on each other.
        softness = sparse.diags_array((multipliers / slacks).sum(axis=0) + floor)
        system = sparse.block_array([[sparse.diags_array(W), L.T], [L, -softness]], format="csc")
        factor = splu(system)
        goal, mu = np.zeros(slacks.shape), (multipliers * slacks).mean()
        for _ in ("predictor", "corrector"):
            right = [W * (x - a) - L.T @ f, (signs * goal / slacks).sum(axis=0) - L @ a]
            da, df = np.split(factor.solve(np.concatenate(right)), [len(a)])
            ds = -signs * df
            dm = (goal - multipliers * ds) / slacks - multipliers
            step = 1 / max(
                1, (-ds / slacks).max() / _TO_BOUNDARY, (-dm / multipliers).max() / _TO_BOUNDARY
            )
            reached = ((multipliers + step * dm) * (slacks + step * ds)).mean()
            goal = mu * (reached / mu) ** 3 - dm * ds
        a, f = a + step * da, f + step * df
        multipliers, slacks = multipliers + step * dm, slacks + step * ds

        dual: Floats = np.zeros(len(live))
        zero = np.zeros(len(live))
        dual[live], zero[live] = f, slacks.min(axis=0) / c > multipliers.sum(axis=0) / typical
        points = (
            a.reshape(-1, p),
            problem.split(dual),
            [z.min(axis=1) > 0 for z in problem.split(zero)],
        )
        solution = SumOfNormsSolution.best(problem, lam, points, tol, n_iter)
        report(solution)
        if solution.converged:
            return solution
        best = min(best, solution, key=lambda each: each.gap)
        if mu * len(c) < EPS * best.objective:
            break
    return best
