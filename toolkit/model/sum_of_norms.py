"""A weighted least-squares loss plus any sums of norms, and its gap."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from proxcert.model.arrays import EPS, Floats, Indices, Mask, frozen
from proxcert.model.latex import latex
from proxcert.model.norms import sizes, within
from proxcert.model.partition import averaged
from proxcert.model.solution import Certificate, Immutable, Solution
from proxcert.model.term import Term
from proxcert.model.validation import as_finite, as_lam, as_nonnegative, as_points, as_shaped, dense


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

    @property
    def missing(self) -> Mask:
        """Where the loss weight is 0."""
        return np.equal(self.loss_weights, 0)

    def capacities(self, lam: float) -> list[Floats]:
        """``c = λw`` for each term."""
        return [as_lam(lam) * part.weights for part in self.parts]

    def split(self, dual: Floats) -> list[Floats]:
        """Each term's flows, from a solution's flat ``dual``."""
        ends = np.cumsum([np.prod(part.shape) for part in self.parts], dtype=int)
        return [
            flat.reshape(p.shape)
            for flat, p in zip(np.split(dual, ends)[:-1], self.parts, strict=True)
        ]

    def outflow(self, flows: Sequence[Any]) -> Any:
        """``U = Σ Lᵀ F``, for arrays or CVXPY expressions."""
        return sum((t.adjoint(f) for t, f in zip(self.terms, flows, strict=True)), 0 * self.X)

    def feasible(self, lam: float, flows: Sequence[ArrayLike]) -> list[Floats]:
        """The flows, with each group that is past its capacity scaled back to it."""
        if len(flows) != len(self.parts):
            raise ValueError(f"flows must hold {len(self.parts)} arrays, one a term")
        return [
            within(part.term.norm, as_shaped(F, "flows", part.shape), capacity)
            for part, capacity, F in zip(self.parts, self.capacities(lam), flows, strict=True)
        ]

    def tidied(self, A: Floats, zeros: Sequence[Mask]) -> Floats:
        """A within its bounds, and exactly fused or zero where a term's zero groups say so."""
        for term, zero in zip(self.terms, zeros, strict=True):
            table = A if term.on == "rows" else A.T
            if term.graph:
                table = averaged(
                    np.ascontiguousarray(table), np.ones(len(table)), term.clusters(zero)
                )
            elif not term.across and (np.diff(term.operator.indptr) == 1).all():
                table = table.copy()
                table[term.operator.indices[zero & (term.operator.data != 0)]] = 0
            A = table if term.on == "rows" else table.T
        return self.bounded(A)

    def bounded(self, A: Floats) -> Floats:
        """A, with entries of weight 0 moved within their bounds."""
        return np.where(self.missing, np.clip(A, self.low, self.high), A)

    def certify(self, lam: float, primal: ArrayLike, flows: Sequence[ArrayLike]) -> Certificate:
        """Judge any answer, once it is made feasible, by a sum of non-negative terms.

        ``Σ W/2 (A − X + U/W)² + Σ_g (c_g ‖z_g‖ − ⟨f_g, z_g⟩)``, and ``UA − min(U·low, U·high)`` for
        each entry of weight 0.
        """
        A, W = self.bounded(as_shaped(primal, "primal", self.X.shape)), self.loss_weights
        feasible = self.feasible(lam, flows)
        U, flat = self.outflow(feasible), self.missing
        objective = float((W * (A - self.X) ** 2).sum()) / 2
        # Each term of the gap, beside the most of it that the rounding of A can explain.
        terms = [
            ((W * (A - self.X) + U)[~flat] ** 2 / W[~flat] / 2, (W * (8 * EPS * A) ** 2)[~flat]),
            (np.maximum(U * (A - self.low), U * (A - self.high))[flat], 8 * EPS * abs(U * A)[flat]),
        ]
        rounding = 0.0
        for part, capacity, F in zip(self.parts, self.capacities(lam), feasible, strict=True):
            Z = part.term.apply(A)
            penalty = capacity * sizes(part.term.norm, Z)
            floor = (8 + Z.shape[1]) * EPS * penalty
            objective, rounding = objective + float(penalty.sum()), rounding + float(floor.sum())
            blur = floor + 4 * EPS * capacity * part.term.magnitudes(A)
            terms.append((np.maximum(penalty - np.einsum("gk,gk->g", F, Z), 0), blur))
        gap = rounding + sum(float(term.sum()) for term, _ in terms)
        reducible = sum(float(np.maximum(term - blur, 0).sum()) for term, blur in terms)
        return Certificate(objective, gap, reducible, objective)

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


@dataclass(frozen=True, eq=False, repr=False)
class SumOfNormsSolution(Solution):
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
    ) -> "SumOfNormsSolution":
        """Judge a solver's A, flows and zero groups; A is tidied if that leaves the gap as good."""
        A, flows, zeros = points
        flows = problem.feasible(lam, flows)
        primal = problem.tidied(A, zeros)
        certificate = problem.certify(lam, primal, flows)
        if (
            not certificate.meets(tol)
            and (raw := problem.certify(lam, A, flows)).gap < certificate.gap
        ):
            primal, certificate = problem.bounded(A), raw
        return cls(
            primal=primal,
            dual=np.concatenate([[], *(F.ravel() for F in flows)]),
            objective=certificate.objective,
            gap=certificate.gap,
            converged=certificate.meets(tol),
            n_iter=n_iter,
            problem=problem,
            zeros=tuple(map(frozen, zeros)),
            lam=lam,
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
    low, high = (as_finite(bound, "bounds") for bound in bounds)
    if {low.shape, high.shape} - {(), X.shape[1:]} or (low > high).any():
        raise ValueError(
            "bounds must be (low, high), each a number or one a column, with low ≤ high"
        )
    return low * np.ones(X.shape[1]), high * np.ones(X.shape[1])


def _part(index: int, term: Term, X: Floats) -> Part:
    if not isinstance(term, Term):
        raise TypeError(f"terms[{index}] must be a Term, not {type(term).__name__}")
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
