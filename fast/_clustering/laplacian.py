"""Linear solves with ``M + Cᵀ diag(k) C``: by a sparse factor, or iteratively if it fills in."""

import math

from scipy import sparse

from proxcert.fast._clustering.elimination import factor, pattern, substitute
from proxcert.fast._clustering.network import Network
from proxcert.fast._linalg import Inverse, conjugate_gradients
from proxcert.model.arrays import Floats
from proxcert.model.jit import unroll

_WORK_PER_ENTRY = 3_000  # of the flows; a factor that costs more loses to conjugate gradients
MOST_WORK = 2e9


class Laplacian:
    """The part of the work that depends only on the edges, done once."""

    def __init__(self, network: Network, budget: float | None = None) -> None:
        self.edges = network.edges
        budget = budget or min(
            _WORK_PER_ENTRY * len(self.edges) * network.points.shape[1], MOST_WORK
        )
        self._pattern = pattern(len(network.points), self.edges, budget)

    @property
    def fill(self) -> float:
        """The factor's entries for each edge: 1 on a tree, and infinite if solves are iterative."""
        return (
            math.inf if self._pattern is None else len(self._pattern.rows) / max(len(self.edges), 1)
        )

    def inverse(self, masses: Floats, conductance: Floats, rtol: float) -> Inverse:
        """A solver for (n, k) right-hand sides; if iterative, to the relative residual ``rtol``."""
        if (found := self._pattern) is None:
            return self._iterative(masses, conductance, rtol)
        shares, pivots = factor(found, masses, conductance)
        return lambda right: substitute(found, shares, pivots, right, unroll(right.shape[1]))

    def _iterative(self, masses: Floats, conductance: Floats, rtol: float) -> Inverse:
        n, (i, j) = len(masses), self.edges.T
        half = sparse.csr_array((conductance, (i, j)), shape=(n, n))
        adjacency = half + half.T
        diagonal = (masses + adjacency.sum(axis=1))[:, None]
        return conjugate_gradients(lambda x: diagonal * x - adjacency @ x, diagonal, rtol)
