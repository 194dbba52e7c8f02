"""Conjugates of atoms: ``t f(z) = max_y ⟨y, z⟩ − (t f)*(y)``, for a weight t ≥ 0.

f is the atom, or its negative if the atom is concave. In a constraint, or inside another atom,
t is itself a multiplier, and ``(t f)*(y) = t f*(y/t)`` is convex in both.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import cvxpy as cp
import numpy as np

from proxcert.reference._duality.adjoints import along
from proxcert.reference._duality.algebra import (
    ONE,
    Shape,
    dense,
    domain,
    factor,
    is_fixed,
    is_numeric,
    kind,
    reshaped,
    scaled,
    spread,
    times,
)
from proxcert.reference._duality.inputs import nodes
from proxcert.reference._duality.roots import dense_root, is_semidefinite, root


@dataclass(frozen=True)
class Conjugate:
    """``max Σ_k ⟨slopes[k], z_k⟩ − Σ cost`` over the `domain`, for the atom's arguments z_k."""

    slopes: Sequence[cp.Expression]
    cost: cp.Expression = field(default_factory=lambda: cp.Constant(0.0))
    domain: Sequence[cp.Constraint] = ()


Rule = Callable[[cp.Expression, cp.Expression], Conjugate | None]  # None if CVXPY cannot state it


def multiplier(shape: Shape, symmetric: bool = False) -> cp.Variable:
    """A new dual variable."""
    return cp.Variable(shape, symmetric=symmetric) if np.prod(shape) > 1 else cp.Variable()


def _is_one(t: cp.Expression) -> bool:
    coefficient, core = factor(t)
    return core is ONE and coefficient == 1


def _xlogx(y: cp.Expression, t: cp.Expression) -> cp.Expression:
    """``y log(y/t)``."""
    return -cp.entr(y) if _is_one(t) else cp.rel_entr(y, spread(t, y.shape))


def _squares(y: cp.Expression, t: cp.Expression) -> cp.Expression | None:
    """``y²/4t``."""
    if is_fixed(t):
        return cp.square(y) / (4 * t)
    return cp.quad_over_lin(y, t) / 4 if t.size == 1 else None


def reduction(
    atom: cp.Expression, t: cp.Expression
) -> tuple[cp.Variable, int | Shape | None, cp.Expression]:
    """A multiplier for an atom that reduces an axis, that axis, and t in the reduced shape."""
    y = multiplier(atom.args[0].shape)
    if atom.size == 1:
        return y, None, t
    axis = tuple(np.mod(atom.axis, y.ndim).tolist()) if np.ndim(atom.axis) else atom.axis % y.ndim
    return y, axis, t if t.size == 1 else reshaped(t, cp.sum(y, axis).shape)


def square(atom: cp.Expression, t: cp.Expression) -> Conjugate | None:
    """``y²/4t``."""
    cost = _squares(y := multiplier(atom.shape), t)
    return None if cost is None else Conjugate([y], cost)


def huber(atom: cp.Expression, t: cp.Expression) -> Conjugate | None:
    """That of the square, within ``|y| ≤ 2Mt``."""
    if (row := square(atom, t)) is None:
        return None
    return replace(row, domain=[cp.norm_inf(row.slopes[0]) <= scaled(2, times(atom.M, t))])


def quad_form(atom: cp.Expression, t: cp.Expression) -> Conjugate:
    """With the slope ``Py``, P need not be inverted, and may be singular.

    If t is a multiplier, or P may be indefinite by rounding, the slope is ``Ry`` for ``RRᵀ = P``.
    """
    z, P = atom.args
    sign = 1 if atom.is_atom_convex() else -1
    if is_fixed(t) and not _may_be_indefinite(P, sign):
        y = cp.Variable(z.shape)
        return Conjugate([scaled(sign, P @ y)], scaled(sign, atom.copy([y, P])) / (4 * t))

    if P.parameters():
        R = cp.CallbackParam(
            lambda: None if P.value is None else dense_root(sign * dense(P.value)), P.shape
        )
    else:
        R = cp.Constant(root(sign * P.value))
    y = cp.Variable(R.shape[1])
    return Conjugate([R @ y], _squares(y, t))


