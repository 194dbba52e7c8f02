"""Kernel low-rank representation, by ADMM on the kernel prox."""

import numpy as np
from numpy.typing import ArrayLike

from proxcert.fast._progress import progress_bar
from proxcert.fast.pml._prox import diagonal_prox
from proxcert.model.arrays import Floats
from proxcert.model.kernel import Kernel, as_kernel
from proxcert.model.low_rank import LowRankSolution, as_capacities
from proxcert.model.solution import warn_if_unconverged
from proxcert.model.validation import as_count, as_tol

_RELAXATION = 1.6
_ROUND = 10  # steps between looks at the gap
_ADAPTIVE_ROUNDS = 100  # a penalty that stops changing guarantees convergence


def kernel_low_rank(
    K: Kernel | ArrayLike,
    lam: float,
    weights: ArrayLike | None = None,
    tol: float = 1e-6,
    *,
    max_iter: int = 20_000,
    progress: bool = True,
) -> LowRankSolution:
    """Solve ``min_Z ‖Z‖_* + λ Σ_i ω_i √(p_iᵀKp_i)``, where ``P = I − Z``.

    All work is in the kernel's range, at O(n·rank²) a step.

    Parameters
    ----------
    K : Kernel, or array_like of shape (n, n)
    lam : float
    weights : array_like of shape (n,), optional
        The non-negative ω; 1 by default.
    tol : float
        Stop at ``gap ≤ tol · objective``.
    max_iter : int
        Running out gives ``converged=False`` and a warning.
    progress : bool
        Show progress on standard error once the run has taken three seconds.
    """
    kernel, tol, max_iter = as_kernel(K), as_tol(tol), as_count(max_iter, "max_iter")
    capacity, scales, identity = as_capacities(kernel, lam, weights), kernel.scales, kernel.basis
    if not (kernel.rank and capacity.any()):
        zeros = np.zeros(identity.T.shape)
        return LowRankSolution(kernel, capacity, (zeros, zeros), tol, 0)

    # Split I = Z + P. Every table has a row for each point and a column for each eigenvector.
    misfit, multiplier = identity.copy(), np.zeros(identity.shape)
    penalty, softness = 1.0, 1 / np.maximum(capacity, 1e-30 * capacity.max())
    with progress_bar(progress, "kernel_low_rank", "steps") as bar:
        for n_iter in range(1, max_iter + 1):
            fit = _shrink_spectrum(identity - misfit + multiplier / penalty, 1 / penalty)
            relaxed = _RELAXATION * fit + (1 - _RELAXATION) * (identity - misfit)
            before, target = misfit, identity - relaxed + multiplier / penalty
            misfit, forces, _ = diagonal_prox(scales, target, penalty * softness)
            forces *= capacity[:, None]
            multiplier = forces * scales
            if n_iter % _ROUND and n_iter < max_iter:
                continue
            # One of these has exactly low rank, and the other fits some points exactly.
            solution = min(
                (
                    LowRankSolution(kernel, capacity, (J.T, forces.T), tol, n_iter)
                    for J in (fit, identity - misfit)
                ),
                key=lambda each: each.gap,
            )
            if solution.converged:
                return solution
            bar.update(_ROUND)
            if n_iter <= _ROUND * _ADAPTIVE_ROUNDS:
                penalty *= _imbalance(identity - fit - misfit, penalty * (misfit - before))
    warn_if_unconverged(solution, tol)
    return solution


def _shrink_spectrum(table: Floats, threshold: float) -> Floats:
    """The prox of the nuclear norm, for a tall table, from its small Gram matrix."""
    squares, vectors = np.linalg.eigh(table.T @ table)
    large = squares > threshold**2
    vectors = vectors[:, large]
    shrunk: Floats = (table @ vectors) * (1 - threshold / np.sqrt(squares[large])) @ vectors.T
    return shrunk


def _imbalance(primal_residual: Floats, dual_residual: Floats) -> float:
    """The factor on the penalty that evens out the two residuals."""
    primal, dual = np.linalg.norm(primal_residual), np.linalg.norm(dual_residual)
    return 2.0 if primal > 2 * dual else 0.5 if dual > 2 * primal else 1.0
