"""Norms, each with its dual norm and the projection on its dual ball."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from proxcert.model.arrays import Floats


@dataclass(frozen=True)
class Norm:
    """A norm of your own. Each function treats every row of a table as one vector.

    Parameters
    ----------
    expression, dual_expression : callable
        Map a CVXPY expression of shape (g, d) to the g norms, and the g dual norms. Gaps are
        computed by calling them on arrays.
    project : callable
        Maps an array of shape (g, d) to the nearest rows of dual norm at most 1.
    symbol : str
        The subscript in LaTeX.
    """

    expression: Callable[[Any], Any]
    dual_expression: Callable[[Any], Any]
    project: Callable[[Floats], Floats]
    symbol: str = r"\diamond"


def as_norm(norm: float | Norm) -> float | Norm:
    """1, 2, ∞ or a `Norm`."""
    if isinstance(norm, Norm):
        return norm
    if norm not in tuple(DUAL_EXPONENT):
        raise ValueError(f"norm must be 1, 2, np.inf or a Norm, not {norm!r}")
    return float(norm)


DUAL_EXPONENT = {1: math.inf, 2: 2.0, math.inf: 1.0}


def sizes(norm: float | Norm, table: Floats, dual: bool = False) -> Floats:
    """The norm, or the dual norm, of each row."""
    if not len(table):
        return np.zeros(0)
    if not isinstance(norm, Norm):
        lengths: Floats = np.linalg.norm(table, DUAL_EXPONENT[norm] if dual else norm, axis=1)
        return lengths
    result = (norm.dual_expression if dual else norm.expression)(table)
    lengths = np.asarray(getattr(result, "value", result), np.float64)
    if lengths.shape != (len(table),) or not (lengths >= 0).all():
        raise ValueError(
            f"a Norm must give a non-negative number for each of the {len(table)} rows, "
            f"but gave {np.array2string(lengths, threshold=6)}"
        )
    return lengths


def within(norm: float | Norm, table: Floats, radii: Floats) -> Floats:
    """Each row, scaled back if its dual norm is past its radius."""
    size = sizes(norm, table, dual=True)
    shrink: Floats = np.divide(radii, size, out=np.ones(len(table)), where=size > radii)
    return table * shrink[:, None]


def project(norm: float | Norm, table: Floats, radii: Floats) -> Floats:
    """Each row's nearest point of dual norm at most its positive radius."""
    radii = radii[:, None]
    if not len(table):
        return table
    if isinstance(norm, Norm):
        unit = table / radii
        projected = np.asarray(norm.project(unit.copy()), np.float64)
        if projected.shape != table.shape or not np.isfinite(projected).all():
            raise ValueError(f"a Norm's projection must give finite numbers of shape {table.shape}")
        return np.where(projected == unit, table, radii * projected)
    if norm == 1:
        return np.clip(table, -radii, radii)
    if norm == 2:
        return table * (radii / np.maximum(sizes(2, table)[:, None], radii))
    # On the ℓ1 ball, with entries measured down from the largest, so a tiny ball keeps its digits.
    depths = np.abs(table).max(axis=1, keepdims=True) - np.abs(table)
    levels = (radii + np.cumsum(np.sort(depths, axis=1), axis=1)) / np.arange(1, table.shape[1] + 1)
    shrunk = np.sign(table) * np.maximum(levels.min(axis=1, keepdims=True) - depths, 0)
    return np.where(sizes(1, table)[:, None] <= radii, table, shrunk)
