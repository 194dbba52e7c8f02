"""Each picture shows the numbers that it was given."""

import io
import itertools
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.cluster.hierarchy import cophenet
from scipy.spatial.distance import squareform
from sklearn.datasets import (
    load_wine,
    make_blobs,
    make_checkerboard,
    make_multilabel_classification,
)
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.preprocessing import scale

import proxcert as pc

X = make_blobs(36, centers=[[0, 0], [8, 0], [0, 14]], random_state=0)[0]
PROBLEM = pc.ClusteringProblem(X, pc.knn_graph(X))


def drawn(picture, *arguments, **options):
    """Render too: matplotlib reports bad text and bad limits only then."""
    ax = Figure().add_subplot()
    assert picture(*arguments, ax=ax, **options) is ax
    ax.figure.savefig(io.BytesIO(), format="raw", dpi=30)
    assert ax.get_xlabel()
    assert ax.get_ylabel()
    return ax


def texts(artists):
    return [artist.get_text() for artist in artists]


def points(ax):
    return np.asarray(ax.collections[1].get_offsets())


@pytest.fixture(scope="module")
def model():
    return pc.ConvexClustering(3).fit(X)


def test_clusterpath_joins_each_row_to_its_centroids_in_order_of_lambda():
    path = pc.fast.path(PROBLEM, [3.0, 0.1, 30.0])
    ax = drawn(pc.plot.clusterpath, path)
    stops = [X, *map(path.centroids, (1, 0, 2))]
    expected = {tuple(row) for pair in itertools.pairwise(stops) for row in np.hstack(pair)}
    assert {tuple(line.ravel()) for line in ax.collections[0].get_segments()} == expected
    assert np.array_equal(points(ax), X)


def test_many_features_are_drawn_on_principal_components():
    table = make_blobs(40, 6, random_state=0)[0]
    ax, pca = drawn(pc.plot.clusterpath, pc.ConvexClustering().fit(table)), PCA(2).fit(table)
    assert abs(points(ax)) == pytest.approx(abs(pca.transform(table)))
    assert f"{pca.explained_variance_ratio_[0]:.0%}" in ax.get_xlabel()


def test_one_feature_is_drawn_against_lambda_under_its_own_name():
    fitted = pc.ConvexClustering().fit(pd.DataFrame({"$_$": X[:, 0]}))
    ax = drawn(pc.plot.clusterpath, fitted)
    assert (ax.get_xlabel(), ax.get_ylabel(), ax.get_yscale()) == ("$_$", "λ", "log")
    ends = {line[1, 1] for line in ax.collections[0].get_segments()}
    assert ends == set(fitted.path_.lambdas)


def test_a_missing_value_is_drawn_within_its_cluster():
    table = np.column_stack([X, X])
    table[0, 1] = np.nan
    fitted = pc.ConvexClustering(3, allow_missing=True).fit(table)
    shown = points(drawn(pc.plot.clusterpath, fitted))
    assert np.linalg.norm(shown[1:] - shown[0], axis=1).min() < 1.5
    assert len(drawn(pc.plot.dendrogram, fitted).patches) == len(X)


def test_a_far_outlier_does_not_squeeze_the_picture():
    ax = drawn(pc.plot.clusterpath, pc.ConvexClustering(3).fit(np.vstack([X, [1e6, 1e6]])))
    assert np.array_equal(points(ax), X)
    assert "1 far outlier not shown" in ax.get_xlabel()


def test_attached_rows_are_hollow():
    fitted = pc.ConvexClustering(3).fit(scale(load_wine().data))
    faces = drawn(pc.plot.clusterpath, fitted).collections[1].get_facecolors()
    assert fitted.attached_.any()
    assert np.array_equal((faces[:, :3] == 1).all(axis=1), fitted.attached_)


def test_dendrogram_joins_rows_at_the_heights_of_the_linkage(model):
    ax = drawn(pc.plot.dendrogram, model, names=range(len(X)))
    rows = np.array(texts(ax.get_xticklabels()), int)
    lambdas = model.path_.lambdas  # it draws each merge at the next level
    heights = lambdas[lambdas.searchsorted(squareform(cophenet(model.linkage_)))]
    parent = {tuple(line[0]): tuple(line[2]) for line in ax.collections[0].get_segments()}
    foot = min(y for _, y in parent)

    def ancestors(node):
        return {node} | (ancestors(parent[node]) if node in parent else set())

    for i, j in itertools.combinations(range(len(X)), 2):
        shared = ancestors((i, foot)) & ancestors((j, foot))
        assert min(y for _, y in shared) == heights[rows[i], rows[j]]
    assert ax.get_yscale() == "log"
    cuts = {int(text.get_text()): text.get_position()[1] for text in ax.texts}
    assert cuts == dict(enumerate(model.path_.lambdas[model.levels_]))


