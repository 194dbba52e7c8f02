"""What an estimator says of the clusters that it cut."""

from functools import cached_property

import numpy as np

from proxcert.clustering import _confidence
from proxcert.clustering._cutter import Cutter
from proxcert.clustering._hierarchy import linkage, nested
from proxcert.model.arrays import Floats, Indices, Mask
from proxcert.model.partition import means


class Clusters:
    """One cut of a path. `ConvexClustering` describes the attributes.

    Those that few users read are computed when they are first asked for.

    Parameters
    ----------
    cutter : Cutter
    k, least : int or None
        ``n_clusters`` and ``min_cluster_size``.
    attach : bool
        Whether outliers join a cluster.
    blank : ndarray of shape (n,)
        The rows that get the label −1 in any case.
    """

    def __init__(
        self, cutter: Cutter, k: int | None, least: int | None, attach: bool, blank: Mask
    ) -> None:
        self._cutter, cut = cutter, cutter.cut(k, least)
        self.path = path = cutter.path
        self.levels = np.searchsorted(path.lambdas, cut.lambdas)
        self.lam, self.gap = float(cut.lambdas.max()), float(path.gaps[self.levels.max()])
        self.proved = all(cutter.proved.get(lam) for lam in cut.lambdas)
        self.fused, self.evidence = cut.fused, cut.evidence
        labels = cut.labels if attach else self._cores
        self.labels: Indices = np.where(blank, -1, labels)
        self.attached: Mask = (self.labels >= 0) & (cut.fused < 0)
        self._counted = np.where(cutter.layout.sample.firsts >= 0, labels, -1)

    def centers(self, rows: Floats, weights: Floats) -> Floats:
        """The weighted mean of each cluster's rows, without those left out of the sample."""
        counted = self._counted >= 0
        return means(rows[counted], weights[counted], self._counted[counted])

    @cached_property
    def linkage(self) -> Floats:
        return linkage(nested(self._cutter.partitions()), self.path.lambdas)

    @cached_property
    def stabilities(self) -> Floats:
        levels = nested(self._cutter.partitions())
        return _confidence.stabilities(levels, self.path.lambdas, self._cores)

    @cached_property
    def membership(self) -> Floats:
        return _confidence.memberships(self._cutter.layout, self.labels)

    @cached_property
    def _cores(self) -> Indices:
        partitions = self._cutter.partitions()
        return _confidence.without_stragglers(
            self.fused, self.levels, partitions, self.path.lambdas
        )
