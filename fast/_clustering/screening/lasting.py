"""Rules whose proofs hold at every larger λ too. They need feasible flows, but no small gap.

**The bridge rule, for all larger λ** (forests). With each component's mean as its centroid, the gap
has no edge terms, so it is the same at any λ. The rule's bound stays, while the capacity grows.

**The drain rule** (graphs with cycles). A set S is fused if inner flows can balance it for *any*
feasible boundary flows. At node i those differ from F by at most ``E_i = Σ (c_e + ‖f_e‖_q̄)``, over
its edges that leave S. So its imbalance is at most its *supply*

    σ_i = m_i ‖a_i(F) − mean_S‖_q̄ + E_i + (m_i / M_S) Σ_S E_j

If a scalar flow within the inner edges' slacks carries every supply to one sink in S, the true
imbalances fit along the same paths. At tλ, t > 1, slacks grow at least t-fold and supplies at most
t-fold, so the proof lasts. See "Proofs that last" and "Rounding" in docs/screening.md.
"""

import numpy as np

from proxcert._numerics.arrays import Floats, Indices, Mask
from proxcert._numerics.compiled.jit import kernel
from proxcert._numerics.floors import LEAST_SQUARABLE
from proxcert._numerics.rounding import gamma
from proxcert.fast._clustering.screening.gap_ball import GapBall, margin_of, position_error
from proxcert.fast._clustering.screening.rules import bridge_rule
from proxcert.fast._network.iterate import certified
from proxcert.fast._network.max_flow import drain
from proxcert.fast._network.network import Network
from proxcert.fast._network.spanning import EDGE, rooted
from proxcert.model.graphs.partition import (
    averaged,
    centered,
    components,
    is_within_part,
    spreads,
    totals,
)

_MOST_ROUNDS = 8  # of testing the sets and splitting those that fail; tuned
# Once the sets still to test have only this share of the proved nodes, they are cheaper to test
# after the contraction; tuned.
_LITTLE_SHARE = 0.05

# The maximum flow is asked to drain each supply plus this many times the rounding of its set's
# total. A flow that succeeds then still passes the check, which allows for rounding.
_ROUNDING_RESERVE = 100


def lasting_rule(network: Network, flows: Floats, sets: Indices, least_removed: float = 0) -> Mask:
    """The edges that are proved fused at the network's λ, and at every larger one.

    The flows must be feasible. The last two arguments are for `drain_rule`; a forest needs neither.
    """
    if not is_forest(network):
        return drain_rule(network, flows, sets, least_removed)
    n_edges = len(network.edges)
    component_means = averaged(network.points, network.masses, network.parts)
    ball = GapBall(network, certified(network, component_means, flows))
    forest = rooted(len(network.points), network.edges, np.arange(n_edges))
    fused = np.zeros(n_edges, bool)
    fused[forest[:, EDGE]] = bridge_rule(ball, forest)
    return fused


def most_removed(network: Network, sets: Indices) -> int:
    """A quick bound on the nodes that proofs of these sets can remove, at any λ and any flows.

    The drain rule needs a sink whose own edges could carry all that crosses its set's boundary.
    """
    n_removed = np.bincount(sets) - 1
    if is_forest(network):
        return int(n_removed.sum())
    is_crossing = ~is_within_part(network.edges, sets)
    boundaries = totals(network.at_nodes(network.capacity * is_crossing), sets)
    intake = network.at_nodes(network.capacity)
    has_sink = intake.take(_argmax_by_set(intake, sets)) >= boundaries
    return int(n_removed @ has_sink)


def is_forest(network: Network) -> bool:
    """Whether the network has no cycle. Then each edge lowers the number of components by one."""
    n_parts_if_forest = len(network.points) - len(network.edges)
    return n_parts_if_forest > 0 and bool(network.parts.max() < n_parts_if_forest)


