"""Dual feasibility for a `SumOfNorms`: Θ in the domain of ℓ*, and ``ZᵀΘ + ΣLᵀF = 0``.

A bound on A takes up a residual of the right sign. Any other must be gone before there is a gap.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from proxcert.model.arrays import EPS, Floats
from proxcert.model.linear.normal import NormalEquations
from proxcert.model.misfit import Misfit
from proxcert.model.rounding import gamma
from proxcert.model.term import Part

ENDS = np.array([-1.0, 0.0, 1.0])[:, None, None]  # of an interval, and its middle
_GIVE = 1e-4  # the slack, as a share of its bound, that a saturated multiplier is taken to have
# At each try, a θ or a bound's force within this share of its usual size from an end at 0 is put on
# it. Where classes are separable, or counts all zero, the balance allows nothing else.
_SNAPS = (0.0, 0.0, 1e-9, 1e-6, 1e-6)
# High differences carry flows so large that their weights magnify the rounding of each step. What
# is left after the tries above is small, and further tries remove it with these shares of them.
_FLOW_SHARES = (1e-4, 1e-8)
_LATE_RIDGE = 1e-3  # of the loss's diagonal, in those tries
_MOST_REFINEMENTS = 30


class Dual(NamedTuple):
    """Each part's flows, with one group a row; and Θ, unless it follows from them."""

    flows: Sequence[Floats]
    theta: Floats | None = None

    def times(self, factor: float) -> "Dual":
        """Scaled."""
        theta = None if self.theta is None else factor * self.theta
        return Dual([factor * F for F in self.flows], theta)


class Outflow:
    """What follows from a dual point alone. A stack holds a rounded table at its `ENDS`.

    Attributes
    ----------
    dual : Dual
        With Θ clipped to its domain.
    sums : ndarray of shape (3, *A.shape)
        ``ΣLᵀF``, with ``ZᵀΘ`` if Θ is given.
    theta : ndarray of shape (3, n, p)
        ``θ = Θ/W``.
    residual : ndarray of shape (3, *A.shape), or None
        ``V = ZᵀΘ + ΣLᵀF``, unless it is exactly 0.
    blur : ndarray
        The size under which V is rounding.
    is_nearly_balanced : bool
        Whether all of V that no bound takes up is rounding.
    is_balanced : bool
        The same, and no scaling could make it exactly 0.
    unscaled : Outflow or None
        The nearly balanced one that was scaled to give this.
    """

    def __init__(self, misfit: Misfit, parts: Sequence[Part], dual: Dual) -> None:
        self._misfit, W, constraints = misfit, misfit.weights, misfit.constraints
        U, error = np.zeros((2, *misfit.model.shape))
        shares = [
            (part.operator, part.ungrouped(F), part.shape[1])
            for part, F in zip(parts, dual.flows, strict=True)
        ]
        if dual.theta is not None:
            dual = Dual(dual.flows, Theta := dual.theta.clip(*misfit.edges))
            shares.append((misfit.model, Theta, 0))
        for operator, Y, size in shares:
            U += operator.adjoint(Y)
            error += gamma(1) * (operator.depths + (size + len(shares) + 6)) * operator.traffic(Y)
        self.dual, self.sums, self.blur = dual, ENDS * error, error
        self.sums += U
        self.residual: Floats | None = self.sums
        self.unscaled: Outflow | None = None
        if dual.theta is None:
            self.theta = misfit.answering(self.sums)
            clipped = (self.theta != -misfit.mobility * self.sums) | (W == 0)
            self.residual = None
            if clipped.any():
                self.residual = W * self.theta
                self.residual += self.sums
                self.residual *= clipped
        else:
            self.theta = (misfit.mobility * dual.theta).clip(misfit.least, misfit.most) + 0 * ENDS
        self.is_balanced = self.is_nearly_balanced = True
        if self.residual is not None:
            # Multipliers that should be 0 are found only to the rounding of the others.
            floor = EPS * np.abs(W * self.theta[1]).max() * misfit.reach + 1e-6 * error.max()
            self.blur = 4 * (error + floor)
            excess = np.array([self.residual.max(axis=0), -self.residual.min(axis=0)])
            excess *= constraints.open_ends
            self.is_balanced = self.is_nearly_balanced = bool((excess <= self.blur).all())
            if dual.theta is None and ((excess > 0) & misfit.has_room).any():
                self.is_balanced = False

    @cached_property
    def conjugates(self) -> Floats:
        """ℓ* at ``theta``."""
        return self._misfit.loss._conjugate(self.theta, self._misfit.x)


