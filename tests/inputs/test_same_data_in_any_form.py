"""Every estimator, plot and audit gives one answer to one set of data, whatever holds it.

Each call takes a `Form`, and returns arrays to compare with those that plain arrays give.
"""

from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression

import proxcert as pc
from proxcert import formulations

N, P, N_TAGS = 36, 4, 3
FILL = -9999
ROWS = {
    "names": [f"row {i}" for i in range(N)],
    "a range": pd.RangeIndex(101, 101 + N),
    "dates": pd.date_range("2020-01-01", periods=N),
    "default": pd.RangeIndex(N),
}
COLUMNS = {
    "names": list("abcd"),
    "years": [2019, 2020, 2021, 2022],
    "tuples": pd.MultiIndex.from_product([["u", "v"], [1, 2]]),
    "dates": pd.date_range("2020-01-01", periods=P),
    "mixed": ["a", 1, 2.5, "d"],
    "default": pd.RangeIndex(P),
}

rng = np.random.default_rng(0)
GROUP = np.arange(N) % 3
X = 6 * np.eye(3, P)[GROUP] + rng.normal(size=(N, P))
Y = X @ rng.normal(size=(P, 2)) + rng.normal(size=(N, 2))
WEIGHTS = rng.integers(1, 4, N)
TRUTH = np.eye(N_TAGS, dtype=int)[GROUP]
TAGS = pc.pml.add_false_candidates(TRUTH, 1)
CHANCES = 0.6 * TRUTH + rng.uniform(0, 0.4, TRUTH.shape)
SPARSITY = np.array([0.0, 9.0, 1.0, 30.0])
GRAPH = pc.knn_graph(X)


class Form:
    """Plain arrays. A call's `main` input sets the order, which its `other` inputs must follow."""

    def main(self, values):
        return values

    def other(self, values):
        return self.main(values)

    def new_rows(self, values):
        """For `predict`, whose results follow the rows."""
        return self.other(values)

    def by_column(self, values):
        return values


class Labelled(Form):
    """pandas objects, with all but the main one shuffled along both axes."""

    def __init__(self, rows, columns, seed, dtype=None):
        self.rows = pd.Index(ROWS[rows])
        self.columns = pd.Series(0, COLUMNS[columns]).index
        self.rng = np.random.default_rng(seed)
        self.dtype = dtype

    def main(self, values):
        if values.ndim == 1:
            return pd.Series(values, self.rows)
        return pd.DataFrame(values, self.rows, self.columns[: values.shape[1]], self.dtype)

    def other(self, values):
        table = self.main(values) if values.ndim == 1 else self.new_rows(values)
        return table.take(self.derangement(N))

    def new_rows(self, values):
        return self.main(values).take(self.derangement(values.shape[1]), axis=1)

    def by_column(self, values):
        return pd.Series(values, self.columns).take(self.derangement(P))

    def derangement(self, count):
        cycle = self.rng.permutation(count)
        return np.roll(cycle, 1)[np.argsort(cycle)]


class Masked(Form):
    """Masked arrays. In the input numbered ``spoilt``, one entry is masked, and holds the fill."""

    def __init__(self, spoilt=None, missing=np.ma.masked):
        self.spoilt = spoilt
        self.missing = missing
        self.count = 0

    def main(self, values):
        table = np.ma.array(values, float, copy=True, mask=False)
        if self.count == self.spoilt:
            table.flat[1] = FILL
            table[table == FILL] = self.missing
        self.count += 1
        return table

    def by_column(self, values):
        return self.main(values)


def marks(ax):
    """All that was drawn on the axes, as numbers and text."""
    found = [label.get_text() for label in ax.get_xticklabels()]
    for each in ax.collections:
        found += [each.get_facecolor(), each.get_edgecolor(), np.array(each.get_offsets())]
    found += [np.ma.filled(image.get_array(), np.nan) for image in ax.images]
    return [*found, np.array([patch.get_facecolor() for patch in ax.patches])]


def new_axes():
    return Figure().add_subplot()


def heat_map(*arguments, **options):
    plt.switch_backend("agg")
    grid = pc.plot.clustermap(*arguments, xticklabels=False, yticklabels=False, **options)
    plt.close(grid.figure)
    return grid


