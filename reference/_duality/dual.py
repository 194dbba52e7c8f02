"""`dualize`, and the `Dual` that it returns."""

from functools import cached_property
from itertools import zip_longest
from typing import Any, Literal

import cvxpy as cp
import numpy as np

from proxcert.reference._duality.algebra import dense, is_numeric, kind, spread, substituted, total
from proxcert.reference._duality.complex_numbers import RealForm, is_complex
from proxcert.reference._duality.inputs import (
    clear_values,
    require_convex,
    staleness_guard,
    undisturbed,
)
from proxcert.reference._duality.lagrangian import Lagrangian
from proxcert.reference._duality.latex import Printer
from proxcert.reference._duality.solution import DualProblem, require_solution, solve, store
from proxcert.reference._duality.stationarity import Elimination, Equation, determined
from proxcert.reference._duality.symbols import Symbols


def dualize(problem: cp.Problem) -> "Dual":
    """The dual of a CVXPY problem.

    Each atom is replaced by its conjugate, ``f(z) = max_y ⟨y, z⟩ − f*(y)``, each constraint gets
    a multiplier, and multipliers that an equation determines are eliminated. An atom with no
    conjugate in the table is dualized in its conic form. Nothing is solved, and the problem and
    its values are left as they are.

    Parameters
    ----------
    problem : cvxpy.Problem
        Continuous and DCP. Its parameters are also the dual's.

    Returns
    -------
    Dual

    Raises
    ------
    ValueError
        If the problem has integer variables or is not DCP, or if a matrix that is assumed to be
        semidefinite is further from it than rounding explains.
    """
    require_convex(problem)
    with undisturbed(problem):
        clear_values(problem)
        return Dual(problem)


