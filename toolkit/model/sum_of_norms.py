"""A weighted least-squares loss plus any sums of norms, and its gap."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from proxcert.model.arrays import Floats, Immutable, Indices, Mask, SameTable, frozen
from proxcert.model.gap import SPACING
from proxcert.model.latex import latex
from proxcert.model.norms import capping, require_holder
from proxcert.model.partition import averaged
from proxcert.model.rounding import accurate_sum, gamma, sum_error
from proxcert.model.solution import Certificate, Fusing, Status, robust_diameter
from proxcert.model.term import Term
from proxcert.model.validation import (
    as_capacities,
    as_finite,
    as_kind,
    as_nonnegative,
    as_points,
    as_shaped,
    dense,
)


class Part(NamedTuple):
    """A term within a problem: its weights in full, and the shape of its groups."""

    term: Term
    weights: Floats
    shape: tuple[int, int]


@dataclass(frozen=True, eq=False, init=False, repr=False)
class SumOfNorms(Immutable):
    """``min_A ½ Σ_ij W_ij (A_ij − X_ij)² + λ Σ_terms Σ_g w_g ‖z_g‖``, for any λ ≥ 0.

    Both layers' ``solve`` accept it, and a notebook shows its primal and dual.

    Parameters
    ----------
    X : array_like of shape (n, p), or (n,) for one column
        NaN is allowed only where the loss weight is 0.
    terms : sequence of Term
    loss_weights : array_like of shape (n, p), (n,) or (), optional
        The non-negative W; 1 by default.
    bounds : (low, high), optional
        Entries of weight 0 must lie between these, each a number or one for each column. The loss
        is flat there, so without bounds no gap would be finite. The default is each column's
        observed range, which changes no optimum if all terms are on graphs of the rows.
        Refused if there is no such entry.

    Attributes
    ----------
    X : ndarray of shape (n, p)
        With entries of weight 0 set to the middle of their bounds.
    """

    X: Floats
    terms: tuple[Term, ...]
    loss_weights: Floats
    low: Floats
    high: Floats
    parts: tuple[Part, ...]

    def __init__(
        self,
        X: ArrayLike,
        terms: Iterable[Term],
        loss_weights: ArrayLike | None = None,
        bounds: tuple[ArrayLike, ArrayLike] | None = None,
    ) -> None:
        table = np.asanyarray(dense(X))
        table = table[:, None] if table.ndim == 1 else table
        weights = _as_loss_weights(loss_weights, table.shape)
        table = as_points(table if weights.all() else np.where(weights > 0, table, 0))
        low, high = _as_bounds(bounds, table, weights > 0)
        terms = (terms,) if isinstance(terms, Term) else tuple(terms)
        self.__setstate__(
            {
                "X": np.where(weights > 0, table, (low + high) / 2),
                "terms": terms,
                "loss_weights": weights,
                "low": low,
                "high": high,
                "parts": tuple(_part(k, term, table) for k, term in enumerate(terms)),
            }
        )

    @cached_property
    def missing(self) -> Mask:
        """Where the loss weight is 0."""
        return frozen(np.equal(self.loss_weights, 0))

    def capacities(self, lam: float) -> list[Floats]:
        """``c = λw`` for each term."""
        return [as_capacities(lam, part.weights) for part in self.parts]

    def split(self, dual: Floats) -> list[Floats]:
        """Each term's flows, from a solution's flat ``dual``."""
        ends = np.cumsum([np.prod(part.shape) for part in self.parts], dtype=int)
        if dual.shape != (size := ends.max(initial=0),):
            raise ValueError(f"flows end to end must have shape ({size},), not {dual.shape}")
        return [
            flat.reshape(p.shape)
            for flat, p in zip(np.split(dual, ends)[:-1], self.parts, strict=True)
        ]

    def outflow(self, flows: Sequence[SameTable]) -> SameTable:
        """``U = Σ Lᵀ F``, for arrays or CVXPY expressions."""
        shares = (cast(Floats, t.adjoint(f)) for t, f in zip(self.terms, flows, strict=True))
        return cast(SameTable, sum(shares, 0 * self.X))

    def feasible(self, lam: float, flows: Sequence[ArrayLike]) -> list[Floats]:
        """The flows, with each group that is past its capacity scaled back to it."""
        if len(flows) != len(self.parts):
            raise ValueError(f"flows must hold {len(self.parts)} arrays, one a term")
        return [
            part.term.norm.within(as_shaped(F, "flows", part.shape), capacity)
            for part, capacity, F in zip(self.parts, self.capacities(lam), flows, strict=True)
        ]

    def tidied(self, A: Floats, zeros: Sequence[Mask]) -> Floats:
        """A within its bounds, and exactly fused or zero where a term's zero groups say so."""
        for term, zero in zip(self.terms, zeros, strict=True):
            table = term._oriented(A)
            if term.graph:
                table = averaged(
                    np.ascontiguousarray(table), np.ones(len(table)), term.clusters(zero)
                )
            elif not term.across and (np.diff(term.operator.indptr) == 1).all():
                table = table.copy()
                table[term.operator.indices[zero & (term.operator.data != 0)]] = 0
            A = term._oriented(table)
        return self.bounded(A)

    def bounded(self, A: Floats) -> Floats:
        """A, with entries of weight 0 moved within their bounds."""
        return np.where(self.missing, np.clip(A, self.low, self.high), A)

    @cached_property
    def robust_scale(self) -> float:
        """A generous diameter of the data that rests on its short distances, not on outliers."""
        X = np.where(self.missing, np.nan, self.X)
        axis = int(len(X) < X.shape[1])  # the longer side holds the points
        offsets = X - np.median(self.X, axis=axis, keepdims=True)
        steps = [offsets.T if axis else offsets] + [
            part.term.apply(X)[part.weights > 0] for part in self.parts if part.term.graph
        ]
        return min(robust_diameter(np.linalg.norm(np.nan_to_num(Z), axis=1)) for Z in steps)

    def certify(
        self, lam: float, primal: ArrayLike, flows: Sequence[ArrayLike] | Floats
    ) -> Certificate:
        """Judge any A and flows, one array a term or end to end, once they are made feasible.

        The gap is ``Σ W/2 (A − X + U/W)² + Σ_g (c_g ‖z_g‖ − ⟨f_g, z_g⟩)``, and
        ``UA − min(U·low, U·high)`` for each entry of weight 0.
        """
        A = self.bounded(as_shaped(primal, "primal", self.X.shape))
        is_flat = isinstance(flows, np.ndarray) and flows.ndim == 1
        feasible = self.feasible(lam, self.split(np.asarray(flows)) if is_flat else list(flows))
        sums = self._loss_sums(A, feasible)
        for part, capacity, F in zip(self._probed, self.capacities(lam), feasible, strict=True):
            sums += _penalty_sums(part.term, capacity, A, F, self.robust_scale)
        objective, error, gap, reducible, robust = sums.tolist()
        n_terms = A.size + sum(F.size for F in feasible)
        error += (gamma(len(feasible)) + sum_error(n_terms)) * objective
        gap *= 1 + gamma(n_terms + len(feasible) + 16)
        return Certificate._rounded_up(objective, error, gap, reducible, robust, self._at_zero)

    @cached_property
    def _at_zero(self) -> float:
        """The loss at A = 0."""
        return float(np.vdot(self.loss_weights * self.X, self.X)) / 2

    def _loss_sums(self, A: Floats, flows: list[Floats]) -> Floats:
        """The loss's share of each argument of `Certificate._rounded_up`."""
        W, U, moves, flat = self.loss_weights, self.outflow(flows), A - self.X, self.missing
        error, spacing = gamma(2) * np.abs(W * moves), SPACING * np.abs(A)
        for term, F in zip(self.terms, flows, strict=True):
            error += term._adjoint_error(F, F.shape[1] + len(flows) + 4)
        residual, softness = np.abs(W * moves + U), ~flat / np.where(flat, 1, 2 * W)
        gap = softness * (residual + error) ** 2
        reducible = softness * np.maximum(residual - 2 * error - W * spacing, 0) ** 2
        if flat.any():
            linear = np.maximum(U * (A - self.low), U * (A - self.high))
            error *= self.high - self.low
            gap += flat * (linear + error)
            reducible += flat * np.maximum(linear - 2 * error - 2 * spacing * np.abs(U), 0)
        squares = ~flat * moves**2
        losses, distances = W * squares / 2, np.sqrt(squares.sum(axis=1))
        robust = losses.sum(axis=1) @ capping(distances, self.robust_scale) ** 2
        loss = accurate_sum(losses.ravel())
        return np.array([loss, gamma(4) * loss, gap.sum(), reducible.sum(), robust])

    @cached_property
    def _probed(self) -> tuple[Part, ...]:
        """The parts, once each user's norm has passed Hölder's inequality at random points.

        A solver's own points may not show a wrong dual norm: where all is fused, every z is 0.
        """
        rng = np.random.default_rng(0)
        for term, _, shape in self.parts:
            if term.norm.exponent is not None or not shape[0]:
                continue
            for _ in range(0, 32, shape[0]):  # at least 32 points
                Z = rng.normal(size=shape) ** 3
                far = 1e6 * Z / np.maximum(term.norm.sizes(Z, dual=True), 1e-100)[:, None]
                for F in (Z, term.norm.nearest(far, np.ones(len(Z)))):
                    bound = term.norm.sizes(F, dual=True) * term.norm.sizes(Z)
                    require_holder(np.einsum("gk,gk->g", F, Z), bound)
        return self.parts

    def latex(self) -> str:
        """The primal and its dual, in LaTeX."""
        return latex(
            self.terms,
            weighted=bool((self.loss_weights != 1).any()),
            bounded=bool(self.missing.any()),
        )

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"

    def __repr__(self) -> str:
        return f"SumOfNorms(X of shape {self.X.shape}, {list(self.terms)})"


