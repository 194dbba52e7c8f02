"""The lasso and the fused lasso on a wide design, by Li, Sun and Toh's semismooth Newton method.

A proximal point step adds ``‖β − β₀‖²_M / 2σ`` to a quadratic model of the loss. Given Θ, what is
left is a clustering problem in one column, for the points ``β₀ − σM⁻¹ZᵀΘ``. Newton's method finds
Θ, and its system has one column for each cluster that is not zero, however wide Z is.
"""

import math
from collections.abc import Iterator

import numpy as np
from scipy import sparse

from proxcert.fast._general.context import Context, GroupIterate, GroupStart
from proxcert.fast._general.graphs.fused_prox import FusedProx, Proximal
from proxcert.fast._general.graphs.structure import Side, as_dual
from proxcert.fast._run import Settings
from proxcert.model import SumOfNorms
from proxcert.model.arrays import EPS, Floats, Indices
from proxcert.model.balance import Dual
from proxcert.model.linear.factors import dense_inverse
from proxcert.model.linear.iterative import conjugate_gradients
from proxcert.model.losses import Logistic, Poisson, Squared

# σ, in units of the inverse of a column's curvature. It grows after a step that was easy.
_COLD, _WARM, _GROWTH, _LONGEST = 1.0, 30.0, 3.0, 1e9
_EASY, _MOST_NEWTON_STEPS, _MOST_STEPS = 6, 30, 60
_MOST_TRIALS, _FLAT = 8, 0.3  # of a line search, and the share of its slope that it may leave
_FLATTEST = 1e-8  # of the loss's greatest curvature


