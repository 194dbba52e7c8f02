"""Each column of a user's probabilities is given to its own tag."""

from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_predict

import proxcert as pc
from proxcert.pml import audit

RNG = np.random.default_rng(0)
FULL = (RNG.random((60, 12)) < 0.25).astype(int)
CHANCES = 0.7 * FULL + RNG.uniform(0, 0.3, FULL.shape)
UNUSED = FULL * (np.arange(12) != 5)
WORDS = np.array(list("abcdefghijkl"))


def lists(table, names=range(12)):
    return [np.array(names)[row > 0].tolist() for row in table]


@cache
def expected(is_full):
    return audit(None, FULL if is_full else UNUSED, probabilities=CHANCES).wrong


def test_printed_numbers_are_in_the_order_of_numbers():
    found = audit(None, list(map(str, lists(FULL))), probabilities=CHANCES)
    assert found.label_names.tolist() == list(range(12))
    np.testing.assert_array_equal(found.wrong, expected(True))


def test_digits_held_as_text_need_their_order_stated():
    tags = [";".join(map(str, row)) for row in lists(FULL)]
    with pytest.raises(ValueError, match="1, 2, 10 or 1, 10, 2"):
        audit(None, tags, probabilities=CHANCES)
    found = audit(None, tags, probabilities=CHANCES, label_names=range(12))
    np.testing.assert_array_equal(found.wrong, expected(True))


@pytest.mark.parametrize(
    ("tags", "probabilities", "label_names"),
    [
        (lists(UNUSED), CHANCES, None),
        (lists(UNUSED), CHANCES, WORDS),
        (lists(UNUSED), pd.DataFrame(CHANCES), None),
        (lists(UNUSED), pd.DataFrame(CHANCES).iloc[:, ::-1], None),
        (lists(UNUSED, WORDS), CHANCES, WORDS),
        (lists(UNUSED, WORDS), pd.DataFrame(CHANCES, columns=WORDS).iloc[:, ::-1], None),
        (lists(UNUSED, WORDS), pa.table(list(CHANCES.T[::-1]), WORDS[::-1].tolist()), None),
        (UNUSED, pd.DataFrame(CHANCES, columns=WORDS).iloc[:, ::-1], WORDS),
    ],
)
def test_a_tag_that_no_row_has(tags, probabilities, label_names):
    found = audit(None, tags, probabilities=probabilities, label_names=label_names)
    np.testing.assert_array_equal(found.wrong, expected(False))


@pytest.mark.parametrize(
    ("tags", "probabilities", "cause"),
    [
        (lists(UNUSED, WORDS), CHANCES, "has 12 columns; pass label_names"),
        (lists(FULL[:, :11], range(1, 12)), CHANCES, "has 12 columns; pass label_names"),
        (lists(FULL, WORDS), pd.DataFrame(CHANCES, columns=[*WORDS[1:], "z"]), "lacks the column"),
    ],
)
def test_columns_that_could_be_any_tags_are_refused(tags, probabilities, cause):
    with pytest.raises(ValueError, match=cause):
        audit(None, tags, probabilities=probabilities)


def test_a_forest_gives_one_column_for_a_tag_that_never_varies():
    tags = np.column_stack([FULL[:, :3], np.zeros(60, int), np.ones(60, int)])
    forest = RandomForestClassifier(3, random_state=0)
    each = cross_val_predict(forest, CHANCES, tags, cv=2, method="predict_proba")
    table = np.column_stack([*(part[:, 1] for part in each[:3]), tags[:, 3:]])
    found, wanted = (audit(None, tags, probabilities=given).wrong for given in (each, table))
    np.testing.assert_array_equal(found, wanted)


def test_a_table_without_names_is_scored_by_position():
    model = pc.PartialMultiLabelClassifier().fit(CHANCES, lists(FULL, WORDS))
    predicted = model.predict(CHANCES)
    assert model.score(CHANCES, pd.DataFrame(predicted)) == 1
    with pytest.raises(ValueError, match="none of the tags' names"):
        model.score(CHANCES, pd.DataFrame(predicted).add_prefix("tag "))
