"""Awkward but valid problems get right answers from both layers."""

import numpy as np
import pytest
from helpers import assert_certified, chain, moons

import proxcert as pc

RATINGS = np.random.default_rng(0).integers(1, 6, (60, 3))
GRID = np.indices((4, 4)).reshape(2, -1).T


@pytest.fixture(params=["fast", "reference"])
def layer(request):
    return getattr(pc, request.param)


def test_one_point(layer, norm):
    problem = pc.ClusteringProblem([[3, 4]], pc.Graph(1, []), norm)
    solution = layer.solve(problem, 1.0)
    assert (solution.centroids.tolist(), solution.gap, solution.converged) == ([[3, 4]], 0, True)
    assert layer.lambda_max(problem) == 0


def test_two_points_with_masses(layer, norm):
    problem = pc.ClusteringProblem([[0], [6]], chain(2), norm, [1, 2])
    np.testing.assert_allclose(layer.solve(problem, 2.0).centroids, [[2], [5]], atol=1e-6)
    assert layer.lambda_max(problem) == pytest.approx(4)


def test_all_rows_equal(layer, norm):
    X = np.full((7, 2), 0.1)
    problem = pc.ClusteringProblem(X, pc.complete_graph(X), norm)
    solution = layer.solve(problem, 1.0)
    assert (solution.centroids == X).all()
    assert (solution.objective, solution.gap, solution.n_clusters) == (0, 0, 1)
    assert layer.lambda_max(problem) == 0


def test_lambda_zero_returns_the_data(layer, norm):
    problem = moons(30, norm)
    solution = layer.solve(problem, 0)
    assert (solution.centroids == problem.X).all()
    assert not solution.flows.any()
    assert (solution.gap, solution.n_clusters, solution.converged) == (0, 30, True)


def test_components_are_never_joined(layer, norm):
    X = [[0, 0], [2, 2], [1, 1], [-1, -1], [3, 3]]
    problem = pc.ClusteringProblem(X, pc.Graph(5, [[0, 1], [1, 2], [3, 4]], [1, 0, 1]), norm)
    solution = layer.solve(problem, 1e15)
    np.testing.assert_allclose(solution.centroids, np.ones((5, 2)), atol=1e-6)
    assert solution.labels.tolist() == [0, 0, 1, 2, 2]
    assert_certified(problem, solution, 1e-6)


@pytest.mark.parametrize(("scale", "shift"), [(1e8, 0), (1e-8, 0), (1, 1e8)])
def test_units_do_not_matter(layer, norm, scale, shift):
    problem = moons(40, norm)
    moved = pc.ClusteringProblem(scale * problem.X + shift, problem.graph, norm)
    expected, actual = pc.fast.solve(problem, 0.5, 1e-12), layer.solve(moved, 0.5 * scale)
    assert actual.converged
    assert actual.gap <= 1e-6 * actual.objective
    assert actual.objective == pytest.approx(expected.objective * scale**2, rel=2e-6)
    assert (actual.labels == expected.labels).all()
    assert layer.lambda_max(moved) == pytest.approx(scale * pc.fast.lambda_max(problem), rel=1e-5)


@pytest.mark.parametrize(
    "X",
    [RATINGS, RATINGS.astype(np.float32), np.c_[RATINGS[:, 0], np.full(60, 7)], GRID],
    ids=["ratings", "float32", "constant column", "tied merges"],
)
@pytest.mark.parametrize("build", [pc.knn_graph, pc.mst_graph, pc.complete_graph])
def test_tables_full_of_ties(X, build, norm):
    problem = pc.ClusteringProblem(X, build(X), norm)
    instances = [(problem, share * pc.fast.lambda_max(problem)) for share in (0.03, 0.4)]
    report = pc.check.solver(lambda *given: pc.fast.solve(*given, 1e-12), instances=instances)
    assert report.n_passed == 2, report


def test_weights_near_underflow(norm):
    problem = pc.ClusteringProblem(
        [[0, 1], [1, 0], [9, 7], [4, 5]], chain(4, [1, 1e-200, 1e-320]), norm
    )
    solution = pc.fast.solve(problem, 5.0)
    assert solution.labels.tolist() == [0, 0, 1, 2]
    assert_certified(problem, solution, 1e-6)


@pytest.mark.parametrize("distance", [1e3, 1e6, 1e9, 1e12])
def test_an_outlier_does_not_loosen_the_solve(distance, norm):
    """Its pull is the same from any distance, so the others' centroids are too."""
    base = moons(100, norm)
    graph = pc.Graph(101, [*base.graph.edges, [0, 100]], [*base.graph.weights, 1])

    def others(far, tol):
        problem = pc.ClusteringProblem([*base.X, [far, far / 2]], graph, norm)
        return pc.fast.solve(problem, 0.3, tol).centroids[:100]

    np.testing.assert_allclose(others(distance, 1e-6), others(1e3, 1e-13), atol=5e-3)
