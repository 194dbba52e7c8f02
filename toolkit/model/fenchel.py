"""The duality gap of a `SumOfNorms`: one Fenchel–Young term for each of its pieces.

With ``V = ZᵀΘ + ΣLᵀF``, the gap is the sum of ``W (ℓ(η) + ℓ*(θ) − θη)`` over entries,
``c‖z‖ − ⟨f, z⟩`` over groups, and ``⟨V, A⟩`` less its least value under the constraints. Each is
convex in a rounded quantity, so the worse end of that quantity's interval bounds it.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from proxcert.model.arrays import Floats, Mask
from proxcert.model.balance import ENDS, Balancer, Dual, Outflow
from proxcert.model.gap import SPACING
from proxcert.model.jit import kernel
from proxcert.model.losses import BuiltIn
from proxcert.model.misfit import Misfit, require_fenchel_young
from proxcert.model.norms import capping, require_holder
from proxcert.model.operator import plain
from proxcert.model.rounding import UNIT, gamma, sum_error, two_sum
from proxcert.model.solution import Certificate
from proxcert.model.term import Part

if TYPE_CHECKING:
    from proxcert.model.sum_of_norms import SumOfNorms

Projects = Literal["always", "if promising", "never"]  # the second, if that could meet ``tol``

_CERTAIN = 1e-9  # the mean deviance of a perfect fit, whose log-odds would be infinite
_RESOLVED = 1e-13  # a share of its terms, below which a sum is taken to vanish


class Verdict(NamedTuple):
    """Two feasible points and their certificate.

    ``estimate`` is what the reducible gap would be if the dual point had needed no repair.
    ``zeros`` marks each part's groups whose norm is exactly 0.
    """

    primal: Floats
    dual: Dual
    certificate: Certificate
    estimate: float
    zeros: list[Mask]


class Judge:
    """Judges pairs of points at one λ."""

    def __init__(self, problem: "SumOfNorms", lam: float, balancer: Balancer | None = None) -> None:
        self.problem, whole = problem, problem.capacities(lam)
        self.capacities = [whole[part.index][part.groups].copy() for part in problem._probed]
        self._balancer = balancer or Balancer(problem.misfit, problem.parts)

    def within(self, dual: Dual) -> Dual:
        """With each group scaled back to its capacity."""
        triples = zip(self.problem.parts, dual.flows, self.capacities, strict=True)
        return Dual([part.norm.within(F, c) for part, F, c in triples], dual.theta)

    def __call__(
        self, tried: Sequence[Floats], dual: Dual, tol: float = 0.0, projects: Projects = "always"
    ) -> Verdict:
        """The first feasible A that meets ``tol``, or else the best, with a feasible dual point.

        A point that breaks the balance ``V = 0`` is scaled, or failing that projected, which takes
        a factor. Where ``projects`` spares that, the dual point 0 may have to do.
        """
        misfit, balancer = self.problem.misfit, self._balancer
        point, dual = _Point(self, tried[0]), self.within(dual)
        if misfit.is_coupled and dual.theta is None:
            dual = Dual(dual.flows, misfit.weights * misfit.slopes(point.a + misfit.center))
        outflow = Outflow(misfit, self.problem.parts, dual)
        found = point.certificate(outflow)
        for A in tried[1:]:
            if not found.meets(tol) and (A != point.A).any():
                again = (other := _Point(self, A)).certificate(outflow)
                if (again.reducible_gap, again.gap) < (found.reducible_gap, found.gap):
                    point, found = other, again
        if not found.robust_objective and not found.meets(tol) and found.gap > 2 * found.objective:
            found = point.certificate(outflow := Outflow(misfit, self.problem.parts, dual.times(0)))
        if outflow.is_balanced:
            return Verdict(point.A, outflow.dual, found, found.reducible_gap, point.zeros)

        hope, promising = found.reducible_gap, found.status(tol) is not None
        scaled = balancer.scaled(outflow)
        best = scaled or Outflow(misfit, self.problem.parts, dual.times(0))
        found = point.certificate(best)
        is_worth = projects == "always" or (promising and projects == "if promising")
        # Stiff differences leave noise in the flows. It swells `hope`, but a projection removes it.
        may_gain = scaled is None or found.reducible_gap > 2 * hope
        if is_worth and may_gain and not found.meets(tol):
            projected = balancer.projected(outflow, self.capacities)
            if projected and (again := point.certificate(projected)).gap < found.gap:
                best, found = projected, again
        if best.unscaled:  # that scaling only made room for rounding
            reducible = min(found.reducible_gap, point.certificate(best.unscaled).reducible_gap)
            found = replace(found, reducible_gap=reducible)
        return Verdict(point.A, best.dual, found, hope, point.zeros)


class _Point:
    """All of the gap that depends on A alone."""

    def __init__(self, judge: Judge, A: Floats) -> None:
        problem = judge.problem
        self.A, self._misfit, self._parts = A, problem.misfit, problem.parts
        scale = math.inf if self._misfit.has_design else problem.robust_scale
        pairs = zip(problem.parts, judge.capacities, strict=True)
        self._penalties = [_Penalty.of(part, c, A, scale) for part, c in pairs]
        self.zeros = [np.equal(each.norms, 0) for each in self._penalties]
        self._fit(self._misfit, problem.robust_scale)

    def _fit(self, misfit: Misfit, scale: float) -> None:
        """The loss at ``a = η − center``, at its neighbours in float64, and without outliers."""
        if misfit.has_design:
            self.a, error, size = misfit.model.accurate(self.A, misfit.center)
            self._error = (0 if error is None else error) + 2 * UNIT * np.abs(self.a)
        else:
            self.a, self._error, size = self.A - misfit.center, np.zeros(self.A.shape), abs(self.A)
        ends = ENDS * (self._error + SPACING * size)
        ends += self.a
        self._values = misfit.values(ends)
        self._capped = self._values[1]
        if misfit.loss._of_residual:  # only a residual has a length to cap
            moves = self.a * (misfit.weights > 0)
            if (shares := capping(np.sqrt(np.einsum("ik,ik->i", moves, moves)), scale)).min() < 1:
                self._capped = misfit.values((shares[:, None] * self.a)[None])[0]

    @cached_property
    def _reach(self) -> Floats:
        """What stands in for the distance to a solution, where rounding leaves V short of 0."""
        moves = np.abs(self.A - self._misfit.origin)
        return np.asarray(moves + max(moves.mean(), self._misfit.length))

    def _is_negligible(self, loss: float, penalty: float) -> bool:
        """Whether the objective is 0 as far as a solver can tell.

        An exact fit holds only to rounding, and a rate of 0 is only ever approached.
        """
        misfit = self._misfit
        if misfit.loss._unit:
            return bool(loss + penalty <= _CERTAIN * misfit.weights.sum())
        allowed = 1e-20 * misfit.curvature.sum() * misfit.length**2
        resolved = _RESOLVED * (100 if misfit.has_design else 1)  # a design adds its conditioning
        if misfit.has_design:
            rises = self._values.max(axis=0) - self._values[1]  # over the spacing of the fit
            allowed += resolved / SPACING * np.vdot(misfit.weights, rises)
        return bool(loss <= allowed) and all(each.vanishes(resolved) for each in self._penalties)

    def certificate(self, outflow: Outflow) -> Certificate:
        """The gap, which holds if the outflow is balanced."""
        misfit, A, flows = self._misfit, self.A, outflow.dual.flows
        if not isinstance(misfit.loss, BuiltIn):
            value = self._values[1] + misfit.floor
            require_fenchel_young(value, outflow.conjugates[1], outflow.theta[1] * self.a)
        regret = np.empty((0, *A.shape))
        if outflow.residual is not None:
            regret = misfit.constraints.regret(outflow.residual, A, self._reach)
        sums = np.array(
            _loss_sums(
                (self.a, self._error, self._values, self._capped),
                (misfit.x, misfit.floor, misfit.loss._unit),
                (outflow.theta, outflow.conjugates, misfit.weights),
                regret if not misfit.is_coupled else regret[:0],
            )
        )
        if outflow.residual is not None:
            sums[3] += _reducible(
                regret, plain(A * outflow.residual[1]), plain(outflow.blur * self._reach)
            )
            sums[2] += regret.max(axis=0).sum() if misfit.is_coupled else 0
            if misfit.constraints.simplex:  # rows sum to 1 only to rounding
                sums[1] += gamma(8 * A.shape[1]) * np.abs(outflow.residual[1]).max(axis=1).sum()
        loss = sums[0]
        for part, penalty, F in zip(self._parts, self._penalties, flows, strict=True):
            if not part.norm._is_built_in:
                require_holder(
                    np.einsum("gk,gk->g", F, penalty.Z), penalty.capacity * penalty.norms
                )
            sums += _penalty_sums(*penalty, F)
        objective, error, gap, reducible, robust = sums.tolist()
        if self._is_negligible(loss, objective - loss):
            reducible = robust = 0.0
        n_terms = A.size + self.a.size + sum(F.size for F in flows)
        error += (gamma(len(flows)) + sum_error(n_terms)) * objective
        gap *= 1 + gamma(n_terms + len(flows) + 16)
        return Certificate._rounded_up(objective, error, gap, reducible, robust, misfit.at_zero)


class _Penalty(NamedTuple):
    """A part's Z, with each group's error, the size of each entry's sum, c and ‖z‖."""

    Z: Floats
    error: Floats
    size: Floats
    capacity: Floats
    norms: Floats
    cap: float

    @classmethod
    def of(cls, part: Part, capacity: Floats, A: Floats, scale: float) -> "_Penalty":
        Z, error, size = part.operator.accurate(A, part.offset)
        Z, size = part.grouped(Z), part.grouped(size)
        error = np.zeros(len(Z)) if error is None else part.grouped(error).sum(axis=1)
        cap = scale * (part.operator.largest or 1)
        return cls(Z, error, size, capacity, part.norm.sizes(Z), cap)

    def vanishes(self, resolved: float) -> bool:
        """Whether every entry that counts is rounding, beside its own terms or a usual entry's."""
        lengths = np.abs(self.Z) * (self.capacity > 0)[:, None]
        if lengths.max() > 2 * resolved * self.size.max():  # spares most solves the median
            return False
        return bool((lengths <= resolved * (self.size + np.median(self.size, axis=0))).all())


