"""Paths that skip full solves, and `at` between their levels."""

import pickle

import numpy as np
import pytest
from helpers import assert_certified, moons, primal_objective, same_partition
from sklearn.datasets import make_moons

import proxcert as pc
from proxcert.fast._clustering import split
from proxcert.fast._clustering.paths import span


@pytest.fixture(scope="module")
def fine():
    problem = moons(600)
    return pc.fast.path(problem, np.linspace(0, 0.5, 301) * pc.fast.lambda_max(problem, 1e-3))


def assert_holds(problem, lam, centroids, objective, gap):
    tight = pc.fast.solve(problem, lam, 1e-11)
    assert primal_objective(problem, lam, centroids) == pytest.approx(objective, rel=1e-9)
    assert objective - gap <= tight.objective
    assert 0 < gap <= 1e-6 * objective
    return tight


def test_most_of_a_fine_grid_needs_no_full_solve(fine):
    assert fine.converged.all()
    assert np.count_nonzero(fine.n_iter) < len(fine) / 2
    for i in range(3, len(fine), 23):
        figures = fine.centroids(i), fine.objectives[i], fine.gaps[i]
        tight = assert_holds(fine.problem, fine.lambdas[i], *figures)
        assert same_partition(fine.labels(i), tight.labels)


def test_a_mixed_level_gets_flows_that_verify_its_gap(fine):
    for i in np.flatnonzero(fine.n_iter == 0)[1::60]:
        solution = fine.solution(i)
        assert_certified(fine.problem, solution, 1e-6)
        assert solution.gap <= fine.gaps[i]
        np.testing.assert_array_equal(solution.centroids, fine.centroids(i))


def test_a_wrong_forecast_costs_only_time(fine, monkeypatch):
    """Never contracting again stands in for clusters that split."""
    fused = span.fused_edges
    monkeypatch.setattr(span, "fused_edges", lambda A, edges: fused(A.round(0), edges))
    monkeypatch.setattr(span.Forecast, "suits", lambda *_: True)
    path = pc.fast.path(fine.problem, fine.lambdas[:80])
    assert path.converged.all()
    np.testing.assert_allclose(path.objectives, fine.objectives[:80], rtol=2e-6)


def test_mended_borders_spare_full_solves_and_their_gaps_hold(monkeypatch):
    X = make_moons(3000, noise=0.1, random_state=0)[0]
    problem = pc.ClusteringProblem(X, pc.knn_graph(X, 15, weights=np.ones_like))
    lambdas = np.linspace(1, 6, 150)
    path = pc.fast.path(problem, lambdas)
    monkeypatch.setattr(span, "_MOST_MENDED", 1)
    by_chords_alone = pc.fast.path(problem, lambdas)
    assert np.count_nonzero(path.n_iter) < np.count_nonzero(by_chords_alone.n_iter)

    is_mended = (path.n_iter == 0) & (by_chords_alone.n_iter > 0)
    for i in np.flatnonzero(is_mended)[::8]:
        assert_holds(problem, lambdas[i], path.centroids(i), path.objectives[i], path.gaps[i])


def test_at_mostly_solves_the_clusters_alone(fine, monkeypatch):
    sizes, solve = [], split.solve

    def counted(problem, *arguments):
        sizes.append(len(problem.X))
        return solve(problem, *arguments)

    lambdas = np.random.default_rng(0).uniform(0, fine.lambdas[-1], 12)
    with monkeypatch.context() as patch:
        patch.setattr(split, "solve", counted)
        points = [pickle.loads(pickle.dumps(fine)).at(lam) for lam in lambdas]
    assert sizes.count(600) < 5
    for point in points:
        tight = assert_holds(fine.problem, point.lam, point.centroids, point.objective, point.gap)
        assert same_partition(point.labels, tight.labels)
        assert point.converged
    assert_certified(fine.problem, points[0].solution(), 1e-6)


@pytest.mark.parametrize("certify", [True, False])
@pytest.mark.parametrize("build", [pc.knn_graph, pc.mst_graph])
def test_at_on_any_path(norm, certify, build):
    problem = moons(80, norm, build)
    path = pc.fast.path(problem, [3.0, 0.0, 30.0, 0.3, 3.0], certify=certify)
    for lam in 0.001, 0.3, 4.0, 30.0:
        point = path.at(lam)
        assert_holds(problem, lam, point.centroids, point.objective, point.gap)
        assert point.n_clusters == point.labels.max() + 1
    np.testing.assert_array_equal(path.at(0).centroids, problem.X)


def test_at_across_independent_pieces():
    half = moons(700)
    edges = np.concatenate([half.graph.edges, half.graph.edges + 700])
    graph = pc.Graph(1400, edges, np.tile(half.graph.weights, 2))
    problem = pc.ClusteringProblem(np.concatenate([half.X, half.X * [2, -1]]), graph)
    assert split.pieces_of(problem, True)
    path = pc.fast.path(problem, np.linspace(20, 30, 101), screening=None)
    assert any(level.spread for level in path._levels)
    for lam in 21.05, 25.55, 29.95:
        point = path.at(lam)
        assert_holds(problem, lam, point.centroids, point.objective, point.gap)


def test_at_beside_an_included_solution(fine):
    i = np.flatnonzero(fine.n_iter == 0)[40]
    low, high = fine.lambdas[i : i + 2]
    path = fine.including(pc.fast.solve(fine.problem, (low + high) / 2, 1e-12))
    point = path.at((low + 3 * high) / 4)
    assert_holds(fine.problem, point.lam, point.centroids, point.objective, point.gap)


def test_at_on_a_sum_of_norms():
    problem = pc.formulations.trend_filtering_1d(np.random.default_rng(0).normal(size=40))
    path = pc.fast.path(problem, [1.0, 0.1, 2.0])
    on_grid = path.at(1.0)
    stored = path.solution(0)
    np.testing.assert_array_equal(on_grid.primal, stored.primal)
    np.testing.assert_array_equal(on_grid.dual, stored.dual)
    assert (on_grid.gap, on_grid.n_iter) == (stored.gap, stored.n_iter)
    assert path.at(1.5).objective == pytest.approx(pc.fast.solve(problem, 1.5).objective, rel=2e-6)


@pytest.mark.parametrize(("lam", "message"), [(1e9, "outside"), (-1, "lam"), (np.nan, "lam")])
def test_at_refuses_other_lambdas(fine, lam, message):
    with pytest.raises(ValueError, match=message):
        fine.at(lam)
