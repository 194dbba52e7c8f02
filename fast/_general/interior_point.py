"""A primal-dual interior-point method for penalties that are sums of absolute values.

ADMM moves a kink of a trend filter one node at a time. Newton steps do not mind the conditioning.
The conditions are ``W(a − x) + Lᵀf = 0``, ``La = u − v`` and ``u(c − f) = v(c + f) = μ``, as μ → 0.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from proxcert.fast._general.admm import GroupIterate, zero_rows
from proxcert.fast._run import Settings, Start, counted_from
from proxcert.model.arrays import EPS, Floats
from proxcert.model.sum_of_norms import SumOfNorms, tidiest

_MOST_STEPS = 80
# Of the Newton system. The first keeps it regular where rows of L depend on each other. The second
# is for stiff operators, such as high differences, whose least singular values the first hides.
_REGULARIZATIONS = (4 * EPS, 1e-4 * EPS)
_MOST_ENTRIES = 200_000
_TO_BOUNDARY = 0.99


NEEDS = (
    f"only ℓ1 norms on the rows, no entry of loss weight 0, and at most {_MOST_ENTRIES:,} entries"
)


def supports(problem: SumOfNorms, _: Settings) -> bool:
    """Whether every norm is a sum of absolute values, and the Newton system stays sparse."""
    return (
        all(
            t.norm.exponent and 1 in (t.norm.exponent, size) and t.on == "rows" and not t.across
            for t, _, (_, size) in problem.parts
        )
        and problem.X.size <= _MOST_ENTRIES
        and not problem.missing.any()
    )


def interior_point(
    problem: SumOfNorms, lam: float, _: Start, settings: Settings
) -> Iterator[GroupIterate]:
    """Mehrotra's predictor and corrector, always from a cold start."""
    flows = [np.zeros(part.shape) for part in problem.parts]
    zeros = zero_rows(term.apply(problem.X) for term in problem.terms)
    yield GroupIterate(*tidiest(problem, lam, (problem.X, flows, zeros), settings.tol), zeros=zeros)
    n_iter = 0
    for regularization in _REGULARIZATIONS:
        for iterate in counted_from(n_iter, _newton(problem, lam, settings.tol, regularization)):
            n_iter = iterate.n_iter
            yield iterate


def _newton(
    problem: SumOfNorms, lam: float, tol: float, regularization: float
) -> Iterator[GroupIterate]:
    p = problem.X.shape[1]
    capacity = np.concatenate(problem.capacities(lam)).repeat(p)
    if not (live := capacity > 0).any():
        return
    stacked = sparse.vstack([term.operator for term in problem.terms])
    L = sparse.csr_array(sparse.kron(stacked, sparse.eye_array(p)))[live]
    x, W, c = problem.X.ravel(), problem.loss_weights.ravel(), capacity[live]
    a, f, typical = x.copy(), np.zeros(len(c)), np.abs(np.asarray(L @ x)).mean()
    signs = np.array([[1.0], [-1.0]])
    multipliers, slacks = np.maximum(signs * (L @ x), 0) + typical, np.array([c, c])  # u, v; c ∓ f

    floor = regularization * np.asarray((L * L) @ (1 / W)) + 1e-300
    for n_iter in range(1, _MOST_STEPS + 1):
        softness = sparse.diags_array((multipliers / slacks).sum(axis=0) + floor)
        system = sparse.block_array([[sparse.diags_array(W), L.T], [L, -softness]], format="csc")
        try:
            factor = splu(system)
        except RuntimeError:  # singular
            return
        goal, mu = np.zeros(slacks.shape), (multipliers * slacks).mean()
        for _stage in ("predictor", "corrector"):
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
        zeros = [z.min(axis=1) > 0 for z in problem.split(zero)]
        points = tidiest(problem, lam, (a.reshape(-1, p), problem.split(dual), zeros), tol)
        yield (iterate := GroupIterate(*points, n_iter, zeros=zeros))
        if mu * len(c) < EPS * iterate.certificate.robust_objective:
            return