def test_colours_follow_the_clusters_in_both_pictures(model):
    path = drawn(pc.plot.clusterpath, model)
    tree = drawn(pc.plot.dendrogram, model, names=range(len(X)))
    colors = path.collections[1].get_edgecolors()[:, :3]
    rows = np.array(texts(tree.get_xticklabels()), int)
    assert np.array_equal([bar.get_facecolor()[:3] for bar in tree.patches], colors[rows])
    same = (colors[:, None] == colors).all(axis=2)
    assert np.array_equal(same, np.equal.outer(model.labels_, model.labels_))
    assert texts(path.texts) == ["0", "1", "2"]


def test_names_stay_plain_text(model):
    names = [rf"${k} \oops_$" for k in range(len(X))]
    ax = drawn(pc.plot.dendrogram, model, names=names)
    assert sorted(texts(ax.get_xticklabels())) == sorted(names)


def test_a_sample_keeps_small_clusters_and_says_that_it_is_one():
    labels = np.r_[np.zeros(len(X) - 2), 1, 2]
    path = pc.fast.path(PROBLEM)
    ax = drawn(pc.plot.dendrogram, path, labels=labels, max_rows=5)
    assert len({bar.get_facecolor() for bar in ax.patches}) == 3
    assert "5 of 36" in ax.get_xlabel()
    ax = drawn(pc.plot.clusterpath, path, labels=labels, max_rows=5)
    assert np.array_equal(points(ax)[3:], X[-2:])
    assert "5 of 36" in ax.get_xlabel()


def test_a_tree_deeper_than_the_recursion_limit():
    n = 1200  # a star whose leaves all join its hub
    star = pc.Graph(n, np.column_stack([np.zeros(n - 1), np.arange(1, n)]))
    path = pc.fast.path(pc.ClusteringProblem(np.arange(n)[:, None], star))
    assert len(drawn(pc.plot.dendrogram, path, max_rows=n).patches) == n


@pytest.mark.parametrize("shape", [(1, 1), (1, 3), (2, 2), (5, 4)])
def test_one_distinct_point(shape):
    fitted = pc.ConvexClustering().fit(np.ones(shape))
    assert len(points(drawn(pc.plot.clusterpath, fitted))) == shape[0]
    assert len(drawn(pc.plot.dendrogram, fitted).patches) == shape[0]


def test_branches_that_never_join_run_to_the_top():
    problem = pc.ClusteringProblem(X, pc.knn_graph(X, connect=False))
    ax = drawn(pc.plot.dendrogram, pc.fast.path(problem, [0, 1, 1000]))
    tops = [line for line in ax.collections[0].get_segments() if line[2, 1] > 1000]
    assert len(tops) == problem.graph.n_components == 3


def test_graph_draws_each_edge_in_its_state():
    solution = pc.fast.solve(PROBLEM, 1.0)
    proof = pc.fast.prove_partition(PROBLEM, solution)
    known = np.arange(len(proof.fused)) >= 10
    proof = replace(proof, fused=proof.fused & known, active=proof.active & known, undecided=~known)
    same = np.equal(*solution.labels[PROBLEM.graph.edges.T])
    for result, states in [
        (proof, {"fused": proof.fused, "active": proof.active, "undecided": proof.undecided}),
        (solution, {"fused": same, "active": ~same}),
    ]:
        ax = drawn(pc.plot.graph, PROBLEM, result)
        for lines, (name, state) in zip(ax.collections[:-1], states.items(), strict=True):
            assert lines.get_label() == f"{name} ({state.sum()})"
            segments = np.reshape(lines.get_segments(), (-1, 2, 2))
            assert np.array_equal(segments, X[PROBLEM.graph.edges[state]])
        assert ("proof" in ax.get_legend().get_title().get_text()) == (result is proof)
    ax = drawn(pc.plot.graph, PROBLEM, solution, max_edges=2)
    assert len(ax.collections[0].get_segments()) == 2
    assert "2 of the fused edges" in ax.get_xlabel()


def test_gap_draws_the_history():
    solution = pc.fast.solve(PROBLEM, 1.0, tol=1e-9, method="admm")
    ax = drawn(pc.plot.gap, solution, label="ADMM")
    assert np.array_equal(ax.lines[0].get_xydata(), solution.history)
    assert (ax.get_yscale(), texts(ax.get_legend().get_texts())) == ("log", ["ADMM"])
    exact = replace(solution, history=np.array([[0, 2.0], [1, 0.0]]))
    assert drawn(pc.plot.gap, exact).lines[0].get_xydata().tolist() == [[0, 2]]


def test_rejection_is_screened_over_fused_where_a_step_was_taken():
    path = pc.fast.path(PROBLEM, [2e6, 1e6, 2, 1e-9, 0], method="admm", screening="gap")
    lambdas, ratios = drawn(pc.plot.rejection, path).lines[0].get_data()
    fused = np.equal(*path.labels(2)[PROBLEM.graph.edges.T]).sum()
    assert list(lambdas) == [1e-9, 2, 1e6, 2e6]
    assert 0 < ratios[1] == path.n_screened[2] / fused <= 1
    assert np.isnan(ratios[[0, 3]]).all()