def _penalty_sums(term: Term, capacity: Floats, A: Floats, F: Floats, scale: float) -> Floats:
    """A term's share of each argument of `Certificate._rounded_up`."""
    (Z, image_error), d = term._image(A), F.shape[1]
    penalty, inner = capacity * term.norm.sizes(Z), np.einsum("gk,gk->g", F, Z)
    require_holder(inner, penalty)
    error, spacing = capacity * term.norm.sizes(image_error), SPACING * term.magnitudes(A)
    gap, rounding = np.maximum(penalty - inner, 0), gamma(3 * d + 12) * penalty + 2 * error
    reducible = np.maximum(gap - rounding - capacity * spacing, 0)
    cap = scale * (np.abs(term.operator.data).max(initial=0) or 1)
    robust = np.maximum(penalty - capacity * spacing, 0) @ capping(np.linalg.norm(Z, axis=1), cap)
    total = accurate_sum(penalty)
    errors = gamma(d + 4) * total + error.sum()
    return np.array([total, errors, (gap + rounding).sum(), reducible.sum(), robust])


@dataclass(frozen=True, eq=False, repr=False)
class SumOfNormsSolution(Fusing):
    """A `Solution` of a `SumOfNorms` at one λ. ``dual`` holds all the flows, end to end.

    Attributes
    ----------
    zeros : tuple of ndarray of bool
        For each term, the groups that are zero, to the tolerance of the solve.
    """

    problem: SumOfNorms
    zeros: tuple[Mask, ...]
    lam: float

    @classmethod
    def best(
        cls,
        problem: SumOfNorms,
        lam: float,
        points: tuple[Floats, Sequence[Floats], Sequence[Mask]],
        tol: float,
        n_iter: int,
        otherwise: Status = "stalled",
    ) -> Self:
        """Judge a solver's A, flows and zero groups; A is tidied if that leaves the gap as good."""
        primal, dual, certificate = tidiest(problem, lam, points, tol)
        status = certificate.status(tol) or otherwise
        figures = (certificate.objective, certificate.gap, status, n_iter)
        return cls(primal, dual, *figures, problem, tuple(map(frozen, points[2])), lam)

    @property
    def labels(self) -> Indices:  # type: ignore[override]
        """The `clusters` of the first term on a graph."""
        return self.clusters(
            next((t for t, term in enumerate(self.problem.terms) if term.graph), 0)
        )

    @property
    def flows(self) -> list[Floats]:
        """For each term, a feasible flow with one group a row."""
        return self.problem.split(self.dual)

    def clusters(self, term: int = 0) -> Indices:
        """The labels of the rows, or columns, that a term on a graph fuses."""
        return self.problem.terms[term].clusters(self.zeros[term])

    def _facts(self) -> dict[str, object]:
        return {"lam": self.lam, **super()._facts()}


