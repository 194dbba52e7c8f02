"""Primals and duals in CVXPY, as plainly as on paper: the ground truth for the fast layer."""

from proxcert.reference._certify.certificate import PointCertificate, certify
from proxcert.reference._clustering import (
    cgcc_dual,
    cgcc_primal,
    least_congestion,
    relaxed_dual,
    tcc_difference_primal,
    tcc_dual,
    tcc_primal,
)
from proxcert.reference._clustering_solvers import ReferenceSolution, lambda_max
from proxcert.reference._cvxpy import Formulation, SolverError
from proxcert.reference._duality.dual import Dual, dualize
from proxcert.reference._general import dual, primal
from proxcert.reference._pml import (
    denoise,
    denoising_primal,
    diagonal_prox_primal,
    kernel_low_rank,
    kernel_prox,
    kernel_prox_dual,
    kernel_prox_primal,
    low_rank_dual,
    low_rank_primal,
)
from proxcert.reference._solve import solve, solve_dual

__all__ = [
    "Dual",
    "Formulation",
    "PointCertificate",
    "ReferenceSolution",
    "SolverError",
    "certify",
    "cgcc_dual",
    "cgcc_primal",
    "denoise",
    "denoising_primal",
    "diagonal_prox_primal",
    "dual",
    "dualize",
    "kernel_low_rank",
    "kernel_prox",
    "kernel_prox_dual",
    "kernel_prox_primal",
    "lambda_max",
    "least_congestion",
    "low_rank_dual",
    "low_rank_primal",
    "primal",
    "relaxed_dual",
    "solve",
    "solve_dual",
    "tcc_difference_primal",
    "tcc_dual",
    "tcc_primal",
]
