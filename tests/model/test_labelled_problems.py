"""`SumOfNorms`, `Term` and `Graph` honour labels and masks."""

import numpy as np
import pandas as pd
import pytest

import proxcert as pc

NAMES = list("abcdef")
YEARS = [2019, 2020, 2021]


def frame(seed, columns=YEARS):
    return pd.DataFrame(np.random.default_rng(seed).random((6, len(columns))), NAMES, columns)


def reversed_(table):
    return table.iloc[::-1, ::-1] if table.ndim == 2 else table.iloc[::-1]


def test_weights_and_bounds_are_matched_to_the_table():
    X, weights, high = frame(0), frame(1), frame(2)
    low = pd.Series([-1, -2, -3], YEARS)
    problem = pc.SumOfNorms(X, [], reversed_(weights), (reversed_(low), reversed_(high)))
    np.testing.assert_array_equal(problem.loss_weights, weights)
    np.testing.assert_array_equal(problem.low[0], low)
    np.testing.assert_array_equal(problem.high, high)


def test_a_design_is_matched_to_the_targets_and_bounds_to_its_columns():
    y, design, high = frame(0)[2019], frame(1), pd.Series([1, 2, 3], YEARS)
    problem = pc.SumOfNorms(y, [], bounds=(None, reversed_(high)), design=design.iloc[::-1])
    np.testing.assert_array_equal(problem.design.toarray(), design)
    np.testing.assert_array_equal(problem.high[:, 0], high)


def test_a_terms_inputs_are_matched_to_its_operator():
    operator, offset, weights = frame(0), frame(1, ["x", "y"]), frame(2)[2019]
    term = pc.Term(operator, reversed_(weights), offset=offset.iloc[::-1])
    np.testing.assert_array_equal(term.weights, weights)
    np.testing.assert_array_equal(term.offset, offset)
    on_columns = pc.Term(operator, on="columns", offset=offset.iloc[::-1].T)
    np.testing.assert_array_equal(on_columns.offset, offset.T)

    groups = pd.Series(list("qqpprr"), NAMES)
    grouped = pc.Term(operator, pd.Series([3, 2, 1], list("rqp")), groups=reversed_(groups))
    assert grouped.groups.tolist() == [1, 1, 0, 0, 2, 2]
    assert grouped.weights.tolist() == [1, 2, 3]


def test_a_graphs_inputs_are_matched():
    edges = pd.DataFrame([[0, 1], [1, 2]], ["u", "v"])
    assert pc.Graph(3, edges, pd.Series([2, 1], ["v", "u"])).weights.tolist() == [1, 2]
    square = pd.DataFrame([[0, 1, 0], [1, 0, 2], [0, 2, 0]], NAMES[:3], NAMES[:3])
    assert pc.Graph.from_sparse(square[["c", "a", "b"]]).edges.tolist() == [[0, 1], [1, 2]]


MASKED = np.ma.masked_equal([1, -9999, 3], -9999)


def test_a_masked_entry_of_weight_zero_is_missing():
    assert pc.SumOfNorms(MASKED, [], [1, 0, 1]).X[:, 0].tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: pc.SumOfNorms(MASKED, []),
        lambda: pc.SumOfNorms(MASKED, [], [1, 1, 0]),
        lambda: pc.SumOfNorms([1, 2, 3], [], bounds=(MASKED, None)),
        lambda: pc.Term(np.eye(3), groups=MASKED),
        lambda: pc.Term(np.eye(3), offset=MASKED),
        lambda: pc.Graph(4, np.ma.masked_equal([[0, 1], [1, 3]], 3)),
        lambda: pc.knn_graph(MASKED[:, None]),
        lambda: pc.ConvexBiclustering().fit(np.ma.column_stack([MASKED, MASKED])),
        lambda: pc.cross_validate(
            pc.SumOfNorms([1, 2, 3], []), [1], cv=[([0], np.ma.masked_equal([1, 2], 2))]
        ),
    ],
)
def test_a_masked_value_is_never_used(attempt):
    with pytest.raises(ValueError, match=r"masked|NaN"):
        attempt()
