"""From the rows of a table to independent observations of a continuous density.

A repeated row is no new evidence, and the gaps of a grid are no valleys. So repeats become one
observation, and a rounded row becomes a point somewhere in its cell. Nothing here depends on the
order of the rows.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from proxcert.model.arrays import Floats, Indices, Mask
from proxcert.model.neighbors import nearest, neighbors
from proxcert.model.partition import components, distinct_rows, first_members, means, totals

NEIGHBORS = 15  # make a neighbourhood
LEAST = 5  # observations make a cluster
_FAR = 5.0  # times as far out as all other rows
_JUMP = 3.5  # in the distances to successive neighbours; by chance, the median's largest is 3
_PROBES = 256
_ENOUGH = 20_000  # observations; more copies of the same rows are thinned


@dataclass(frozen=True, eq=False)
class Sample:
    """The observations, and the rows that they stand for. Equal rows share a *site*.

    Attributes
    ----------
    points : ndarray of shape (N, p)
    masses : ndarray of shape (N,)
        The sample weight that each observation carries.
    rows : ndarray of shape (N,)
        The first row of each observation's site.
    firsts : ndarray of shape (n,)
        The first row of each row's site, or −1 for a row that is left out.
    """

    points: Floats
    masses: Floats
    rows: Indices
    firsts: Indices

    @classmethod
    def of(cls, points: Floats, table: Floats, weights: Floats, k: int = 1) -> Self:
        """``points`` is ``table`` without NaN. Outliers stay if k clusters need them."""
        rows = np.flatnonzero(weights)
        sites, _, site = distinct_rows(points[rows])
        if k <= np.count_nonzero(kept := ~strays(sites)):
            sites, rows, site = sites[kept], rows[kept[site]], np.cumsum(kept)[site[kept[site]]] - 1
        masses = totals(weights[rows], site)
        counts = masses / _unit(weights[rows], masses)
        below, above, is_grid = _cells(sites, counts, table[rows])
        if not is_grid:
            if k <= (clump := _clumps(sites)).max() + 1 < len(sites):
                one = first_members(clump)
                sites, below, above = means(sites, masses, clump), below[one], above[one]
                masses, counts, site = totals(masses, clump), totals(counts, clump), clump[site]
            counts = _point_masses(counts)
        counts = counts * min(1, max(_ENOUGH, 4 * len(sites)) / counts.sum())
        copies = np.maximum(np.rint(counts), 1).astype(np.int64)
        if not is_grid and len(sites) < copies.sum():  # they only need to differ
            width = neighbors(sites, 1)[0] / 1000 if len(sites) > 1 else 1.0
            below, above = (each + width * (copies > 1)[:, None] for each in (below, above))

        own = np.repeat(np.arange(len(sites)), copies)
        spread = sites[own]
        if above.any():
            spread += np.random.default_rng(0).uniform(-below[own], above[own])
        first, firsts = rows[first_members(site)], np.full(len(points), -1)
        firsts[rows] = first[site]
        return cls(spread, (masses / copies)[own], first[own], firsts)

    def subset(self, kept: Mask) -> Self:
        """Some observations, as rows in their own right."""
        site = np.unique(self.rows[kept], return_inverse=True)[1]
        firsts = first_members(site)[site]
        return type(self)(self.points[kept], self.masses[kept], firsts, firsts)


def strays(points: Floats) -> Mask:
    """Rows too few for a cluster, over five times as far from the median as all the rest.

    Even the weakest edge to such a row pulls on its neighbours, and so moves their merges.
    """
    distances: Floats = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    ranked = np.sort(distances)
    for rest in range(max(len(points) - LEAST + 1, 2 * LEAST), len(points)):
        if ranked[rest] > _FAR * ranked[rest - 1] > 0:
            return distances >= float(ranked[rest])
    return np.zeros(len(points), bool)


def probes(n: int, most: int = _PROBES) -> Indices:
    """Evenly spaced places among n."""
    return np.arange(min(n, most)) * n // min(n, most)


def _unit(weights: Floats, masses: Floats) -> float:
    """The mass of one draw: how often all rows are repeated, or Kish's, for fractional weights."""
    if (weights % 1).any() or masses.max() > 2**53:
        return float(np.average(weights, weights=weights))
    unit = float(np.gcd.reduce(masses.astype(np.int64)))
    return unit if masses.sum() / unit > NEIGHBORS else 1.0