def test_biclusters_sorts_the_table_and_rules_off_the_blocks():
    table = make_checkerboard((18, 12), (3, 2), noise=2, random_state=0)[0]
    board = pc.ConvexBiclustering((3, 2), center=False).fit(table)
    ax = drawn(pc.plot.biclusters, board)
    order = [np.argsort(each, kind="stable") for each in (board.row_labels_, board.column_labels_)]
    assert np.array_equal(ax.images[0].get_array(), table[np.ix_(*order)])
    borders = np.cumsum(np.bincount(board.row_labels_))[:-1] - 0.5
    assert [line.get_ydata()[0] for line in ax.lines[:2]] == list(borders)


def test_confidences_blanks_other_labels_and_crosses_false_candidates():
    features, truth = make_multilabel_classification(60, n_classes=4, random_state=0)
    candidates = pc.pml.add_false_candidates(truth, n_false=1, seed=0)
    fitted = pc.PartialMultiLabelClassifier().fit(features, candidates)
    names = ["$a_$", "b", "c", "d"]
    ax = drawn(pc.plot.confidences, fitted, candidates, truth=truth, names=names)
    image = ax.images[0].get_array().T
    assert np.array_equal(image.mask, candidates[:40] == 0)
    assert np.array_equal(image.filled(0), fitted.confidence_[:40])
    assert np.array_equal(ax.collections[0].get_offsets(), np.argwhere((candidates > truth)[:40]))
    assert texts(ax.get_yticklabels()) == names
    with pytest.raises(ValueError, match="truth must have the shape"):
        pc.plot.confidences(fitted, truth=truth[:5])


def test_a_new_figure_is_made_only_without_axes(model):
    plt.switch_backend("agg")
    drawn(pc.plot.dendrogram, model)
    assert not plt.get_fignums()
    assert pc.plot.dendrogram(model).figure is plt.gcf()
    plt.close("all")


@pytest.mark.parametrize("name", sorted({*pc.plot.__all__} - {"Report"}))
def test_a_wrong_type_is_named(name):
    with pytest.raises(TypeError, match=r"must be a .*, not ndarray"):
        getattr(pc.plot, name)(*[X] * (1 + (name == "graph")))


@pytest.mark.parametrize(
    ("picture", "estimator"),
    [
        (pc.plot.clusterpath, pc.ConvexClustering),
        (pc.plot.dendrogram, pc.ConvexClustering),
        (pc.plot.biclusters, pc.ConvexBiclustering),
        (pc.plot.confidences, pc.PartialMultiLabelClassifier),
    ],
)
def test_an_unfitted_estimator_is_refused(picture, estimator):
    with pytest.raises(NotFittedError, match=estimator.__name__):
        picture(estimator())


def test_other_bad_arguments_are_named(model):
    with pytest.raises(ValueError, match="names must have 36 entries"):
        pc.plot.dendrogram(model, names=["a"])
    with pytest.raises(ValueError, match="labels must be names, or integers"):
        pc.plot.clusterpath(model, labels=X[:, 0])
    with pytest.raises(ValueError, match="max_rows must be at least 1"):
        pc.plot.clusterpath(model, max_rows=0)
    with pytest.raises(TypeError, match="ax must be one matplotlib Axes"):
        pc.plot.clusterpath(model, ax=Figure().subplots(2))
    with pytest.raises(ValueError, match="no history"):
        pc.plot.gap(pc.fast.kernel_prox(np.eye(2), [1, 2], 1))
    with pytest.raises(ValueError, match="but problem has 36 and 35"):
        pc.plot.graph(pc.ClusteringProblem(X, pc.mst_graph(X)), pc.fast.solve(PROBLEM, 1))
    with pytest.raises(ValueError, match="not a Graph on the rows"):
        pc.plot.dendrogram(pc.fast.path(pc.SumOfNorms(X, [pc.Term(np.eye(36))]), [1]))


@pytest.mark.parametrize("picture", [pc.plot.clusterpath, pc.plot.dendrogram])
@pytest.mark.parametrize("form", [list, pd.Series, pd.Categorical])
def test_labels_may_be_names(model, picture, form):
    names = form(np.array(["$b^$", "_a", None])[model.labels_])
    by_name = drawn(picture, model, labels=names)
    by_number = drawn(picture, model, labels=np.array([0, 1, -1])[model.labels_])
    assert texts(by_name.get_legend().get_texts()) == ["$b^$", "_a"]
    assert np.array_equal(*(ax.collections[0].get_colors() for ax in (by_name, by_number)))


def test_confidences_take_lists_of_tags():
    tags = [["b", "a"], ["c"], ["a"]] * 12
    fitted = pc.PartialMultiLabelClassifier().fit(X, tags)
    ax = drawn(pc.plot.confidences, fitted, tags, truth=[["a"], ["c"], ["a"]] * 12)
    assert ax.collections[0].get_offsets().tolist() == [[i, 1] for i in range(0, 36, 3)]


def test_biclusters_of_mostly_one_value_are_not_one_colour():
    table = np.zeros((20, 10))
    table[0, 0] = 1
    fitted = pc.ConvexBiclustering(center=False).fit(table)
    assert drawn(pc.plot.biclusters, fitted).images[0].get_clim() == (0, 1)
