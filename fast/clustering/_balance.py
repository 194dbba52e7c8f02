"""Find flows inside clusters that bring all their points together, with the others fixed.

Each cluster is a problem of its own. Most are done after a sweep or two, and drop out.
"""

import numpy as np

from proxcert.fast.clustering._ascent import Ascent, Part
from proxcert.fast.clustering._contraction import Bundles
from proxcert.fast.clustering._forests import rooted, settle, stars, tree_labels
from proxcert.fast.clustering._guess import Guess, distances, negligible
from proxcert.model.arrays import Indices
from proxcert.model.jit import unroll
from proxcert.model.partition import totals, within

_STALLED = 0.7  # a cluster whose imbalance keeps this share through a round is not fused after all
_STRONG = 0.25  # see `stars`; a star must carry what its group lacks
_SMALL = 100  # nodes; sweeps alone soon balance a smaller cluster
_STAR_BUDGET = 30  # sweeps' worth of work on coarser networks


def balance(ascent: Ascent, labels: Indices, goal: float, deadline: float, sealed: bool) -> None:
    """Reduce ``½ Σ m_i ‖a_i(F) − its cluster's mean‖²`` to the goal, where the capacities allow.

    ``sealed`` says that no edge joins two clusters.
    """
    masses, edges, sizes = ascent.wiring.masses, ascent.wiring.edges, np.bincount(labels)
    if len(edges) < len(labels):
        inner = np.flatnonzero(within(edges, labels))
        if len(inner) == len(labels) - len(sizes):  # trees have just one balanced flow
            _route(ascent, rooted(len(labels), edges, inner), labels)
            return
    before, n_rounds = np.full(len(sizes), np.inf), 0
    while ascent.meter.allows(deadline):
        left = totals(distances(ascent.positions, masses, Guess.of(ascent, labels)), labels)
        if left.sum() <= goal:
            return
        done = negligible(left / sizes * sizes.mean(), left, goal / 2) | (sizes == 1)
        rest = goal - left[done].sum()
        if n_rounds > 2:
            done |= left > _STALLED * before
        if left[~done].sum() <= max(rest, 0):
            return
        if not sealed or (2 * sizes[~done].sum() < len(labels) and ascent.shortest_round < 3):
            labels = np.where(done, -1, np.cumsum(~done) - 1).take(labels)
            part = Part(ascent, labels)
            balance(part.ascent, labels.take(part.nodes), rest, deadline, sealed=True)
            part.write_back(part.ascent)
            return
        if n_rounds and 2 * left[~done & ((sizes > _SMALL) | (n_rounds > 4))].sum() > rest:
            _correct_on_stars(ascent, labels, max(goal / 3, left.sum() / 1000), deadline)
        ascent.sweep(max(n_rounds or 2, ascent.shortest_round))
        before, n_rounds = left, n_rounds + 1


def star_forest(ascent: Ascent) -> Indices | None:
    """Stars of the edges with most slack, if they at least halve the number of nodes."""
    n, wiring = len(ascent.positions), ascent.wiring
    slack = wiring.capacity * (1 - 1 / np.maximum(ascent.room, 1))
    forest = stars(n, wiring.edges, slack, _STRONG)
    return forest if 2 * len(forest) >= n else None


def _correct_on_stars(ascent: Ascent, labels: Indices, goal: float, deadline: float) -> None:
    """Sweeps move flow a few edges at a time, so carry it far on a network of small groups."""
    if (forest := star_forest(ascent)) is None:
        return
    groups = tree_labels(len(labels), ascent.wiring.edges, forest)
    bundles = Bundles(ascent.wiring, groups, ascent.n_columns)
    coarse, coarse_labels = ascent.contracted(bundles), np.empty(len(groups) - len(forest), int)
    coarse_labels[groups] = labels
    balance(coarse, coarse_labels, goal, min(deadline, ascent.after(_STAR_BUDGET)), sealed=True)
    ascent.follow(bundles, coarse)
    _route(ascent, forest, groups)


def _route(ascent: Ascent, forest: Indices, labels: Indices) -> None:
    """Balance each tree of the forest exactly, as far as its capacities allow."""
    wiring, state = ascent.wiring, (ascent.flows, ascent.positions, ascent.room)
    links = (wiring.edges, wiring.capacity, wiring.masses)
    targets = Guess.of(ascent, labels).centroids
    settle(forest, links, wiring.l1, targets, state, unroll(ascent.n_columns))
    ascent.restart()
