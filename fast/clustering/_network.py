"""A clustering problem at one λ, as the kernels see it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from proxcert.fast.clustering._balls import Links, loads
from proxcert.fast.clustering._bands import Bands
from proxcert.model.arrays import Floats, Indices
from proxcert.model.gap import duality_gap
from proxcert.model.jit import kernel, unroll
from proxcert.model.solution import Certificate

LEAST_CAPACITY = 1e-290  # keeps 1/c finite; `Layout.flows_out` scales such flows back

_Result = TypeVar("_Result")


@dataclass(frozen=True, eq=False)
class Wiring:
    """Nodes with masses, and edges with positive capacities. The norm is 2 or ∞.

    Each edge runs from its lower node to its higher. ``bands`` hold only for these very edges.
    """

    masses: Floats
    edges: Indices
    capacity: Floats
    norm: float
    bands: Bands | None

    @property
    def l1(self) -> bool:
        """Whether flows are bounded in ℓ1, not ℓ2."""
        return self.norm != 2

    @cached_property
    def links(self) -> Links:
        """What a sweep needs."""
        return self.edges, self.capacity, 1 / self.masses

    def over_edges(self, function: Callable[[slice], _Result]) -> list[_Result]:
        """See `Bands.over_edges`."""
        return self.bands.over_edges(function) if self.bands else [function(slice(None))]

    def displacements(self, flows: Floats) -> Floats:
        """``M⁻¹CᵀF``."""
        total, columns = np.zeros((len(self.masses), flows.shape[1])), unroll(flows.shape[1])
        self.over_edges(lambda span: _add_outflow(self.edges[span], flows[span], total, columns))
        total /= self.masses[:, None]
        return total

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


@dataclass(frozen=True, eq=False)
class Network(Wiring):
    """A `Wiring` with a point at each node."""

    points: Floats
    robust_scale: float
    data_error: float  # how far centring and averaging may have moved the points, by `size`

    @property
    def unroll(self) -> tuple[int, ...]:
        """See `unroll`."""
        return unroll(self.points.shape[1])

    def positions(self, flows: Floats) -> Floats:
        """``A(F) = X − M⁻¹CᵀF``."""
        return self.points - self.displacements(flows)

    def certify(self, centroids: Floats, flows: Floats) -> Certificate:
        """The duality gap."""
        arrays = (self.points, self.masses, self.edges, self.capacity)
        return duality_gap(arrays, self.norm, self.robust_scale, centroids, flows, self.over_edges)


@kernel
def _add_outflow(edges: Indices, flows: Floats, total: Floats, unroll: tuple[int, ...]) -> None:
    p = len(unroll) if len(unroll) else flows.shape[1]
    for e in range(len(edges)):
        i, j = edges[e, 0], edges[e, 1]
        for k in range(p):
            total[i, k] += flows[e, k]
        for k in range(p):
            total[j, k] -= flows[e, k]


@kernel
def _at_nodes(n_nodes: int, edges: Indices, values: Floats, sign: float) -> Floats:
    totals = np.zeros(n_nodes)
    for e in range(len(edges)):
        totals[edges[e, 0]] += values[e]
        totals[edges[e, 1]] += sign * values[e]
    return totals
