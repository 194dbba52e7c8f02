"""Sums and products of CVXPY expressions that fold their numbers, as one does on paper.

A scalar stands for itself in every entry, so a uniform weight stays one number.
"""

from collections.abc import Iterable
from contextlib import suppress
from fractions import Fraction
from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from proxcert.reference._duality.internals import is_named_constant, specimens
from proxcert.reference._duality.internals import kind as kind

Shape = tuple[int, ...]
Term = tuple[float, cp.Expression]  # a number times an expression

ONE = cp.Constant(1.0)

# Numbers are folded in fractions up to this size of an operand, at which that is still quick.
_MOST_EXACT = 1000


def dense(value: Any) -> NDArray[Any]:
    """A CVXPY value as an array."""
    return np.asarray(value.toarray() if hasattr(value, "toarray") else value)


def free_entries(x: cp.Variable) -> tuple[NDArray[np.intp], ...]:
    """The indices of the entries that a variable's ``sparsity`` allows, each once."""
    return tuple(np.unique(np.asarray(x.attributes["sparsity"], dtype=np.intp), axis=1))


def is_fixed(e: cp.Expression) -> bool:
    """Whether it is made of numbers and parameters alone."""
    return bool(e.is_constant() and not e.variables())


def is_linear_atom(e: cp.Expression) -> bool:
    """Whether it only combines its arguments linearly. In a DCP product, one side is constant."""
    is_product = kind(e) in ("MulExpression", "multiply", "DivExpression")
    return is_product or (hasattr(e, "is_atom_affine") and bool(e.is_atom_affine()))


def is_numeric(e: cp.Expression) -> bool:
    """Whether it is made of numbers alone."""
    return is_fixed(e) and not e.parameters()


def is_positive(e: cp.Expression) -> bool:
    """Whether every entry of a fixed expression is positive, whatever the parameters hold."""
    coefficient, core = factor(e)
    if isinstance(core, cp.Parameter):
        return coefficient > 0 and bool(core.is_pos())
    return is_numeric(e) and bool(e.value.min() > 0)


def is_identity(e: cp.Expression) -> bool:
    """Whether it is a constant identity matrix."""
    if not (isinstance(e, cp.Constant) and e.ndim == 2 and e.shape[0] == e.shape[1]):
        return False
    return bool((e.value.diagonal() == 1).all() and (e.value != 0).sum() == e.shape[0])


def is_symmetric(e: cp.Expression) -> bool:
    """Whether it is plainly and exactly symmetric. CVXPY's own test allows a tolerance."""
    e = factor(e)[1]
    if e.ndim < 2:
        return bool(e.size == 1)
    if is_numeric(e):
        return e.ndim == 2 and not (e.value != e.value.T).sum()
    if kind(e) == "AddExpression":
        pair = len(e.args) == 2 and is_transpose(e.args[1])
        return (pair and e.args[1].args[0] is e.args[0]) or all(map(is_symmetric, e.args))
    if isinstance(e, cp.multiply) or is_transpose(e):
        return all(map(is_symmetric, e.args))
    return not e.k if kind(e) == "diag_vec" else not e.args and bool(e.is_symmetric())


def is_square(e: cp.Expression) -> bool:
    """Whether it is an entrywise square."""
    return kind(e) == "power" and bool(e.p.value == 2)


def is_transpose(e: cp.Expression) -> bool:
    """Whether it is the transpose of a matrix."""
    return kind(e) == "transpose" and e.ndim == 2 and (e.axes is None or e.axes[0] % 2 == 1)


def domain(atom: cp.Expression) -> list[cp.Constraint]:
    """An atom's own domain. CVXPY lists one for ``z**2.0``, but solves without it."""
    if atom.is_atom_affine():
        return []
    if kind(atom) == "power" and (p := float(atom.p.value)) > 1:
        is_exact = type(atom).__name__ == "Power"
        if p % 2 == 0 and (is_exact or np.log2(p) % 1 == 0):
            return []
    constraints = atom.domain  # its own, followed by those of its arguments
    n_inherited = sum(len(arg.domain) for arg in atom.args)
    return list(constraints[: len(constraints) - n_inherited])


def reshaped(e: cp.Expression, shape: Shape) -> cp.Expression:
    """The same entries, column by column, in another shape."""
    while isinstance(e, cp.reshape) and e.order == "F" and e.shape != shape:
        e = e.args[0]
    return e if e.shape == shape else cp.reshape(e, shape, order="F")


def compact(e: cp.Expression) -> cp.Expression:
    """A scalar, if the expression repeats one."""
    while kind(e) in ("Promote", "broadcast_to") and e.args[0].size == 1:
        e = e.args[0]
    if e.size > 1 and _is_uniform(e):
        return cp.Constant(e.value.flat[0])
    return reshaped(e, ()) if e.size == 1 else e


def _is_uniform(e: cp.Expression) -> bool:
    """Whether it is an unnamed array of equal numbers. CVXPY broadcasts by products with such."""
    if kind(e) == "MulExpression":
        return all(map(_is_uniform, e.args))
    if not isinstance(e, cp.Constant) or sparse.issparse(e.value) or is_named_constant(e):
        return False
    entries = e.value.flat
    return bool(e.size and entries[0] == entries[-1] and (e.value == entries[0]).all())


