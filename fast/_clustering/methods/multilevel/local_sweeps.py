"""Sweep only around the few nodes that hold a cluster's imbalance.

A prolongation leaves imbalance along the clusters' borders. A correction on stars leaves it at the
ends of the edges that it overloaded, often at one node in a thousand. Elsewhere a sweep would
change almost nothing. To relax where the residual is largest is Southwell's rule, which is applied
here to a whole region.

References
----------
Southwell, R. V. (1940). Relaxation Methods in Engineering Science. Oxford University Press.
"""

import math

import numpy as np

from proxcert._numerics.arrays import Floats, Indices
from proxcert.fast._clustering.methods.multilevel.ascent import LEFT_OUT, Ascent, Subgraph
from proxcert.fast._clustering.methods.multilevel.primal import (
    FusedCentroids,
    half_squared_distances,
    negligible,
)
from proxcert.fast._clustering.methods.multilevel.repair import with_neighbors
from proxcert.fast._network.bands import edge_cost

# These were tuned. They affect only the speed.
_LEAST_WORK = 200_000  # of a sweep, by `edge_cost`; with less, finding the region costs too much
_LEFT_OUTSIDE = 2e-3  # the share of the imbalance that may lie outside the region
_LARGEST_REGION = 0.3  # of the nodes; past that, sweeps of the whole graph do as well
_N_SWEEPS = 6  # of one region, after which the imbalance has spread to its edge
_LEAST_GAIN = 3  # the factor by which a region's sweeps must lower the imbalance, to earn another


def node_imbalances(ascent: Ascent, labels: Indices) -> Floats:
    """``½ m_i ‖a_i(F) − mean_S‖²`` for each node i, whose cluster is S."""
    at_means = FusedCentroids.at_means(ascent, labels)
    return half_squared_distances(ascent.positions, ascent.graph.masses, at_means)


def sweep_locally(ascent: Ascent, labels: Indices, goal: float) -> bool:
    """Sweep one region after another, while that gains much. Return whether any was swept."""
    if ascent.n_edges * edge_cost(ascent.n_columns) < _LEAST_WORK:
        return False
    has_swept = False
    last_total = math.inf
    while ascent.budget.allows():
        imbalances = node_imbalances(ascent, labels)
        total = float(imbalances.sum())
        if not goal < total < last_total / _LEAST_GAIN:
            break
        allowance = max(goal / 2, _LEFT_OUTSIDE * total)
        is_unbalanced = ~negligible(imbalances, imbalances, allowance)
        region = with_neighbors(ascent.graph.edges, is_unbalanced)
        if region.mean() > _LARGEST_REGION:
            break
        subgraph = Subgraph(ascent, np.where(region, labels, LEFT_OUT))
        subgraph.ascent.sweep(_N_SWEEPS)
        subgraph.write_back(subgraph.ascent)
        has_swept = True
        last_total = total
    return has_swept
