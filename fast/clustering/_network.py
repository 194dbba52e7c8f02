"""A clustering problem at one λ, as the kernels see it."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from proxcert.fast.clustering._balls import Links, loads
from proxcert.model._arrays import Floats, Indices, kernel
from proxcert.model._solution import Certificate
from proxcert.model.clustering._gap import gap_sums


@dataclass(frozen=True, eq=False)
class Network:
    """Points with masses, and edges with positive capacities. The norm is 2 or ∞.

    Each edge runs from its lower node to its higher.
    """

    points: Floats
    masses: Floats
    edges: Indices
    capacity: Floats
    norm: float
    robust_scale: float
    data_error: float  # how far centring and averaging may have moved the points, by `size`

    @property
    def l1(self) -> bool:
        """Whether flows are bounded in ℓ1, not ℓ2."""
        return self.norm != 2

    @cached_property
    def links(self) -> Links:
        """What a sweep needs."""
        return self.edges, self.capacity, 1 / self.masses

    @property
    def unroll(self) -> tuple[int, ...]:
        """See `unroll`."""
        return unroll(self.points.shape[1])

    def positions(self, flows: Floats) -> Floats:
        """``A(F) = X − M⁻¹CᵀF``."""
        return _positions(self.points, self.masses, self.edges, flows)

    def loads(self, flows: Floats) -> Floats:
        """The share of each edge's capacity that its flow uses."""
        return loads(flows, self.capacity, self.l1)

    def clipped(self, flows: Floats) -> Floats:
        """Scale each flow that is past its capacity back to it."""
        return flows / np.maximum(self.loads(flows), 1)[:, None]

    def differences(self, centroids: Floats) -> Floats:
        """``Z = CA``."""
        return centroids.take(self.edges[:, 0], axis=0) - centroids.take(self.edges[:, 1], axis=0)

    def at_nodes(self, values: Floats, signed: bool = False) -> Floats:
        """Add a number from each edge to both its ends; if ``signed``, this is ``Cᵀ values``."""
        return _at_nodes(len(self.masses), self.edges, values, -1.0 if signed else 1.0)

    def size(self, table: Floats) -> float:
        """``√(Σ_i m_i ‖row_i‖²)``."""
        return math.sqrt(np.einsum("i,ik,ik->", self.masses, table, table))

    def certify(self, centroids: Floats, flows: Floats) -> Certificate:
        """The duality gap."""
        arrays = (self.points, self.masses, self.edges, self.capacity)
        return Certificate(*gap_sums(arrays, self.norm, self.robust_scale, centroids, flows))


def unroll(n_columns: int) -> tuple[int, ...]:
    """Selects kernels compiled for this many columns, where that pays."""
    return (0,) * n_columns if n_columns <= 3 else ()


@kernel
def _positions(points: Floats, masses: Floats, edges: Indices, flows: Floats) -> Floats:
    positions = np.zeros_like(points)
    for e in range(len(edges)):
        for k in range(points.shape[1]):
            positions[edges[e, 0], k] -= flows[e, k]
            positions[edges[e, 1], k] += flows[e, k]
    for i in range(len(points)):
        for k in range(points.shape[1]):
            positions[i, k] = points[i, k] + positions[i, k] / masses[i]
    return positions


@kernel
def _at_nodes(n_nodes: int, edges: Indices, values: Floats, sign: float) -> Floats:
    totals = np.zeros(n_nodes)
    for e in range(len(edges)):
        totals[edges[e, 0]] += values[e]
        totals[edges[e, 1]] += sign * values[e]
    return totals