class ProximalPoint:
    """A problem with a design, and a graph on its coefficients."""

    sides = ()

    def __init__(self, problem: SumOfNorms, side: Side) -> None:
        self._problem, self._side, model = problem, side, problem.misfit.model
        self._prox = FusedProx(side, problem.misfit.curvature[:, 0])
        # Zᵀ, so that a coefficient's column lies together.
        self._columns = (
            sparse.csr_array(model.matrix.T) if model.dense is None else model.dense.T.copy()
        )
        self._free = self._summed(self._prox.free_labels)

    @staticmethod
    def supports(problem: SumOfNorms, side: Side) -> bool:
        """A tall design is better served by its Gram matrix."""
        (n, p), model = problem.X.shape, problem.misfit.model
        is_wide = p == 1 and model.on == "rows" and n < 2 * problem.shape[0]
        is_smooth = isinstance(problem.loss, Squared | Poisson | Logistic)
        return is_wide and is_smooth and not problem.constraints.exist and FusedProx.supports(side)

    def __call__(
        self, context: Context, lam: float, start: GroupStart, settings: Settings
    ) -> Iterator[GroupIterate]:
        """An iterate whenever an estimate says that the gap has closed, and one at the end."""
        misfit, judge, beta, n_iter = (
            self._problem.misfit,
            context.judge(lam),
            start.primal[:, 0],
            0,
        )
        sigma, fitted = _COLD if start.zeros is None else _WARM, self._columns.T @ beta
        objective, theta = self._objective(lam, beta, fitted), start.theta(self._problem)
        for step in range(_MOST_STEPS, 0, -1):
            slopes, bends = (each[:, 0] for each in misfit.derivatives(fitted[:, None]))
            root = np.sqrt(np.maximum(bends, _FLATTEST * bends.max() * (misfit.weights[:, 0] > 0)))
            scale = 1 / np.where(root > 0, root, np.inf)
            theta = slopes if theta is None else theta.ravel()
            found, theta, count = self._step(
                (beta, lam, sigma), root, slopes * scale - root * fitted, theta * scale
            )
            tried, n_iter = self._columns.T @ found.values, n_iter + count
            # Far from the optimum, the model of another loss may mislead.
            if (new := self._objective(lam, found.values, tried)) <= objective * (1 + 1e-9):
                beta, fitted, objective, sigma = (
                    found.values,
                    tried,
                    new,
                    min(sigma * (_GROWTH if count < _EASY else 1), _LONGEST),
                )
            else:
                sigma /= _GROWTH
            dual, gap = self._balanced(lam, found, theta, root**2, (beta, fitted))
            is_over = step == 1 or n_iter >= settings.max_iter or not math.isfinite(objective)
            if gap <= max(settings.tol, 100 * EPS) * objective or is_over:
                n_iter = min(n_iter, settings.max_iter)
                yield context.judged(judge, beta[:, None], dual, settings.tol, n_iter)
            if is_over:
                return

    def _step(
        self, anchor: tuple[Floats, float, float], root: Floats, shift: Floats, u: Floats
    ) -> tuple[Proximal, Floats, int]:
        """For the loss ``‖root·Zβ + shift‖²/2``, whose residual is u at the solution.

        Gives the prox, ``Θ = root·u``, and the number of Newton steps.
        """
        (beta, lam, sigma), prox, columns = anchor, self._prox, self._columns
        ease = sigma / prox.masses
        points = beta - ease * (columns @ (root * u))
        found = prox(points, sigma * lam)
        for count in range(1, _MOST_NEWTON_STEPS + 1):
            blocks = self._summed(found.labels)
            error = u - shift - root * (blocks.T @ found.centers)
            length = np.linalg.norm((found.values - beta) / np.sqrt(ease))
            if np.linalg.norm(error) <= max(length * (count > 1), 1e-14 * np.linalg.norm(u)):
                break
            change = -_newton_solve(blocks, np.sqrt(sigma / found.masses), root, error)
            pull, fall, share = columns @ (root * change), -float(change @ error), 1.0
            low, high = (
                (0.0, -fall),
                None,
            )  # shares of the step, and the slope there, which only rises
            for _ in range(_MOST_TRIALS):
                found, taken = prox(moved := points - share * ease * pull, sigma * lam), share
                rise = float(change @ (u + share * change - shift) - pull @ found.values)
                if rise <= _FLAT * fall and (not high or rise >= -_FLAT * fall):
                    break
                low, high = ((share, rise), high) if rise < 0 else (low, (share, rise))
                share = low[0] + (high[0] - low[0]) * min(
                    max(low[1] / (low[1] - high[1]), 0.3), 0.7
                )
            u, points = u + taken * change, moved
        return found._replace(flows=found.flows / sigma), root * u, count

    def _balanced(
        self,
        lam: float,
        found: Proximal,
        theta: Floats,
        bends: Floats,
        point: tuple[Floats, Floats],
    ) -> tuple[Dual, float]:
        """A dual point with ``ZᵀΘ + LᵀF = 0``, and about its gap at β and Zβ."""
        misfit, (beta, fitted) = self._problem.misfit, point
        if self._free.shape[0]:  # Θ may not pull on what no edge holds
            free = self._free if isinstance(self._free, np.ndarray) else self._free.toarray()
            theta = theta - bends * (
                np.linalg.lstsq((free * bends) @ free.T, free @ theta)[0] @ free
            )
        flows, load = self._prox.balancing(found.flows, -(self._columns @ theta), lam)
        share = (1 - 4 * EPS) / max(load, 1)
        Theta = (share * theta)[:, None]
        inside = (misfit.mobility * Theta).clip(misfit.least, misfit.most)
        conjugates = misfit.loss._conjugate(inside, misfit.x) + misfit.floor
        lower = -float((misfit.weights * conjugates + Theta * misfit.center).sum())
        dual = as_dual([self._side], [share * flows[:, None]], Theta)
        return dual, self._objective(lam, beta, fitted) - lower

    def _objective(self, lam: float, beta: Floats, fitted: Floats) -> float:
        misfit = self._problem.misfit
        with np.errstate(invalid="ignore"):
            loss = misfit.weights * misfit.values(fitted[:, None] - misfit.center)
        return float(loss.sum(where=misfit.weights > 0)) + lam * self._prox.penalty(beta)

    def _summed(self, labels: Indices) -> "Floats | sparse.csr_array[np.float64]":
        """For each label from 0, the sum of its columns of Z, as a row."""
        members = np.flatnonzero(labels >= 0)
        shape = (labels.max() + 1, len(labels))
        return (
            sparse.csr_array((np.ones(len(members)), (labels[members], members)), shape)
            @ self._columns
        )


def _newton_solve(blocks, scales: Floats, root: Floats, right: Floats) -> Floats:
    """``(I + BᵀB)⁻¹`` of a vector, for ``B = diag(scales)·blocks·diag(root)``, by its smaller side."""
    if not len(scales):
        return right
    if not isinstance(blocks, np.ndarray):
        B = sparse.diags_array(scales) @ blocks @ sparse.diags_array(root)
        diagonal, across = 1 + B.power(2).sum(axis=0), B.T
        return conjugate_gradients(lambda x: x + across @ (B @ x), diagonal, 1e-3)(right)
    blocks *= scales[:, None]
    blocks *= root
    is_flat = len(blocks) < len(right)
    gram = blocks @ blocks.T if is_flat else blocks.T @ blocks
    gram[np.diag_indices(len(gram))] += 1
    solve = dense_inverse(gram)
    return right - solve(blocks @ right) @ blocks if is_flat else solve(right)
