"""Contraction: the same problem on fewer nodes, if the contracted edges are fused."""

from dataclasses import replace

import numpy as np

from proxcert.fast.clustering._balls import least_mixing, sweep_l1, sweep_l2
from proxcert.fast.clustering._forests import route, tree_labels
from proxcert.fast.clustering._network import Network
from proxcert.model._arrays import Floats, Indices, Mask, kernel
from proxcert.model._partition import centered, means


class Contraction:
    """Merges each tree of a rooted ``forest`` into one node, adding masses and capacities."""

    def __init__(self, network: Network, forest: Indices) -> None:
        self._fine, self._forest = network, forest
        self.groups = tree_labels(len(network.points), network.edges, forest)
        masses = np.bincount(self.groups, network.masses).astype(np.float64, copy=False)
        edges, capacity, self._bundles, self._signs = _bundle(
            network.edges, network.capacity, self.groups, len(masses)
        )
        self.coarse = replace(
            network,
            points=means(network.points, network.masses, self.groups),
            masses=masses,
            edges=edges,
            capacity=capacity,
        )

    @property
    def inside(self) -> Mask:
        """The edges that are contracted."""
        return np.equal(self._signs, 0)

    def apply(self, flows: Floats) -> Floats:
        """Sum the flows of parallel edges."""
        return _sum_flows(self._bundles, self._signs, flows, len(self.coarse.edges))

    def invert(self, flows: Floats, coarse_flows: Floats, sweeps: int) -> Floats:
        """Change ``flows`` to add up to ``coarse_flows`` and to make each group coincide.

        Flows inside a group may end past their capacity: a sign that it is not fused.
        """
        fine, coarse = self._fine, self.coarse
        # Each edge keeps 1 − t of its flow and takes its share of what the bundle then lacks.
        # That is at most t of its capacity, so it stays feasible.
        before = self.apply(flows)
        mixing = least_mixing(before, coarse_flows, coarse.capacity, fine.l1)
        lack = (coarse_flows - (1 - mixing)[:, None] * before) / coarse.capacity[:, None]
        flows = _share(self._bundles, self._signs * fine.capacity, flows, mixing, lack)

        # Sweeps spread a group's imbalance over all its edges; its tree carries what is left.
        positions = fine.positions(flows)
        inner = np.flatnonzero(self.inside)
        if sweeps and len(inner) > len(self._forest):
            links = (fine.edges.take(inner, axis=0), fine.capacity[inner], fine.links[2])
            inner_flows = flows.take(inner, axis=0)
            sweep = sweep_l1 if fine.l1 else sweep_l2
            sweep(links, inner_flows, positions, sweeps, fine.unroll)
            flows[inner] = inner_flows
        surplus = centered(positions, fine.masses, self.groups) * fine.masses[:, None]
        route(self._forest, fine.edges, surplus, flows)
        return flows


@kernel
def _bundle(
    edges: Indices, capacity: Floats, groups: Indices, n_groups: int
) -> tuple[Indices, Floats, Indices, Indices]:
    """Coarse edges and capacities; each edge's coarse edge, and its sign there (0 if inside)."""
    m = len(edges)
    signs = np.zeros(m, np.int8)
    latest = np.full(n_groups, -1)  # linked lists of edges, by their lower group
    earlier = np.empty(m, np.int64)
    for e in range(m):
        i, j = groups[edges[e, 0]], groups[edges[e, 1]]
        if i != j:
            signs[e] = 1 if i < j else -1
            earlier[e], latest[min(i, j)] = latest[min(i, j)], e

    leader = np.full(n_groups, -1)  # by upper group: the edge that stands for its bundle
    owner = np.full(n_groups, -1)
    bundles = np.zeros(m, np.int64)
    count = 0
    for low in range(n_groups):
        e = latest[low]
        while e >= 0:
            high = max(groups[edges[e, 0]], groups[edges[e, 1]])
            if owner[high] != low:
                owner[high], leader[high] = low, e
                count += 1
            bundles[e] = leader[high]
            e = earlier[e]

    # Number the bundles in their leaders' order, which keeps the edges shuffled.
    coarse_edges, coarse_capacity = np.empty((count, 2), np.uint32), np.zeros(count)
    for e in range(m - 1, -1, -1):
        if signs[e]:
            if bundles[e] == e:
                count -= 1
                i, j = groups[edges[e, 0]], groups[edges[e, 1]]
                coarse_edges[count, 0], coarse_edges[count, 1] = min(i, j), max(i, j)
                bundles[e] = count
            else:
                bundles[e] = bundles[bundles[e]]
            coarse_capacity[bundles[e]] += capacity[e]
    return coarse_edges, coarse_capacity, bundles, signs


@kernel
def _sum_flows(bundles: Indices, signs: Indices, flows: Floats, n_bundles: int) -> Floats:
    total = np.zeros((n_bundles, flows.shape[1]))
    for e in range(len(flows)):
        if signs[e]:
            for k in range(flows.shape[1]):
                total[bundles[e], k] += signs[e] * flows[e, k]
    return total


@kernel
def _share(bundles: Indices, shares: Floats, flows: Floats, mixing: Floats, lack: Floats) -> Floats:
    shared = flows.copy()
    for e in range(len(flows)):
        if shares[e]:
            b = bundles[e]
            for k in range(flows.shape[1]):
                shared[e, k] = (1 - mixing[b]) * flows[e, k] + shares[e] * lack[b, k]
    return shared