class Balancer:
    """Makes dual points of one problem feasible, or gives None.

    Attributes
    ----------
    system : NormalEquations
        Of the parts' operators, and then the loss's. A solver may share it, or put in its own.
    """

    def __init__(self, misfit: Misfit, parts: Sequence[Part]) -> None:
        self._misfit, self._parts = misfit, parts
        self.operators = [*(part.operator for part in parts), misfit.model]

    def scaled(self, outflow: Outflow) -> Outflow | None:
        """Shrunk until ``−U`` is in the domain of ℓ*. That mends no design, and no end at 0."""
        misfit, U = self._misfit, outflow.sums
        if outflow.is_balanced or misfit.is_coupled:
            return outflow if outflow.is_balanced else None
        margin = 2 * (U[2] - U[0])  # so that the scaled flows pass at both ends too
        forces = misfit.mobility * misfit.constraints.open_ends * [-U[1] - margin, margin - U[1]]
        found = Outflow(misfit, self._parts, outflow.dual.times(self._share(*forces)))
        found.unscaled = outflow if outflow.is_nearly_balanced else None
        return found if found.is_balanced else None

    def projected(self, outflow: Outflow, capacities: Sequence[Floats]) -> Outflow | None:
        """The nearest balanced point, where each multiplier moves in proportion to its slack.

        That leaves the domains and the capacities nearly whole, and scaling restores them.
        """
        misfit, parts = self._misfit, self._parts
        tries = [(snap, 1.0) for snap in _SNAPS] + [(0.0, share) for share in _FLOW_SHARES]
        vanished = EPS * np.max(outflow.blur)
        for snap, flow_share in tries:
            flows, Theta = self._balanced(outflow, capacities, snap, flow_share)
            loads = (
                (part.norm.sizes(F, dual=True) / np.maximum(c, 1e-300)).max()
                for part, F, c in zip(parts, flows, capacities, strict=True)
            )
            share = self._share(theta := misfit.mobility * Theta, theta, max(loads, default=0))
            dual = Dual(flows, Theta if misfit.is_coupled else None).times(share)
            if found := self.scaled(outflow := Outflow(misfit, parts, dual)):
                return found
            if np.max(outflow.blur) < vanished:  # the point has shrunk to 0, and would underflow
                break
        return None

    def _share(self, lowest: Floats, highest: Floats, load: float = 0) -> float:
        """The factor that brings a load to 1, and θ within the non-zero ends of its domain."""
        least, most = (
            np.where(end, end, np.inf) for end in (-self._misfit.least, self._misfit.most)
        )
        return float((1 - 4 * EPS) / max(1, load, (-lowest / least).max(), (highest / most).max()))

    @cached_property
    def system(self) -> NormalEquations:  # noqa: D102
        return NormalEquations(self._misfit.model.shape, self.operators)

    def _balanced(
        self, outflow: Outflow, capacities: Sequence[Floats], snap: float, flow_share: float
    ) -> tuple[list[Floats], Floats]:
        """The least ``Σ change²/weight`` that makes V vanish, with iterative refinement."""
        misfit, parts, W, theta = self._misfit, self._parts, self._misfit.weights, outflow.theta[1]
        # A weight is a multiplier's slack times its usual size. An end at 0 is then never crossed
        # by much, however near it is.
        carried = outflow.blur.max() / EPS / (W.max() * misfit.reach.max() or 1)  # by the flows
        size = np.sqrt(np.mean(theta**2)) + 1e-8 * carried
        slack = np.minimum(theta - (1 + _GIVE) * misfit.least, (1 + _GIVE) * misfit.most - theta)
        theta, slack = (np.where(slack < snap * size, 0, each) for each in (theta, slack))
        force = size * W.max() * misfit.reach
        triples = list(zip(parts, outflow.dual.flows, capacities, strict=True))
        weights = [flow_share * _flow_weights(*triple, force.max()) for triple in triples]
        weights.append(W * np.minimum(slack, size) * size * W.max())
        tables = [*(part.ungrouped(F).copy() for part, F, _ in triples), W * theta]
        pieces = list(zip(self.operators, tables, weights, strict=True))

        V = outflow.sums[1] if misfit.is_coupled else outflow.sums[1] + tables[-1]
        held = np.where(np.where(V > 0, *misfit.constraints.open_ends), 0, -V)  # by the bounds
        held *= np.abs(held) >= snap * force
        give = np.abs(held) * np.abs(held).max()
        # The system is singular along whatever nothing depends on, such as a constant column.
        whole = sum(K.gram_diagonal(w) for K, _, w in pieces)
        ridge = np.minimum(1e-13 * whole, 1e-6 * force**2 / len(W))
        if flow_share < 1:
            # Rounding along a singular direction, as where an intercept repeats a constant signal,
            # stays in V in proportion to the ridge. So put it where V is allowed the most.
            usual = misfit.model.gram_diagonal(weights[-1]).mean()
            ridge = ridge + _LATE_RIDGE * usual * outflow.blur / (outflow.blur.max() or 1)
        inverse, last = self.system.inverse(give + ridge, weights), np.inf
        for _ in range(_MOST_REFINEMENTS):
            V = sum((K.adjoint(Y) for K, Y, _ in pieces), held)
            worst = (np.abs(V) / (outflow.blur + 1e-300)).max()
            if not 0.05 < worst < last:
                break
            step, last = inverse(V), worst
            held = held - give * step
            for K, Y, w in pieces:
                Y -= w * K.apply(step)
        return [part.grouped(Y) for part, Y in zip(parts, tables, strict=False)], tables[-1]


def _flow_weights(part: Part, F: Floats, capacity: Floats, force: float) -> Floats:
    """Capacity far past the flows in use, and past the loss's ``force``, counts for nothing."""
    if part.norm.exponent == 1:  # each entry has a bound of its own
        slack = part.ungrouped(capacity[:, None] - np.abs(F))
    else:
        slack = part.spread(capacity - part.norm.sizes(F, dual=True))
    room = part.spread(np.minimum(capacity, np.abs(F).max() + force / (part.operator.largest or 1)))
    return np.asarray(np.clip(slack, _GIVE * room, room) * room)
