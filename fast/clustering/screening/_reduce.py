"""Run a method on what screening leaves of a network."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from proxcert.fast.clustering._contraction import Contraction
from proxcert.fast.clustering._forests import rooted
from proxcert.fast.clustering._iterate import Iterate, Method, Start, judged, settled
from proxcert.fast.clustering._network import Network
from proxcert.model.arrays import Indices, Mask
from proxcert.model.partition import means, spanning_forest

Rule = Callable[[Network, Iterate], Indices]  # gives a rooted forest of edges that are proved fused

_WORTHWHILE = 0.25  # the share of nodes that a contraction must remove
_PROGRESS = 100  # the factor by which the gap falls between two screenings


class Reduction:
    """A network after successive contractions, and the way back."""

    def __init__(self, network: Network) -> None:
        self._full = self.network = network
        self._steps: list[tuple[Contraction, Iterate]] = []
        self.groups: Indices = np.arange(len(network.points))

    @property
    def contracted(self) -> Mask:
        """The edges of the full network that lie inside a group."""
        i, j = self._full.edges.T
        inside: Mask = self.groups.take(i) == self.groups.take(j)
        return inside

    def apply(self, forest: Indices, iterate: Iterate) -> Start:
        """Contract a forest of the current network, and carry an iterate over."""
        contraction = Contraction(self.network, forest)
        centroids = means(iterate.centroids, self.network.masses, contraction.groups)
        self._steps.append((contraction, iterate))
        self.network, self.groups = contraction.coarse, contraction.groups[self.groups]
        return Start(centroids, contraction.apply(iterate.flows))

    def invert(self, iterate: Iterate) -> Iterate:
        """An iterate of the current network, judged on the full one."""
        if not self._steps:
            return iterate
        flows = iterate.flows
        for contraction, before in reversed(self._steps):
            flows = contraction.invert(before.flows, flows)
        centroids = iterate.centroids.take(self.groups, axis=0)
        return judged(self._full, [centroids], self._full.clipped(flows))


def screened(method: Method, rule: Rule | None, proposal: Mask | None = None) -> Method:
    """``method``, after contracting what ``rule`` proves, or else what ``proposal`` guesses.

    The rule runs at the start, and again as the gap shrinks. The lifted answer is judged on the
    full network, and if it fails there, the method goes on with every edge restored.
    """

    def iterates(network: Network, start: Start, tol: float, max_iter: int) -> Iterator[Iterate]:
        reduction, n_iter = Reduction(network), 0
        iterate = first = settled(network, start)
        yield first
        forest = rule(network, first) if rule else _spanning(network, proposal)
        while True:
            start = reduction.apply(forest, iterate) if _pays(forest, reduction) else iterate.start
            forest, last_gap = forest[:0], iterate.certificate.gap
            for iterate in method(reduction.network, start, tol / 2, max_iter - n_iter):
                if iterate.certificate.meets(tol if reduction.network is network else tol / 2):
                    break
                yield replace(first, n_iter=n_iter + iterate.n_iter)  # only to show progress
                if rule and iterate.certificate.gap < last_gap / _PROGRESS:
                    forest, last_gap = rule(reduction.network, iterate), iterate.certificate.gap
                    if _pays(forest, reduction):
                        break
            n_iter += iterate.n_iter
            if n_iter >= max_iter or not _pays(forest, reduction):
                break

        def counted(full: Iterate, spent: int) -> Iterate:
            if rule:
                return replace(full, n_iter=spent, screened=reduction.contracted)
            return replace(full, n_iter=spent, proposed=reduction.contracted)

        lifted = reduction.invert(iterate)
        yield counted(lifted, n_iter)
        if n_iter < max_iter:
            for iterate in method(network, lifted.start, tol, max_iter - n_iter):
                yield counted(iterate, n_iter + iterate.n_iter)

    return iterates


def _pays(forest: Indices, reduction: Reduction) -> bool:
    return len(forest) > _WORTHWHILE * len(reduction.network.points)


def _spanning(network: Network, chosen: Mask | None) -> Indices:
    n = len(network.points)
    order = np.flatnonzero(chosen if chosen is not None else [])
    order = order[np.argsort(-network.capacity[order])]
    return rooted(n, network.edges, spanning_forest(n, network.edges, order))
