"""What a duality gap says about the optimum."""

import math
from functools import cached_property

import numpy as np

from proxcert.fast.clustering._iterate import Iterate
from proxcert.fast.clustering._network import Network
from proxcert.model.arrays import EPS, Floats, Mask

MARGIN = 1e-10  # of each strict inequality, for the rounding of long sums


class Ball:
    """Bounds from ``½‖A − A*‖² + ½‖A(F) − A*‖² ≤ gap``, in the norm weighted by mass.

    Attributes
    ----------
    center, radius
        A* lies within ``√(gap − ¼‖A − A(F)‖²)`` of the midpoint of A and A(F).
    positions, dual_radius
        It also lies within ``√(2·gap)`` of A(F).
    """

    def __init__(self, network: Network, iterate: Iterate) -> None:
        self.network, self.flows = network, iterate.flows
        self.loads = network.loads(self.flows)
        self.positions = network.positions(self.flows)
        self.center = (iterate.centroids + self.positions) / 2

        # Rounding has moved the data, the capacities and A(F) itself by at most this much.
        traffic = network.at_nodes(self.loads * network.capacity) / network.masses
        size = network.size(self.center) + network.size(traffic[:, None])
        self.blur = blur = network.data_error + 16 * EPS * math.sqrt(self.center.shape[1]) * size

        gap = iterate.certificate.gap * (1 + MARGIN)
        apart = max(network.size(iterate.centroids - self.positions) - blur, 0.0)
        self.radius = math.sqrt(gap - apart**2 / 4) + blur
        self.dual_radius = math.sqrt(2 * gap) + blur

    @cached_property
    def differences(self) -> Floats:
        """Each edge's difference z at the centre."""
        return self.network.differences(self.center)

    @cached_property
    def leeway(self) -> Floats:
        """How far each z* can be from that: ``radius · √(1/m_i + 1/m_j)``."""
        mobility, (i, j) = self.network.links[2], self.network.edges.T
        leeway: Floats = self.radius * np.sqrt(mobility.take(i) + mobility.take(j))
        return leeway

    @cached_property
    def clearance(self) -> Floats:
        """A lower bound on each ``‖z*‖₂``."""
        lengths = np.sqrt(np.einsum("ek,ek->e", self.differences, self.differences))
        clearance: Floats = lengths * (1 - MARGIN) - self.leeway
        return clearance

    @property
    def separated(self) -> Mask:
        """The separation rule: these edges are active."""
        return self.clearance > 0

    @property
    def widening(self) -> float:
        """κ, the most that the flows' norm exceeds the Euclidean one by: √p for ℓ1."""
        return math.sqrt(self.center.shape[1]) if self.network.l1 else 1.0
