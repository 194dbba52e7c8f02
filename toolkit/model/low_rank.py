"""Kernel low-rank representation and its gap.

    primal  min ‖Z‖_* + Σ_i c_i ‖S(e_i − z_i)‖,    K = SᵀS,  c_i = λ ω_i
    dual    max tr(U)  over  U = SᵀR  with  ‖U‖₂ ≤ 1  and  ‖r_i‖ ≤ c_i

The optimal Z lies in the range of K, so it is held as ``J = GᵀZ``, of shape (rank, n).
"""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from proxcert.model.arrays import EPS, Floats, frozen
from proxcert.model.kernel import Kernel
from proxcert.model.solution import Solution
from proxcert.model.validation import as_lam, as_nonnegative


def as_capacities(kernel: Kernel, lam: float, weights: ArrayLike | None) -> Floats:
    """``c = λω``, of shape (n,)."""
    shape = (kernel.n_points,)
    lam = as_lam(lam)
    return lam * (np.ones(shape) if weights is None else as_nonnegative(weights, "weights", shape))


class LowRankSolution(Solution):
    """A `Solution` whose n×n ``primal`` Z and ``dual`` U are formed only when asked for.

    Attributes
    ----------
    kernel : Kernel
    coordinates : ndarray of shape (rank, n)
        ``Z = kernel.basis @ coordinates``.
    dual_coordinates : ndarray of shape (rank, n)
        The feasible ``U = kernel.basis @ dual_coordinates``.
    """

    kernel: Kernel
    coordinates: Floats
    dual_coordinates: Floats

    def __init__(
        self,
        kernel: Kernel,
        capacity: Floats,
        points: tuple[Floats, Floats],
        tol: float,
        n_iter: int,
    ) -> None:
        """Judge any ``points`` J and R, once R is scaled to be feasible."""
        (J, R), scales, basis = points, kernel.scales[:, None], kernel.basis
        sizes = np.linalg.norm(R, axis=0)
        dual = (
            scales * R * np.divide(capacity, sizes, out=np.ones(len(sizes)), where=sizes > capacity)
        )
        dual /= np.linalg.svdvals(dual).max(initial=1)
        misfit = capacity @ np.linalg.norm(scales * (basis.T - J), axis=0)
        objective = float(np.linalg.svdvals(J).sum() + misfit)
        rounding = (8 + kernel.rank) * EPS * objective
        gap = max(objective - float(np.vdot(dual, basis.T)), 0.0)
        self.__setstate__(
            {
                "kernel": kernel,
                "coordinates": J.copy(),
                "dual_coordinates": dual,
                "objective": objective,
                "gap": gap + rounding,
                "converged": gap + rounding <= tol * objective or gap <= rounding,
                "n_iter": n_iter,
                "history": np.empty((0, 2)),
            }
        )

    @cached_property
    def primal(self) -> Floats:
        """Z: column i represents point i by the others."""
        return frozen(self.kernel.basis @ self.coordinates)

    @cached_property
    def dual(self) -> Floats:
        """U."""
        return frozen(self.kernel.basis @ self.dual_coordinates)
