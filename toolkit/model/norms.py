"""Norms, each with its dual norm and the projection on its dual ball."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from proxcert.model.arrays import Floats, Table
from proxcert.model.jit import inline_kernel, kernel
from proxcert.model.rounding import UPSCALE

DUAL_EXPONENT = {1: math.inf, 2: 2.0, math.inf: 1.0}


@dataclass(frozen=True)
class Norm:
    """A norm. Each function treats every row of a table as one vector.

    A `Term` turns ``norm=1``, ``2`` or ``np.inf`` into such an object.

    Parameters
    ----------
    expression, dual_expression : callable
        Map a CVXPY expression of shape (g, d) to the g norms, and the g dual norms. Gaps are
        computed by calling them on arrays, and refuse a pair that breaks Hölder's inequality.
    project : callable
        Maps an array of shape (g, d) to the nearest rows of dual norm at most 1.
    symbol : str
        The subscript in LaTeX.

    Attributes
    ----------
    exponent : float or None
        q, for a built-in ℓq norm.
    """

    expression: Callable[[Table], Table]
    dual_expression: Callable[[Table], Table]
    project: Callable[[Floats], Floats]
    symbol: str = r"\diamond"
    exponent: float | None = field(default=None, init=False)

    @property
    def dual_symbol(self) -> str:
        """The dual norm's subscript in LaTeX."""
        return f"{self.symbol} *"

    def sizes(self, table: Floats, dual: bool = False) -> Floats:
        """The norm, or the dual norm, of each row."""
        if not table.any():
            return np.zeros(len(table))
        result = (self.dual_expression if dual else self.expression)(table)
        lengths = np.asarray(getattr(result, "value", result), np.float64)
        if lengths.shape != (len(table),) or not (lengths >= 0).all():
            raise ValueError(
                f"a Norm must give a non-negative number for each of the {len(table)} rows, "
                f"but gave {np.array2string(lengths, threshold=6)}"
            )
        return lengths

    def within(self, table: Floats, radii: Floats) -> Floats:
        """Each row, scaled back if its dual norm is past its radius."""
        return table * capping(self.sizes(table, dual=True), radii)[:, None]

    def nearest(self, table: Floats, radii: Floats) -> Floats:
        """Each row's nearest point of dual norm at most its positive radius."""
        unit = table / radii[:, None]
        projected = np.asarray(self.project(unit.copy()), np.float64) if len(unit) else unit
        if projected.shape != table.shape or not np.isfinite(projected).all():
            raise ValueError(f"a Norm's projection must give finite numbers of shape {table.shape}")
        return np.where(projected == unit, table, radii[:, None] * projected)


class _Lq(Norm):
    def __init__(self, q: float) -> None:
        symbol = r"\infty" if q == math.inf else f"{q:g}"
        norm, dual = partial(_row_norms, q=q), partial(_row_norms, q=DUAL_EXPONENT[q])
        super().__init__(norm, dual, partial(_project, q=q), symbol)
        vars(self)["exponent"] = q

    @property
    def dual_symbol(self) -> str:
        return _Lq(DUAL_EXPONENT[self.exponent or 2]).symbol

    def nearest(self, table: Floats, radii: Floats) -> Floats:
        return _project(table, radii, q=self.exponent or 2)


def as_exponent(norm: object, choices: str = "1, 2 or np.inf") -> float:
    """1, 2 or ∞."""
    for q in DUAL_EXPONENT:
        if norm == q:
            return float(q)
    raise ValueError(f"norm must be {choices}, not {norm!r}")


def as_norm(norm: float | Norm) -> Norm:
    """A `Norm` as it is, or the built-in one with that exponent."""
    return norm if isinstance(norm, Norm) else _Lq(as_exponent(norm, "1, 2, np.inf or a Norm"))


def capping(lengths: Floats, cap: Floats | float) -> Floats:
    """The factor that brings each length within its cap."""
    factors: Floats = np.divide(cap, lengths, out=np.ones(len(lengths)), where=lengths > cap)
    return factors


def require_holder(inner: Floats, bound: Floats) -> None:
    """Refuse products ``⟨f, z⟩`` above their bounds ``‖f‖_* ‖z‖``: the gap would be false."""
    if (excess := inner > bound * (1 + 1e-9) + 1e-300).any():
        raise ValueError(
            "a Norm's dual_expression is not the dual of its expression: Hölder's inequality "
            f"fails, with ⟨f, z⟩ = {inner[excess][0]:.6g} above ‖f‖_* ‖z‖ = {bound[excess][0]:.6g}"
        )


def _row_norms(table: Table, q: float) -> Table:
    if not isinstance(table, np.ndarray):  # whoever made the expression has loaded CVXPY
        return sys.modules["cvxpy"].norm(table, q, axis=1)  # type: ignore[no-any-return]
    lengths: Floats = np.linalg.norm(table, q, axis=1)
    if q == 2 and (tiny := lengths < 1e-140).any():
        lengths[tiny] = np.linalg.norm(UPSCALE * table[tiny], axis=1) / UPSCALE
    return lengths


def _project(table: Floats, radii: Floats | float = 1.0, *, q: float) -> Floats:
    column: Floats = np.reshape(radii, (-1, 1))
    if q == 1:
        return np.clip(table, -column, column)
    if q == 2:
        lengths: Floats = np.linalg.norm(table, axis=1, keepdims=True)
        return table * (column / np.maximum(lengths, column))
    return project_l1(np.array(table, np.float64, order="C"), np.full(len(table), radii))


@kernel
def project_l1(table: Floats, radii: Floats) -> Floats:
    """`clip_l1` of each row, in place."""
    for g in range(len(table)):
        clip_l1(table[g], radii[g], table.shape[1])
    return table


@inline_kernel
def clip_l1(row: Floats, radius: float, p: int) -> None:
    """Project the p entries of a row on the ℓ1 ball, by Michelot's iteration.

    Entries are measured down from the largest, so that a tiny ball keeps its digits.
    """
    top = total = 0.0
    for k in range(p):
        top, total = max(top, abs(row[k])), total + abs(row[k])
    if total > radius:
        depth, kept = radius, -1
        for _ in range(p - 1):  # each turn but the last drops an entry
            count, below = 0, 0.0
            for k in range(p):
                drop = top - abs(row[k])
                count, below = count + (drop <= depth), below + (drop if drop <= depth else 0.0)
            if count == kept:
                break
            depth, kept = min(depth, (radius + below) / count), count
        for k in range(p):
            row[k] = math.copysign(max(depth - (top - abs(row[k])), 0.0), row[k])
