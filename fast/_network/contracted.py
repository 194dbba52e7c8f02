"""A contracted network that certifies its centroids for the whole problem.

For centroids that are constant on each group S, the whole objective is the contracted one plus

    K = ½ Σ_S Σ_{i∈S} m_i ‖x_i − x̄_S‖²

If the groups are fused at the optimum, the two problems thus have the same optimum but for K, and a
gap of the contracted problem is a gap of the whole one. Contraction rounds the points, masses and
capacities, so the gap is widened by `rounding_allowance`. See "Paths on what is left" and
"Rounding" in docs/screening.md.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from proxcert._numerics.arrays import Floats, Indices
from proxcert._numerics.floors import LARGEST_SQUARABLE
from proxcert._numerics.rounding import gamma
from proxcert.fast._network.contraction import Coarsening
from proxcert.fast._network.network import LEAST_CAPACITY, Network
from proxcert.fast._network.presolve import Presolve
from proxcert.model import ClusteringProblem
from proxcert.model.core.solution import Certificate
from proxcert.model.graphs.partition import means, spreads, totals


def contract(fine: Network, groups: Indices) -> tuple[Network, Coarsening]:
    """Make each group one node, at its mean, and add the means' rounding to ``data_error``."""
    coarsening = Coarsening(fine, groups, fine.points.shape[1])
    graph = coarsening.coarse
    points = means(fine.points, fine.masses, groups)
    depths = totals(fine.depths, groups)
    # A mean rounds in its sum of offsets from one member, and once more as that member is added.
    sum_errors = (4 * depths + 4) * spreads(fine.points, fine.masses, groups) / graph.masses
    mean_error = gamma(1) * (graph.size(sum_errors[:, None]) + graph.size(points))
    coarse = Network(
        *graph.fields,
        points=points,
        robust_scale=fine.robust_scale,
        data_error=fine.data_error + mean_error,
        summands=depths,
    )
    return coarse, coarsening


@dataclass(frozen=True, eq=False)
class Contracted(Network):
    """A presolved network with some groups of nodes merged, and the constant that this leaves out.

    Its certificates' ``objective`` bounds that of the user's problem from above, at the centroids
    that `Presolve.clusters_out` gives. If the groups are fused at the optimum, ``gap`` holds for
    the user's problem too. Neither allows for capacities that were raised to `LEAST_CAPACITY`, so
    check `supports` first. ``point_gap`` remains this network's own.

    Attributes
    ----------
    offset : float
        The most that the presolve moved an entry of X.
    rounding : float
        The relative error of any mass or capacity.
    constant, constant_error : float
        K, and a bound on its error.
    robust_constant : float
        K with every distance capped, as in `Certificate.robust_objective`.
    """

    offset: float = 0.0
    rounding: float = 0.0
    constant: float = 0.0
    constant_error: float = 0.0
    robust_constant: float = 0.0

    @staticmethod
    def supports(problem: ClusteringProblem, lambdas: Floats) -> bool:
        """Whether some λ are positive, and at those no capacity is raised and no sum overflows."""
        positive = lambdas[lambdas > 0]
        if not positive.size:
            return False
        weights = problem.graph.weights
        least_capacity = float(positive.min(initial=1) * weights.min(initial=1, where=weights > 0))
        most_capacity = float(positive.max(initial=1)) * float(weights.max(initial=0))
        return least_capacity > LEAST_CAPACITY and most_capacity < LARGEST_SQUARABLE

    @classmethod
    def of(cls, presolve: Presolve) -> Self:
        """The network at λ = 1, with nothing merged yet."""
        unit = presolve.network(1.0)
        is_moved = unit.data_error != 0
        return cls(
            *unit.fields,
            points=unit.points,
            robust_scale=unit.robust_scale,
            data_error=unit.data_error,
            summands=unit.depths,
            offset=float(np.abs(presolve.problem.X).max()) if is_moved else 0.0,
        )

    def merged(self, groups: Indices) -> tuple[Self, Coarsening]:
        """The network that has each of these groups of nodes as one node."""
        coarse, coarsening = contract(self, groups)
        moves = self.points - coarse.points.take(groups, axis=0)
        squares = np.einsum("ik,ik->i", moves, moves)
        capped_squares = np.minimum(squares, self.robust_scale**2)
        added = float(np.einsum("i,i->", self.masses, squares)) / 2
        robust_added = float(np.einsum("i,i->", self.masses, capped_squares)) / 2

        rounding = gamma(float(coarse.depths.max(initial=0)) + 4)
        added_error = rounding_allowance(added, rounding + gamma(moves.size + 4), coarse.data_error)
        constant = self.constant + added
        merged = type(self)(
            *coarse.fields,
            points=coarse.points,
            robust_scale=coarse.robust_scale,
            data_error=coarse.data_error,
            summands=coarse.depths,
            offset=self.offset,
            rounding=rounding,
            constant=constant,
            constant_error=self.constant_error + added_error + gamma(2) * constant,
            robust_constant=self.robust_constant + robust_added,
        )
        return merged, coarsening

    def certify(self, centroids: Floats, flows: Floats) -> Certificate:
        """The objective and the gap of the user's problem, on the terms that the class states."""
        coarse = super().certify(centroids, flows)
        point_error = self.data_error
        penalty_error = 0.0
        if self.offset:
            # Centroids round once more on their way out. Equal ones round alike, so only the active
            # edges can stretch. Undoing a turn doubles the error, and rounds too.
            largest_entry = self.offset + np.abs(centroids).max(initial=0)
            move = gamma(1) * largest_entry * max(flows.shape[1], 4)
            point_error += move * math.sqrt(self.masses.sum())
            is_active = self.differences(centroids).any(axis=1)
            penalty_error = 4 * move * float(self.capacity @ is_active)
        coarse_error = (
            rounding_allowance(coarse.objective, self.rounding, point_error) + penalty_error
        )

        objective = coarse.objective + self.constant
        error = coarse_error + self.constant_error + gamma(1) * objective
        robust_objective = coarse.robust_objective + self.robust_constant
        return Certificate._rounded_up(
            objective, error, coarse.gap, coarse.reducible_gap, robust_objective
        )


def rounding_allowance(objective: float, rounding: float, point_error: float) -> float:
    """How far an objective of at most this size, or its minimum, can be from the exact one.

    Its masses and capacities have the relative error ``rounding``. Its points are within
    ``point_error`` = β of the exact ones, which moves the root of the objective by at most β/√2.
    """
    return 2 * (rounding * objective + point_error * (math.sqrt(2 * objective) + point_error))
