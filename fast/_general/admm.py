"""ADMM with a splitting ``Z = LA`` for each term, and one for the bounds on missing entries."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from proxcert.fast._admm import RELAXATION, needs_refactor, penalties, rounds
from proxcert.fast._general.linear import inverse
from proxcert.fast._run import Iterate, Settings, Start
from proxcert.model.arrays import EPS, Floats, Mask
from proxcert.model.sum_of_norms import SumOfNorms, tidiest

_STIFFNESS = 0.15  # at 0.2, missing entries take a quarter more steps
_FIRST_ROUND = 10  # steps; a look at this gap costs several
_LEAST_CAPACITY = 1e-150  # so that a group of weight 0 needs no case of its own


@dataclass(frozen=True)
class GroupIterate(Iterate):
    """An `Iterate` with all flows end to end, and each term's groups that are zero."""

    zeros: Sequence[Mask] = field(kw_only=True)


def zero_rows(tables: Iterable[Floats]) -> list[Mask]:
    """For each term's table, the groups that are exactly zero."""
    return [np.logical_not(table.any(axis=1)) for table in tables]


def admm(
    problem: SumOfNorms, lam: float, start: Start, settings: Settings
) -> Iterator[GroupIterate]:
    """The start, then an iterate after each of ever longer rounds."""
    X, W, terms, missing = problem.X, problem.loss_weights, problem.terms, problem.missing
    capacities = [np.maximum(c, _LEAST_CAPACITY) for c in problem.capacities(lam)]
    A, flows = (start.primal if lam else X), problem.feasible(lam, problem.split(start.dual))
    splits = [term.apply(A) for term in terms]
    bounded, (bound_force, hold) = problem.bounded(A), np.zeros((2, *X.shape))

    def judged(n_iter: int) -> GroupIterate:
        zeros = zero_rows(splits)
        points = tidiest(problem, lam, (A, flows, zeros), settings.tol)
        return GroupIterate(*points, n_iter, zeros=zeros)

    yield (iterate := judged(0))
    factored: list[Floats] = []
    for count, n_iter in rounds(_FIRST_ROUND, settings.max_iter):
        wanted = _penalties(problem, capacities, splits, iterate.certificate.reducible_gap)
        wanted.append(_holds(problem, capacities, wanted, bounded))
        if not factored or any(map(needs_refactor, wanted, factored)):
            factored = wanted
            hold[missing] = wanted[-1]
            solve = inverse(W + hold, terms, factored[:-1])
        rhos = [rho[:, None] for rho in factored[:-1]]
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
                trial = flows[t] + rhos[t] * (splits[t] + RELAXATION * (images[t] - splits[t]))
                flows[t] = term.norm.nearest(trial, capacities[t])
                splits[t] = (trial - flows[t]) / rhos[t]
            if missing.any():
                trial = A + bound_force / np.where(missing, hold, 1)
                bounded = problem.bounded(trial)
                bound_force = hold * (trial - bounded)
        yield (iterate := judged(n_iter))


def _penalties(
    problem: SumOfNorms, capacities: list[Floats], splits: list[Floats], gap: float
) -> list[Floats]:
    """The `penalties` of each term."""
    W = problem.loss_weights
    entry_error = math.sqrt(gap / (W.sum() or 1)) / 10
    # Where entries are missing, the gap feels an error in the flows to first order.
    heaviest, spans = W.max() or 1, (problem.missing * (problem.high - problem.low)).sum()
    allowed = min(entry_error, gap / spans / heaviest / 10) if spans else entry_error
    rhos = []
    for term, capacity, Z in zip(problem.terms, capacities, splits, strict=True):
        reach = term.magnitudes(np.ones(W.shape)) + 1e-100
        gain = np.sqrt(reach * np.abs(term.operator.data).max(initial=0)) + 1e-50
        # The gap bounds the error through the loss, and through the penalty.
        error = np.minimum(entry_error * gain, gap / (capacity.sum() or 1))
        # ρ multiplies the rounding of A into the flows, and that must stay below the present error.
        spacing = EPS * (term.magnitudes(problem.X) / reach).max(initial=0) + 1e-200
        rigid = heaviest * np.clip(allowed / spacing / 10, 1, 1e12)
        lengths = np.linalg.norm(Z, axis=1)
        rhos.append(penalties(_STIFFNESS * capacity, lengths, error, rigid * Z.shape[1] / gain**2))
    return rhos


def _holds(problem: SumOfNorms, capacities: list[Floats], rhos: list[Floats], A: Floats) -> Floats:
    """The penalty on each missing entry's bounds: weak while inside them, so as not to drag."""
    if not problem.missing.any():
        return np.zeros(0)
    force = float(np.median(np.concatenate([[_LEAST_CAPACITY], *capacities])))
    span = float((problem.high - problem.low).max()) or 1
    at_bound = ((A == problem.low) | (A == problem.high))[problem.missing]
    reach = np.where(at_bound, min(span, problem.robust_scale / 100), span)  # a usual distance
    least = 1e-13 * max([0, *(rho.max(initial=0) for rho in rhos)])  # keeps the system regular
    return np.maximum(np.minimum(force / reach, problem.loss_weights.max() or np.inf) / 10, least)
