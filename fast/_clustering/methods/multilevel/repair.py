"""Find the region in which a cycle has left the gap open.

The gap is a sum over nodes and edges, so it shows where a guess was wrong: typically at a few
clusters that should have split. `GraphDriver` then solves again there alone, which costs a small
part of what sweeps of the whole graph would.
"""

import numpy as np

from proxcert._numerics.arrays import Indices, Mask
from proxcert._numerics.compiled.jit import kernel
from proxcert.fast._clustering.methods.multilevel.primal import (
    FusedCentroids,
    GapEstimate,
    negligible,
)

# These were tuned. They affect only the speed.
_LARGEST_REGION = 0.4  # of the nodes; past that, plain sweeps do as well
_LARGE_CLUSTER = 200  # nodes; the gap in a larger one may be open in just a corner of it
_LEAST_PRIORITY = 0.3  # of a large cluster's mean gap; this floor keeps holes out of the region


def region_to_repair(
    edges: Indices, estimate: GapEstimate[FusedCentroids], allowance: float
) -> Mask | None:
    """The nodes that hold all but ``allowance`` of the gap, and their neighbours.

    The region grows to whole clusters if it then stays small. It is None if empty or too large.
    """
    labels, centers = estimate.primal
    node_gaps = estimate.node_gaps
    assert node_gaps is not None
    most_nodes = _LARGEST_REGION * len(labels)

    # The nodes of a small cluster share one priority, and so are taken or left together.
    sizes = np.bincount(labels, minlength=len(centers))
    cluster_gaps = np.bincount(labels, weights=node_gaps, minlength=len(centers))
    mean_gap = (cluster_gaps / np.maximum(sizes, 1)).take(labels)
    in_small_cluster = (sizes < _LARGE_CLUSTER).take(labels)
    priority = np.where(
        in_small_cluster, mean_gap, np.maximum(node_gaps, _LEAST_PRIORITY * mean_gap)
    )
    region = ~negligible(priority, node_gaps, allowance)
    if not 0 < np.count_nonzero(region) < most_nodes:
        return None

    # Whole clusters are best, as flow can then be rerouted anywhere in them.
    region = with_neighbors(edges, region)
    is_touched = np.bincount(labels, weights=region) > 0
    whole_clusters = is_touched.take(labels)
    if np.count_nonzero(whole_clusters) < most_nodes:
        return whole_clusters
    if np.count_nonzero(region) < most_nodes:
        return region
    return None


@kernel
def with_neighbors(edges: Indices, region: Mask) -> Mask:
    """The region, and every node that has an edge to it."""
    wider = region.copy()
    for e in range(len(edges)):
        i = edges[e, 0]
        j = edges[e, 1]
        if region[i] != region[j]:
            wider[i] = True
            wider[j] = True
    return wider
