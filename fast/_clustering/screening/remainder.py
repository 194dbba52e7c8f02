"""What lasting proofs leave of a problem, as λ rises.

What `lasting` proves at one λ holds at all larger ones, so it stays contracted, and later proofs
start from the smaller network. See "Paths on what is left" in docs/screening.md.
"""

from dataclasses import replace

import numpy as np

from proxcert._numerics.arrays import Floats, Indices, Mask
from proxcert.fast._clustering.screening.lasting import lasting_rule, most_removed
from proxcert.fast._core.warm_start import FAR, WarmStart
from proxcert.fast._network.contracted import Contracted
from proxcert.fast._network.iterate import ClusterIterate, clusters_of
from proxcert.fast._network.presolve import Presolve
from proxcert.model.graphs.partition import (
    components,
    first_members,
    is_within_part,
    links_between_parts,
    means,
)

# When a path tries the rules, and takes what they prove. All three figures were tuned.
_LEAST_REMOVED_SHARE = 0.4  # the share of nodes that a contraction must remove
_PATIENCE = 1.3  # the factor by which λ must rise after a try that failed
_LEAST_EDGES = 500  # with fewer, a solve takes little more than Python's own time


class Remainder:
    """A network that only shrinks, since each proof holds at every larger λ.

    Attributes
    ----------
    unit : Contracted
        What is left, at λ = 1.
    n_screened : int
        The number of the user's edges that are contracted.
    """

    def __init__(self, presolve: Presolve) -> None:
        self._presolve = presolve
        self.unit = Contracted.of(presolve)
        # For each of the presolve's nodes, the node of `unit` that it has become part of
        self._groups: Indices = np.arange(len(self.unit.points))
        self.n_screened = 0
        self._wait_until = 0.0  # no rule is tried up to this λ

    @property
    def is_small(self) -> bool:
        """Whether so few edges are left that more screening would not pay."""
        return len(self.unit.edges) < _LEAST_EDGES

    @property
    def fused(self) -> Mask:
        """The presolve's edges that are contracted."""
        return is_within_part(self._presolve.edges, self._groups)

    def screen(self, lam: float, warm: WarmStart, least_share: float = 0.0) -> WarmStart | None:
        """Call `contract` if a try is due, and let it take only a contraction that pays.

        A caller for whom that takes more can ask for a ``least_share`` of the nodes to be removed.
        """
        if lam <= self._wait_until or self.is_small:
            return None
        share = max(least_share, _LEAST_REMOVED_SHARE)
        carried = self.contract(lam, warm, share * len(self.unit.points))
        self._wait_until = lam if carried else _PATIENCE * lam
        return carried

    def contract(self, lam: float, warm: WarmStart, least_removed: float = 1) -> WarmStart | None:
        """Contract what is proved fused from ``lam`` on, and return ``warm`` on the new network.

        If that would remove fewer than ``least_removed`` nodes, do nothing and return None.
        """
        groups = self._proved_groups(lam, warm, least_removed)
        if groups is None:
            return None
        centroids = means(warm.point.primal, self.unit.masses, groups)
        self.unit, coarsening = self.unit.merged(groups)
        self._groups = groups.take(self._groups)
        self.n_screened = int(np.count_nonzero(self._presolve.in_every_column(self.fused)))
        return coarsening.carried(warm, centroids)

    def _proved_groups(self, lam: float, warm: WarmStart, least_removed: float) -> Indices | None:
        """Label the sets that are proved fused, unless they would remove too few nodes.

        The sets to try are the expected clusters, or the components if the start is from far below.
        """
        unit = self.unit
        flows = warm.point.dual
        is_near = lam <= FAR * warm.lam
        sets = _expected_clusters(unit, warm, lam) if is_near else unit.parts
        if most_removed(unit, sets) < least_removed:
            return None
        network = unit.scaled(lam)
        # Flows around cycles may use up the slack, so no flows at all can prove more.
        flow_scales = [min(lam / warm.lam, 1), 0] if is_near else [0]
        for scale in flow_scales:
            fused = lasting_rule(network, network.clipped(scale * flows)[0], sets, least_removed)
            groups = components(len(unit.points), unit.edges, fused)
            if _n_removed(groups) >= least_removed:
                return groups
        return None

    def marks_out(self, iterate: ClusterIterate, labels: Indices) -> ClusterIterate:
        """An iterate on what is left, with labels and masks for the presolve's nodes and edges."""
        screened = self._edges_inside(iterate.screened)
        proposed = self._edges_inside(iterate.proposed) & ~screened
        labels = labels.take(self._groups)
        return replace(iterate, labels=labels, screened=screened, proposed=proposed)

    def _edges_inside(self, also_contracted: Mask | None) -> Mask:
        """The presolve's edges that are contracted, if these edges of what is left are too."""
        unit = self.unit
        if also_contracted is None:
            also_contracted = np.zeros(len(unit.edges), bool)
        groups = components(len(unit.points), unit.edges, also_contracted)
        return is_within_part(self._presolve.edges, groups[self._groups])

    def clusters_out(self, labels: Indices, centers: Floats) -> tuple[Indices, Floats]:
        """Turn the labels and centres of clusters of what is left into those of the user's rows."""
        return self._presolve.clusters_out(labels.take(self._groups), centers)


def _expected_clusters(unit: Contracted, warm: WarmStart, lam: float) -> Indices:
    """The start's clusters, joined wherever its extrapolated flows carry two past each other."""
    centroids, flows = warm.predict(lam)
    clusters = clusters_of(unit, centroids)
    centers = centroids.take(first_members(clusters), axis=0)
    moved = means(unit.positions(flows), unit.masses, clusters)
    links = links_between_parts(unit.edges, clusters)
    i, j = links.T
    agreement = np.einsum("ek,ek->e", moved[i] - moved[j], centers[i] - centers[j])
    return components(len(centers), links, agreement <= 0).take(clusters)


def _n_removed(groups: Indices) -> int:
    """The number of nodes that go if each group is contracted to one."""
    return len(groups) - len(first_members(groups))
