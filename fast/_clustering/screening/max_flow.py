"""Goldberg and Tarjan's push–relabel method, with a supply at every node."""

import numpy as np

from proxcert.model.arrays import Floats, Indices, Mask
from proxcert.model.jit import kernel

_MOST_PHASES = 40


@kernel
def drain(edges: Indices, capacity: Floats, supply: Floats, sinks: Indices) -> tuple[Floats, Mask]:
    """Send as much of the ``supply`` to the ``sinks`` as the undirected edges can carry.

    Gives a signed flow for each edge, and the nodes on the sinks' side of the least cut.
    """
    n = len(supply)
    starts, heads, links = _arcs(n, edges, capacity)
    flow, excess = np.zeros(len(edges)), supply.copy()
    heights, order = np.empty(n, np.int32), np.empty(n, np.uint32)
    queue, queued = np.empty(n, np.uint32), np.zeros(n, np.bool_)
    for _ in range(_MOST_PHASES):
        # Heights are distances from the sinks, along arcs with room towards them.
        heights[:], n_reached = n, 0
        for sink in sinks:
            heights[sink], order[n_reached] = 0, sink
            n_reached += 1
        turn, is_done = 0, True
        while turn < n_reached:
            node = order[turn]
            turn += 1
            for arc in range(starts[node], starts[node + 1]):
                other, e = heads[arc], links[arc]
                if heights[other] == n and (flow[e] if other < node else -flow[e]) < capacity[e]:
                    heights[other], order[n_reached] = heights[node] + 1, other
                    n_reached += 1
                    is_done &= excess[other] == 0
        if is_done:
            break

        # The farthest go first, so that one wave gathers most of the excess.
        queued[:], first, count, n_relabels = False, 0, 0, 0
        for turn in range(n_reached - 1, len(sinks) - 1, -1):
            queue[count], queued[order[turn]] = order[turn], True
            count += 1
        while count and n_relabels <= n_reached // 4:
            node = queue[first]
            queued[node], first, count = False, first + 1 if first + 1 < n else 0, count - 1
            while excess[node] > 0 and heights[node] < n:
                lowest = n
                for arc in range(starts[node], starts[node + 1]):
                    other, e = heads[arc], links[arc]
                    sign = 1.0 if node < other else -1.0
                    room = capacity[e] - sign * flow[e]
                    if room > 0 and heights[other] >= heights[node]:
                        lowest = min(lowest, heights[other])
                    elif room > 0:
                        sent = min(room, excess[node])
                        flow[e] = sign * capacity[e] if sent == room else flow[e] + sign * sent
                        excess[node], excess[other] = excess[node] - sent, excess[other] + sent
                        if heights[other] and not queued[other]:
                            last = first + count
                            queue[last if last < n else last - n], queued[other] = other, True
                            count += 1
                        if excess[node] == 0:
                            break
                if excess[node] > 0:
                    heights[node], n_relabels = min(lowest + 1, n), n_relabels + 1
    return flow, heights < n


@kernel
def _arcs(n: int, edges: Indices, capacity: Floats) -> tuple[Indices, Indices, Indices]:
    """By node, the other end and the number of each edge that has capacity."""
    starts = np.zeros(n + 2, np.uint64)
    for e in range(len(edges)):
        for end in range(2 if capacity[e] > 0 else 0):
            starts[edges[e, end] + 2] += np.uint64(1)
    for node in range(n + 1):
        starts[node + 1] += starts[node]
    heads, links = np.empty(starts[-1], np.uint32), np.empty(starts[-1], np.uint32)
    for e in range(len(edges)):
        for end in range(2 if capacity[e] > 0 else 0):
            arc = starts[edges[e, end] + 1]
            heads[arc], links[arc] = edges[e, 1 - end], e
            starts[edges[e, end] + 1] += np.uint64(1)
    return starts, heads, links
