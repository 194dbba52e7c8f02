"""Adjoints of CVXPY's affine atoms: ``⟨w, L(z₁, z₂, …)⟩ = Σ ⟨L_kᵀw, z_k⟩``.

They are expressions, so parameters stay parameters and sparse matrices stay sparse. A weight is
a scalar, or lists a value for each entry of its argument, column by column.
"""

from collections.abc import Callable
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from proxcert.reference._duality.algebra import (
    ONE,
    Shape,
    compact,
    factor,
    is_fixed,
    is_identity,
    is_transpose,
    kind,
    reshaped,
    scaled,
    spread,
    summed,
    terms,
    times,
    transposed,
)

Pairs = list[tuple[cp.Expression, cp.Expression]]  # each weight, and the argument that it weighs


def adjoint(atom: cp.Expression, w: cp.Expression) -> Pairs | None:
    """The weights that `w` puts on an atom's arguments, or None if the atom is not linear."""
    if kind(atom).endswith("_wrap"):
        return [(w, atom.args[0])]
    # The table has the powers 0 and 1 and the quadratic form of zeros, which CVXPY calls affine.
    is_linear = atom.is_atom_affine() and kind(atom) not in ("power", "quad_form")
    if not is_linear and kind(atom) not in _ADJOINTS:
        return None
    coefficient, w = factor(w)
    pairs = _ADJOINTS.get(kind(atom), _by_gradient)(atom, w)
    return [(scaled(coefficient, weight), arg) for weight, arg in pairs]


def along(w: cp.Expression, atom: cp.Expression) -> cp.Expression:
    """A weight on each result of a reduction, repeated along the axes that were reduced."""
    if w.size == 1:
        return compact(w)
    kept = np.array(atom.args[0].shape)
    kept[np.array(atom.axis)] = 1
    return spread(reshaped(w, tuple(kept.tolist())), atom.args[0].shape)


