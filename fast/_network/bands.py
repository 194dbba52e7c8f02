"""Split a graph into bands that threads can sweep at once.

A *band* is a range of nodes, with the edges that have both ends in it. No two bands share a node,
so threads can write to them at once. The other edges form the *seam*, which one thread sweeps.
Bands depend on the graph alone, so every number of threads gives the same result, bit for bit.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple, TypeVar

import numpy as np

from proxcert._numerics.arrays import Indices
from proxcert._numerics.compiled.jit import kernel
from proxcert.fast._core.threads import threaded
from proxcert.model import ClusteringProblem

_MOST_HALVINGS = 4  # so there are at most 2⁴ bands
_LEAST_WORK = 400_000  # for a band, by `edge_cost`; less does not repay waking a thread
_EDGE_OVERHEAD = 5  # the time that an edge takes besides its columns, in columns; tuned

_Result = TypeVar("_Result")


def edge_cost(n_columns: int) -> int:
    """The time that a sweep spends on an edge, in units of its time for one column."""
    return n_columns + _EDGE_OVERHEAD


def sweep_cost(problem: ClusteringProblem) -> int:
    """The work of a *sweep*, which is one pass over the graph: its edges times their cost."""
    return problem.graph.n_edges * edge_cost(problem.X.shape[1])


class Bands(NamedTuple):
    """The first edge of each band, the first of the seam, and then the number of edges."""

    starts: tuple[int, ...]

    @classmethod
    def of_copies(cls, n_edges: int, copies: int) -> "Bands | None":
        """Bands for one-column copies of a graph, laid end to end. Their seam is empty."""
        work = copies * n_edges * edge_cost(1)
        n_bands = min(copies, work // _LEAST_WORK)
        if n_bands < 2:
            return None
        first_copies = [copies * band // n_bands for band in range(n_bands + 1)]
        return cls(tuple(n_edges * copy for copy in [*first_copies, copies]))

    @property
    def insides(self) -> list[slice]:
        """Each band's edges."""
        return [slice(start, stop) for start, stop in pairwise(self.starts[:-1])]

    @property
    def seam(self) -> slice:
        """The edges between bands."""
        return slice(self.starts[-2], self.starts[-1])

    def among(self, edges: Indices, n_columns: int) -> "Bands | None":
        """The bands of the subgraph with these edges, in rising order, if it is large enough."""
        if len(edges) * edge_cost(n_columns) < 2 * _LEAST_WORK:
            return None
        return Bands(tuple(edges.searchsorted(self.starts).tolist()))


def over_edges(bands: Bands | None, function: Callable[[slice], _Result]) -> list[_Result]:
    """Call ``function`` on ranges that cover the edges. It may write to the nodes of its edges."""
    if bands is None:
        return [function(slice(None))]
    results = threaded(function, bands.insides)
    return [*results, function(bands.seam)]


def banded(n_nodes: int, edges: Indices, n_columns: int) -> tuple[Bands, Indices] | None:
    """Bands, and the order of edges that they need; None if the graph is too small or tangled.

    Neighbours should have close numbers. Within a band, edges keep their order.
    """
    work = len(edges) * edge_cost(n_columns)
    if work < 2 * _LEAST_WORK:
        return None
    finest, n_crossing = _finest_bands(n_nodes, edges, 1 << _MOST_HALVINGS)
    # Dropping the last bit of each band's number joins the bands in pairs.
    for n_dropped in range(_MOST_HALVINGS):
        n_bands = 1 << (_MOST_HALVINGS - n_dropped)
        n_seam = n_crossing[1 << n_dropped :].sum()
        has_enough_work = work >= n_bands**2 * _LEAST_WORK / 2
        has_thin_seam = n_seam * n_bands**2 < len(edges)  # the other threads wait for the seam
        if has_enough_work and has_thin_seam:
            band_of_node = finest >> n_dropped
            order, first_edges = _sorted_by_band(edges, band_of_node, n_bands)
            return Bands(tuple(first_edges.tolist())), order
    return None


@kernel
def _finest_bands(n_nodes: int, edges: Indices, n_bands: int) -> tuple[Indices, Indices]:
    """Each node's band, such that the bands have equal total degree.

    Also counts the edges between bands, by the XOR of the two bands' numbers.
    """
    band_of_node = np.zeros(n_nodes, np.int64)  # holds the degrees at first
    for e in range(len(edges)):
        band_of_node[edges[e, 0]] += 1
        band_of_node[edges[e, 1]] += 1
    degree_before = 0
    for node in range(n_nodes):
        degree = band_of_node[node]
        band_of_node[node] = degree_before * n_bands // (2 * len(edges) + 1)
        degree_before += degree

    n_crossing = np.zeros(n_bands, np.int64)
    for e in range(len(edges)):
        differing_bits = band_of_node[edges[e, 0]] ^ band_of_node[edges[e, 1]]
        if differing_bits:
            n_crossing[differing_bits] += 1
    return band_of_node, n_crossing


@kernel
def _sorted_by_band(edges: Indices, band_of_node: Indices, n_bands: int) -> tuple[Indices, Indices]:
    """The edges in order of band, by a counting sort, and `Bands.starts`. The seam comes last."""
    band_of_edge = np.empty(len(edges), np.uint8)
    # Counts go two places up, so that placing the edges leaves each band's start in its own place.
    starts = np.zeros(n_bands + 3, np.int64)
    for e in range(len(edges)):
        band = band_of_node[edges[e, 0]]
        band_of_edge[e] = band if band == band_of_node[edges[e, 1]] else n_bands
        starts[band_of_edge[e] + 2] += 1
    for band in range(n_bands + 2):
        starts[band + 1] += starts[band]
    order = np.empty(len(edges), np.int64)
    for e in range(len(edges)):
        order[starts[band_of_edge[e] + 1]] = e
        starts[band_of_edge[e] + 1] += 1
    return order, starts[:-1]
