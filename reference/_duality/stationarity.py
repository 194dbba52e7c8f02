"""The equations that make a Lagrangian's slopes vanish, and the multipliers that they determine."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from proxcert.reference._duality.algebra import (
    Shape,
    Term,
    bare,
    factor,
    free_entries,
    is_fixed,
    is_numeric,
    is_positive,
    is_symmetric,
    is_transpose,
    kind,
    reshaped,
    scaled,
    spread,
    total,
    transposed,
)
from proxcert.reference._duality.lagrangian import Lagrangian


@dataclass(frozen=True)
class Equation:
    """``Σ terms = 0``: the slope of a primal variable, in the directions in which it can move."""

    variable: cp.Variable
    terms: list[Term]
    shape: Shape

    @classmethod
    def of(cls, x: cp.Variable, slope: list[Term]) -> "Equation":
        """Restrict the slope to the subspace that the attributes of x allow."""
        if x.attributes["sparsity"]:
            free = total(slope, x.shape)[free_entries(x)]
            return cls(x, [(1, free)], free.shape)
        if x.size > 1 and x.attributes["diag"]:
            return cls(x, [(1, cp.diag(total(slope, x.shape)))], x.shape[:1])
        if _is_symmetric(x) and (skew := [t for t in slope if not is_symmetric(t[1])]):
            G = total(skew, x.shape)
            slope = [*(t for t in slope if is_symmetric(t[1])), (0.5, G + transposed(G))]
        return cls(x, slope, x.shape)

    def constraint(self) -> cp.Constraint:
        """The equation in CVXPY."""
        return total(self.terms, self.shape) == 0

    def primal(self, multiplier: Any) -> NDArray[Any]:
        """The variable, from the multiplier of its `constraint`."""
        x = self.variable
        free = np.zeros(self.shape) if multiplier is None else -np.reshape(multiplier, self.shape)
        if x.attributes["sparsity"]:
            value = np.zeros(x.shape)
            value[free_entries(x)] = free
            return value
        if x.size > 1 and x.attributes["diag"]:
            return np.diag(free)
        return (free + free.swapaxes(-1, -2)) / 2 if _is_symmetric(x) else free


def _is_symmetric(x: cp.Variable) -> bool:
    return x.size > 1 and any(x.attributes[name] for name in ("symmetric", "PSD", "NSD"))


@dataclass(frozen=True)
class Elimination:
    """The value that an equation gives a multiplier, and the term in which that appears."""

    multiplier: cp.Variable
    value: cp.Expression
    term: cp.Expression
    term_value: cp.Expression  # spares the reader ``m ∘ (y ⊘ m)``


def determined(equations: list[Equation], lagrangian: Lagrangian) -> dict[int, Elimination]:
    """The equations that can be solved for a multiplier, by the id of their primal variable.

    Only a multiplier that is in no other term of any equation is taken. So no value holds an
    eliminated multiplier, and nothing fills in.
    """
    uses = Counter(y.id for eq in equations for _, e in eq.terms for y in e.variables())
    prices = {ys[0].id for c, ys in lagrangian.multipliers.values() if kind(c) == "Inequality"}
    found = {}
    for eq in equations:
        for k, (a, e) in enumerate(eq.terms):
            ys = e.variables()
            if len(ys) != 1 or uses[ys[0].id] > 1 or not e.size == ys[0].size == np.prod(eq.shape):
                continue
            if _is_symmetric(ys[0]) and not (e is ys[0] and _is_symmetric(eq.variable)):
                continue
            rest = [(-b / a, other) for b, other in eq.terms[:k] + eq.terms[k + 1 :]]
            value = _solved(e, term := total(rest, e.shape))
            # CVXPY would evaluate a conjugate at a constant, and lose sight of its domain.
            if value is not None and (
                not is_fixed(value) or (ys[0].id in prices and is_positive(value))
            ):
                found[eq.variable.id] = Elimination(ys[0], value, e, term)
                break
    return found


def _solved(e: cp.Expression, value: cp.Expression) -> cp.Expression | None:
    """The variable in e, where ``e = value``, if e only rescales and rearranges its entries."""
    a, core = factor(e)
    core = bare(core)
    value = spread(scaled(1 / a, value), core.shape)
    if isinstance(core, cp.Variable):  # CVXPY 1.7 drops the square of a bare symmetric variable
        is_bare = isinstance(value, cp.Variable) and value.ndim == 2 and _is_symmetric(value)
        return cp.symmetric_wrap(value) if is_bare else value
    if kind(core) == "reshape" and core.order == "F":
        return _solved(core.args[0], reshaped(value, core.args[0].shape))
    if is_transpose(core):
        return _solved(core.args[0], value.T)
    if kind(core) == "multiply":
        c, z = core.args if is_fixed(core.args[0]) else core.args[::-1]
        if is_numeric(c) and not sparse.issparse(c.value) and c.value.all() and z.shape == c.shape:
            return _solved(z, value / c)
    return None
