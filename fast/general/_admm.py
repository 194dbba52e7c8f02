"""ADMM with a splitting ``Z = LA`` for each term, and one for the bounds on missing entries."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from proxcert.fast.general._linear import inverse
from proxcert.model.arrays import EPS, Floats
from proxcert.model.norms import project
from proxcert.model.sum_of_norms import SumOfNorms, SumOfNormsSolution

_RELAXATION = 1.6
_STIFFNESS = 0.15
_REFACTOR = 4.0  # the change in some ρ that is worth a new factor
_FIRST_ROUND, _GROWTH, _LONGEST_ROUND = 10, 1.3, 500  # steps between looks at the gap
_LEAST_CAPACITY = 1e-150  # so that a group of weight 0 needs no case of its own


def admm(
    problem: SumOfNorms,
    lam: float,
    start: tuple[Floats, Sequence[Floats]],
    tol: float,
    max_iter: int,
    report: Callable[[SumOfNormsSolution], object],
) -> SumOfNormsSolution:
    """Iterate from a primal point and flows until the gap meets ``tol``."""
    X, W, terms, missing = problem.X, problem.loss_weights, problem.terms, problem.missing
    capacities = [np.maximum(c, _LEAST_CAPACITY) for c in problem.capacities(lam)]
    A, flows = (start[0] if lam else X), problem.feasible(lam, start[1])
    splits = [term.apply(A) for term in terms]
    bounded, bound_force = problem.bounded(A), np.zeros(X.shape)

    def judge(n_iter: int) -> SumOfNormsSolution:
        zeros = [~Z.any(axis=1) for Z in splits]
        return SumOfNormsSolution.best(problem, lam, (A, flows, zeros), tol, n_iter)

    solution, length = judge(0), float(_FIRST_ROUND)
    penalties: list[Floats] = []
    while not solution.converged and solution.n_iter < max_iter:
        wanted = _penalties(problem, capacities, splits, solution.gap)
        if not penalties or any(map(_far, wanted, penalties)):
            penalties, hold = wanted, missing * _hold(problem, capacities)
            solve = inverse(W + hold, terms, penalties)
        rhos = [rho[:, None] for rho in penalties]
        count = min(int(length), max_iter - solution.n_iter)
        images = [term.apply(A) for term in terms]
        for _ in range(count):
            # Solving for the change in A keeps its digits, and warm-starts an iterative solve.
            pulls = [
                F + rho * (LA - Z)
                for F, rho, LA, Z in zip(flows, rhos, images, splits, strict=True)
            ]
            A = A + solve(W * (X - A) - problem.outflow(pulls) - bound_force - hold * (A - bounded))
            for t, term in enumerate(terms):
                images[t] = term.apply(A)
                trial = flows[t] + rhos[t] * (splits[t] + _RELAXATION * (images[t] - splits[t]))
                flows[t] = project(term.norm, trial, capacities[t])
                splits[t] = (trial - flows[t]) / rhos[t]
            if missing.any():
                trial = A + bound_force / np.where(missing, hold, 1)
                bounded = problem.bounded(trial)
                bound_force = hold * (trial - bounded)
        solution, length = judge(solution.n_iter + count), min(length * _GROWTH, _LONGEST_ROUND)
        report(solution)
    return solution


def _penalties(
    problem: SumOfNorms, capacities: list[Floats], splits: list[Floats], gap: float
) -> list[Floats]:
    """``ρ_g ∝ c_g / (‖z_g‖ + ε_g)``, the group's curvature, where ε_g is its typical error."""
    W = problem.loss_weights
    entry_error = math.sqrt(gap / (W.sum() or 1)) / 10
    # Where entries are missing, the gap feels an error in the flows to first order.
    heaviest, spans = W.max() or 1, (problem.missing * (problem.high - problem.low)).sum()
    allowed = min(entry_error, gap / spans / heaviest / 10) if spans else entry_error
    penalties = []
    for term, capacity, Z in zip(problem.terms, capacities, splits, strict=True):
        reach = term.magnitudes(np.ones(W.shape)) + 1e-100
        gain = np.sqrt(reach * np.abs(term.operator.data).max(initial=0)) + 1e-50
        # The gap bounds the error through the loss, and through the penalty.
        error = np.minimum(entry_error * gain, gap / (capacity.sum() or 1)) + 1e-100
        rho = _STIFFNESS * capacity / (np.linalg.norm(Z, axis=1) + error)
        # ρ multiplies the rounding of A into the flows, and that must stay below the present error.
        spacing = EPS * (term.magnitudes(problem.X) / reach).max(initial=0) + 1e-200
        rigid = heaviest * np.clip(allowed / spacing / 10, 1, 1e12)
        penalties.append(np.clip(rho, 1e-300, rigid * Z.shape[1] / gain**2))
    return penalties


def _hold(problem: SumOfNorms, capacities: list[Floats]) -> float:
    """The penalty on the bounds: as weak as a typical group that spans them, or as the loss."""
    force = float(np.median(np.concatenate([[_LEAST_CAPACITY], *capacities])))
    stiffness = force / (float((problem.high - problem.low).max()) or 1)
    return min(stiffness, float(problem.loss_weights.max()) or math.inf) / 10


def _far(new: Floats, old: Floats) -> bool:
    return bool(np.any((new > _REFACTOR * old) | (old > _REFACTOR * new)))
