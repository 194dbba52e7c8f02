"""The graph of nearest neighbours, with weights that follow density."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from proxcert.clustering._sample import LEAST, NEIGHBORS
from proxcert.model.arrays import Floats, Indices, Mask
from proxcert.model.builders import neighbor_edges
from proxcert.model.graph import edge_lengths
from proxcert.model.jit import kernel
from proxcert.model.neighbors import neighbors
from proxcert.model.partition import spanning_forest

_RANGE = 1e-70, 1e70  # of lengths, whose power must stay within float64


@dataclass(frozen=True, eq=False)
class Neighborhood:
    """Edges between observations, of weight ``(share of common neighbours)² / reach⁴``.

    The reach of an edge is its length, or the core radius of either end if that is longer.

    Attributes
    ----------
    edges, weights : ndarray of shapes (m, 2) and (m,)
    radii : ndarray of shape (N,)
        The core radius: that of a ball with enough observations for a cluster.
    growth : ndarray of shape (N,)
        The reciprocal of the local dimension, by Levina and Bickel's estimate, trimmed.
    spread : float
        The log of the usual distance between points, over that to the last neighbour.
    n_near : int
        The edges after these are bridges, which connect the graph.
    """

    edges: Indices
    weights: Floats
    radii: Floats
    growth: Floats
    spread: float
    n_near: int

    @classmethod
    def of(cls, points: Floats, n_neighbors: int) -> Self:
        """Connected, with at least 15 neighbours of each point."""
        if len(points) == 1:
            return cls(np.empty((0, 2), np.int64), np.empty(0), np.ones(1), np.ones(1), 0, 0)
        distances, rows = near = neighbors(points, max(n_neighbors, NEIGHBORS))
        edges, k = np.concatenate(found := neighbor_edges(points, near)), rows.shape[1]
        scale = float(np.median(distances[:, : LEAST - 1][:, -1])) or 1.0
        distances = np.clip(distances / scale, *_RANGE)
        radii = distances[:, : LEAST - 1][:, -1].copy()
        reach = np.clip(edge_lengths(points, edges) / scale, radii[edges].max(axis=1), _RANGE[1])
        shared = np.maximum(_shared(rows, edges), 0.5) / k
        growth = _growth(distances)
        usual = math.sqrt(2) * np.median(np.linalg.norm(points - np.median(points, axis=0), axis=1))
        spread = math.log(max(usual / scale / np.median(distances[:, -1]), 1))
        return cls(edges, shared**2 / reach**4, radii, growth, spread, len(found[0]))

    def strongest(self, most: int) -> Mask:
        """Each point's strongest edges, and a spanning tree. The rest would only slow a solver."""
        order = np.argsort(-self.weights, kind="stable")
        kept = _firsts(self.edges, order, len(self.radii), most)
        kept[spanning_forest(len(self.radii), self.edges, order)] = True
        return kept


def _growth(distances: Floats) -> Floats:
    """Each ``j log(d_{j+1}/d_j)`` is exponential with that mean, but the largest may be a gap."""
    ranks = np.arange(1, distances.shape[1])
    steps = ranks * np.diff(np.log(distances), axis=1)
    trimmed: Floats = steps.sum(axis=1) - steps.max(axis=1, initial=0)
    return trimmed / (np.sum(1 - 1 / ranks) or 1)


@kernel
def _shared(near: Indices, edges: Indices) -> Floats:
    """The points in the neighbourhoods of both ends of each edge, the ends included."""
    counts, owner = np.zeros(len(edges)), np.full(len(near), -1)
    for e in range(len(edges)):
        i, j = edges[e, 0], edges[e, 1]
        owner[i] = e
        for point in near[i]:
            owner[point] = e
        counts[e] = owner[j] == e
        for point in near[j]:
            counts[e] += owner[point] == e
    return counts


@kernel
def _firsts(edges: Indices, order: Indices, n: int, most: int) -> Mask:
    """The edges that, in this order, are among the first ``most`` at either end."""
    kept, seen = np.zeros(len(edges), np.bool_), np.zeros(n, np.int64)
    for e in order:
        for end in edges[e]:
            kept[e] |= seen[end] < most
            seen[end] += 1
    return kept