Sums = tuple[float, float, float, float, float]  # the arguments of `Certificate._rounded_up`


@kernel
def _penalty_sums(
    Z: Floats,
    errors: Floats,
    sizes: Floats,
    capacity: Floats,
    norms: Floats,
    cap: float,
    F: Floats,
) -> Sums:
    d, values = Z.shape[1], capacity * norms
    total = carry = all_errors = gap = reducible = robust = 0.0
    for g in range(len(Z)):
        inner = size = square = 0.0
        for k in range(d):
            inner, square = inner + F[g, k] * Z[g, k], square + Z[g, k] ** 2
            size += sizes[g, k]
        error, spacing = capacity[g] * errors[g], capacity[g] * SPACING * size
        term, rounding = max(values[g] - inner, 0.0), (3 * d + 12) * UNIT * values[g] + 2 * error
        total, lost = two_sum(total, values[g])
        carry, all_errors, gap = carry + lost, all_errors + error, gap + term + rounding
        reducible += max(term - rounding - spacing, 0.0)
        share = cap / math.sqrt(square) if square > cap * cap else 1.0
        robust += max(values[g] - spacing, 0.0) * share
    return total + carry, (d + 4) * UNIT * total + all_errors, gap, reducible, robust


@kernel
def _reducible(regret: Floats, products: Floats, blur: Floats) -> float:
    """The part of the regret that is neither rounding in V, nor the spacing of A in ``A·V``."""
    total = 0.0
    for i in range(blur.shape[0]):
        for k in range(blur.shape[1]):
            low, middle, high = regret[0, i, k], regret[1, i, k], regret[2, i, k]
            noise = 2 * (max(low, middle, high) - min(low, middle, high) + blur[i, k])
            total += max(middle - noise - 2 * SPACING * abs(products[i, k]), 0.0)
    return total


