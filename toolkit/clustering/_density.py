"""Valleys of density, which tell real clusters from chance ones in few dimensions."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from proxcert.model.arrays import Floats, Indices
from proxcert.model.graph import edge_lengths
from proxcert.model.neighbors import neighbors
from proxcert.model.partition import distinct_rows

_NEIGHBORS = 15  # of the density estimate
_LINKS = 10  # neighbours that a ridge of density may pass through
_FEW_DIMENSIONS = 3.5
_THICK = 1.8  # dimensions; chance leaves deeper valleys in anything thinner


@dataclass(frozen=True, eq=False)
class Density:
    """The log density at each row and along edges, and how thin the data are around each row."""

    heights: Floats
    thinness: Floats
    edges: Indices
    edge_heights: Floats

    @classmethod
    def of(cls, points: Floats, edges: Indices, islands: Indices) -> Self | None:
        """``log(mass within r) − d log r``, unless the intrinsic dimension d is too high for it."""
        distinct, first, node = distinct_rows(points)
        k, copies = int(np.clip(len(distinct) // 8, 5, _NEIGHBORS)), np.bincount(node)
        if len(distinct) <= 2 * k:
            return None
        radii, near = neighbors(distinct, 2 * k)
        radii = np.log(np.maximum(radii, np.finfo(float).tiny))
        growth = np.mean(radii[:, _LINKS - 1 : _LINKS] - radii[:, : _LINKS - 1])  # 1/d
        if growth < 1 / _FEW_DIMENSIONS:
            return None
        heights = (np.log(copies[near[:, :k]].sum(axis=1)) - radii[:, k - 1] / growth)[node]
        local_dimension = math.log(2) / np.maximum(radii[:, -1] - radii[:, k - 1], 1e-9)

        links = np.column_stack([first.repeat(_LINKS), first[near[:, :_LINKS]].ravel()])
        edges = np.concatenate([edges, links])
        edges = edges[islands[edges[:, 0]] == islands[edges[:, 1]]]
        lengths = np.maximum(edge_lengths(points, edges), np.finfo(float).tiny)
        across = math.log(k) - np.log(1.5 * lengths) / growth  # a long edge crosses empty space
        edge_heights = np.minimum(heights[edges].min(axis=1), across)
        return cls(heights, np.maximum(_THICK - local_dimension, 0)[node], edges, edge_heights)

    def passes(self, levels: Sequence[Indices]) -> list[Floats]:
        """For each cluster of each nested level, the height of its highest way out."""
        (i, j), heights, passes = self.edges.T, self.edge_heights, []
        for labels in levels:
            here, there = labels[i], labels[j]
            out = here != there
            i, j, heights = i[out], j[out], heights[out]
            passes.append(np.full(labels.max() + 1, -np.inf))
            for end in (here, there):
                np.maximum.at(passes[-1], end[out], heights)
        return passes
