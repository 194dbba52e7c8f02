"""How firmly each row and each cluster is held."""

import bisect
import math
from collections.abc import Sequence

import numpy as np
from joblib import Parallel, delayed

from proxcert import fast
from proxcert.clustering._cutter import Cutter
from proxcert.clustering._graphs import Layout
from proxcert.model import ClusteringProblem, Graph
from proxcert.model.arrays import Floats, Indices, Mask
from proxcert.model.partition import first_members, medians

_BULK, _LATE = 0.9, 100.0
_SHARE = 2 / 3  # of the observations in a resample; about what a bootstrap draws
WEIGHTLESS = 1e-3  # of the least mass, for a row of weight 0, which a graph may pass through


def without_stragglers(
    fused: Indices, levels: Indices, partitions: Sequence[Indices], lambdas: Floats
) -> Indices:
    """−1 also for a row that joined its cluster at over 100 times the λ by which 90% had.

    A lone point is light, so even a distant one is pulled in long before two clusters meet.
    """

    def core(members: Indices, level: int) -> Indices:
        def bulk(level: int) -> Indices:
            labels = partitions[level][members]
            found, counts = np.unique(labels, return_counts=True)
            inside: Indices = members[labels == found[counts.argmax()]]
            return inside

        formed = bisect.bisect_left(range(level), _BULK * len(members), key=lambda i: len(bulk(i)))
        return bulk(min(int(np.searchsorted(lambdas, _LATE * lambdas[formed], "right")) - 1, level))

    cores = np.full(len(fused), -1)
    _, *members = np.split(np.argsort(fused), np.cumsum(np.bincount(fused + 1))[:-1])
    for label, (rows, level) in enumerate(zip(members, levels, strict=True)):
        cores[core(rows, level)] = label
    return cores


def stabilities(levels: Sequence[Indices], lambdas: Floats, cores: Indices) -> Floats:
    """For each core, the mean of ``1 − λ_in/λ_out`` over its points, or 0 for a single point.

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
    return np.where(np.isinf(ends), 1, held / np.maximum(ends, np.finfo(float).tiny)) * (sizes > 1)


def memberships(layout: Layout, labels: Indices) -> Floats:
    """The share of each row's pull that is its own cluster's, lessened where it lies thinly."""
    sample, near = layout.sample, layout.near
    own, n = labels[sample.rows], len(sample.rows)
    # At full strength, a row's nearest neighbour would outvote all the others.
    edges, pull = (near.edges, np.sqrt(near.weights)) if near else (layout.edges, layout.weights)
    inside, total = (
        np.bincount(edges.ravel(), each.repeat(2), n)
        for each in (pull * (own[edges[:, 0]] == own[edges[:, 1]]), pull)
    )
    scores = np.minimum(inside / np.where(total > 0, total, 1), 1)
    if near:
        parts = np.unique(own, return_inverse=True)[1]
        scores *= np.minimum(medians(near.radii[:, None], parts)[parts, 0] / near.radii, 1)
    sums, counts = (np.bincount(sample.rows, each, len(labels) + 1) for each in (scores, None))
    return np.where(labels < 0, 0, (sums / np.maximum(counts, 1))[sample.firsts])


def agreements(
    layout: Layout,
    labels: Indices,
    draws: Sequence[np.random.Generator],
    options: tuple[int | None, int | None, int, float],
    n_jobs: int | None,
) -> Floats:
    """Hennig's measure: each cluster's best Jaccard index with one of a refit, on average."""
    own, k = labels[layout.sample.rows], int(labels.max()) + 1
    masks = [rng.permutation(len(own)) < math.ceil(_SHARE * len(own)) for rng in draws]
    refits = Parallel(n_jobs)(delayed(_refit)(layout, kept, *options) for kept in masks)
    sums, counts = np.zeros((2, k))
    for kept, found in zip(masks, refits, strict=True):
        masses = layout.sample.masses[kept]
        pairs, pair = np.unique([own[kept] + 1, found], axis=1, return_inverse=True)
        shared = np.bincount(pair.ravel(), masses)
        sizes = np.bincount(own[kept] + 1, masses, k + 1)
        union = sizes[pairs[0]] + np.bincount(found, masses)[pairs[1]] - shared
        best = np.zeros(k + 1)
        np.maximum.at(best, pairs[0], np.minimum(shared / union, 1))
        sums, counts = sums + best[1:], counts + (sizes[1:] > 0)
    return sums / np.maximum(counts, 1)


def _refit(
    layout: Layout, kept: Mask, k: int | None, least: int | None, n_neighbors: int, norm: float
) -> Indices:
    """The clusters of some observations, from a path that only merges."""
    sample = layout.sample
    if layout.near:
        layout = Layout.by_density(sample.subset(kept), n_neighbors)
    else:  # without the others, a chain would fall apart
        masses = np.where(kept, sample.masses, WEIGHTLESS * sample.masses.min())
        graph = Graph(len(kept), layout.edges, layout.weights)
        layout = Layout.given(graph, sample.points, masses, np.ones_like(kept))
    points = layout.sample.points
    problem = ClusteringProblem(points, layout.graph, norm, layout.sample.masses)
    cutter = Cutter.of(fast.path(problem, certify=False, progress=False), points, layout, False)
    ranking = cutter.ranking(least and math.ceil(_SHARE * least))
    found = cutter.tree.cut(ranking.merges[: (k or ranking.best()) - 1])
    return found if layout.near else found[kept]