def tidiest(
    problem: SumOfNorms,
    lam: float,
    points: tuple[Floats, Sequence[Floats], Sequence[Mask]],
    tol: float,
) -> tuple[Floats, Floats, Certificate]:
    """The two points of `SumOfNormsSolution.best`, and their certificate."""
    A, flows, zeros = points
    flows, primal = problem.feasible(lam, flows), problem.tidied(A, zeros)
    certificate = problem.certify(lam, primal, flows)
    if not certificate.meets(tol) and (primal != (A := problem.bounded(A))).any():
        raw = problem.certify(lam, A, flows)
        if (raw.reducible_gap, raw.gap) < (certificate.reducible_gap, certificate.gap):
            primal, certificate = A, raw
    return primal, end_to_end(flows), certificate


def end_to_end(tables: Iterable[Floats]) -> Floats:
    """The inverse of `SumOfNorms.split`."""
    return np.concatenate([[], *(table.ravel() for table in tables)])


def _as_loss_weights(given: ArrayLike | None, shape: tuple[int, ...]) -> Floats:
    weights = as_finite(1 if given is None else given, "loss_weights")
    if weights.ndim and weights.shape != shape[:1]:
        return as_nonnegative(weights, "loss_weights", shape)
    return as_nonnegative(weights, "loss_weights", weights.shape).reshape(
        -1, *[1] * (len(shape) - 1)
    ) * np.ones(shape)


