"""The least λ at which every component is one cluster."""

import warnings
from dataclasses import replace

import numpy as np

from proxcert.fast._grids import MAX_ITER, rescaled
from proxcert.fast._progress import progress_bar
from proxcert.fast.clustering._forests import rooted, route
from proxcert.fast.clustering._iterate import Start
from proxcert.fast.clustering._layout import Layout
from proxcert.fast.clustering._multilevel import multilevel
from proxcert.model.arrays import Floats
from proxcert.model.clustering import ClusteringProblem
from proxcert.model.partition import centered, components, spanning_forest
from proxcert.model.solution import ConvergenceWarning
from proxcert.model.validation import as_count, as_tol

# Sizes of the A that is added to the data. Large ones keep the solve well conditioned, and small
# ones tell nearly tied cuts apart.
_NUDGES = (1e-2, 1e-4, 1e-6, 1e-8)


def lambda_max(
    problem: ClusteringProblem,
    tol: float = 1e-7,
    *,
    max_iter: int = MAX_ITER,
    progress: bool = True,
) -> float:
    """The least λ at which each connected component is one cluster.

    ``λ_max = min_F max_e ‖f_e‖_q̄ / w_e`` subject to ``CᵀF = M X̃``. On a forest there is one such
    flow. With cycles, any such flow bounds λ_max from above, and any A bounds it from below by
    ``⟨M X̃, A⟩ / Σ_e w_e ‖(CA)_e‖_q``.

    Parameters
    ----------
    problem : ClusteringProblem
    tol : float
        Stop when the two bounds agree to this relative accuracy.
    max_iter : int
        The most sweeps over the graph. Running out gives a warning that quotes both bounds.
    progress : bool
        Show progress on standard error once the run has taken three seconds.

    Returns
    -------
    float
        The upper bound, so everything is fused there.
    """
    tol, max_iter = as_tol(tol), as_count(max_iter, "max_iter")
    layout = Layout(problem)
    bounds = Bounds(layout)
    if problem.graph.is_forest or bounds.upper == 0:
        return bounds.upper

    # Proximal steps on the lower bound: A ← the solution for data X̃ + A, at λ = that bound. A
    # fixed point has CᵀF = M X̃. Without the nudge, A would shrink to 0 and lose its digits.
    flows, n_sweeps, stalls = layout.cold_start().flows, 0, 0
    with progress_bar(progress, "lambda_max", "sweeps") as bar:
        while bounds.upper > bounds.lower * (1 + tol) and n_sweeps < max_iter:
            lam, width = bounds.lower, 1 - bounds.lower / bounds.upper
            nudge = _NUDGES[stalls % len(_NUDGES)]
            network = replace(layout.network(lam), points=bounds.nudged(nudge))
            accuracy, patience = (nudge * width) ** 2 / 100, 10 * 1.25**stalls
            for iterate in multilevel(
                network, Start(network.points, flows), accuracy, max_iter - n_sweeps
            ):
                bounds.raise_lower(iterate.centroids)
                if iterate.n_iter >= patience:
                    break
            bounds.cut_upper(iterate.flows, lam)
            stalls += 1 - bounds.lower / bounds.upper > width / 2 and bounds.lower < 1.1 * lam
            flows = rescaled(iterate.flows, lam, bounds.lower)
            n_sweeps += iterate.n_iter
            bar.update(iterate.n_iter)
    if bounds.upper > bounds.lower * (1 + tol):
        warnings.warn(
            f"stopped after {n_sweeps} iterations with lambda_max between {bounds.lower:.9g} and "
            f"{bounds.upper:.9g}, a gap of {bounds.upper - bounds.lower:.3g}; "
            "raise max_iter or tol",
            ConvergenceWarning,
            stacklevel=2,
        )
    return bounds.upper


class Bounds:
    """The best bounds on λ_max so far; at first, those of X̃ and of the heaviest spanning tree."""

    def __init__(self, layout: Layout) -> None:
        unit = layout.network(1.0)
        self._parts = components(len(unit.points), unit.edges, unit.capacity > 0)
        self._unit = replace(unit, points=centered(unit.points, unit.masses, self._parts))
        self._witness = self._unit.points
        self.lower, self.upper = 0.0, np.inf
        self.raise_lower(self._witness)
        self.cut_upper(layout.cold_start().flows, 1.0)

    def nudged(self, size: float) -> Floats:
        """X̃ plus the A that gave the lower bound, at ``size`` times that of its component."""
        points, witness = self._unit.points, self._witness
        scale = np.abs(points[witness.any(axis=1)]).max() / np.abs(witness).max()
        nudged: Floats = points + size * scale * witness
        return nudged

    def raise_lower(self, centroids: Floats) -> None:
        """Try ``⟨M X̃, A⟩ / Σ w_e ‖z_e‖_q``, on each component, as the lower bound."""
        unit, parts = self._unit, self._parts
        centroids = centered(centroids, unit.masses, parts)
        steps = np.linalg.norm(unit.differences(centroids), unit.norm, axis=1)
        variation = np.bincount(parts[unit.edges[:, 0]], unit.capacity * steps)
        gain = np.bincount(parts, unit.masses * np.einsum("ik,ik->i", unit.points, centroids))
        bounds = gain / np.where(variation > 0, variation, np.inf)
        # The bound is flat at its top: A still improves when the bound no longer shows it.
        if bounds.size and bounds.max() >= self.lower * (1 - 1e-12):
            self.lower = max(float(bounds.max()), self.lower)
            self._witness = centroids * (parts == bounds.argmax())[:, None]

    def cut_upper(self, flows: Floats, lam: float) -> None:
        """Complete ``flows`` to ``CᵀF = M X̃`` on the edges with most room at ``lam``; try that."""
        unit, n = self._unit, len(self._parts)
        room = unit.capacity * (lam * (1 + 1e-6) - unit.loads(flows))
        tree = spanning_forest(n, unit.edges, np.argsort(-room, kind="stable"))
        surplus = centered(unit.positions(flows), unit.masses, self._parts) * unit.masses[:, None]
        flows = flows.copy()
        route(rooted(n, unit.edges, tree), unit.edges, surplus, flows)
        self.upper = min(self.upper, float(unit.loads(flows).max(initial=0)))
