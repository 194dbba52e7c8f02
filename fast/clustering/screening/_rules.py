"""The gap rules. Each tests the edges of a rooted forest, and returns a mask over its rows."""

import numpy as np

from proxcert.fast.clustering._balls import loads
from proxcert.fast.clustering._forests import bridges, rooted, subtree_sums, tree_labels
from proxcert.fast.clustering._iterate import Iterate
from proxcert.fast.clustering._network import Network
from proxcert.fast.clustering.screening._ball import MARGIN, Ball
from proxcert.model.arrays import Floats, Indices, Mask
from proxcert.model.partition import centered, spanning_forest

_ROOMY = 0.9  # edges below this load are tried as the skeleton of clusters


def gap_rules(network: Network, iterate: Iterate) -> Indices:
    """A rooted forest of edges that the bridge, level-set and cluster rules prove fused."""
    ball = Ball(network, iterate)
    forest = slack_forest(network, ball.loads, ball.separated)
    edges = forest[:, 1]
    fused = bridge_rule(ball, forest)
    if network.points.shape[1] == 1:
        fused |= level_set_rule(ball, forest)
    for skeleton in (~ball.separated[edges], ball.loads[edges] < _ROOMY):
        if (skeleton & ~fused).any():
            rows = np.flatnonzero(skeleton | fused)
            fused[rows] |= cluster_rule(ball, forest.take(rows, axis=0), ball.flows)
    return forest.compress(fused, axis=0)


def slack_forest(network: Network, loads: Floats, last: Mask) -> Indices:
    """The rooted spanning forest of most slack, which avoids the edges ``last`` where it can."""
    n = len(network.points)
    order = np.argsort(np.where(last, np.inf, (loads - 1) * network.capacity))
    return rooted(n, network.edges, spanning_forest(n, network.edges, order))


def bridge_rule(ball: Ball, forest: Indices) -> Mask:
    """A bridge's flow is the pull ``Σ m_i (x_i − a_i)`` of one side; it is fused if that has slack.

    ``forest`` must span the graph.
    """
    network, masses = ball.network, ball.network.masses
    parts = tree_labels(len(masses), network.edges, forest)
    pull = centered(network.points - ball.center, masses, parts) * masses[:, None]
    sides = subtree_sums(forest, network.edges, np.column_stack([pull, masses]))
    total = np.bincount(parts, masses)[parts[forest[:, 0]]]
    side = sides[:, -1]
    error = ball.widening * ball.radius * np.sqrt(side * (1 + MARGIN - side / total))
    error += 1e-3 * MARGIN * np.bincount(parts, np.abs(pull).sum(axis=1))[parts[forest[:, 0]]]
    fits = _fits(network, forest, np.ascontiguousarray(sides[:, :-1]), error)
    return fits & bridges(len(masses), network.edges, forest)


def level_set_rule(ball: Ball, forest: Indices) -> Mask:
    """With one column, an edge with slack over ``R √M / 2`` is fused; M is its component's mass."""
    network = ball.network
    parts = tree_labels(len(network.points), network.edges, forest)
    total = np.bincount(parts, network.masses)[parts[forest[:, 0]]]
    flows = ball.flows.take(forest[:, 1], axis=0)
    return _fits(network, forest, flows, ball.dual_radius * np.sqrt(total) / 2)


def cluster_rule(ball: Ball, forest: Indices, flows: Floats) -> Mask:
    """A tree's nodes are fused if it can balance them whatever the true boundary flows are.

    ``flows`` must equal the ball's between trees; inside a tree's nodes they may be any that are
    feasible.
    """
    network, masses, (child, edge) = ball.network, ball.network.masses, forest.T
    groups = tree_labels(len(masses), network.edges, forest)
    positions = ball.positions if flows is ball.flows else network.positions(flows)
    surplus = centered(positions, masses, groups) * masses[:, None]
    crossing = groups.take(network.edges[:, 0]) != groups.take(network.edges[:, 1])
    stiffness, doubt = (network.at_nodes(bound * crossing) for bound in _flow_bounds(ball))

    sums = subtree_sums(forest, network.edges, np.column_stack([masses, stiffness, doubt, surplus]))
    totals = [np.bincount(groups, v)[groups[child]] for v in (masses, stiffness, doubt)]
    below = sums[:, :3].T
    above = np.array(totals) * (1 + MARGIN) - below
    share, other_share = below[0] / totals[0], above[0] / totals[0]
    # The boundary's error below the edge, above it, and in sum.
    low, high = (ball.dual_radius * np.sqrt(side[1]) + side[2] for side in (below, above))
    net = ball.widening * ball.dual_radius * np.sqrt(totals[0])
    error = np.minimum(
        other_share * low + share * high, np.minimum(low + share * net, high + other_share * net)
    )
    error += ball.widening * ball.blur * np.sqrt(totals[0])

    forwards = np.where(network.edges[edge, 0] == child, 1.0, -1.0)[:, None]
    balanced = flows.take(edge, axis=0) + forwards * sums[:, 3:]
    failures = np.bincount(groups[child], ~_fits(network, forest, balanced, error))
    proved: Mask = failures[groups[child]] == 0
    return proved


def _flow_bounds(ball: Ball) -> tuple[Floats, Floats]:
    """Stiffness s and doubt d: over any edges, ``Σ ‖f − f*‖ ≤ R √(Σ s) + Σ d``."""
    network, capacity, z = ball.network, ball.network.capacity, ball.differences
    anything = capacity * (1 + ball.loads)
    if not network.l1 and z.shape[1] > 1:
        active = ball.separated
        return capacity / np.where(active, ball.clearance, np.inf), anything * ~active
    # Where one coordinate of z* is surely the largest, f* is that vertex of the ℓ1 ball.
    top = (np.arange(len(z)), np.abs(z).argmax(axis=1))
    others = np.abs(z)
    others[top] = 0
    sure = np.abs(z[top]) * (1 - MARGIN) - others.max(axis=1) > np.sqrt(2) * ball.leeway
    missing = ball.flows.copy()
    missing[top] -= capacity * np.sign(z[top])
    return np.zeros(len(z)), np.where(sure, np.abs(missing).sum(axis=1), anything)


def _fits(network: Network, forest: Indices, flows: Floats, error: Floats) -> Mask:
    """Whether each forest edge has room for this flow, give or take ``error``."""
    capacity = network.capacity[forest[:, 1]]
    return error < capacity * (1 - MARGIN - loads(flows, capacity, network.l1))