def spread(e: cp.Expression, shape: Shape) -> cp.Expression:
    """Broadcast. A matrix is an outer product with ones, which every backend of CVXPY takes."""
    if e.size == np.prod(shape):
        return reshaped(e, shape)
    if e.size == 1:
        return cp.promote(compact(e), shape)
    if len(shape) > 2:
        return cp.broadcast_to(e, shape)
    if e.shape == (shape[0], 1):
        return e @ cp.promote(ONE, (1, shape[1]))
    return cp.promote(ONE, (shape[0], 1)) @ reshaped(e, (1, shape[1]))


def bare(e: cp.Expression) -> cp.Expression:
    """The expression that `compact` reshaped to a scalar."""
    return bare(e.args[0]) if e.size == 1 and isinstance(e, cp.reshape) else e


def factor(e: cp.Expression) -> Term:
    """A real number, and what it multiplies: `ONE` if nothing."""
    whole = compact(e)
    e = bare(whole)
    if e.size == 1 and is_numeric(e) and e.is_real():
        return _rounded_once(e), ONE
    if kind(e) == "NegExpression":
        coefficient, core = factor(e.args[0])
        return -coefficient, core
    if kind(e) in ("multiply", "DivExpression"):
        (a, left), (b, right) = map(factor, e.args)
        if right is ONE and left.shape in ((), e.shape):
            return a * b if isinstance(e, cp.multiply) else a / b, left
        if left is ONE and isinstance(e, cp.multiply) and right.shape in ((), e.shape):
            return a * b, right
    return 1.0, whole


def _rounded_once(e: cp.Expression) -> float:
    """The value of a real number that is made of numbers alone, even if its terms cancel."""
    if e.args:
        with suppress(TypeError, ValueError, OverflowError):  # an atom or a value that needs floats
            return float(_in_fractions(e).item())
    return float(dense(e.value).real.item())


def _in_fractions(e: cp.Expression) -> NDArray[Any]:
    """Each linear atom adds exactly, though CVXPY may then round its result."""
    is_small = all(each.size <= _MOST_EXACT for each in e.args)
    if e.args and is_linear_atom(e) and is_small:
        value = e.numeric([_in_fractions(each) for each in e.args])
    else:
        value = e.value
    entries = [Fraction(each) for each in dense(value).astype(object).flat]
    return np.resize(np.array(entries, object).reshape(dense(value).shape), e.shape)


def terms(e: cp.Expression) -> list[Term]:
    """The terms of a sum, without its zeros."""
    coefficient, core = factor(e)
    if kind(bare(core)) != "AddExpression":
        return [(coefficient, core)] if coefficient else []
    parts = [arg if arg.size == 1 else spread(arg, core.shape) for arg in bare(core).args]
    return [(coefficient * a, part) for arg in parts for a, part in terms(arg)]


def scaled(coefficient: float, e: cp.Expression) -> cp.Expression:
    """A number times an expression."""
    own, core = factor(e)
    coefficient *= own
    if core is ONE:
        return cp.Constant(coefficient)
    return core if coefficient == 1 else -core if coefficient == -1 else coefficient * core


def total(parts: Iterable[Term], shape: Shape = ()) -> cp.Expression:
    """The sum of some terms."""
    args = [spread(scaled(*part), shape) for part in parts] or [spread(cp.Constant(0.0), shape)]
    # All at once: adding them one by one would take quadratic time.
    return specimens()["AddExpression"].copy(args) if len(args) > 1 else args[0]


def times(left: cp.Expression, right: cp.Expression) -> cp.Expression:
    """The entrywise product."""
    (a, left), (b, right) = factor(left), factor(right)
    core = right if left is ONE else left if right is ONE else cp.multiply(left, right)
    return scaled(a * b, core)


def summed(e: cp.Expression, size: int) -> cp.Expression:
    """The sum of `size` entries."""
    coefficient, e = factor(e)
    if e.size == 1:
        return scaled(coefficient * size, e)
    return scaled(coefficient, cp.sum_squares(e.args[0]) if is_square(e) else cp.sum(e))


def inner(left: cp.Expression, right: cp.Expression, size: int) -> cp.Expression:
    """The inner product over `size` entries."""
    (a, left), (b, right) = factor(left), factor(right)
    if left.size == 1 or right.size == 1:
        scalar, other = (left, right) if left.size == 1 else (right, left)
        return scaled(a * b, times(scalar, summed(other, size)))
    # CVXPY takes some functions of a parameter, such as its diagonal, for columns in a product.
    is_function_of_parameter = bool(left.args and left.parameters())
    if left.ndim == 1 and not is_function_of_parameter:
        return scaled(a * b, left @ right)
    return scaled(a * b, cp.sum(cp.multiply(left, right)))


def transposed(e: cp.Expression) -> cp.Expression:
    """A matrix, or each of a stack of them, transposed."""
    if e.ndim > 2:
        return cp.transpose(e, (*range(e.ndim - 2), e.ndim - 1, e.ndim - 2))
    if is_transpose(e):
        return e.args[0]
    if e.ndim < 2 or (e.shape[0] == e.shape[1] and is_symmetric(e)):
        return e
    return cp.Constant(e.value.T) if isinstance(e, cp.Constant) else e.T  # e.T's value is dense


def substituted(node: Any, replacements: dict[int, cp.Expression]) -> Any:
    """An expression, objective or constraint, with the parts that have these `id`s replaced."""
    if id(node) in replacements:
        return replacements[id(node)]
    if isinstance(node, cp.Problem):  # that of a partial minimum
        return node
    args = [substituted(arg, replacements) for arg in node.args]
    unchanged = all(new is old for new, old in zip(args, node.args, strict=True))
    return node if unchanged else node.copy(args)
