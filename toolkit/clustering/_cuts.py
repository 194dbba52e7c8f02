"""Clusters that are picked from the levels of a path.

Outlying points stay alone until late on a path, so only clusters of some least size count. A size
is a sum of ``masses``, which are 1 for most points.
"""

import bisect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from proxcert.model.arrays import Floats, Indices
from proxcert.model.partition import first_members

_MAJORITY = 0.6
_LEAST_ISLAND = 6
_BULK, _LATE = 0.9, 100.0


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


def island_masses(masses: Floats, islands: Indices, least: float) -> Floats:
    """Raise the masses on each small island, so that most of it counts as a cluster."""
    sizes = np.bincount(islands)[islands]
    return masses * np.where(sizes >= _LEAST_ISLAND, np.maximum(least / _MAJORITY / sizes, 1), 1)


def largest(labels: Indices, masses: Floats, level: int, k: int) -> list[Pick]:
    """The k largest clusters of a level."""
    order, stops = np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))
    ranked = np.argsort(-np.bincount(labels, masses), kind="stable")[:k]
    return [Pick(level, order[stops[c - 1] if c else 0 : stops[c]]) for c in ranked]


def without_stragglers(pick: Pick, partitions: Sequence[Indices], lambdas: Floats) -> Indices:
    """The members that had joined by 100 times the λ at which 90% had.

    A lone point is light, so even a distant one is pulled in long before two clusters meet.
    """

    def bulk(level: int) -> Indices:
        labels = partitions[level][pick.members]
        found, counts = np.unique(labels, return_counts=True)
        inside: Indices = pick.members[labels == found[counts.argmax()]]
        return inside

    formed = bisect.bisect_left(
        range(pick.level), _BULK * len(pick.members), key=lambda level: len(bulk(level))
    )
    last = int(np.searchsorted(lambdas, _LATE * lambdas[formed], side="right")) - 1
    return bulk(min(last, pick.level))


def stabilities(levels: Sequence[Indices], lambdas: Floats, cores: Indices) -> Floats:
    """For each core, the mean of ``1 − λ_in/λ_out`` over its points.

    A point is in from where it joins the core's largest part, and out where the core meets another.
    """
    rows = np.flatnonzero(cores >= 0)
    owners, k = cores[rows], cores.max() + 1
    anchors, sizes = rows[first_members(owners)], np.bincount(owners)
    ends, held = np.full(k, np.inf), np.zeros(k)
    for labels, lam, span in zip(
        levels, lambdas, np.diff(lambdas, append=lambdas[-1]), strict=True
    ):
        met = np.bincount(labels[anchors])[labels[anchors]] > 1
        ends[met] = np.minimum(ends[met], lam)
        parts, most = labels[rows], np.zeros(k, np.int64)
        np.maximum.at(most, owners, np.bincount(parts)[parts])
        held += np.isinf(ends) * span * np.minimum(most / sizes, 1)
    return np.where(np.isinf(ends), 1, held / np.maximum(ends, np.finfo(float).tiny))
