import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import pdist, squareform
from sklearn.neighbors import kneighbors_graph

import proxcert as pc

BUILDERS = [pc.knn_graph, pc.mst_graph, pc.complete_graph]


def pairs(graph):
    return {frozenset(edge) for edge in graph.edges.tolist()}


@st.composite
def clumps(draw):
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    centers = 20 * rng.normal(size=(draw(st.integers(1, 9)), draw(st.integers(1, 4))))
    X = np.repeat(centers, rng.integers(2, 25, len(centers)), axis=0)
    return X + rng.normal(size=X.shape)


def test_edges_keep_their_order_and_direction():
    graph = pc.Graph(4, [[3, 1], [0, 2]], [2, 0])
    assert graph.edges.tolist() == [[3, 1], [0, 2]]
    assert graph.incidence().toarray().tolist() == [[0, -1, 0, 1], [1, 0, -1, 0]]
    assert graph.components.tolist() == [0, 1, 2, 1]


@pytest.mark.parametrize("part", [lambda W: W, np.triu, np.tril])
@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.coo_array, sparse.lil_array])
def test_from_sparse(part, kind):
    W = np.array([[0, 2, 0], [2, 0, 3], [0, 3, 0]])
    graph = pc.Graph.from_sparse(kind(part(W)))
    assert (graph.edges.tolist(), graph.weights.tolist()) == ([[0, 1], [1, 2]], [2, 3])
    assert (graph.to_sparse().toarray() == W).all()


def test_knn_is_the_union_of_neighbours_with_the_default_weights():
    X = np.random.default_rng(0).normal(size=(80, 3))
    near = kneighbors_graph(X, 5, mode="distance")
    graph = pc.knn_graph(X, connect=False)
    assert pairs(graph) == pairs(pc.Graph.from_sparse(near.maximum(near.T)))
    lengths = squareform(pdist(X))[tuple(graph.edges.T)]
    sigma = np.median(near.toarray().max(axis=1))
    np.testing.assert_allclose(graph.weights, np.maximum(np.exp(-((lengths / sigma) ** 2)), 0.01))


@given(clumps())
def test_mst_and_bridges_are_those_of_the_dense_tree(X):
    tree = pairs(pc.Graph.from_sparse(minimum_spanning_tree(squareform(pdist(X)))))
    assert pairs(pc.mst_graph(X)) == tree
    apart, joined = pc.knn_graph(X, 3, connect=False), pc.knn_graph(X, 3)
    assert joined.n_components == 1
    assert joined.n_edges == apart.n_edges + apart.n_components - 1
    assert pairs(joined) - pairs(apart) <= tree


def test_mst_keeps_edges_of_length_zero():
    X = np.repeat([[0.0, 0], [1, 0], [1, 2]], 20, axis=0)
    tree = pc.mst_graph(X, weights=lambda lengths: lengths + 1)
    assert (tree.n_edges, tree.n_components, tree.weights.sum()) == (59, 1, 59 + 3)


def test_repeated_rows_act_as_one_heavier_point(norm):
    rng = np.random.default_rng(0)
    distinct, counts = rng.normal(size=(20, 2)), rng.integers(1, 9, 20)
    X = np.repeat(distinct, counts, axis=0)
    heavy = pc.ClusteringProblem(distinct, pc.knn_graph(distinct), norm, counts)
    repeated = pc.ClusteringProblem(X, pc.knn_graph(X), norm)
    expected = np.repeat(pc.fast.solve(heavy, 2.0, 1e-12).centroids, counts, axis=0)
    np.testing.assert_allclose(pc.fast.solve(repeated, 2.0, 1e-12).centroids, expected, atol=1e-4)


@pytest.mark.parametrize("build", BUILDERS)
@pytest.mark.parametrize("X", [[[1.0]], [[1.0], [2.0]], np.ones((9, 2))])
def test_tiny_and_constant_data_give_a_connected_graph(build, X):
    assert build(X).n_components == 1


@pytest.mark.parametrize("build", BUILDERS)
@pytest.mark.parametrize(("scale", "shift"), [(1e8, 0), (1e-8, 0), (1, 1e8)])
def test_graphs_ignore_units(build, scale, shift):
    X = np.random.default_rng(0).normal(size=(50, 20))
    expected, actual = build(X).to_sparse(), build(scale * X + shift).to_sparse()
    assert abs(expected - actual).max() < 1e-6


def test_a_huge_complete_graph_is_refused():
    with pytest.raises(ValueError, match="4,999,950,000 edges"):
        pc.complete_graph(np.zeros((100_000, 1)))


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-40, 0), (1e40, 0), (1, 1e9)])
def test_approximate_neighbors_are_nearly_all_right_in_any_units(scale, shift):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 20)) + 30 * rng.integers(0, 2, (1500, 1))
    X = scale * np.concatenate([X, X[:50]]) + shift
    exact, close = pc.knn_graph(X), pc.knn_graph(X, approximate=True)
    shared = set(map(tuple, exact.edges)) & set(map(tuple, close.edges))
    assert len(shared) > 0.98 * exact.n_edges
    assert (close.n_components, len(close.bridges), len(close.duplicates)) == (1, 1, 50)
    assert (pc.knn_graph(X, approximate=True).edges == close.edges).all()


def test_an_approximate_spanning_tree_is_nearly_the_shortest():
    X = np.random.default_rng(0).normal(size=(1500, 20)) + 30 * (np.arange(1500) % 5)[:, None]
    exact, close = (pc.mst_graph(X, weights=lambda d: d, approximate=a) for a in (False, True))
    assert close.is_forest
    assert close.n_components == 1
    assert close.weights.sum() == pytest.approx(exact.weights.sum(), rel=2e-3)
