"""Sparse factors of ``M + Cᵀ diag(k) C``, by eliminating one node at a time.

Eliminating a node shares its mass and its conductances among its neighbours. Nothing is ever
subtracted, so the factor stays accurate however far the conductances k are spread. A tree has no
fill, and takes O(n).
"""

import heapq
from typing import NamedTuple

import numpy as np

from proxcert.model.arrays import Floats, Indices, Mask
from proxcert.model.jit import kernel, vector_kernel


class Pattern(NamedTuple):
    """Node ``order[t]`` goes at turn t, with neighbours ``rows[starts[t]:starts[t + 1]]``.

    Those are given by their turns, in rising order. Edge e is entry ``slots[e]`` of ``rows``.
    """

    order: Indices
    starts: Indices
    rows: Indices
    slots: Indices


def pattern(n_nodes: int, edges: Indices, budget: float) -> Pattern | None:
    """A minimum-degree elimination, or None if it takes more than ``budget`` operations."""
    order, starts, nodes = _eliminate(n_nodes, edges, float(budget))
    if len(order) < n_nodes:
        return None
    return Pattern(order, starts, *_index(edges, order, starts, nodes))


@kernel
def _grown(array: Indices, size: int) -> Indices:
    larger = np.empty(2 * size, array.dtype)
    for i in range(len(array)):
        larger[i] = array[i]
    return larger


@kernel
def _eliminate(n: int, edges: Indices, budget: float) -> tuple[Indices, Indices, Indices]:
    degree = np.zeros(n, np.int64)
    for node in edges.ravel():
        degree[node] += 1
    # Node i's neighbours, some of them gone by now, are pool[first[i]:last[i]].
    first = np.cumsum(degree) - degree
    last = first.copy()
    used = 2 * len(edges)
    pool: Indices = np.empty(2 * used, np.int64)
    for e in range(len(edges)):
        for end in range(2):
            pool[last[edges[e, end]]] = edges[e, 1 - end]
            last[edges[e, end]] += 1

    queue = [degree[node] * n + node for node in range(n)]
    heapq.heapify(queue)
    order, starts = np.empty(n, np.int64), np.zeros(n + 1, np.int64)
    columns: Indices = np.empty(used + n, np.int64)
    gone, seen_by = np.zeros(n, np.bool_), np.full(n, -1)
    turn = 0
    while turn < n and budget >= 0:
        listed, node = divmod(heapq.heappop(queue), n)
        if gone[node] or listed != degree[node]:
            continue
        gone[node], order[turn], top = True, node, starts[turn]
        if top + listed > len(columns):
            columns = _grown(columns, top + listed)
        for other in pool[first[node] : last[node]]:
            if not gone[other]:
                columns[top] = other
                top += 1
        clique = columns[starts[turn] : top]
        turn += 1
        starts[turn] = top
        for member in clique:
            seen_by[member] = node
        for member in clique:
            degree[member] -= 1
            if listed > 1:  # the neighbours become a clique
                size = last[member] - first[member] + listed
                budget -= size
                if used + size > len(pool):
                    pool, used = _compacted(pool, first, last, gone, size)
                begin = used
                for other in pool[first[member] : last[member]]:
                    if not gone[other] and seen_by[other] != node:
                        pool[used] = other
                        used += 1
                for other in clique:
                    if other != member:
                        pool[used] = other
                        used += 1
                first[member], last[member], degree[member] = begin, used, used - begin
            heapq.heappush(queue, degree[member] * n + member)
    return order[:turn], starts, columns[: starts[turn]]


@kernel
def _compacted(
    pool: Indices, first: Indices, last: Indices, gone: Mask, extra: int
) -> tuple[Indices, int]:
    needed = extra + len(first)
    for node in range(len(first)):
        needed += 0 if gone[node] else last[node] - first[node]
    fresh, used = np.empty(3 * needed, np.int64), 0
    for node in range(len(first)):
        if not gone[node]:
            begin = used
            for other in pool[first[node] : last[node]]:
                fresh[used] = other
                used += 1
            first[node], last[node] = begin, used
    return fresh, used


@kernel
def _index(
    edges: Indices, order: Indices, starts: Indices, nodes: Indices
) -> tuple[Indices, Indices]:
    turn_of = np.empty(len(order), np.int64)
    for turn in range(len(order)):
        turn_of[order[turn]] = turn
    rows = np.empty(len(nodes), np.uint32)
    for turn in range(len(order)):
        for entry in range(starts[turn], starts[turn + 1]):  # an insertion sort
            row, place = turn_of[nodes[entry]], entry
            while place > starts[turn] and rows[place - 1] > row:
                rows[place] = rows[place - 1]
                place -= 1
            rows[place] = row
    slots = np.empty(len(edges), np.int64)
    for e in range(len(edges)):
        i, j = turn_of[edges[e, 0]], turn_of[edges[e, 1]]
        slots[e] = starts[min(i, j)]
        while rows[slots[e]] != max(i, j):
            slots[e] += 1
    return rows, slots


@kernel
def factor(pattern: Pattern, masses: Floats, conductance: Floats) -> tuple[Floats, Floats]:
    """The share of each node that goes to each of its neighbours, and the pivots."""
    order, starts, rows, slots = pattern
    shares, pivots = np.zeros(len(rows)), np.empty(len(order))
    for e in range(len(slots)):
        shares[slots[e]] = conductance[e]
    for turn in range(len(order)):
        pivots[turn] = masses[order[turn]]
    for turn in range(len(order)):
        mass, stop = pivots[turn], starts[turn + 1]
        for entry in range(starts[turn], stop):
            pivots[turn] += shares[entry]
        for entry in range(starts[turn], stop):
            share, target = shares[entry] / pivots[turn], starts[rows[entry]]
            if starts[rows[entry] + 1] - target == stop - entry - 1:  # a supernode: the same rows
                ahead, behind = shares[target:], shares[entry + 1 : stop]
                for t in range(len(behind)):
                    ahead[t] += share * behind[t]
            else:
                for later in range(entry + 1, stop):
                    while rows[target] != rows[later]:
                        target += 1
                    shares[target] += share * shares[later]
            pivots[rows[entry]] += share * mass
            shares[entry] = share
    return shares, pivots


@vector_kernel
def substitute(
    pattern: Pattern, shares: Floats, pivots: Floats, right: Floats, unroll: tuple[int, ...]
) -> Floats:
    """Solve for the columns of ``right``."""
    order, starts, rows, _ = pattern
    p = len(unroll) if len(unroll) else right.shape[1]
    work, solution = np.empty_like(right), np.empty_like(right)
    for turn in range(len(order)):
        for k in range(p):
            work[turn, k] = right[order[turn], k]
    for turn in range(len(order)):
        for entry in range(np.uint64(starts[turn]), np.uint64(starts[turn + 1])):
            for k in range(p):
                work[rows[entry], k] += shares[entry] * work[turn, k]
    for turn in range(len(order) - 1, -1, -1):
        for k in range(p):
            total = work[turn, k] / pivots[turn]
            for entry in range(np.uint64(starts[turn]), np.uint64(starts[turn + 1])):
                total += shares[entry] * work[rows[entry], k]
            work[turn, k] = solution[order[turn], k] = total
    return solution