def _point_masses(counts: Floats) -> Floats:
    """Off a grid, copies count only where they fill a neighbourhood, or there is little else."""
    if len(counts) <= NEIGHBORS:
        return np.where(counts >= LEAST, counts, 1)
    relative = (
        counts / np.sort(counts)[-max(LEAST, len(counts) // 100)]
    )  # uneven weights have a tail
    return np.where(relative > NEIGHBORS, relative, 1)


def _cells(sites: Floats, counts: Floats, table: Floats) -> tuple[Floats, Floats, bool]:
    """How far each site's cell reaches below and above it, and whether all columns are rounded."""
    below, above = np.zeros((2, *sites.shape))
    n_levels, rounded = np.ones(sites.shape[1], int), np.ones(sites.shape[1], bool)
    for j, column in enumerate(table.T):
        levels = np.unique(column[~np.isnan(column)])
        n_levels[j], gaps = len(levels), np.diff(levels)
        if not gaps.size:
            continue
        # A gap twice as long as the next skips a level. Other steps may vary, as after a logarithm.
        beside = np.pad(gaps, 1, constant_values=np.inf)
        shorter = np.minimum(beside[:-2], beside[2:])
        is_step = gaps < 1.9 * shorter
        reach = np.pad(np.where(is_step, gaps, shorter), 1, "edge") / 2
        level = np.searchsorted(levels[:-1] + gaps / 2, sites[:, j])
        even = np.pad(is_step, 1, "edge")
        rounded[j] = np.average((even[:-1] & even[1:])[level], weights=counts) > 0.5
        below[:, j], above[:, j] = reach[level], reach[level + 1]
    # Two values show no grid, except in a table that is all grid, with more rows than define one.
    if not rounded.all() or len(sites) <= np.count_nonzero(n_levels > 1) + 1:
        rounded &= n_levels != 2
    steps = rounded * np.median(below + above, axis=0)
    coarse = steps > 0
    if coarse.any():
        some = probes(len(sites))
        distances = nearest(sites, sites[some], min(NEIGHBORS + 1, len(sites)))[0]
        # A finer step goes unnoticed. And over very many columns, the spread would drown the data.
        closest = np.where(counts[some] >= 2, 0, distances[:, 1])
        coarse = steps > np.quantile(closest, 0.5, weights=counts[some], method="inverted_cdf") / 2
        coarse &= np.linalg.norm(steps[coarse]) / math.sqrt(12) < np.median(distances[:, -1])
    return below * coarse, above * coarse, bool(rounded.all() and coarse.any())


def _clumps(sites: Floats) -> Indices:
    """Label near-repeats: tight sets that crowd most neighbourhoods, too many to be clusters."""
    n = len(sites)
    if (most := min(NEIGHBORS, int(math.sqrt(n) / 2))) >= LEAST - 1:
        distances = nearest(sites, sites[probes(n)], most + 1)[0][:, 1:]
        jumps = distances[:, 1:] / np.maximum(distances[:, :-1], np.finfo(float).tiny)
        if np.median(jumps.max(axis=1)) > _JUMP:
            radius = 2 * np.median(distances[np.arange(len(jumps)), jumps.argmax(axis=1)])
            distances, rows = neighbors(sites, most)
            edges = np.column_stack([np.arange(n).repeat(most), rows.ravel()])
            return components(n, edges, distances.ravel() < radius)
    return np.arange(n)
