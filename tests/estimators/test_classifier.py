import numpy as np
import pandas as pd
import pytest
from digits import CANDIDATES, TRUTH, X
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import proxcert as pc
from proxcert.pml import _affinity, _ridge, add_false_candidates, multilabel_metrics

Classifier = pc.PartialMultiLabelClassifier

N = 400


@parametrize_with_checks([Classifier()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_denoising_agrees_with_the_reference(solver):
    @settings(max_examples=25)
    @given(st.integers(0, 9999), st.integers(1, 8), st.integers(1, 5), st.sampled_from([1, 0, 30]))
    def agrees(seed, n, n_labels, strength):
        rng = np.random.default_rng(seed)
        graphs = [
            pc.complete_graph(rng.random((size, 1)), weights=lambda d: strength * d)
            for size in (n, n_labels)
        ]
        candidates = rng.random((n, n_labels)) < 0.6
        problem = pc.DenoisingProblem(rng.random((n, n_labels)), candidates, *graphs)
        fast, truth = pc.fast.denoise(problem, 1e-10), pc.reference.denoise(problem, solver)
        assert np.linalg.norm(fast.primal - truth.primal) <= np.sqrt(8 * max(fast.gap, truth.gap))
        assert not fast.primal[~candidates].any()
        np.testing.assert_allclose(fast.primal.sum(axis=1), candidates.any(axis=1))
        optimum = pc.reference.denoising_primal(problem).problem.solve(solver="CLARABEL")
        assert fast.objective == pytest.approx(optimum, rel=1e-6, abs=1e-7)
        rough = problem.certify(problem.project(rng.random((n, n_labels))))
        assert rough.objective - rough.gap <= fast.objective + 1e-12

    agrees()


def assert_learns(model, n=N):
    confidence, listed = model.confidence_, CANDIDATES[:n] > 0
    assert not confidence[~listed].any()
    assert 0 <= confidence.min() <= confidence.max() <= 1
    assert roc_auc_score(TRUTH[:n][listed], confidence[listed]) > 0.85
    scores = model.decision_function(X[-400:])
    assert multilabel_metrics(TRUTH[-400:], scores, scores > 0)["average_precision"] > 0.8


@pytest.mark.parametrize(
    "options", [{}, {"affinity": "low_rank"}, {"affinity": None}, {"prior": "uniform"}]
)
def test_every_variant_finds_the_true_labels(options):
    assert_learns(Classifier(**options).fit(X[:N], CANDIDATES[:N]))


def test_predictions_allow_for_the_false_candidates():
    model = Classifier().fit(X[:N], CANDIDATES[:N])
    predicted = model.predict(X[N:])
    assert (predicted == (model.decision_function(X[N:]) > 0)).all()
    assert predicted.mean() == pytest.approx(TRUTH.mean(), abs=0.05)
    assert f1_score(TRUTH[N:], predicted, average="micro") > 0.7
    assert model.false_rate_ == pytest.approx(CANDIDATES[TRUTH == 0].mean(), abs=0.08)


def test_nystrom_features_and_blocks(monkeypatch):
    monkeypatch.setattr(_ridge, "_MOST_EXACT_ROWS", 500)
    monkeypatch.setattr(_ridge, "_LANDMARKS", 300)
    monkeypatch.setattr(_affinity, "_KNN_BLOCK", 400)
    assert_learns(Classifier().fit(X[:1200], CANDIDATES[:1200]), 1200)


@pytest.mark.parametrize("most_exact", [99, 0])
def test_leave_one_out_is_the_refit_without_that_row(most_exact, monkeypatch):
    monkeypatch.setattr(_ridge, "_MOST_EXACT_ROWS", most_exact)
    rng = np.random.RandomState(0)
    rows, targets = rng.normal(size=(20, 3)), rng.normal(size=(20, 2))
    mean, K = targets.mean(axis=0), np.exp(rows @ rows.T / 3)
    ridge = _ridge.Ridge(lambda a, b: np.exp(a @ b.T / 3), rows, rng)
    without_first = K[0, 1:] @ np.linalg.solve(K[1:, 1:] + np.eye(19), targets[1:] - mean)
    np.testing.assert_allclose(ridge.leave_one_out(targets, 1.0)[0], mean + without_first)
    fitted = K @ np.linalg.solve(K + np.eye(20), targets - mean)
    np.testing.assert_allclose(ridge.fit(targets, 1.0)(rows), mean + fitted)


def test_the_weighted_jaccard_index():
    graph = _affinity.jaccard_affinity(np.array([[1, 0.5, 0], [0, 1, 0.25]]))
    np.testing.assert_allclose(graph.weights / graph.weights[0], [1, 0, (0.25 / 1.5) / (0.5 / 2)])


@pytest.mark.parametrize("features", [X[:150], (X[:150] > 14) * 1.0], ids=["dense", "mostly zero"])
def test_the_form_of_the_input_does_not_matter(features):
    Y = CANDIDATES[:150]
    expected = Classifier().fit(features, Y).decision_function(features)
    units = np.random.default_rng(0).choice([2.0**-20, 1, 2.0**20], 64)
    for form, labels in [
        (sparse.csr_matrix(features), sparse.csr_array(Y)),
        (pd.DataFrame(features), pd.DataFrame(Y.astype(bool))),
        (features * units, 2 * Y - 1),
    ]:
        model = Classifier().fit(form, labels)
        np.testing.assert_allclose(model.decision_function(form), expected, atol=1e-6)
    assert set(model.predict(form).ravel()) == {-1, 1}


@pytest.mark.parametrize("affinity", ["knn", "low_rank"])
def test_rows_without_candidates_and_labels_that_never_occur(affinity):
    Y = np.column_stack([CANDIDATES[:100], np.zeros(100, int)])
    Y[:10] = 0
    model = Classifier(affinity=affinity).fit(X[:100], Y)
    assert not model.confidence_[:10].any()
    assert not model.predict(X)[:, -1].any()
    assert model.predict(X).any()


@pytest.mark.parametrize("affinity", ["knn", "low_rank"])
@pytest.mark.parametrize("n", [1, 2, 12])
@pytest.mark.parametrize("mark", [0, 1])
def test_degenerate_tables(affinity, n, mark):
    model = Classifier(affinity=affinity).fit(np.ones((n, 2)), np.full((n, 3), mark))
    assert model.predict([[1, 1]]).tolist() == [[mark] * 3]


@pytest.mark.parametrize(
    ("options", "Y", "cause"),
    [
        ({}, [[0, 2], [1, 0]], "coded 0/1"),
        ({}, [[-1, 0], [1, 0]], "coded 0/1"),
        ({}, [[0, 1]], "inconsistent numbers of samples"),
        ({"affinity": "rbf"}, np.eye(2), "affinity must be one of"),
        ({"smoothing": -1}, np.eye(2), "smoothing"),
    ],
)
def test_bad_input_is_named(options, Y, cause):
    with pytest.raises(ValueError, match=cause):
        Classifier(**options).fit(np.eye(2), Y)


def test_false_candidates():
    truth = np.array([[1, 0, 0, 0, 0], [1, 1, 1, 1, 0], [0, 0, 0, 0, 0]])
    candidates = add_false_candidates(truth, 2, seed=1)
    assert (candidates >= truth).all()
    assert candidates.sum(axis=1).tolist() == [3, 5, 2]
    assert (add_false_candidates(2 * truth - 1, 2, seed=1) == candidates).all()
    assert (add_false_candidates(TRUTH, 2, seed=1) != CANDIDATES).any()
    assert (add_false_candidates(truth, 0) == truth).all()


def test_the_five_metrics():
    truth = [[1, 0, 0, 1], [0, 1, 0, 0], [0, 0, 0, 0]]
    scores = np.array([[4, 3, 1, 2], [4, 3, 2, 1], [1, 1, 1, 1]])
    assert multilabel_metrics(truth, scores, scores > 2) == pytest.approx(
        {
            "average_precision": ((1 + 2 / 3) / 2 + 1 / 2) / 2,
            "ranking_loss": (1 / 4 + 1 / 3) / 2,
            "hamming_loss": 3 / 12,
            "one_error": 1 / 2,
            "coverage": (2 + 1) / 2 / 4,
        }
    )
