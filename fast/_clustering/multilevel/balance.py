"""Find flows inside clusters that bring all their points together, with the others fixed.

Each cluster is a problem of its own. Most are done after a sweep or two, and drop out.
"""

import numpy as np

from proxcert.fast._clustering.contraction import Coarsening
from proxcert.fast._clustering.multilevel import settings
from proxcert.fast._clustering.multilevel.primal import Clusters, distances, negligible
from proxcert.fast._clustering.multilevel.sweeps import Ascent, Subgraph
from proxcert.fast._clustering.spanning import rooted, route_within, stars, tree_labels
from proxcert.model.arrays import Indices
from proxcert.model.jit import unroll
from proxcert.model.partition import totals, within


def balance(
    ascent: Ascent, labels: Indices, goal: float, deadline: float, sealed: bool = False
) -> None:
    """Reduce ``½ Σ m_i ‖a_i(F) − its cluster's mean‖²`` to the goal, where the capacities allow.

    ``sealed`` says that no edge joins two clusters.
    """
    masses, edges, sizes = ascent.graph.masses, ascent.graph.edges, np.bincount(labels)
    if len(edges) < len(labels):
        inner = np.flatnonzero(within(edges, labels))
        if len(inner) == len(labels) - len(sizes):  # trees have just one balanced flow
            _route(ascent, rooted(len(labels), edges, inner), labels)
            return
    before, n_rounds = np.full(len(sizes), np.inf), 0
    while ascent.budget.allows(deadline):
        left = totals(distances(ascent.positions, masses, Clusters.of(ascent, labels)), labels)
        if left.sum() <= goal:
            return
        done = negligible(left / sizes * sizes.mean(), left, goal / 2) | (sizes == 1)
        rest = goal - left[done].sum()
        if n_rounds > settings.GRACE_ROUNDS:
            done |= left > settings.STALLED * before
        if left[~done].sum() <= max(rest, 0):
            return
        if not sealed or (2 * sizes[~done].sum() < len(labels) and ascent.is_large):
            labels = np.where(done, -1, np.cumsum(~done) - 1).take(labels)
            part = Subgraph(ascent, labels)
            balance(part.ascent, labels.take(part.nodes), rest, deadline, sealed=True)
            part.write_back(part.ascent)
            return
        slow = (sizes > settings.SMALL_CLUSTER) | (n_rounds > 2 * settings.GRACE_ROUNDS)
        if n_rounds and 2 * left[~done & slow].sum() > rest:
            _correct_on_stars(
                ascent, labels, max(goal / 3, left.sum() / settings.STAR_GAIN), deadline
            )
        ascent.sweep(max(n_rounds or settings.LEAST_ROUND, ascent.shortest_round))
        before, n_rounds = left, n_rounds + 1


def star_forest(ascent: Ascent) -> tuple[Indices, Indices] | None:
    """Stars of the edges with most slack and their labels, if they halve the number of nodes."""
    n, graph = len(ascent.positions), ascent.graph
    slack = graph.capacity * (1 - 1 / np.maximum(ascent.inverse_load, 1))
    forest = stars(n, graph.edges, slack, settings.STAR_SLACK)
    return (forest, tree_labels(n, graph.edges, forest)) if 2 * len(forest) >= n else None


def _correct_on_stars(ascent: Ascent, labels: Indices, goal: float, deadline: float) -> None:
    """Sweeps move flow a few edges at a time, so carry it far on a network of small groups."""
    if (found := star_forest(ascent)) is None:
        return
    forest, groups = found
    coarsening = Coarsening(ascent.graph, groups, ascent.n_columns)
    coarse, coarse_labels = ascent.coarsened(coarsening), np.empty(len(groups) - len(forest), int)
    coarse_labels[groups] = labels
    balance(
        coarse, coarse_labels, goal, min(deadline, ascent.after(settings.STAR_WORK)), sealed=True
    )
    ascent.follow(coarsening, coarse)
    _route(ascent, forest, groups)


def _route(ascent: Ascent, forest: Indices, labels: Indices) -> None:
    """Balance each tree of the forest exactly, as far as its capacities allow."""
    graph, state = ascent.graph, (ascent.flows, ascent.positions, ascent.inverse_load)
    links = (graph.edges, graph.capacity, graph.masses)
    targets = Clusters.of(ascent, labels).centroids
    route_within(forest, links, graph.l1, targets, state, unroll(ascent.n_columns))
    ascent.restart()