def gathered(w: cp.Expression, shape: Shape, arg: cp.Expression) -> cp.Expression:
    """The adjoint of broadcasting `arg` to `shape`."""
    size = int(np.prod(shape))
    if w.size == 1 or arg.size == 1:
        return summed(w, size // arg.size)
    padded = (1,) * (len(shape) - arg.ndim) + arg.shape
    for axis in reversed(range(len(shape))):
        if padded[axis] != shape[axis]:
            w = cp.sum(w, axis=axis)
    return reshaped(w, arg.shape)


def _product(left: cp.Expression, right: cp.Expression) -> cp.Expression:
    if is_identity(left) or is_identity(right):
        return right if is_identity(left) else left
    return left @ right


def _add(atom: cp.Expression, w: cp.Expression) -> Pairs:
    """Differences of entries of one expression, as in ``x[1:] − x[:-1]``, share one matrix."""
    parts = terms(atom)
    if parts and all(kind(e) in _INDEXING and e.shape == atom.shape for _, e in parts):
        base = parts[0][1].args[0]
        # The matrix adds up the coefficients of one entry, which must not round as they cancel.
        adds_exactly = len(parts) == 2 or all(float(a).is_integer() for a, _ in parts)
        if adds_exactly and all(e.args[0] is base for _, e in parts):
            return [(_scattered(w, parts), base)]
    return [(gathered(w, atom.shape, arg), arg) for arg in atom.args]


def _scattered(w: cp.Expression, parts: list[tuple[float, cp.Expression]]) -> cp.Expression:
    """``Dᵀw``, where D sums these selections. It acts on whole rows or columns if they do."""
    base, shape = parts[0][1].args[0], parts[0][1].shape
    places = np.arange(base.size).reshape(base.shape, order="F")
    picks = np.array([np.reshape(e.numeric([places]), shape) for _, e in parts], dtype=int)

    def matrix(columns: Any, width: int) -> cp.Constant:
        rows = np.broadcast_to(np.arange(columns.shape[1]), columns.shape)
        signs = np.repeat([a for a, _ in parts], columns.shape[1])
        entries = signs, (columns.ravel(), rows.ravel())
        return cp.Constant(sparse.csc_array(entries, shape=(width, columns.shape[1])))

    w = spread(w, shape)
    if base.ndim == len(shape) == 2:
        rows, columns = picks[:, :, 0] % base.shape[0], picks[:, 0] // base.shape[0]
        if np.array_equal(picks, places[rows]):
            return _product(matrix(rows, base.shape[0]), w)
        if np.array_equal(picks, places.T[columns].swapaxes(1, 2)):
            return _product(w, transposed(matrix(columns, base.shape[1])))
    flat = matrix(np.array([pick.ravel("F") for pick in picks]), base.size)
    return _product(flat, reshaped(w, (w.size,)))


def _multiply(atom: cp.Expression, w: cp.Expression) -> Pairs:
    c, z = atom.args if is_fixed(atom.args[0]) else atom.args[::-1]
    return [(gathered(times(spread(c, atom.shape), w), atom.shape, z), z)]


def _divide(atom: cp.Expression, w: cp.Expression) -> Pairs:
    z, (a, c) = atom.args[0], factor(spread(atom.args[1], atom.shape))
    return [(gathered(scaled(1 / a, w if c is ONE else w / c), atom.shape, z), z)]


def _matmul(atom: cp.Expression, w: cp.Expression) -> Pairs:
    left, right = atom.args
    if max(left.ndim, right.ndim) > 2:
        return _batched_matmul(atom, w)
    c, z = (left, right) if is_fixed(left) else (right, left)
    if c.size == 1 or (c.ndim == 1 and z.ndim == 1):
        return [(times(w, c), z)]
    w = spread(w, atom.shape)
    if c.ndim == 1:  # an outer product
        column, row = (c, w) if c is left else (w, c)
        return [(reshaped(column, (column.size, 1)) @ reshaped(row, (1, row.size)), z)]
    return [(_product(transposed(c), w) if c is left else _product(w, transposed(c)), z)]


def _batched_matmul(atom: cp.Expression, w: cp.Expression) -> Pairs:
    left, right = atom.args
    L = reshaped(left, (1, left.size)) if left.ndim == 1 else left
    R = reshaped(right, (right.size, 1)) if right.ndim == 1 else right
    w = reshaped(spread(w, atom.shape), (L @ R).shape)
    z, Z, slope = (right, R, transposed(L) @ w) if is_fixed(L) else (left, L, w @ transposed(R))
    return [(gathered(slope, slope.shape, Z), z)]


def _transpose(atom: cp.Expression, w: cp.Expression) -> Pairs:
    if w.ndim <= 2:
        return [(transposed(w) if is_transpose(atom) else w, atom.args[0])]
    order = range(w.ndim)[::-1] if atom.axes is None else np.argsort(np.mod(atom.axes, w.ndim))
    return [(cp.transpose(w, tuple(map(int, order))), atom.args[0])]


def _reshape(atom: cp.Expression, w: cp.Expression) -> Pairs:
    z = atom.args[0]
    return [(w if w.size == 1 or atom.order == "F" else cp.reshape(w, z.shape, order="C"), z)]


def _stack(atom: cp.Expression, w: cp.Expression) -> Pairs:
    if w.size == 1:
        return [(w, z) for z in atom.args]
    axis = {"Vstack": 0, "Hstack": min(1, w.ndim - 1)}.get(kind(atom))
    axis = (atom.axis or 0) % w.ndim if axis is None else axis
    pairs, start = [], 0
    for z in atom.args:
        stop = start + z.size * w.shape[axis] // w.size
        if z.size:
            part = w[(slice(None),) * axis + (slice(start, stop),)]
            pairs.append((part if part.shape == z.shape else cp.reshape(part, z.shape, "C"), z))
        start = stop
    return pairs


def _cumsum(atom: cp.Expression, w: cp.Expression) -> Pairs:
    z = atom.args[0]
    if z.size == 1:
        return [(w, z)]
    axis = (atom.axis or 0) % atom.ndim
    backwards = (slice(None),) * axis + (slice(None, None, -1),)
    tails = cp.cumsum(spread(w, atom.shape)[backwards], axis)[backwards]
    return [(tails if tails.shape == z.shape else cp.reshape(tails, z.shape, order="C"), z)]


def _convolve(atom: cp.Expression, w: cp.Expression) -> Pairs:
    c, z = atom.args
    c, w = reshaped(c, (c.size,)), reshaped(spread(w, atom.shape), (atom.size,))
    return [(cp.convolve(c[::-1], w)[c.size - 1 : atom.size], z)]


def _diagonal(atom: cp.Expression, w: cp.Expression) -> Pairs:
    z, k = atom.args[0], getattr(atom, "k", 0)
    if z.ndim > 2 or k or z.size == 1:
        return _by_gradient(atom, w)
    if w.size == 1 and z.ndim == 2:
        return [(times(w, cp.Constant(sparse.eye_array(z.shape[0], format="csc"))), z)]
    return [(w if w.size == 1 else cp.diag(w), z)]


def _kron(atom: cp.Expression, w: cp.Expression) -> Pairs:
    """Each entry of the product is one of the left factor times one of the right."""
    left, right = (reshaped(arg, (arg.size,)) for arg in atom.args)
    i, j = (np.arange(arg.size).reshape(arg.shape, order="F") for arg in atom.args)
    entries = cp.multiply(left[np.kron(i, 0 * j + 1)], right[np.kron(0 * i + 1, j)])
    return [(w, entries)]


def _by_gradient(atom: cp.Expression, w: cp.Expression) -> Pairs:
    """Any other atom of one argument, by the sparse Jacobian that CVXPY compiles for it."""
    (z,) = atom.args
    if z.size == atom.size == 1:
        return [(w, z)]
    x = cp.Variable(z.shape, value=np.zeros(z.shape))
    matrix = cp.Constant(atom.copy([x]).grad[x])
    return [(matrix @ reshaped(spread(w, atom.shape), (atom.size,)), z)]


_INDEXING = ("index", "special_index")
_ADJOINTS: dict[str, Callable[[cp.Expression, cp.Expression], Pairs]] = {
    "AddExpression": _add,
    "NegExpression": lambda atom, w: [(scaled(-1, w), atom.args[0])],
    "multiply": _multiply,
    "DivExpression": _divide,
    "MulExpression": _matmul,
    "Sum": lambda atom, w: [(along(w, atom), atom.args[0])],
    "transpose": _transpose,
    "reshape": _reshape,
    "cumsum": _cumsum,
    "kron": _kron,
    "imag": lambda atom, w: [(cp.Constant(0.0), atom.args[0])],  # the problem is real by now
    **dict.fromkeys(["real", "conj"], lambda atom, w: [(w, atom.args[0])]),
    **dict.fromkeys(_INDEXING, lambda atom, w: [(_scattered(w, [(1, atom)]), atom.args[0])]),
    **dict.fromkeys(["conv", "convolve"], _convolve),
    **dict.fromkeys(["Promote", "broadcast_to"], _add),
    **dict.fromkeys(["Hstack", "Vstack", "Concatenate"], _stack),
    **dict.fromkeys(["trace", "diag_mat", "diag_vec"], _diagonal),
}