def drain_rule(network: Network, flows: Floats, sets: Indices, least_removed: float = 0) -> Mask:
    """The edges inside those sets that can balance whatever flows cross their boundaries.

    ``sets`` labels the nodes. A set that fails is split at its minimum cut, and its parts are tried
    in turn. The search ends early if contraction can no longer remove ``least_removed`` nodes.
    """
    edges = network.edges
    tails = edges[:, 0]
    loads = network.loads(flows)
    positions = network.positions(flows)
    n_nodes, n_columns = positions.shape
    margin = margin_of(network)
    slack = network.capacity * np.maximum(1 - margin - loads, 0)
    flow_error = network.capacity * (1 + loads)  # c + ‖f‖
    rounding = position_error(network, flows, positions) * np.sqrt(network.masses * n_columns)
    is_proved = np.zeros(n_nodes, bool)  # the nodes of the sets that have passed
    for _ in range(_MOST_ROUNDS):
        # Find the supplies.
        is_inner = is_within_part(edges, sets)
        boundary_error = network.at_nodes(flow_error * ~is_inner)
        supply = _imbalances(network, positions, sets, boundary_error) + rounding
        supply *= 1 + margin

        # Choose the sinks. A sink keeps its own supply, and its edges must take all the rest.
        intake = network.at_nodes(slack * is_inner) + supply
        total_supply = totals(supply, sets)
        sinks = _argmax_by_set(intake, sets)
        sizes = np.bincount(sets)
        may_pass = (intake.take(sinks) > total_supply) & (sizes > 1)
        is_tried = may_pass.take(sets) & ~is_proved
        n_removable = (sizes - 1) @ may_pass
        is_little_left = np.count_nonzero(is_tried) <= _LITTLE_SHARE * np.count_nonzero(is_proved)
        if is_little_left or n_removable < least_removed:
            break

        # Drain. One maximum flow tests all the sets.
        room = slack * (is_inner & is_tried.take(tails))
        set_supply = total_supply.take(sets)
        is_drained, sink_side = _checked_drain(network, room, supply, set_supply, sinks[may_pass])
        n_undrained = np.bincount(sets, ~is_drained)
        is_proved |= is_tried & (n_undrained == 0).take(sets)
        if is_proved[is_tried].all():
            break

        # Split the sets that failed.
        is_uncut = (room > 0) & is_within_part(edges, sink_side.astype(np.int64))
        sets = components(n_nodes, edges, is_inner & (is_proved.take(tails) | is_uncut))
    fused: Mask = is_within_part(edges, sets) & is_proved.take(tails)
    return fused


def _imbalances(
    network: Network, positions: Floats, sets: Indices, boundary_error: Floats
) -> Floats:
    """The supplies σ_i, which bound ``m_i ‖a_i − mean_S‖_q̄``. ``boundary_error`` holds the E_i."""
    masses = network.masses
    offsets = centered(positions, masses, sets)
    if network.has_l1_flows:
        distances = np.abs(offsets).sum(axis=1)
    else:  # a distance whose square underflows must not count as 0
        distances = np.sqrt(np.einsum("ik,ik->i", offsets, offsets)) + LEAST_SQUARABLE
    mean_rounding = margin_of(network) * spreads(positions, masses, sets)
    mean_error = (totals(boundary_error, sets) + mean_rounding) / totals(masses, sets)
    supply: Floats = boundary_error + masses * (distances + mean_error.take(sets))
    return supply


def _checked_drain(
    network: Network, room: Floats, supply: Floats, set_supply: Floats, sinks: Indices
) -> tuple[Mask, Mask]:
    """The nodes that a flow within ``room`` rids of their supply, and the sinks' side of its cut.

    ``set_supply`` is the total of each node's set. The flow is checked here, so the proof does not
    rest on how it was found.
    """
    rounding = gamma(1) * (network.depths + 4)
    to_send = supply + _ROUNDING_RESERVE * rounding * set_supply
    flow, sink_side = drain(network.edges, room, to_send, sinks)
    flow = np.clip(flow, -room, room)
    divergence = network.displacements(flow[:, None])[:, 0] * network.masses
    is_drained = divergence - rounding * network.at_nodes(np.abs(flow)) >= supply
    is_drained[sinks] = True
    return is_drained, sink_side


@kernel
def _argmax_by_set(values: Floats, sets: Indices) -> Indices:
    """For each set, the last node that has its greatest value."""
    chosen = np.full(sets.max() + 1, -1)
    for node in range(len(sets)):
        best = chosen[sets[node]]
        if best < 0 or values[node] >= values[best]:
            chosen[sets[node]] = node
    return chosen
