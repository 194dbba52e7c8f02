"""Balance clusters: find flows inside each that bring its positions together.

After a cycle's coarse solve, the flows between clusters are about right, and so is each cluster's
mean. What is left of the gap is each cluster's *imbalance*,

    ½ Σ_(i in S) m_i ‖a_i(F) − mean_S‖².

With the flows between clusters fixed, each cluster is a problem of its own: carry every node's
surplus ``m_i (a_i(F) − mean_S)`` to the others, within the capacities. If the cluster is truly
fused, that can be done. If its imbalance stalls instead, it is given up, and the gap stays open
there until later steps split it. The tools are these:

- **Routing along a forest.** On a tree, just one flow balances the nodes: each edge carries the
  surplus of the subtree below it. That takes one pass, but may ask too much of an edge.
- **Sweeps** of the edges inside clusters. Most clusters are done after one or two, and drop out.
  Where a few nodes hold the imbalance, these are `local_sweeps`.
- **Coarse correction on stars,** for large clusters, across which sweeps are slow. A *star* is a
  small tree of the edges with most slack, around a hub. Contract the stars, balance that smaller
  graph in this same way, and then route what is left inside each star along its tree.

The stars are built afresh for each correction. Routing uses up the slack of their own edges, so
stars that are kept from one λ to the next need two or three times as many rounds.

A rooted forest is an array with a row (child, edge, parent) for each of its edges.
"""

import numpy as np

from proxcert._numerics.arrays import Floats, Indices, Mask
from proxcert._numerics.compiled.jit import unroll
from proxcert.fast._clustering.methods.multilevel.ascent import LEFT_OUT, Ascent, Subgraph
from proxcert.fast._clustering.methods.multilevel.driver import LEAST_ROUND
from proxcert.fast._clustering.methods.multilevel.local_sweeps import node_imbalances, sweep_locally
from proxcert.fast._clustering.methods.multilevel.primal import FusedCentroids, negligible
from proxcert.fast._network.contraction import Coarsening
from proxcert.fast._network.network import loads
from proxcert.fast._network.spanning import (
    by_slack,
    rooted,
    route_within,
    spanning,
    stars,
    subtree_sums,
    tree_labels,
)
from proxcert.model.graphs.partition import centered, is_within_part, totals

# These were tuned. They affect only the speed.
_STALLED = 0.7  # a cluster whose imbalance keeps this share through a round is given up
_GRACE_ROUNDS = 3  # before a stall is judged, as the first rounds only settle the clusters' borders
_SMALL_CLUSTER = 100  # nodes; sweeps alone soon balance a smaller cluster
_SMALL_CLUSTER_ROUNDS = 5  # after these, a small cluster that is still open counts as slow too
_FEW_COLUMNS = 2  # with no more, finding a spanning forest costs as much as it saves
_STAR_SLACK = 0.25  # of the most slack at either end, the least that an edge to a hub must have

# Routing may use only this share of an edge's slack, as the start at the next λ extrapolates flows.
_FOREST_SLACK = 0.5

# A correction on stars need only be rough, so it stops at the first of these.
_STAR_SWEEPS = 8  # sweeps' worth of work
_STAR_GAIN = 1000  # the factor by which the imbalance has fallen
_STAR_MARGIN = 3  # the factor by which the imbalance is below the goal


def balance(
    ascent: Ascent, labels: Indices, goal: float, deadline: float, *, is_confined: bool = False
) -> None:
    """Reduce the clusters' total imbalance to the goal, as far as the capacities allow.

    ``is_confined`` says that the ascent has no edge between clusters, so that sweeping it is
    harmless. Otherwise such an ascent is made before the first sweep.
    """
    sizes = np.bincount(labels)
    if not is_confined:  # on bundles a cluster may be in pieces, and counting edges would mislead
        forest = _forest_of_clusters(ascent.graph.edges, labels, n_clusters=len(sizes))
        if forest is not None:
            _route(ascent, forest, labels)
            return

    last_imbalances = np.full(len(sizes), np.inf)
    n_rounds = 0
    while ascent.budget.allows(deadline):
        imbalances = _imbalances(ascent, labels, len(sizes))
        if imbalances.sum() <= goal:
            return

        # The clusters with the least imbalance per node drop out, and may use up half the goal.
        priority = imbalances / sizes * sizes.mean()  # on the scale of a cluster's imbalance
        is_balanced = negligible(priority, imbalances, goal / 2) | (sizes == 1)
        goal_left = goal - imbalances[is_balanced].sum()
        is_open = ~is_balanced
        if n_rounds >= _GRACE_ROUNDS:
            has_stalled = imbalances > _STALLED * last_imbalances
            is_open &= ~has_stalled
        if imbalances[is_open].sum() <= max(goal_left, 0):
            return

        # Go on with only the edges that matter: in place if most do, and else on a copy.
        n_open_nodes = sizes[is_open].sum()
        is_mostly_done = n_open_nodes < len(labels) / 2 and ascent.is_large
        if not is_confined and not is_mostly_done:
            confined = ascent.confined_to(labels)
            if confined is not None:
                ascent.restart()
                ascent = confined
                is_confined = True
        if is_mostly_done or not is_confined:
            _balance_on_a_copy(ascent, labels, is_open, goal_left, deadline)
            return

        # Where sweeps alone would be slow, carry flow far by other means, from the second round on.
        is_slow = (sizes > _SMALL_CLUSTER) | (n_rounds >= _SMALL_CLUSTER_ROUNDS)
        needs_long_reach = 2 * imbalances[is_open & is_slow].sum() > goal_left
        tries_forest = needs_long_reach and ascent.n_columns > _FEW_COLUMNS
        if needs_long_reach and n_rounds > 0:
            if tries_forest and n_rounds == 1 and _route_if_it_fits(ascent, labels):
                return
            rough_goal = max(goal / _STAR_MARGIN, imbalances.sum() / _STAR_GAIN)
            _correct_on_stars(ascent, labels, rough_goal, deadline)
            if _imbalances(ascent, labels, len(sizes)).sum() <= goal:
                return

        is_before_forest = tries_forest and n_rounds == 0
        n_sweeps = 1 if is_before_forest else max(n_rounds, LEAST_ROUND)
        if not sweep_locally(ascent, labels, goal):
            ascent.sweep(max(n_sweeps, ascent.shortest_round))
        last_imbalances = imbalances
        n_rounds += 1


