"""The Lagrangian of a DCP problem, with every nonlinear atom replaced by its conjugate.

It is then affine in the primal variables, ``gain + Σ_x ⟨slope_x, x⟩``, so the dual maximises the
gain where every slope vanishes.
"""

from dataclasses import dataclass, field

import cvxpy as cp
import numpy as np
from scipy import sparse

from proxcert.reference._duality.adjoints import adjoint, gathered
from proxcert.reference._duality.algebra import (
    ONE,
    Term,
    compact,
    domain,
    inner,
    is_fixed,
    is_positive,
    kind,
    reshaped,
    scaled,
    spread,
    terms,
    times,
    total,
)
from proxcert.reference._duality.cones import DERIVED, conic_form, definition, dual_cone
from proxcert.reference._duality.conjugates import Conjugate
from proxcert.reference._duality.inputs import parameters_of
from proxcert.reference._duality.table import conjugate, simplified


@dataclass
class Lagrangian:
    """Built up by `weigh` and `constrain`. Variables and constraints are keyed by their ids."""

    gain: list[Term] = field(default_factory=list)
    slopes: dict[int, tuple[cp.Variable, list[Term]]] = field(default_factory=dict)
    domain: list[cp.Constraint] = field(default_factory=list)  # of the multipliers
    multipliers: dict[int, tuple[cp.Constraint, list[cp.Variable]]] = field(default_factory=dict)
    fallbacks: list[str] = field(default_factory=list)  # why the table did not serve
    frozen: list[cp.Parameter] = field(default_factory=list)  # replaced by their values

    @classmethod
    def of(cls, problem: cp.Problem) -> "Lagrangian":
        """That of a real problem, stated as a minimisation."""
        lagrangian, sign = cls(), 1 if isinstance(problem.objective, cp.Minimize) else -1
        lagrangian.weigh(scaled(sign, ONE), problem.objective.expr)
        for constraint in problem.constraints:
            lagrangian.constrain(constraint)
        return lagrangian

    def constrain(self, constraint: cp.Constraint) -> None:
        """Add a constraint's term."""
        if constraint.id in self.multipliers or not constraint.size:
            return
        if kind(constraint) in DERIVED:
            self.fallbacks.append(f"CVXPY defines {kind(constraint)} by other cones")
            for part in definition(constraint):
                self.constrain(part)
            return
        sign, pairs, cone = dual_cone(constraint)
        self.multipliers[constraint.id] = constraint, [y for y, _ in pairs]
        self.domain += cone
        for y, e in pairs:
            self.weigh(scaled(sign, y), e)

    def weigh(self, w: cp.Expression, e: cp.Expression) -> None:
        """Add ``⟨w, e⟩``, where w is a scalar or has the size of e."""
        if not e.size:
            return
        w = compact(w if w.size == 1 else reshaped(w, e.shape))
        if is_fixed(e):
            self._constant(w, e)
        elif isinstance(e, cp.Variable):
            self._variable(w, e)
        elif kind(e) == "indicator":
            for constraint in e.args:
                self.constrain(constraint)
        elif kind(e) == "PartialProblem":
            self._graph(w, e.args[0].objective.expr, e.args[0].constraints)
        elif kind(e) == "perspective":
            self._perspective(w, e)
        elif (pairs := adjoint(e, w)) is not None:
            for weight, arg in pairs:
                self.weigh(weight, arg)
        elif (equal := simplified(e)) is not None:
            self.weigh(w, equal)
        elif found := conjugate(e, w if e.is_atom_convex() else scaled(-1, w)):
            self._conjugate(e, *found)
        else:
            self._fall_back(w, e)

    def _constant(self, w: cp.Expression, c: cp.Expression) -> None:
        for a, part in terms(c):
            value = part.value if isinstance(part, cp.Constant) else 0
            if not is_fixed(w) and not sparse.issparse(value) and np.isinf(a * value).any():
                # An infinite bound is no bound, and so has no multiplier.
                absent = np.broadcast_to(np.isinf(a * value), c.shape)
                self.domain.append((w if absent.all() else spread(w, c.shape)[absent]) == 0)
                a, part = 1, cp.Constant(np.where(absent, 0, a * value))
            self.gain += terms(scaled(a, inner(part, w, c.size)))

    def _variable(self, w: cp.Expression, x: cp.Variable) -> None:
        is_new = x.id not in self.slopes
        self.slopes.setdefault(x.id, (x, []))[1].extend(terms(w))
        for constraint in x.domain if is_new else []:
            self.constrain(constraint)

    def _conjugate(self, atom: cp.Expression, u: cp.Expression, row: Conjugate) -> None:
        self.domain += row.domain
        for a, cost in terms(row.cost):
            self.gain += terms(scaled(-a, inner(u, cost, row.cost.size)))
        for slope, arg in zip(row.slopes, atom.args, strict=False):
            w = times(u, slope)
            self.weigh(gathered(w, atom.shape, arg) if arg.size < slope.size else w, arg)
        if not is_positive(u):  # a weight of zero removes the atom, but CVXPY keeps its domain
            for constraint in domain(atom):
                if constraint.is_dcp():
                    self.constrain(constraint)

    def _perspective(self, w: cp.Expression, atom: cp.Expression) -> None:
        """If ``w f(x) = max ⟨slope, x⟩ + gain``, then ``w s f(x/s) = max ⟨slope, x⟩ + s·gain``.

        CVXPY's conic form would not do: it is wrong for an f that is affine or has several cones.
        """
        s, *variables = atom.args
        of_f = Lagrangian()
        of_f.weigh(w, atom.f)
        self.domain += of_f.domain
        self.fallbacks += of_f.fallbacks
        self.frozen += of_f.frozen
        for x in variables:  # their attributes also hold unscaled
            self._variable(cp.Constant(0.0), x)
        for key, (x, slope) in of_f.slopes.items():
            self.slopes.setdefault(key, (x, []))[1].extend(slope)

        gain = total(of_f.gain)
        if gain.is_affine():
            self.weigh(gain, s)
        else:  # a slope must be affine; as s ≥ 0, the best lower bound on the gain is the gain
            lower_bound = cp.Variable()
            self.domain.append(lower_bound <= gain)
            self.weigh(lower_bound, s)

    def _fall_back(self, w: cp.Expression, atom: cp.Expression) -> None:
        where = "" if is_fixed(w) else " in a constraint or inside another atom"
        self.fallbacks.append(f"the table has no conjugate for this use of {kind(atom)}{where}")
        expression, cones = conic_form(atom)
        kept = {p.id for part in (expression, *cones) for p in parameters_of(part)}
        self.frozen += [p for p in parameters_of(atom) if p.id not in kept]
        self._graph(w, expression, cones)

    def _graph(self, w: cp.Expression, e: cp.Expression, constraints: list[cp.Constraint]) -> None:
        self.weigh(w, e)
        for constraint in constraints:
            self.constrain(constraint)