def _as_bounds(
    bounds: tuple[ArrayLike, ArrayLike] | None, X: Floats, seen: Mask
) -> tuple[Floats, Floats]:
    if bounds is None:
        if (empty := np.flatnonzero(~seen.any(axis=0))).size:
            raise ValueError(f"column {empty[0]} has no observed entry, so it needs bounds")
        return X.min(axis=0, where=seen, initial=np.inf), X.max(axis=0, where=seen, initial=-np.inf)
    if seen.all():
        raise ValueError("bounds hold only for entries of loss weight 0, and there is none")
    low, high = (as_finite(bound, "bounds") for bound in bounds)
    if {low.shape, high.shape} - {(), X.shape[1:]} or (low > high).any():
        raise ValueError(
            "bounds must be (low, high), each a number or one a column, with low ≤ high"
        )
    return low * np.ones(X.shape[1]), high * np.ones(X.shape[1])


def _part(index: int, term: Term, X: Floats) -> Part:
    as_kind(term, f"terms[{index}]", Term)
    if (needed := X.shape[term.on == "columns"]) != term.operator.shape[1]:
        raise ValueError(
            f"terms[{index}] has an operator of shape {term.operator.shape}, "
            f"but X has {needed} {term.on} for it to combine"
        )
    n_groups, size = term.apply(X).shape
    if term.weights.shape not in ((), (n_groups,)):
        raise ValueError(
            f"terms[{index}] has {n_groups} groups, but weights of shape {term.weights.shape}"
        )
    return Part(term, frozen(term.weights * np.ones(n_groups)), (n_groups, size))
