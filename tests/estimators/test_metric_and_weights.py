"""The cosine metric, sample weights, and inputs that only look like tables or weights."""

import numpy as np
import pytest
from helpers import blobs, same_partition
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize

import proxcert as pc

X, TRUTH = blobs()


def documents(n=240, n_words=150, n_topics=6):
    """Counts of words, in documents of very different lengths. The last is empty."""
    rng, topics = np.random.default_rng(0), np.arange(n) % n_topics
    rates = (rng.dirichlet(np.full(n_words, 0.05), n_topics) + 1 / n_words)[topics]
    counts = rng.poisson(rates * rng.uniform(15, 150, (n, 1)))
    return np.vstack([counts, np.zeros(n_words)]), topics


COUNTS, TOPICS = documents()
TFIDF = TfidfTransformer().fit_transform(COUNTS)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_cosine_compares_directions(form):
    model = pc.ConvexClustering(metric="cosine").fit(form(COUNTS))
    assert adjusted_rand_score(TOPICS, model.labels_[:-1]) > 0.98
    assert (model.labels_[-1], model.attached_[-1], model.membership_[-1]) == (-1, False, 0)
    assert model.graph_.degrees[-1] == 0
    assert (model.predict(form(7 * COUNTS)) == model.labels_).all()


def test_an_empty_document_is_no_hub_among_scaled_rows():
    model = pc.ConvexClustering().fit(TFIDF)
    assert (model.graph_.degrees[-1], model.fused_labels_[-1]) == (0, -1)
    assert adjusted_rand_score(TOPICS, model.labels_[:-1]) > 0.95


def test_singular_vectors_of_text_with_a_small_island():
    rows = sparse.block_diag([TFIDF[:-1], normalize(np.random.default_rng(0).normal(5, 1, (6, 5)))])
    labels = pc.ConvexClustering().fit_predict(
        normalize(TruncatedSVD(50, random_state=0).fit_transform(rows))
    )
    assert adjusted_rand_score([*TOPICS, *[-1] * 6], labels) > 0.95


def test_text_without_topics_is_one_cluster():
    counts = documents(n_topics=1)[0]
    model = pc.ConvexClustering(metric="cosine").fit(TfidfTransformer().fit_transform(counts))
    assert model.n_clusters_ == 1


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
@pytest.mark.parametrize("build", [pc.knn_graph, pc.mst_graph, pc.complete_graph])
def test_the_builders_take_cosine(build, form):
    table = np.vstack(
        [np.zeros(COUNTS.shape[1]), COUNTS[:40] * np.geomspace(1e-90, 1e90, 40)[:, None]]
    )
    found, expected = build(form(table), metric="cosine"), build(normalize(COUNTS[:40]))
    assert found.degrees[0] == 0
    np.testing.assert_allclose(found.to_sparse().toarray()[1:, 1:], expected.to_sparse().toarray())


@pytest.mark.parametrize("k", [None, 4])
@pytest.mark.parametrize("table", [X, np.rint(X)], ids=["exact", "rounded"])
def test_a_weight_is_as_many_copies(table, k):
    weights = np.random.default_rng(0).integers(0, 4, len(table))
    weighted = pc.ConvexClustering(k).fit(table, sample_weight=weights)
    repeated = pc.ConvexClustering(k).fit(table.repeat(weights, 0))
    assert same_partition(weighted.labels_.repeat(weights), repeated.labels_)
    assert same_partition(weighted.predict(X), repeated.predict(X))
    np.testing.assert_allclose(*(np.sort(m.cluster_centers_, 0) for m in (weighted, repeated)))


@pytest.mark.parametrize("unit", [1e-9, 0.3, 1e9])
def test_the_unit_of_weight_does_not_matter(unit):
    weights = unit * np.random.default_rng(0).lognormal(0, 2, len(X))
    assert same_partition(pc.ConvexClustering().fit_predict(X, sample_weight=weights), TRUTH)


def test_a_histogram_is_clustered_by_its_counts():
    counts, edges = np.histogram(np.random.default_rng(0).normal([-2.5, 2.5], 1, (1000, 2)), 20)
    centres = (edges[1:, None] + edges[:-1, None]) / 2
    labels = pc.ConvexClustering().fit_predict(centres, sample_weight=counts)
    assert same_partition(labels[abs(centres[:, 0]) > 1], centres[abs(centres) > 1] > 0)
    assert pc.ConvexClustering().fit(centres).n_clusters_ == 1


def test_weights_reach_the_loss_with_missing_values():
    table, weights = X[:40].copy(), np.arange(40) % 3 + 1
    table[0, 0] = np.nan
    model = pc.ConvexClustering(1, allow_missing=True).fit(table, sample_weight=weights)
    mean = np.average(table[:, 1], weights=weights)
    np.testing.assert_allclose(model.path_.centroids(-1)[:, 1], mean, rtol=1e-4)


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "sqeuclidean"])
def test_distances_are_never_taken_for_weights(metric, symmetric):
    graph = kneighbors_graph(X, 5, mode="distance", metric=metric)
    with pytest.raises(ValueError, match="seems to hold distances"):
        pc.ConvexClustering().fit(X, graph=graph.maximum(graph.T) if symmetric else graph)
    assert same_partition(pc.ConvexClustering().fit_predict(X, graph=(graph + graph.T) > 0), TRUTH)


class Annotated:
    """Like AnnData, each of its rows is another such container."""

    obsm, shape = None, (3, 2)

    def __len__(self):
        return 3

    def __getitem__(self, index):
        raise AssertionError("NumPy would go on like this for ever")


@pytest.mark.parametrize(
    "call", [pc.ConvexClustering().fit, pc.ConvexBiclustering().fit, pc.knn_graph, pc.mst_graph]
)
def test_a_container_is_refused_at_once(call):
    with pytest.raises(TypeError, match=r"not Annotated; pass its \.X"):
        call(Annotated())


@pytest.mark.parametrize(
    ("options", "table", "weights", "cause"),
    [
        ({"metric": "precomputed"}, X, None, "metric must be one of"),
        ({"metric": "cosine"}, 0 * X, None, "all zeros"),
        ({"metric": "cosine", "allow_missing": True}, [[1, np.nan], [1, 2]], None, "missing"),
        ({}, X, -np.ones(len(X)), "must not be negative"),
        ({}, X, np.ones(3), "must have shape"),
    ],
)
def test_bad_requests(options, table, weights, cause):
    with pytest.raises(ValueError, match=cause):
        pc.ConvexClustering(**options).fit(table, sample_weight=weights)