def _imbalances(ascent: Ascent, labels: Indices, n_clusters: int) -> Floats:
    return totals(node_imbalances(ascent, labels), labels, n_clusters)


def _forest_of_clusters(edges: Indices, labels: Indices, n_clusters: int) -> Indices | None:
    """The edges inside clusters as a rooted forest, if each cluster is a tree."""
    n_nodes = len(labels)
    if len(edges) >= n_nodes:  # the graph has cycles, so counting would seldom pay
        return None
    inner_edges = np.flatnonzero(is_within_part(edges, labels))
    if len(inner_edges) != n_nodes - n_clusters:
        return None
    return rooted(n_nodes, edges, inner_edges)


def _balance_on_a_copy(
    ascent: Ascent, labels: Indices, is_open: Mask, goal: float, deadline: float
) -> None:
    """Balance the open clusters on a subgraph that holds nothing else."""
    new_numbers = np.where(is_open, np.cumsum(is_open) - 1, LEFT_OUT)
    labels = new_numbers.take(labels)
    subgraph = Subgraph(ascent, labels)
    balance(subgraph.ascent, labels.take(subgraph.nodes), goal, deadline, is_confined=True)
    subgraph.write_back(subgraph.ascent)


def _route_if_it_fits(ascent: Ascent, labels: Indices) -> bool:
    """Balance the clusters along their spanning forest of most slack, if that can carry it all.

    Routing only a part would leave streams of saturated edges, which spoil the start at the next λ.
    """
    graph = ascent.graph
    forest = spanning(len(labels), graph.edges, by_slack(graph.capacity, ascent.inverse_load))
    forest_edges = forest[:, 1]
    surplus = centered(ascent.positions, graph.masses, labels) * graph.masses[:, None]
    added_load = loads(
        subtree_sums(forest, surplus), graph.capacity.take(forest_edges), graph.has_l1_flows
    )
    load = 1 / np.maximum(ascent.inverse_load.take(forest_edges), 1)
    slack = 1 - load
    fits = bool((added_load <= _FOREST_SLACK * slack).all())
    if fits:
        _route(ascent, forest, labels)
    return fits


def _correct_on_stars(ascent: Ascent, labels: Indices, goal: float, deadline: float) -> None:
    """Balance the clusters between stars, and then inside each star."""
    graph = ascent.graph
    n_nodes = len(labels)
    star_edges = stars(n_nodes, graph.edges, graph.capacity, ascent.inverse_load, _STAR_SLACK)
    n_stars = n_nodes - len(star_edges)
    if 2 * n_stars > n_nodes:  # too little is contracted to repay another level
        return
    forest = rooted(n_nodes, graph.edges, star_edges)
    star_of_node = tree_labels(n_nodes, graph.edges, forest)

    ascent.restart()  # now, so that the momentum's memory is free for the coarse graph
    coarsening = Coarsening(graph, star_of_node, ascent.n_columns)
    coarse = ascent.coarsened(coarsening)
    cluster_of_star = np.empty(n_stars, int)
    cluster_of_star[star_of_node] = labels
    coarse_deadline = min(deadline, ascent.deadline_after(_STAR_SWEEPS))
    balance(coarse, cluster_of_star, goal, coarse_deadline, is_confined=True)
    ascent.prolong(coarsening, coarse)
    _route(ascent, forest, star_of_node)


def _route(ascent: Ascent, forest: Indices, labels: Indices) -> None:
    """Balance each tree of the forest exactly, as far as its capacities allow."""
    graph = ascent.graph
    route_within(
        forest,
        links=(graph.edges, graph.capacity, graph.masses),
        l1=graph.has_l1_flows,
        targets=FusedCentroids.at_means(ascent, labels).centroids,
        state=(ascent.flows, ascent.positions, ascent.inverse_load),
        unroll=unroll(ascent.n_columns),
    )
    ascent.restart()