def _may_be_indefinite(P: cp.Expression, sign: int) -> bool:
    """Whether ``sign·P`` is only assumed to be semidefinite, and is not found to be so."""
    if not any(kind(node) in ("psd_wrap", "nsd_wrap") for node in nodes(P)):
        return False  # CVXPY checks it
    if is_numeric(P):
        return not is_semidefinite(sign * P.value)
    # A parameter's root is dense, which a sparse one could not afford.
    return not any(p.attributes["diag"] or p.attributes["sparsity"] for p in P.parameters())


def power(atom: cp.Expression, t: cp.Expression) -> Conjugate | None:
    """``±z^p`` has the slope ``±py`` and the conjugate ``±(p − 1) y^q``, where 1/p + 1/q = 1."""
    if not is_fixed(t):
        return None
    p = atom.p_used if hasattr(atom, "p_used") else atom.p_rational
    y, sign = multiplier(atom.shape), -1 if 0 < p < 1 else 1
    base = y if p < 1 else cp.pos(y) if domain(atom) else cp.abs(y)
    raised = type(atom)(base, float(p / (p - 1)), atom.max_denom)
    return Conjugate([scaled(float(sign * p), y)], scaled(float(sign * (p - 1)), raised))


def exp(atom: cp.Expression, t: cp.Expression) -> Conjugate:
    """``y log(y/t) − y``."""
    y = multiplier(atom.shape)
    return Conjugate([y], _xlogx(y, t) - y)


def log(atom: cp.Expression, t: cp.Expression) -> Conjugate:
    """``t log(t/y) − t``, for the slope −y."""
    y = multiplier(atom.shape)
    return Conjugate([-y], (-cp.log(y) if _is_one(t) else cp.rel_entr(spread(t, y.shape), y)) - t)


def entr(atom: cp.Expression, t: cp.Expression) -> Conjugate:
    """``t exp(y/t − 1)``, which CVXPY can state for a variable t only by its epigraph s."""
    y, s = multiplier(atom.shape), multiplier(atom.shape)
    if _is_one(t):
        return Conjugate([y], cp.exp(y - 1))
    return Conjugate([y], s, [cp.rel_entr(spread(t, s.shape), s) <= t - y])


def rel_entr(atom: cp.Expression, t: cp.Expression) -> Conjugate:
    """The perspective of ``z log z``: its second slope bounds that conjugate."""
    entropy, s = entr(atom, t), multiplier(atom.shape)
    if entropy.domain:
        return Conjugate([*entropy.slopes, -entropy.cost], domain=entropy.domain)
    return Conjugate([*entropy.slopes, -s], domain=[entropy.cost <= s])


def logistic(atom: cp.Expression, t: cp.Expression) -> Conjugate:
    """The entropy of the shares y and t − y."""
    y = multiplier(atom.shape)
    return Conjugate([y], _xlogx(y, t) + _xlogx(t - y, t))


def log_sum_exp(atom: cp.Expression, t: cp.Expression) -> Conjugate:
    """The entropy of shares y that sum to t."""
    y, axis, reduced = reduction(atom, t)
    return Conjugate([y], _xlogx(y, along(t, atom)), [cp.sum(y, axis) == reduced])


def log_det(atom: cp.Expression, t: cp.Expression) -> Conjugate | None:
    """``−log det Y − n``, for the slope −Y."""
    Z = atom.args[0]
    if Z.ndim > 2 or not is_fixed(t):
        return None
    Y = cp.Variable(Z.shape, symmetric=True)
    return Conjugate([-Y], -cp.log_det(Y) - Z.shape[0])


def matrix_frac(atom: cp.Expression, t: cp.Expression) -> Conjugate | None:
    """``zᵀP⁻¹z`` has ``yᵀPy/4t``."""
    z, P = atom.args
    if z.ndim > 1 or not (is_fixed(t) and is_fixed(P) and P.is_psd()):
        return None
    y = cp.Variable(z.shape)
    return Conjugate([y], cp.quad_form(y, P, assume_PSD=True) / (4 * t))
