"""Labels that reach a call indirectly: inside a term, or after scikit-learn has split them."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score

import proxcert as pc

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(30, 3)), [f"p{i}" for i in range(30)], list("abc"))
Y = X.to_numpy() @ [1, 2, 3]


@pytest.mark.parametrize("index", [X.index, np.arange(0, 60, 2)], ids=["names", "filtered"])
def test_a_fresh_series_stays_paired_through_cross_validation(index):
    model = pc.GeneralizedLasso()
    scores = cross_val_score(model, X.set_axis(index), pd.Series(Y), cv=3, error_score="raise")
    np.testing.assert_allclose(scores, cross_val_score(model, X.to_numpy(), Y, cv=3))


def test_the_columns_of_an_operator_are_matched_to_the_design(tmp_path):
    operator = pd.DataFrame([[0.0, 0, 9]], columns=list("cba"))
    problem = pc.SumOfNorms(Y, [pc.Term(operator)], design=X)
    np.testing.assert_array_equal(problem.terms[0].operator.toarray(), [[9, 0, 0]])
    pc.save(problem, tmp_path / "problem")
    loaded = pc.load(tmp_path / "problem")
    np.testing.assert_array_equal(loaded.terms[0].operator.toarray(), [[9, 0, 0]])


@pytest.mark.parametrize("on", ["rows", "columns"])
def test_an_offset_is_matched_to_the_table(on):
    labels = X.index if on == "rows" else X.columns
    identity = pd.DataFrame(np.eye(len(labels)), labels, labels)
    term = pc.Term(identity.iloc[:, ::-1], on=on, offset=X.iloc[::-1, ::-1])
    assert pc.fast.solve(pc.SumOfNorms(X, [term]), 1).objective == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize(
    "printed",
    [list, lambda tags: (1.0 * tags).tolist(), np.array, lambda tags: 1.0 * tags],
    ids=["NumPy's items", "floats", "an array", "an array of floats"],
)
def test_any_printed_list_of_numbers_gives_those_tags(printed):
    table = np.random.default_rng(0).random((30, 12)) < 0.3
    cells = [str(printed(np.flatnonzero(row))) for row in table]
    np.testing.assert_array_equal(pc.pml.audit(X, cells).given, table)
