"""Primals and duals in CVXPY, as plainly as on paper: the ground truth for the fast layer."""

from proxcert.reference._cvxpy import Formulation, SolverError
from proxcert.reference.clustering._formulations import (
    cgcc_dual,
    cgcc_primal,
    least_congestion,
    relaxed_dual,
    tcc_difference_primal,
    tcc_dual,
    tcc_primal,
)
from proxcert.reference.clustering._solve import ReferenceSolution, lambda_max, solve, solve_dual

__all__ = [
    "Formulation",
    "ReferenceSolution",
    "SolverError",
    "cgcc_dual",
    "cgcc_primal",
    "lambda_max",
    "least_congestion",
    "relaxed_dual",
    "solve",
    "solve_dual",
    "tcc_difference_primal",
    "tcc_dual",
    "tcc_primal",
]
