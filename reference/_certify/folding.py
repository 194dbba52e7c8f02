"""Keep CVXPY from multiplying out constants that may cancel.

It compiles ``A @ (B @ x)`` to the rounded product AB, and ``A @ (x + x0) − b`` to the rounded
``Ax0 − b``. If their terms cancel, those numbers are wrong by far more than `DATA_ERROR`. So a sum
that is summed again gets a variable of its own, and an equation that defines it.
"""

import cvxpy as cp

from proxcert.reference._duality.algebra import is_fixed, kind

_SUMS = ("MulExpression", "Sum", "trace", "conv", "convolve", "cumsum")


class Unfolding:
    """Restates expressions. `definitions` gathers each new variable with what it stands for."""

    def __init__(self) -> None:
        self.definitions: list[tuple[cp.Variable, cp.Expression]] = []
        self._known: dict[tuple[int, bool], tuple[cp.Expression, cp.Expression]] = {}

    @property
    def equations(self) -> list[cp.Constraint]:
        """The constraints that define the new variables."""
        return [variable == value for variable, value in self.definitions]

    def of_constraint(self, constraint: cp.Constraint) -> cp.Constraint:
        """The same constraint, given `equations`."""
        return constraint.copy([self.of(argument) for argument in constraint.args])

    def of(self, e: cp.Expression, is_summed: bool = False) -> cp.Expression:
        """The same expression, given `equations`."""
        key = (id(e), is_summed)
        if key not in self._known:
            self._known[key] = (e, self._restated(e, is_summed))  # holding e keeps its id unique
        return self._known[key][1]

    def _restated(self, e: cp.Expression, is_summed: bool) -> cp.Expression:
        holds_constraints = kind(e) in ("indicator", "PartialProblem", "perspective")
        if not e.args or not e.size or holds_constraints or is_fixed(e):
            return e
        is_sum = kind(e) in (*_SUMS, "AddExpression")
        needs_variable = is_summed and is_sum and e.is_affine()
        passes_on = is_summed and is_linear_atom(e) and not needs_variable
        arguments = [self.of(each, passes_on or _adds_like_terms(e)) for each in e.args]
        is_changed = any(new is not old for new, old in zip(arguments, e.args, strict=True))
        restated = e.copy(arguments) if is_changed else e
        if not needs_variable:
            return restated

        # The sign is kept, as DCP may need it.
        is_signed = e.is_nonneg() != e.is_nonpos()
        signs = {"nonneg": e.is_nonneg(), "nonpos": e.is_nonpos()} if is_signed else {}
        variable = cp.Variable(e.shape, complex=e.is_complex(), **signs)
        self.definitions.append((variable, restated))
        return variable


def is_linear_atom(e: cp.Expression) -> bool:
    """Whether it only combines its arguments linearly. In a DCP product, one side is constant."""
    is_product = kind(e) in ("MulExpression", "multiply", "DivExpression")
    return is_product or (hasattr(e, "is_atom_affine") and bool(e.is_atom_affine()))


def _adds_like_terms(e: cp.Expression) -> bool:
    """Whether it can add up two coefficients of one variable."""
    if kind(e) != "AddExpression":
        return kind(e) in _SUMS
    uses = [x.id for argument in e.args if argument.is_affine() for x in argument.variables()]
    return len(set(uses)) < len(uses)
