"""`cross_validate` rebuilds the graphs that came from X, and refuses those that it cannot."""

import pickle

import numpy as np
import pytest
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.neighbors import kneighbors_graph

import proxcert as pc
from proxcert import formulations

NOISE = np.random.default_rng(0).normal(size=(60, 4))
BLOBS = make_blobs(90, 6, centers=3, random_state=0)[0]
COUNTS = np.random.default_rng(0).poisson(3, (60, 4))
FAST = {"cv": 3, "tol": 1e-3}


def clustering(graph_of):
    return lambda X: pc.ClusteringProblem(X, graph_of(X))


def errors(problem, **options):
    return pc.cross_validate(problem, [0.05, 1], **FAST, **options).errors


@pytest.mark.parametrize(
    "build",
    [
        clustering(pc.knn_graph),
        clustering(lambda X: pc.knn_graph(X, 9, metric="cosine", taper=True)),
        clustering(lambda X: pc.knn_graph(X, weights=lambda d: 1 / (1 + d))),
        clustering(pc.mst_graph),
        clustering(pc.complete_graph),
        lambda X: pc.SumOfNorms(X, [pc.Term(pc.knn_graph(X), 0.5, norm=1)]),
    ],
)
def test_a_builders_graph_is_rebuilt_with_its_settings(build):
    problem = build(NOISE)
    np.testing.assert_allclose(errors(problem), errors(problem, rebuild=build), rtol=1e-3)


@pytest.mark.parametrize(
    "build",
    [
        lambda: formulations.biclustering(NOISE),
        lambda: formulations.sparse_clustering(COUNTS, sparsity=0.01),
        lambda: formulations.poisson_clustering(COUNTS),
        lambda: formulations.clustering_with_missing(np.where(np.eye(60, 4), np.nan, NOISE)),
        lambda: pc.ConvexClustering().fit(NOISE, sample_weight=np.arange(60) % 3).path_.problem,
        lambda: pc.ConvexBiclustering().fit(NOISE).path_.problem,
    ],
)
def test_pure_noise_is_fused_under_the_graphs_of_formulations_and_estimators(build):
    problem = build()
    lambdas = pc.fast.lambda_max(problem, 0.1) * np.array([1e-5, 2])
    assert pc.cross_validate(problem, lambdas, **FAST).best_lam == lambdas[1]
    leaking = pc.cross_validate(problem, lambdas, rebuild=lambda _: problem, **FAST)
    assert leaking.best_lam == lambdas[0]


def test_a_loaded_graph_is_rebuilt_too(tmp_path):
    problem = pc.ClusteringProblem(NOISE, pc.knn_graph(NOISE, 7))
    pc.save(pc.fast.path(problem, [1.0]), tmp_path / "path.proxcert")
    loaded = pc.load(tmp_path / "path.proxcert").problem
    np.testing.assert_array_equal(errors(loaded), errors(problem))


def from_scikit_learn(points, **options):
    near = kneighbors_graph(points, 5, **options)
    return pc.Graph.from_sparse(near.maximum(near.T))


@pytest.mark.parametrize(
    "build",
    [
        clustering(from_scikit_learn),
        clustering(lambda X: from_scikit_learn(X, metric="manhattan")),
        clustering(lambda X: pc.knn_graph(PCA(2, whiten=True).fit_transform(X))),
        clustering(lambda X: pc.knn_graph(PCA(whiten=True).fit_transform(X))),
        clustering(lambda X: pc.mst_graph(PCA(4, whiten=True).fit_transform(X))),
        clustering(lambda X: pc.Graph.from_sparse(pc.complete_graph(X).to_sparse())),
        clustering(lambda X: pickle.loads(pickle.dumps(pc.knn_graph(X, weights=lambda d: 1 / d)))),
        lambda X: formulations.trend_filtering(X, pc.knn_graph(X), order=1),
        lambda X: formulations.trend_filtering(X, pc.knn_graph(X), order=2),
        lambda X: pc.ConvexClustering(n_components=3).fit(X).path_.problem,
    ],
)
def test_any_other_graph_from_the_data_is_refused(build):
    with pytest.raises(ValueError, match=r"has seen the held-out entries.* rebuild="):
        errors(build(BLOBS))


def test_a_graph_from_a_single_column_is_refused():
    with pytest.raises(ValueError, match="single value of each node"):
        errors(pc.ClusteringProblem(NOISE[:, :1], pc.knn_graph(NOISE[:, :1])))


@pytest.mark.parametrize("n_columns", [1, 3, 20])
@pytest.mark.parametrize("builder", [pc.knn_graph, pc.mst_graph, pc.complete_graph])
def test_a_graph_from_map_positions_is_kept(builder, n_columns):
    rng = np.random.default_rng(n_columns)
    positions = rng.random((70, 2))
    field = np.sin(positions @ rng.normal(0, 3, (2, n_columns)) + rng.uniform(0, 6, n_columns))
    problem = pc.ClusteringProblem(rng.normal(field, 0.2), builder(positions))
    np.testing.assert_array_equal(errors(problem), errors(problem, rebuild=lambda _: problem))


def test_graphs_of_classes_and_of_time_are_kept():
    X, classes = make_blobs(60, 20, centers=3, random_state=0)
    pairs = np.column_stack(np.triu_indices(60, 1))
    walk = np.random.default_rng(0).normal(size=(60, 20)).cumsum(axis=0)
    for table, edges in [
        (X, pairs),
        (X, pairs[classes[pairs[:, 0]] == classes[pairs[:, 1]]]),
        (walk, pairs[np.diff(pairs)[:, 0] == 1]),
    ]:
        problem = pc.ClusteringProblem(table, pc.Graph(60, edges))
        np.testing.assert_array_equal(errors(problem), errors(problem, rebuild=lambda _: problem))  # noqa: B023
