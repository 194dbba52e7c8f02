"""Restate a problem in units where a conic solver's tolerances mean something."""

import numpy as np

from proxcert.model.arrays import Floats
from proxcert.model.clustering import ClusteringProblem
from proxcert.model.graph import Graph


class Scaling:
    """The same problem at λ = 1, without absent edges, on centred data of size 1.

    Parameters
    ----------
    problem : ClusteringProblem
        Some edge must join two different points.
    capacity : ndarray of shape (m,)
    objective : float
        Masses and capacities are scaled so that this objective becomes n.
    """

    def __init__(self, problem: ClusteringProblem, capacity: Floats, objective: float) -> None:
        self._problem, self._present = problem, capacity > 0
        n = len(problem.X)
        self.length = float(np.abs(problem.centered).max())
        self.force = objective / n / self.length
        # Capacity far beyond the pull of all the data only hurts the conditioning. Answers are
        # judged on the user's problem, so the cap cannot make a wrong one pass.
        capacity = np.minimum(capacity, 10 * (problem.sample_weight @ abs(problem.centered)).sum())
        self.scaled = ClusteringProblem(
            problem.centered / self.length,
            Graph(n, problem.graph.edges[self._present], capacity[self._present] / self.force),
            problem.norm,
            problem.sample_weight * (self.length / self.force),
        )

    def invert(self, centroids: Floats, flows: Floats) -> tuple[Floats, Floats]:
        """Centroids and flows in the user's units."""
        problem = self._problem
        all_flows = np.zeros((problem.graph.n_edges, problem.X.shape[1]))
        all_flows[self._present] = self.force * flows
        return problem.X + self.length * (centroids - self.scaled.X), all_flows
