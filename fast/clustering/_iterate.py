"""What a method starts from, what it yields, and when it stops."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from proxcert.fast.clustering._network import Network
from proxcert.model.arrays import EPS, Floats, Indices, Mask
from proxcert.model.graph import edge_lengths
from proxcert.model.partition import averaged, between, components, first_members, totals
from proxcert.model.solution import Certificate


class Start(NamedTuple):
    """Any centroids and any flows, feasible or not."""

    centroids: Floats
    flows: Floats


@dataclass(frozen=True)
class Iterate:
    """Centroids, feasible flows and their gap.

    Attributes
    ----------
    n_iter : int
    labels : ndarray of int, optional
        Connected parts on which the centroids are equal. From `converge`, the largest such.
    screened, proposed : ndarray of bool, optional
        The edges that were contracted on a proof, and on a guess.
    """

    centroids: Floats
    flows: Floats
    certificate: Certificate
    n_iter: int = 0
    labels: Indices | None = None
    screened: Mask | None = None
    proposed: Mask | None = None

    @property
    def start(self) -> Start:
        """The two points, to go on from."""
        return Start(self.centroids, self.flows)


# (network, start, tol, max_iter) -> at least one iterate, each overwritten by the next. The caller
# stops when it is content; ``tol`` only tells the method how hard to try at inner problems.
Method = Callable[[Network, Start, float, int], Iterator[Iterate]]


def judged(network: Network, candidates: list[Floats], flows: Floats) -> Iterate:
    """The best of several candidate centroids, for these feasible flows."""
    iterates = (Iterate(A, flows, network.certify(A, flows)) for A in candidates)
    return min(iterates, key=lambda iterate: iterate.certificate.reducible_gap)


def settled(network: Network, start: Start) -> Iterate:
    """Make a start feasible, and let its clusters move to where its flows put them."""
    flows = network.clipped(start.flows)
    fused = edge_lengths(start.centroids, network.edges) == 0
    clusters = components(len(network.points), network.edges, fused)
    moved = averaged(network.positions(flows), network.masses, clusters)
    return judged(network, [moved, start.centroids], flows)


def converge(
    iterates: Iterable[Iterate], network: Network, tol: float, report: Callable[[Iterate], object]
) -> Iterate:
    """The first iterate whose gap meets ``tol``, or else the last."""
    for iterate in iterates:
        report(iterate)
        if iterate.certificate.meets(tol):
            return _fuse_ties(network, iterate, tol)
    return replace(iterate, labels=None)


def _fuse_ties(network: Network, iterate: Iterate, tol: float) -> Iterate:
    """Fuse clusters that the gap cannot tell apart, as long as that leaves it as good.

    Slack reveals most fused edges, but at a tie or a breakpoint a fused edge is saturated.
    """
    if not len(network.edges):
        return iterate
    labels = iterate.labels if iterate.labels is not None else np.arange(len(network.masses))
    centers = iterate.centroids.take(first_members(labels), axis=0)
    links, masses = between(network.edges, labels), totals(network.masses, labels)
    lengths = edge_lengths(centers, links)
    n_fused, radius = np.count_nonzero(lengths == 0), iterate.certificate.radius
    reach = radius / np.sqrt(network.masses.min(initial=np.inf))
    for threshold in (2 * reach, reach / 100, reach / 10_000):
        close = lengths <= threshold
        if np.count_nonzero(close) == n_fused:
            break
        clusters = components(len(centers), links, close)
        merged = averaged(centers, masses, clusters)
        if np.einsum("i,ik->", masses, np.square(merged - centers)) > (2.3 * radius) ** 2:
            continue  # two points that are both near the optimum cannot be so far apart
        centroids = merged.take(labels, axis=0)
        certificate = network.certify(centroids, iterate.flows)
        as_good = 1.5 * iterate.certificate.reducible_gap + EPS * certificate.robust_objective
        if certificate.reducible_gap <= as_good and certificate.meets(tol):
            iterate = replace(iterate, centroids=centroids, certificate=certificate)
            lengths = edge_lengths(merged, links)
            break
    return replace(iterate, labels=components(len(centers), links, lengths == 0).take(labels))