class Dual:
    """The dual of a CVXPY problem, from `dualize`.

    Attributes
    ----------
    problem : cvxpy.Problem
        Of the opposite sense. Its optimum is the primal's wherever strong duality holds, as it
        does under Slater's condition.
    primal : cvxpy.Problem
        The problem that was dualized.
    form : {"readable", "conic"}
        Whether all of it came from the table of conjugates, or some from CVXPY's conic form.
    reason : str
        Why the form is conic. Empty if it is readable.
    """

    def __init__(self, primal: cp.Problem) -> None:
        self.primal = primal
        self._real_form = RealForm(primal) if is_complex(primal) else None
        self._lagrangian = lagrangian = self._derive()
        self.reason = "; ".join(dict.fromkeys(lagrangian.fallbacks))
        self.form: Literal["readable", "conic"] = "conic" if self.reason else "readable"

        sign = 1 if isinstance(primal.objective, cp.Minimize) else -1
        gain = [(sign * a, e) for a, e in lagrangian.gain]
        self._guard = staleness_guard(lagrangian.frozen) if lagrangian.frozen else None
        gain += [] if self._guard is None else [(1, self._guard)]
        self._equations = [Equation.of(*slope) for slope in lagrangian.slopes.values()]
        self._full = cp.Problem(  # with nothing eliminated, and the equations first
            (cp.Maximize if sign > 0 else cp.Minimize)(total(gain)),
            [equation.constraint() for equation in self._equations] + lagrangian.domain,
        )
        found = determined(self._equations, lagrangian)
        self._eliminate(found)
        if self._full.is_dpp() and not self.problem.is_dpp():  # a product of parameters arose
            self._eliminate({x: e for x, e in found.items() if not e.value.parameters()})

    def _derive(self) -> Lagrangian:
        """The Lagrangian, of the real and imaginary parts if the problem is complex."""
        if self._real_form is None:
            return Lagrangian.of(self.primal)
        lagrangian = Lagrangian.of(self._real_form.problem)
        lagrangian.fallbacks.insert(0, "complex numbers are split into real and imaginary parts")
        lagrangian.frozen += self._real_form.frozen
        return lagrangian

    def _eliminate(self, found: dict[int, Elimination]) -> None:
        """State `problem` without these multipliers, and with a letter for each of the others."""
        full, lagrangian = self._full, self._lagrangian
        gone = {e.multiplier.id: lagrangian.slopes[x][0] for x, e in found.items()}
        roles = {y: kind(c) for c, ys in lagrangian.multipliers.values() for y in ys}
        kept = sorted(
            (y for y in {*full.variables(), *roles} if y.id not in gone), key=lambda y: y.id
        )
        self._symbols, self._is_whole = Symbols(self.primal), not found
        self._values = {id(y): self._symbols.multiplier(y, roles.get(y)) for y in kept}
        for e in found.values():
            self._values[id(e.term)] = substituted(e.term_value, self._values)
            self._values[id(e.multiplier)] = substituted(e.value, self._values)

        self._owners: dict[int, cp.Variable] = {}  # the primal variable behind a constraint
        constraints = []
        for old, equation in zip_longest(full.constraints, self._equations):
            if equation and equation.variable.id in found:
                continue
            new = substituted(old, self._values)
            if kind(new) == "Inequality" and is_numeric(new.expr) and new.value(0):
                continue
            constraints.append(new)
            owners = [gone[y.id] for y in old.variables() if y.id in gone]
            if equation or owners:
                self._owners[new.id] = equation.variable if equation else owners[0]
        self.problem = DualProblem(substituted(full.objective, self._values), constraints)
        for y in {self._values[id(y)] for y in kept} - {*self.problem.variables()}:
            y.value = np.zeros(y.shape)  # it has dropped out, so any value will do

    def multiplier(self, constraint: cp.Constraint) -> cp.Expression | list[cp.Expression]:
        """The multiplier of a primal constraint, in the dual's variables.

        Parameters
        ----------
        constraint : cvxpy.Constraint
            A real constraint of the primal.

        Returns
        -------
        cvxpy.Expression or list of cvxpy.Expression
            With the sign and shape of the constraint's ``dual_value``: a list for a cone with
            several arguments.
        """
        if constraint.id not in self._lagrangian.multipliers or constraint.is_complex():
            raise ValueError("the dual has no multiplier of its own for this constraint")
        return _unwrapped(self._multipliers(constraint.id))

    def _multipliers(self, key: int) -> list[cp.Expression]:
        constraint, ys = self._lagrangian.multipliers[key]
        pairs = zip(ys, constraint.dual_variables, strict=True)
        return [spread(self._values[id(y)], like.shape) for y, like in pairs]

    def recover(self) -> None:
        """After a solve of the dual, fill in the primal's ``value`` and ``dual_value``.

        The constraints take their multipliers from the dual point. The variables are the
        multipliers of the dual's equations. If an equation was eliminated, the dual point need
        not determine them, and the dual is solved once more with all its equations.

        Raises
        ------
        ValueError
            If the dual is unsolved, infeasible or unbounded.
        """
        solved = self.problem
        if any(y.value is None for y in solved.variables()) or not solved.variables():
            require_solution(solved)
        n = len(self._equations)
        if not self._is_whole or any(c.dual_value is None for c in solved.constraints[:n]):
            solved = self._full
            with undisturbed(self.primal):
                solve(solved)
            require_solution(solved)
        pairs = zip(self._equations, solved.constraints, strict=False)
        values = {eq.variable.id: eq.primal(constraint.dual_value) for eq, constraint in pairs}
        keys = self._lagrangian.multipliers
        with undisturbed(self.primal):
            duals = {
                key: _unwrapped([dense(e.value) for e in self._multipliers(key)]) for key in keys
            }
        if self._real_form is not None:
            values, duals = self._real_form.joined(values, duals)
        store(self.primal, values, duals)

    def latex(self, primal: bool = False) -> str:
        """The dual as an ``aligned`` environment, for LaTeX with amsmath and amssymb.

        A constraint that stems from a named primal variable is tagged with it. `symbols` says
        what each letter holds.

        Parameters
        ----------
        primal : bool
            Print the primal instead, in the same letters.

        Returns
        -------
        str
        """
        return self._printed[primal]

    @cached_property
    def _printed(self) -> tuple[str, str]:
        printer = Printer(self._symbols)
        with undisturbed(self.primal):
            primal = printer.problem(self.primal, {})  # first, so that letters follow its order
            shown = substituted(self.problem.objective, {id(self._guard): cp.Constant(0)})
            dual = cp.Problem(shown, self.problem.constraints)
            return printer.problem(dual, self._owners), primal

    @property
    def symbols(self) -> dict[str, Any]:
        """What each letter of `latex` holds: an array, a number, a parameter or a variable."""
        self.latex()
        return dict(self._symbols.meanings)

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"

    def __repr__(self) -> str:
        variables = ", ".join(f"{y.name()} {y.shape}" for y in self.problem.variables())
        return f"<Dual, {self.form}{f' ({self.reason})' if self.reason else ''}: {variables}>"


def _unwrapped(parts: list[Any]) -> Any:
    """As CVXPY gives a dual value: a list only if there are several parts."""
    return parts if len(parts) > 1 else parts[0]
