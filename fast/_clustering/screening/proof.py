"""Everything that the gap rules can prove from one iterate."""

from dataclasses import replace

import numpy as np

from proxcert.fast._clustering.iterate import ClusterIterate, recovered
from proxcert.fast._clustering.multilevel.method import multilevel
from proxcert.fast._clustering.network import Network
from proxcert.fast._clustering.screening.gap_ball import GapBall
from proxcert.fast._clustering.screening.reduce import Reduction
from proxcert.fast._clustering.screening.rules import cluster_rule, gap_rules, slack_forest
from proxcert.fast._run import Settings, Start, run
from proxcert.model.arrays import Indices, Mask
from proxcert.model.partition import components

_SLACKS = (0.1, 1e-2, 1e-3, 1e-4)  # shares of capacity that inner flows try to leave free
_INNER = Settings(tol=1e-16, max_iter=1_000)


class Proof:
    """Applies the rules, contracts what they prove, and repeats: merged nodes give sharper bounds.

    Parameters
    ----------
    reroute : bool
        Also solve for inner flows with more slack, in clusters that are not yet proved.
    """

    def __init__(self, network: Network, iterate: ClusterIterate, reroute: bool = False) -> None:
        reduction = Reduction(network)
        while len(reduction.network.edges):
            forest = gap_rules(reduction.network, iterate)
            if reroute and not len(forest):
                forest = _rerouted(reduction.network, iterate)
            if not len(forest):
                break
            start = reduction.apply(forest, iterate)
            iterate = recovered(reduction.network, start)
        self.fused: Mask = reduction.contracted

        ball = GapBall(reduction.network, iterate)
        n = len(ball.center)
        apart = reduction.network.edges[ball.separated].astype(np.int64) @ [n, 1]
        ends = np.sort(reduction.groups[network.edges.compress(~self.fused, axis=0)], axis=1)
        self.active: Mask = ~self.fused
        self.active[~self.fused] = np.isin(ends @ [n, 1], apart)


def _rerouted(network: Network, iterate: ClusterIterate) -> Indices:
    """A forest of clusters that the cluster rule proves once their inner flows leave slack.

    Inner flows are not unique, and a solver may saturate edges that need not be. With the boundary
    flows fixed, solving on smaller capacities finds flows with slack on every inner edge.
    """
    ball = GapBall(network, iterate)
    clusters = components(len(network.points), network.edges, ~ball.separated)
    inner = clusters[network.edges[:, 0]] == clusters[network.edges[:, 1]]
    flows = iterate.dual * ~inner[:, None]
    points = network.positions(flows)
    inside = replace(network, points=points, edges=network.edges[inner], bands=None)
    for slack in _SLACKS if inner.any() else ():
        inside = replace(inside, capacity=(1 - slack) * network.capacity[inner])
        iterates = multilevel(inside, Start(inside.points, iterate.dual[inner]), _INNER)
        flows[inner] = run(iterates, _INNER)[0].dual
        forest = slack_forest(network, network.loads(flows), ~inner)
        forest = forest.compress(inner[forest[:, 1]], axis=0)
        if (proved := cluster_rule(ball, forest, flows)).any():
            return forest.compress(proved, axis=0)
    return np.empty((0, 3), np.uint32)
