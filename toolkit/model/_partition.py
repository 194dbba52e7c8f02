"""Partitions of nodes: connected components, and means over their parts."""

import numpy as np

from proxcert.model._arrays import Floats, Indices, Mask, kernel


@kernel
def _root(parent: Indices, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@kernel
def components(n_nodes: int, edges: Indices, chosen: Mask) -> Indices:
    """Label the components of the chosen edges 0, 1, … in order of their first node."""
    parent = np.arange(n_nodes)
    for e in range(len(edges)):
        if chosen[e]:
            i, j = _root(parent, int(edges[e, 0])), _root(parent, int(edges[e, 1]))
            parent[max(i, j)] = min(i, j)
    labels = np.empty(n_nodes, np.int64)
    count = 0
    for node in range(n_nodes):
        if parent[node] == node:
            labels[node] = count
            count += 1
        else:
            labels[node] = labels[parent[node]]
    return labels


@kernel
def spanning_forest(n_nodes: int, edges: Indices, order: Indices) -> Indices:
    """Kruskal's forest: those edges, tried in ``order``, that close no cycle."""
    parent = np.arange(n_nodes)
    forest = np.empty(n_nodes, np.int64)
    count = 0
    for e in order:
        i, j = _root(parent, int(edges[e, 0])), _root(parent, int(edges[e, 1]))
        if i != j:
            parent[max(i, j)] = min(i, j)
            forest[count] = e
            count += 1
    return forest[:count]


@kernel
def means(values: Floats, masses: Floats, labels: Indices) -> Floats:
    """Each part's mean row, by mass. A part of equal rows gives that row exactly."""
    n_parts = 0
    for label in labels:
        n_parts = max(n_parts, label + 1)
    mean = np.zeros((n_parts, values.shape[1]))
    total = np.zeros(n_parts)
    for i in range(len(labels)):
        part = labels[i]
        total[part] += masses[i]
        share = masses[i] / total[part]
        for k in range(values.shape[1]):
            mean[part, k] += share * (values[i, k] - mean[part, k])
    return mean


def averaged(values: Floats, masses: Floats, labels: Indices) -> Floats:
    """Replace each row by the mean of its part."""
    return means(values, masses, labels).take(labels, axis=0)


def centered(values: Floats, masses: Floats, labels: Indices) -> Floats:
    """Each row less the mean of its part."""
    return values - averaged(values, masses, labels)


def medians(values: Floats, labels: Indices) -> Floats:
    """Each part's lower median, by column: a centre that no outlier moves."""
    sizes = np.bincount(labels)
    middle = np.cumsum(sizes) - sizes // 2 - 1
    return np.column_stack([column[np.lexsort((column, labels))[middle]] for column in values.T])


def first_members(labels: Indices) -> Indices:
    """The first node of each part."""
    first = np.full(labels.max() + 1, len(labels))
    np.minimum.at(first, labels, np.arange(len(labels)))
    return first
