"""The multilevel method's known causes of stalls, counted in sweeps and not in seconds."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import make_moons

import proxcert as pc
from proxcert.fast._clustering.methods.multilevel.ascent import Ascent
from proxcert.fast._clustering.methods.multilevel.budget import Budget
from proxcert.fast._clustering.methods.multilevel.local_sweeps import node_imbalances, sweep_locally
from proxcert.fast._network.presolve import Presolve


def half_moons(n, seed=0):
    X = make_moons(n, noise=0.1, random_state=seed)[0]
    graph = pc.knn_graph(X, 15, weights=lambda d: np.exp(-2 * d**2), connect=False)
    return pc.ClusteringProblem(X, graph)


@pytest.mark.parametrize("seed", range(3))
def test_momentum_lasts_while_flows_go_around_cycles(seed):
    # A restart that looks at the positions needs 1,300 sweeps or more on these draws.
    path = pc.fast.path(half_moons(3000, seed), np.geomspace(1e-3, 100, 60), tol=1e-8)
    assert path.converged.all()
    assert path.n_iter.sum() < 1100


def test_one_stray_edge_with_slack_does_not_join_two_clusters():
    problem = half_moons(3000)
    lambda_max = pc.fast.lambda_max(problem)
    solution = pc.fast.solve(problem, 0.8 * lambda_max, tol=1e-9)
    assert solution.n_clusters == 2
    i, j = problem.graph.edges.T
    flows = solution.flows.copy()
    flows[np.flatnonzero(solution.labels[i] != solution.labels[j])[0]] = 0

    start = replace(solution, dual=flows)
    nearby = pc.fast.solve(problem, 0.81 * lambda_max, tol=1e-9, start=start)
    assert nearby.n_proposed > 0
    assert nearby.n_restored == 0
    assert nearby.n_iter < 20


def test_imbalance_at_a_few_nodes_is_swept_away_for_less_than_one_sweep():
    network = Presolve(half_moons(5000)).network(1.0)
    network = replace(network, points=np.zeros_like(network.points))  # zero flows balance these
    n_edges = len(network.edges)
    flows = np.zeros((n_edges, 2))
    flows[::10_000, 0] = network.capacity[::10_000]
    ascent = Ascent.at(network, flows, Budget(n_edges, max_iter=100))
    one_cluster = np.zeros(len(network.points), int)
    before = node_imbalances(ascent, one_cluster).sum()

    assert sweep_locally(ascent, one_cluster, goal=before / 1000)
    assert node_imbalances(ascent, one_cluster).sum() < before / 1000
    assert ascent.budget.updates < n_edges
    assert network.loads(ascent.flows).max() <= 1 + 1e-12
    np.testing.assert_allclose(ascent.positions, network.positions(ascent.flows), atol=1e-12)
