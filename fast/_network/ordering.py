"""The order of nodes and edges that suits the cache, the processor and the threads.

1. Nodes are sorted by their points, so that the order of the user's rows has no effect.
2. They are then put in reverse Cuthill–McKee order, which gives neighbours close numbers.
3. Edges are sorted by their ends, and shuffled within windows that fit the cache.
4. The edges of a large graph are grouped into `bands`.

References
----------
E. Cuthill and J. McKee (1969). Reducing the bandwidth of sparse symmetric matrices. Proceedings of
the 24th ACM National Conference.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from proxcert._numerics.arrays import Floats, Indices
from proxcert._numerics.compiled.jit import kernel
from proxcert.fast._network.bands import Bands, banded
from proxcert.fast._network.spanning import next_draw
from proxcert.model import Graph
from proxcert.model.graphs.rows import distinct_rows

_SHUFFLE_WINDOW = 16_000  # edges whose nodes stay in cache together


class Order(NamedTuple):
    """How a network numbers the user's rows and edges.

    Attributes
    ----------
    rows : ndarray
        The user's row for each node.
    edges : ndarray
        The user's edge for each edge.
    ends : ndarray of shape (n_edges, 2)
        The two nodes of each edge, the lower one first.
    bands : Bands or None
    """

    rows: Indices
    edges: Indices
    ends: Indices
    bands: Bands | None

    @classmethod
    def of(cls, X: Floats, graph: Graph, copies: int = 1, with_lone: bool = False) -> "Order":
        """The order for so many copies of a graph. Edges of weight 0 are left out.

        So are the rows that have no edge, unless ``with_lone`` puts them last.
        """
        present = np.flatnonzero(graph.weights > 0)
        edges = graph.edges.take(present, axis=0)
        rows = _node_order(X, edges)
        if with_lone:
            lone_rows = np.flatnonzero(places_among(rows, len(X)) < 0)
            rows = np.append(rows, lone_rows)
        n_nodes = len(rows)

        i, j = places_among(rows, len(X)).take(edges).T
        low = np.minimum(i, j)
        high = np.maximum(i, j)
        order = _shuffled(np.argsort(low * n_nodes + high))
        ends = np.column_stack([low, high]).astype(np.uint32).take(order, axis=0)

        bands = None
        if copies > 1:
            bands = Bands.of_copies(len(ends), copies)
        else:
            banding = banded(n_nodes, ends, X.shape[1])
            if banding is not None:
                bands, by_band = banding
                ends = ends.take(by_band, axis=0)
                order = order.take(by_band)
        return cls(rows, present.take(order).astype(np.uint32), ends, bands)


def places_among(chosen: Indices, count: int) -> Indices:
    """Where each of ``count`` items is among the chosen ones, or −1."""
    places = np.full(count, -1)
    places[chosen] = np.arange(len(chosen))
    return places


def _node_order(X: Floats, edges: Indices) -> Indices:
    """The rows that have an edge, with neighbours close together."""
    rows = np.flatnonzero(np.bincount(edges.ravel()))
    if not rows.size:
        return rows
    _, first_rows, ranks = distinct_rows(X.take(rows, axis=0))
    are_distinct = len(first_rows) == len(rows)
    rows = rows.take(first_rows if are_distinct else np.argsort(ranks, kind="stable"))

    index_type = sparse.get_index_dtype(maxval=len(X))
    i, j = places_among(rows, len(X)).astype(index_type).take(edges).T
    one_way = sparse.csr_array((np.ones(len(i), bool), (i, j)), shape=(len(rows), len(rows)))
    adjacency = sparse.csr_array(one_way + one_way.T)
    return rows[reverse_cuthill_mckee(adjacency, symmetric_mode=True)]


@kernel
def _shuffled(order: Indices) -> Indices:
    """Shuffle in place, within windows.

    Successive edges that share a node stall the processor, and spread flow slowly.
    """
    draw = 1
    for t in range(len(order)):
        draw = next_draw(draw)
        other = t - draw % (t % _SHUFFLE_WINDOW + 1)
        order[t], order[other] = order[other], order[t]
    return order
