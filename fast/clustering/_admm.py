"""ADMM on the splitting Z = CA, with a penalty ρ_e for each edge.

A ← (M + CᵀρC)⁻¹ (MX + Cᵀ(ρZ − F))
V ← F + ρ (αCA + (1 − α)Z),    F ← Proj(V),    Z ← (V − F)/ρ
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from proxcert.fast.clustering._balls import admm_step
from proxcert.fast.clustering._iterate import Iterate, Start, judged, settled
from proxcert.fast.clustering._laplacian import Laplacian
from proxcert.fast.clustering._network import Network
from proxcert.model.arrays import Floats
from proxcert.model.partition import averaged, components

_RELAXATION = 1.6  # α
_STIFFNESS = 0.2
_REFACTOR = 4.0  # the change in some ρ_e that is worth a new factor
_FIRST_ROUND, _GROWTH, _LONGEST_ROUND = 5, 1.3, 200  # iterations between looks at the gap


class Splitting:
    """The state of ADMM. ``softness`` r adds ``½ r_e ‖f_e‖²`` to the negated dual."""

    def __init__(
        self, network: Network, laplacian: Laplacian, start: Start, softness: Floats | None = None
    ) -> None:
        self._network, self._laplacian = network, laplacian
        self._softness = np.zeros(len(network.edges)) if softness is None else softness
        self.centroids, self.flows = start.centroids.copy(), start.flows.copy()
        self.differences = network.differences(self.centroids)
        self._penalty: Floats | None = None

    def lengths(self) -> Floats:
        """``‖z_e‖₂``."""
        lengths: Floats = np.sqrt(np.einsum("ek,ek->e", self.differences, self.differences))
        return lengths

    def run(self, count: int, penalty: Floats) -> None:
        """Iterate, with these penalties if they are far enough from the last to refactor."""
        network, old = self._network, self._penalty
        if old is None or np.any((penalty > _REFACTOR * old) | (old > _REFACTOR * penalty)):
            self._inverse = self._laplacian.inverse(network.masses, penalty, rtol=0.03)
            self._penalty = old = penalty
        edges = (network.edges, network.capacity, old, self._softness)
        state = (network.points, network.masses, self.centroids, self.differences, self.flows)
        l1, unroll = network.l1, network.unroll
        # Solving for the change in A keeps its digits, and warm-starts an iterative solve.
        residual = admm_step(edges, l1, state, 0.0, unroll)
        for _ in range(count):
            self.centroids += self._inverse(residual)
            residual = admm_step(edges, l1, state, _RELAXATION, unroll)


class Admm:
    """A `Method` that keeps the elimination order of the largest network it has seen."""

    def __init__(self) -> None:
        self._largest: Laplacian | None = None

    def __call__(
        self, network: Network, start: Start, tol: float, max_iter: int
    ) -> Iterator[Iterate]:
        """Yield the start, then an iterate after each of ever longer rounds."""
        iterate = settled(network, start)
        yield iterate
        splitting = Splitting(network, self.laplacian(network), iterate.start)
        n_iter, length = 0, float(_FIRST_ROUND)
        while n_iter < max_iter:
            count = min(int(length), max_iter - n_iter)
            splitting.run(count, _penalty(network, splitting.lengths(), iterate.certificate.gap))
            n_iter, length = n_iter + count, min(length * _GROWTH, _LONGEST_ROUND)
            fused = splitting.lengths() == 0
            clusters = components(len(network.points), network.edges, fused)
            centroids = averaged(splitting.centroids, network.masses, clusters)
            iterate = replace(judged(network, [centroids], splitting.flows), n_iter=n_iter)
            yield iterate

    def laplacian(self, network: Network) -> Laplacian:
        """The linear solver for these edges."""
        if self._largest and self._largest.edges is network.edges:
            return self._largest
        laplacian = Laplacian(network)
        if not self._largest or len(network.edges) > len(self._largest.edges):
            self._largest = laplacian
        return laplacian


def _penalty(network: Network, lengths: Floats, gap: float) -> Floats:
    """``ρ_e ∝ c_e / (‖z_e‖ + ε)``, the edge's curvature, where ε is a point's typical error."""
    total = float(network.masses.sum())
    error = math.sqrt(gap / total / 2) + 1e-100
    # Past the upper limit the whole network is rigid already, and ρ would only magnify rounding.
    rigid = 100 * total * len(network.masses)
    return np.clip(_STIFFNESS * network.capacity / (lengths + error), 1e-300, rigid)
