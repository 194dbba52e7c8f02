"""Dual cones, and CVXPY's own conic form of whatever has no conjugate in the table."""

from functools import cache
from importlib import import_module
from typing import Any

import cvxpy as cp
import numpy as np

from proxcert.reference._duality.algebra import kind, spread
from proxcert.reference._duality.conjugates import multiplier
from proxcert.reference._duality.internals import relying_on_internals

# The sign of a constraint's term in the Lagrangian, as in CVXPY's dual values. A cone has −1.
_SIGNS = {"Equality": 1, "Zero": 1, "Inequality": 1, "NonPos": 1, "NonNeg": -1}
DERIVED = ("RelEntrConeQuad", "OpRelEntrConeQuad", "SvecPSD")


def dual_cone(
    constraint: cp.Constraint,
) -> tuple[int, list[tuple[cp.Variable, cp.Expression]], list[cp.Constraint]]:
    """A sign, each multiplier with the expression that it weighs, and the multipliers' cone."""
    name = kind(constraint)
    if name in _SIGNS:
        y = multiplier(constraint.shape)
        return (
            _SIGNS[name],
            [(y, constraint.expr)],
            [] if name in ("Equality", "Zero") else [y >= 0],
        )
    ys = [multiplier(arg.shape, symmetric=name == "PSD") for arg in constraint.args]
    shaped = [spread(y, arg.shape) for y, arg in zip(ys, constraint.args, strict=True)]
    return -1, list(zip(ys, constraint.args, strict=True)), [_in_dual_cone(constraint, shaped)]


def _in_dual_cone(constraint: cp.Constraint, ys: list[cp.Expression]) -> cp.Constraint:
    """The constraint that the multipliers of a cone's arguments lie in its dual cone."""
    match kind(constraint), ys:
        case "PSD", [Y]:
            return Y >> 0
        case "SOC", [t, Y]:
            return cp.SOC(t, Y, constraint.axis)
        case "RSOC", [t, u, Y]:
            return cp.RSOC(t, u, Y, constraint.axis)
        case "ExpCone", [u, v, w]:
            return cp.ExpCone(-v, -u, np.e * w)
        case "PowCone3D" | "PowCone3DApprox", [u, v, w]:
            alpha = spread(constraint.alpha, u.shape)
            return cp.PowCone3D(u / alpha, v / (1 - alpha), w, alpha)
        case "PowConeND", [W, z]:
            return cp.PowConeND(W / constraint.alpha, z, constraint.alpha, constraint.axis)
    raise ValueError(f"the dual cone of {kind(constraint)} is not known, so it cannot be dualized")


def conic_form(atom: cp.Expression) -> tuple[cp.Expression, list[cp.Constraint]]:
    """An affine expression and constraints, whose best value is the atom's."""
    args, graphs = [], []
    for arg in atom.args:
        if not arg.is_affine():  # DCP makes the atom monotone in it, so a bound will do
            bound = cp.Variable(arg.shape)
            graphs.append(arg <= bound if arg.is_convex() else arg >= bound)
            arg = bound
        args.append(arg)
    with relying_on_internals(f"dualizing this use of {kind(atom)}"):
        reduction = _reduction()
        if type(atom) not in reduction.cone_canon_methods:
            raise ValueError(f"CVXPY has no conic form of {kind(atom)}, so it cannot be dualized")
        expression, cones = reduction.canonicalize_expr(atom, args, False)
    return expression, graphs + cones


@cache
def _reduction() -> Any:
    """The reduction to cones that CVXPY runs for SCS. Some atoms need to know the solver."""
    from cvxpy.reductions import Dcp2Cone

    chain = cp.Problem(cp.Minimize(cp.exp(cp.Variable()))).get_problem_data(cp.SCS)[1]
    return chain.get(Dcp2Cone)


def definition(constraint: cp.Constraint) -> list[cp.Constraint]:
    """The constraints by which CVXPY defines one of the `DERIVED` cones."""
    with relying_on_internals(f"dualizing the cone {kind(constraint)}"):
        return _definition(constraint)


def _definition(constraint: cp.Constraint) -> list[cp.Constraint]:
    if kind(constraint) == "SvecPSD":  # SCS's triangles, scaled by √2 off the diagonal
        n = constraint.cone_sizes()[0]
        (i, j), places = np.triu_indices(n), np.zeros((n, n), int)
        places[i, j] = places[j, i] = range(len(i))
        scales = np.where(np.eye(n), 1, np.sqrt(0.5))
        starts = range(0, constraint.size, len(i))
        return [cp.multiply(scales, constraint.expr[start + places]) >> 0 for start in starts]
    try:
        reduction = import_module("cvxpy.reductions.cone2cone.approx").ApproxCone2Cone()
    except ModuleNotFoundError:  # its name in CVXPY 1.7
        reduction = import_module("cvxpy.reductions.cone2cone.approximations").QuadApprox()
    return list(reduction.apply(cp.Problem(cp.Minimize(0), [constraint]))[0].constraints)