@kernel
def _loss_sums(
    point: tuple[Floats, Floats, Floats, Floats],
    data: tuple[Floats, Floats, float],
    dual: tuple[Floats, Floats, Floats],
    regret: Floats,
) -> Sums:
    """Stacks hold the lower end, the middle and the upper end of an interval."""
    (A, errors, values, capped), (X, floors, unit), (theta, conjugates, W) = point, data, dual
    total = carry = all_errors = gap = reducible = robust = 0.0
    for i in range(A.shape[0]):
        for k in range(A.shape[1]):
            w, a, floor, value = W[i, k], A[i, k], floors[i, k], values[1, i, k]
            low = middle = high = rounding = 0.0
            if w > 0:
                t, rise = abs(theta[1, i, k]), max(values[0, i, k], values[2, i, k]) - value
                constants = 2 * abs(floor) + abs(X[i, k]) * (abs(a) + unit) + unit
                error = 6 * UNIT * (abs(value) + constants)
                low = value + floor + conjugates[0, i, k] - theta[0, i, k] * a
                middle = value + floor + conjugates[1, i, k] - theta[1, i, k] * a
                high = value + floor + conjugates[2, i, k] - theta[2, i, k] * a
                size = abs(conjugates[1, i, k]) + t * (abs(a) + abs(X[i, k]) + unit)
                rounding = 2 * error + 8 * UNIT * size + t * errors[i, k]
                # What the spacing of a, and the width of θ's interval, leave to chance:
                bend = values[0, i, k] + values[2, i, k] - 2 * value
                noise = 4 * (bend + abs(low - middle) + abs(high - middle)) + 4 * rounding
                reducible += w * max(middle - noise, 0.0)
                if value > max(rise + 8 * error, 0.0):
                    robust += w * capped[i, k] * (1 - (rise + 8 * error) / value)
                total, lost = two_sum(total, w * max(value, 0.0))
                carry += lost
                all_errors += w * (error + (max(rise, 0.0) if errors[i, k] > 0 else 0.0))
            if len(regret):
                gap += max(w * low + regret[0, i, k], w * high + regret[2, i, k], 0.0)
            else:
                gap += w * max(low, high, 0.0)
            gap += w * rounding
    return total + carry, all_errors, gap, reducible, robust
