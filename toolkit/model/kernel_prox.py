"""The kernel prox, ``min_p √(pᵀKp) + τ/2 ‖p − c‖²`` for each column c, and its gap.

Its dual is ``max ⟨u, c⟩ − ‖u‖²/2τ`` over ``u = Sᵀr`` with ``‖r‖ ≤ 1``, where ``K = SᵀS``.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from proxcert.model.arrays import EPS, Floats
from proxcert.model.jit import kernel
from proxcert.model.kernel import Kernel, as_kernel
from proxcert.model.solution import Certificate
from proxcert.model.validation import as_finite, refuse


def as_prox_inputs(
    K: Kernel | ArrayLike, C: ArrayLike, tau: ArrayLike
) -> tuple[Kernel, Floats, Floats]:
    """The kernel, C of shape (n, k), and τ of shape (k,)."""
    columns, taus = as_finite(C, "C", copy=False), as_finite(tau, "tau")
    refuse(taus <= 0, taus, "tau", "must be positive")
    factored = as_kernel(K)
    if columns.ndim not in (1, 2) or len(columns) != factored.n_points:
        n = factored.n_points
        raise ValueError(f"C must have shape ({n}, k) or ({n},) to match K, not {columns.shape}")
    columns = columns[:, None] if columns.ndim == 1 else columns
    if taus.shape not in ((), columns.shape[1:]):
        raise ValueError(
            f"tau must be a scalar or have shape {columns.shape[1:]}, not {taus.shape}"
        )
    return factored, columns, np.full(columns.shape[1], taus)


def prox_certificate(
    scales: Floats, tau: Floats, coordinates: tuple[Floats, Floats, Floats], outside: float = 0.0
) -> Certificate:
    """The gap ``Σ ‖Sp‖ − ⟨r, Sp⟩ + τ/2 ‖p − c + Sᵀr/τ‖²``, in the kernel's eigenbasis.

    ``coordinates`` holds ``CᵀG``, ``PᵀG`` and the rows r, each (k, rank); an r longer than 1 is
    scaled back. ``outside`` is ``Σ τ/2 ‖p − c‖²`` outside the kernel's range.
    """
    objective, gap, rounding = _sums(scales, tau, *coordinates)
    objective, gap = objective + outside, gap + outside
    return Certificate(objective, gap + rounding, max(gap - rounding, 0.0), objective)


@kernel
def _sums(
    scales: Floats, tau: Floats, data: Floats, primal: Floats, dual: Floats
) -> tuple[float, float, float]:
    objective = gap = rounding = 0.0
    for j in range(len(tau)):
        length = size = inner = moved = 0.0
        for i in range(len(scales)):
            z = scales[i] * primal[j, i]
            length, size, inner = length + z * z, size + dual[j, i] ** 2, inner + z * dual[j, i]
            moved += (primal[j, i] - data[j, i]) ** 2
        length, shrink = math.sqrt(length), 1 / max(math.sqrt(size), 1.0)
        missed = reach = 0.0
        pull = shrink / tau[j]
        for i in range(len(scales)):
            missed += (primal[j, i] - data[j, i] + pull * scales[i] * dual[j, i]) ** 2
            reach += data[j, i] ** 2
        objective += length + tau[j] * moved / 2
        gap += max(length - shrink * inner, 0.0) + tau[j] * missed / 2
        # Going to and from the eigenbasis moves p by about this much.
        blur = (8 + math.sqrt(len(scales))) * EPS * math.sqrt(reach)
        rounding += (2 * scales[0] + tau[j] * blur) * blur if blur else 0.0
    return objective, gap, rounding
