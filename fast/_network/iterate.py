"""What a method for a `Network` yields, and the centroids that go with its flows."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from proxcert._numerics.arrays import EPS, Floats, Indices, Mask
from proxcert._numerics.compiled.jit import kernel
from proxcert.fast._core.run import Iterate, Settings, Start
from proxcert.fast._network.network import Network
from proxcert.model.core.solution import Certificate
from proxcert.model.graphs.graph import edge_lengths
from proxcert.model.graphs.partition import (
    averaged,
    components,
    first_members,
    links_between_parts,
    totals,
)

# Two points within R of the optimum are at most 2R apart. The rest allows for a gap that has grown.
_FARTHEST_MERGE = 2.3  # in units of R
_MOST_GAP_GROWTH = 1.5  # the factor by which fusing ties may raise the gap


@dataclass(frozen=True)
class ClusterIterate(Iterate):
    """Centroids, feasible flows and their gap.

    Attributes
    ----------
    labels : ndarray or None
        Connected parts on which the centroids are equal, if the method knows them.
    screened, proposed : ndarray of bool or None
        The edges that were contracted on a proof, and those contracted on a guess.
    method : str or None
        The method that made this iterate, if that is not the one that was run.
    """

    labels: Indices | None = None
    screened: Mask | None = None
    proposed: Mask | None = None
    method: str | None = None

    def source(self, method_run: str) -> str:
        """The name of the method that made this iterate, given that of the one that was run."""
        return method_run if self.method is None else self.method


Iterates = Callable[[Network, Start, Settings], Iterator[ClusterIterate]]
"""A method for a network. It yields at least one iterate, and `run` decides when to stop."""


def certified(
    network: Network, centroids: Floats, flows: Floats, n_iter: int = 0
) -> ClusterIterate:
    """Any centroids and feasible flows, with their gap."""
    return ClusterIterate(centroids, flows, network.certify(centroids, flows), n_iter)


def recovered(network: Network, start: Start) -> ClusterIterate:
    """Make a start feasible, and move its clusters to where its flows put them, if that helps."""
    flows = network.clipped(start.dual)[0]
    clusters = clusters_of(network, start.primal)
    moved = averaged(network.positions(flows), network.masses, clusters)
    candidates = (certified(network, centroids, flows) for centroids in (moved, start.primal))
    return min(candidates, key=lambda iterate: iterate.certificate.reducible_gap)


def clusters_of(network: Network, centroids: Floats) -> Indices:
    """Label the connected parts on which the centroids are exactly equal."""
    return components(len(centroids), network.edges, fused_edges(centroids, network.edges))


@kernel
def fused_edges(centroids: Floats, edges: Indices) -> Mask:
    """Mark the edges whose two centroids are exactly equal."""
    is_fused = np.empty(len(edges), np.bool_)
    for e in range(len(edges)):
        i = edges[e, 0]
        j = edges[e, 1]
        n_unequal = 0  # counting spares a branch that could not be predicted
        for k in range(centroids.shape[1]):
            n_unequal += centroids[i, k] != centroids[j, k]
        is_fused[e] = n_unequal == 0
    return is_fused


def fuse_ties(network: Network, iterate: ClusterIterate, tol: float) -> ClusterIterate:
    """Fuse clusters that the gap cannot tell apart, as long as that leaves it about as small.

    Slack reveals most fused edges, but at a tie or a breakpoint a fused edge is saturated. So
    neighbouring clusters within some distance are merged on trial, for ever shorter distances.
    """
    if not len(network.edges):
        return iterate
    labels = iterate.labels if iterate.labels is not None else np.arange(len(network.masses))
    centers = iterate.primal.take(first_members(labels), axis=0)
    masses = totals(network.masses, labels)
    cluster_edges = links_between_parts(network.edges, labels)
    lengths = edge_lengths(centers, cluster_edges)
    n_fused = np.count_nonzero(lengths == 0)

    radius = np.sqrt(2 * iterate.certificate.point_gap)
    node_error = radius / np.sqrt(network.masses.min(initial=np.inf))  # of any one centroid
    for distance in (2 * node_error, node_error / 100, node_error / 10_000):
        is_close = lengths <= distance
        if np.count_nonzero(is_close) == n_fused:
            break
        merged = averaged(centers, masses, components(len(centers), cluster_edges, is_close))
        squared_move = np.einsum("i,ik->", masses, np.square(merged - centers))
        if squared_move > (_FARTHEST_MERGE * radius) ** 2:
            continue
        centroids = merged.take(labels, axis=0)
        certificate = network.certify(centroids, iterate.dual)
        if _is_about_as_good(certificate, iterate.certificate, tol):
            iterate = replace(iterate, primal=centroids, certificate=certificate)
            centers = merged
            break
    clusters = components(len(centers), cluster_edges, fused_edges(centers, cluster_edges))
    return replace(iterate, labels=clusters.take(labels))


def _is_about_as_good(new: Certificate, old: Certificate, tol: float) -> bool:
    """Whether the new gap is hardly larger than the old, and its status no worse."""
    allowed_gap = _MOST_GAP_GROWTH * old.reducible_gap + EPS * new.robust_objective
    return new.reducible_gap <= allowed_gap and new.status(tol) in ("solved", old.status(tol))
