"""Rooted forests inside a graph, and the exact routing of flow along them.

A forest is an array of rows (child, edge to its parent), with parents before their children.
"""

import numpy as np

from proxcert.model._arrays import Floats, Indices, Mask, kernel


@kernel
def stars(n_nodes: int, edges: Indices, chosen: Mask) -> Indices:
    """Cover the chosen edges' nodes with stars: each free node in turn takes its free neighbours.

    A node that finds none joins a neighbour's star.
    """
    latest = np.full(n_nodes, -1)  # linked lists of edges, by their lower end
    earlier = np.empty(len(edges), np.int64)
    for e in range(len(edges)):
        if chosen[e]:
            earlier[e], latest[edges[e, 0]] = latest[edges[e, 0]], e
    free = np.ones(n_nodes, np.bool_)
    forest = np.empty((n_nodes, 2), np.int64)
    count = 0
    for center in range(n_nodes):
        e = latest[center] if free[center] else -1
        while e >= 0:
            if free[edges[e, 1]]:
                free[center] = free[edges[e, 1]] = False
                forest[count, 0], forest[count, 1] = edges[e, 1], e
                count += 1
            e = earlier[e]
    placed = ~free
    for e in range(len(edges)):
        for end in range(2):
            if chosen[e] and free[edges[e, end]] and placed[edges[e, 1 - end]]:
                free[edges[e, end]] = False
                forest[count, 0], forest[count, 1] = edges[e, end], e
                count += 1
    return forest[:count]


@kernel
def rooted(n_nodes: int, edges: Indices, tree_edges: Indices) -> Indices:
    """Root edges that form no cycle, by peeling off leaves."""
    degree = np.zeros(n_nodes, np.int64)
    remaining = np.zeros(n_nodes, np.int64)  # the XOR of a node's edges: at a leaf, the last one
    for e in tree_edges:
        for end in range(2):
            degree[edges[e, end]] += 1
            remaining[edges[e, end]] ^= e
    count = len(tree_edges)
    forest = np.empty((count, 2), np.int64)
    for start in range(n_nodes):
        leaf = start
        while degree[leaf] == 1:
            e = remaining[leaf]
            count -= 1
            forest[count, 0], forest[count, 1] = leaf, e
            degree[leaf] = 0
            leaf = int(edges[e, 1] if edges[e, 0] == leaf else edges[e, 0])
            degree[leaf] -= 1
            remaining[leaf] ^= e
    return forest


@kernel
def route(forest: Indices, edges: Indices, surplus: Floats, flows: Floats) -> None:
    """Add to ``flows`` the flow on the forest that carries each ``surplus`` to its root."""
    for row in range(len(forest) - 1, -1, -1):
        child, e = forest[row, 0], forest[row, 1]
        forwards = edges[e, 0] == child
        parent = edges[e, 1] if forwards else edges[e, 0]
        for k in range(flows.shape[1]):
            flows[e, k] += surplus[child, k] if forwards else -surplus[child, k]
            surplus[parent, k] += surplus[child, k]
