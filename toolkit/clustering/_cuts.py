"""Choose clusters from the levels of a path.

Outlying points stay alone until late on a path, so only clusters of some least size count.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from proxcert.clustering._hierarchy import nested
from proxcert.model._arrays import Floats, Indices
from proxcert.model._partition import first_members


@dataclass(frozen=True)
class Pick:
    """A chosen cluster: its level on the path, and its points."""

    level: int
    members: Indices


def halvings(size: float) -> Iterator[float]:
    """``size``, its half, and so on, until single points count."""
    yield size
    while size > 1:
        size /= 2
        yield size


def count_clusters(partitions: Sequence[Indices], least_size: float) -> Indices:
    """The number of clusters of at least that size, at each level."""
    return np.array([np.count_nonzero(np.bincount(labels) >= least_size) for labels in partitions])


def largest(partitions: Sequence[Indices], level: int, k: int) -> list[Pick]:
    """The k largest clusters of a level."""
    labels = partitions[level]
    sizes = np.bincount(labels)
    members = np.split(np.argsort(labels, kind="stable"), np.cumsum(sizes)[:-1])
    return [Pick(level, members[label]) for label in np.argsort(-sizes, kind="stable")[:k]]


@dataclass
class _Branch:
    """A cluster, from where it forms to where it meets another."""

    level: int = 0
    label: int = 0
    stability: float = 0.0
    children: list["_Branch"] = field(default_factory=list)
    children_stability: float = 0.0

    def best(self) -> tuple[float, list["_Branch"]]:
        """The cluster itself or the best set beneath it, whichever is the more stable."""
        if self.stability >= self.children_stability:
            return self.stability, [self]
        return self.children_stability, self.children


def most_stable(partitions: Sequence[Indices], lambdas: Floats, least_size: float) -> list[Pick]:
    """The disjoint clusters of greatest total stability ``∫ size d(log λ)``, as in HDBSCAN.

    The last cluster, which holds everything, is chosen only if it never had two parts.
    """
    levels = nested(partitions)
    # A level lasts until the next. Nothing has formed in the first, and the last never ends.
    spans = np.zeros(len(levels))
    spans[1:-1] = np.diff(np.log(lambdas[1:]))

    branches: dict[int, _Branch] = {}  # by a point of the cluster
    for level, labels in enumerate(levels):
        sizes, points = np.bincount(labels), first_members(labels)
        parts: dict[int, list[_Branch]] = {
            label: [] for label in np.flatnonzero(sizes >= least_size).tolist()
        }
        for point, branch in branches.items():
            parts[labels[point]].append(branch)
        branches = {}
        for label, below in parts.items():
            branch = below[0] if len(below) == 1 else _merge(below)
            branch.level, branch.label = level, label
            branch.stability += sizes[label] * spans[level]
            branches[points[label]] = branch

    # A tighter solve can show that the last level is not yet one cluster.
    ends = list(branches.values())
    chosen = (ends[0].children or ends) if len(ends) == 1 else _merge(ends).children
    if not chosen:
        return [Pick(len(levels) - 1, np.arange(len(levels[-1])))]
    return [Pick(b.level, np.flatnonzero(levels[b.level] == b.label)) for b in chosen]


def _merge(parts: list[_Branch]) -> _Branch:
    merged = _Branch()
    for stability, chosen in map(_Branch.best, parts):
        merged.children += chosen
        merged.children_stability += stability
    return merged