def clustering(form, allow_missing=False):
    model = pc.ConvexClustering(3, allow_missing=allow_missing)
    model.fit(form.main(X), sample_weight=form.other(WEIGHTS))
    return model.labels_, model.cluster_centers_, model.predict(form.new_rows(X))


def clustering_with_missing(form):
    return clustering(form, allow_missing=True)


def biclustering(form):
    model = pc.ConvexBiclustering((3, 2)).fit(form.main(X))
    blocks = pc.plot.biclusters(model, ax=new_axes())
    grid = heat_map(model, row_annotations=form.other(WEIGHTS))
    return model.row_labels_, model.column_labels_, *marks(blocks), grid.row_colors


def lasso(form):
    model = pc.GeneralizedLasso(3.0, operator="fused", sparsity=form.by_column(SPARSITY))
    model.fit(form.main(X), form.other(Y[:, 0]), form.other(WEIGHTS))
    return model.coef_, model.predict(form.new_rows(X))


def lasso_score(form):
    model = pc.GeneralizedLasso().fit(form.main(X), form.main(Y))
    return [model.score(form.new_rows(X), form.other(Y), form.other(WEIGHTS))]


def lasso_cv(form):
    model = pc.GeneralizedLassoCV([30, 3], cv=2)
    groups = form.other(np.arange(N) // 9)
    model.fit(form.main(X), form.other(Y[:, 0]), form.other(WEIGHTS), groups=groups)
    return model.coef_, model.cv_.errors, model.predict(form.new_rows(X))


def classifier(form):
    model = pc.PartialMultiLabelClassifier().fit(form.main(X), form.main(TAGS), form.other(WEIGHTS))
    score = model.score(form.new_rows(X), form.other(TAGS * (CHANCES > 0.1)), form.other(WEIGHTS))
    return model.confidence_, model.predict_proba(form.new_rows(X)), score


def classifier_of_classes(form):
    model = pc.PartialMultiLabelClassifier().fit(form.main(X), form.other(GROUP % 2))
    return model.predict(form.new_rows(X)), model.score(form.new_rows(X), form.other(GROUP % 2))


def audit(form):
    return [pc.pml.audit(form.other(X[:, :1]), form.main(TAGS)).wrong]


def audit_of_probabilities(form):
    return [pc.pml.audit(None, form.main(TAGS), probabilities=form.other(CHANCES)).wrong]


def metrics(form):
    found = pc.pml.multilabel_metrics(form.main(TAGS), form.other(CHANCES), form.other(TRUTH))
    return list(found.values())


def tags_cross_validated(form):
    tables = form.main(X), form.main(TAGS), form.other(TRUTH)
    found = pc.pml.cross_validate(*tables, sample_weight=form.other(WEIGHTS), n_folds=2)
    return list(found.values())


def clustermap(form):
    grid = heat_map(
        pc.ConvexClustering(3).fit(form.main(X)),
        form.other(X),
        row_annotations={"y": form.other(Y[:, 0])},
        column_annotations=form.by_column(SPARSITY),
    )
    return grid.data2d.to_numpy(), grid.row_colors, grid.col_colors


def trees(form):
    model = pc.ConvexClustering(3).fit(form.main(X))
    path = pc.plot.clusterpath(model, labels=form.other(WEIGHTS), ax=new_axes())
    tree = pc.plot.dendrogram(model, labels=form.other(WEIGHTS), ax=new_axes())
    return *marks(path), *marks(tree)


def names(form):
    model = pc.ConvexClustering(3).fit(form.main(X))
    tree = pc.plot.dendrogram(model, names=form.other(Y[:, 0]), ax=new_axes())
    page = pc.plot.report(model, names=form.other(Y[:, 0])).html
    return *marks(tree), page.rpartition('"names":')[2].partition("]")[0]


def confidences(form):
    model = pc.PartialMultiLabelClassifier().fit(form.main(X), form.main(TAGS))
    ax = pc.plot.confidences(model, form.other(TAGS), truth=form.other(TRUTH), ax=new_axes())
    return marks(ax)


def problems(form):
    weighted = pc.ClusteringProblem(form.main(X), GRAPH, sample_weight=form.other(WEIGHTS))
    denoising = pc.DenoisingProblem(form.main(CHANCES), form.other(TAGS), GRAPH, pc.Graph(3, []))
    sparse = formulations.sparse_clustering(form.main(X), GRAPH, form.by_column(SPARSITY))
    return weighted.X, weighted.sample_weight, denoising.candidates, sparse.terms[1].weights


def sum_of_norms(form):
    weights = np.abs(X - X.flat[1])  # 0 at the entry that `Masked` spoils
    problem = pc.SumOfNorms(form.main(X), [pc.Term(GRAPH)], form.other(weights))
    return problem.X, problem.loss_weights


def regressions(form):
    y = Y[:, 0]
    found = [
        formulations.generalized_lasso(form.main(X), form.other(y)),
        formulations.fused_lasso(form.main(X), form.other(y)),
        formulations.network_lasso(form.main(X), form.other(y), GRAPH, form.other(GROUP)),
        formulations.trend_filtering_1d(form.main(y), form.other(Y[:, 1])),
        formulations.clustering_with_missing(form.main(X), GRAPH, 2, form.other(WEIGHTS)),
    ]
    ramps = [np.arange(np.prod(each.shape)).reshape(each.shape) for each in found]
    return [each.certify(1.0, A).objective for each, A in zip(found, ramps, strict=True)]


# Each call, with those of its inputs that may have missing values, numbered as it makes them.
CALLS = {
    clustering: [],
    clustering_with_missing: [0, 2],
    biclustering: [1],
    lasso: [],
    lasso_score: [],
    lasso_cv: [],
    classifier: [],
    classifier_of_classes: [],
    audit: [],
    audit_of_probabilities: [],
    metrics: [],
    tags_cross_validated: [],
    clustermap: [1, 2, 3],
    trees: [1, 2],
    names: [],
    confidences: [],
    problems: [],
    sum_of_norms: [0],
    regressions: [1, 3, 5, 7, 9],
}
each_call = pytest.mark.parametrize("call", CALLS)


@cache
def expected(call):
    return call(Form())


def assert_same(found, wanted):
    for one, other in zip(found, wanted, strict=True):
        if isinstance(other, str):
            assert one == other
        else:
            np.testing.assert_allclose(one, other, rtol=1e-9, atol=1e-12)


@each_call
@pytest.mark.parametrize(
    ("seed", "rows", "columns", "dtype"),
    [
        (0, "names", "names", "Float64"),
        (1, "a range", "years", None),
        (2, "dates", "tuples", None),
        (3, "a range", "dates", None),
        (4, "names", "mixed", object),
    ],
)
def test_shuffled_labels_are_matched(call, seed, rows, columns, dtype):
    assert_same(call(Labelled(rows, columns, seed, dtype)), expected(call))


@each_call
def test_a_shuffled_default_index_is_refused(call):
    with pytest.raises(ValueError, match="has the default labels"):
        call(Labelled("default", "names", seed=5))


@pytest.mark.parametrize("call", [clustering, lasso_cv, classifier, clustermap])
def test_shuffled_default_columns_are_refused(call):
    with pytest.raises(ValueError, match="has the default labels"):
        call(Labelled("names", "default", seed=6))


def test_a_users_estimator_gets_its_columns_in_the_fitted_order():
    form = Labelled("names", "years", seed=7)
    model = pc.PartialMultiLabelClassifier(LogisticRegression()).fit(form.main(X), GROUP == 0)
    assert_same(model.predict_proba(form.new_rows(X)), model.predict_proba(form.main(X)))


@each_call
def test_a_masked_entry_is_missing_or_refused(call):
    unspoilt = Masked()
    assert_same(call(unspoilt), expected(call))
    for spoilt in range(unspoilt.count):
        if spoilt in CALLS[call]:
            assert_same(call(Masked(spoilt)), call(Masked(spoilt, missing=np.nan)))
        else:
            with pytest.raises(ValueError, match="must not have masked entries"):
                call(Masked(spoilt))
