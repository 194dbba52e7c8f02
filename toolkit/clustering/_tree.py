"""The merges of a path, as the edges of a spanning tree over the observations."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from proxcert.clustering._graphs import Layout
from proxcert.model.arrays import Floats, Indices
from proxcert.model.graph import edge_lengths
from proxcert.model.jit import kernel
from proxcert.model.neighbors import bridges, neighbors
from proxcert.model.partition import components, first_members, spanning_forest


@dataclass(frozen=True, eq=False)
class Tree:
    """Merge t joins two branches by their strongest edge. Cutting k − 1 edges leaves k clusters.

    Attributes
    ----------
    edges : ndarray of shape (N − 1, 2)
        In the order of the path.
    lambdas : ndarray of shape (N − 1,)
        From here on the ends never part: 0 if they never did, and ∞ between components.
    leaves : ndarray of shape (N,)
        The observations, in an order in which each branch is one run.
    runs : ndarray of shape (N − 1, 3)
        A merge's larger branch is ``leaves[start:middle]``, and the other ``leaves[middle:stop]``.
    """

    edges: Indices
    lambdas: Floats
    leaves: Indices
    runs: Indices

    @classmethod
    def of(cls, layout: Layout, partitions: Sequence[Indices], lambdas: Floats) -> Self:
        """From the labels of the rows at each λ."""
        sample, edges, weights = layout.sample, layout.edges, layout.weights
        n, site = len(sample.rows), np.unique(sample.rows, return_inverse=True)[1]
        ties = np.column_stack([first_members(site)[site], np.arange(n)])
        edges = np.concatenate(
            [ties, edges[np.lexsort((edge_lengths(sample.points, edges), -weights))]]
        )
        if (parts := components(n, edges, np.ones(len(edges), bool))).any():
            links = bridges(sample.points, parts, neighbors(sample.points, 1), None)
            edges = np.concatenate([edges, links])
        ends, levels = sample.rows[edges], np.zeros(len(edges), np.int64)
        for level, labels in enumerate(partitions):
            _mark_apart(ends, labels, levels, level + 1)
        order = spanning_forest(n, edges, np.argsort(levels, kind="stable"))
        heights = np.concatenate([[0], lambdas[1:], [np.inf]])[levels[order]]
        return cls(edges[order], heights, *_runs(edges[order]))

    @property
    def sizes(self) -> Indices:
        """The observations in each merge's smaller branch."""
        return self.runs[:, 2] - self.runs[:, 1]

    def sums(self, values: Floats) -> Floats:
        """For each merge, the sums of the observations' values over its two branches."""
        return np.diff(np.append(0, np.cumsum(values[self.leaves]))[self.runs])

    def cut(self, merges: Indices) -> Indices:
        """Each observation's cluster, without these merges."""
        kept = np.ones(len(self.edges), bool)
        kept[merges] = False
        return components(len(self.leaves), self.edges, kept)

    def trunks(self, labels: Indices) -> Indices:
        """For each cluster of a `cut`, the observation from which its largest branch grew."""
        starts, stops = np.append(self.runs[:, :2], 0), np.append(self.runs[:, 1:], len(labels))
        changes = np.cumsum(np.diff(labels[self.leaves], prepend=-1) != 0)
        whole = np.flatnonzero(changes[starts] == changes[stops - 1])
        found = self.leaves[starts[whole[np.argsort((starts - stops)[whole], kind="stable")]]]
        return np.asarray(found[first_members(labels[found])])


@kernel
def _mark_apart(edges: Indices, labels: Indices, marks: Indices, mark: int) -> None:
    for e in range(len(edges)):
        if labels[edges[e, 0]] != labels[edges[e, 1]]:
            marks[e] = mark


@kernel
def _runs(edges: Indices) -> tuple[Indices, Indices]:
    """Union by size, which appends the smaller branch's leaves to the larger's."""
    n = len(edges) + 1
    parent, size, offset = np.arange(n), np.ones(n, np.int64), np.zeros(n, np.int64)
    runs, joined = np.empty((n - 1, 3), np.int64), np.empty(n - 1, np.int64)
    for t in range(n - 1):
        a, b = edges[t, 0], edges[t, 1]
        while parent[a] != a:
            a = parent[a]
        while parent[b] != b:
            b = parent[b]
        if size[a] < size[b]:
            a, b = b, a
        runs[t, 0], runs[t, 1], runs[t, 2] = 0, size[a], size[a] + size[b]
        parent[b], joined[t], size[a] = a, b, size[a] + size[b]
    for t in range(n - 2, -1, -1):  # a root's place is known before those of its branches
        runs[t] += offset[parent[joined[t]]]
        offset[joined[t]] = runs[t, 1]
    return np.argsort(offset), runs
