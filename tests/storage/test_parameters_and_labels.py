"""Splitters, pandas objects, requests for metadata and labels of any type come back equal."""

import array

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import sklearn
from saved import TAGS, TRUTH, X, foreign_values
from sklearn import model_selection as selection
from sklearn.base import clone

import proxcert as pc

FRAME = pd.DataFrame(X, columns=["x", "y"])
GROUPS = np.arange(len(X)) % 4
DAYS = pd.date_range("2020-03-28", periods=3)


@pytest.fixture
def reloaded(tmp_path):
    def save_and_load(thing):
        pc.save(thing, tmp_path / "model")
        return pc.load(tmp_path / "model")

    return save_and_load


SPLITTERS = [
    selection.GroupKFold(2),
    selection.GroupShuffleSplit(2, test_size=0.3, random_state=1),
    selection.KFold(3, shuffle=True, random_state=1),
    selection.LeaveOneGroupOut(),
    selection.LeaveOneOut(),
    selection.LeavePGroupsOut(2),
    selection.LeavePOut(2),
    selection.PredefinedSplit(GROUPS - 1),
    selection.RepeatedKFold(n_splits=2, n_repeats=3, random_state=1),
    selection.RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=1),
    selection.ShuffleSplit(2, train_size=9, random_state=np.random.RandomState(1)),
    selection.StratifiedGroupKFold(2),
    selection.StratifiedKFold(2),
    selection.StratifiedShuffleSplit(2, test_size=5, random_state=1),
    selection.TimeSeriesSplit(2, gap=1, max_train_size=6),
]


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize("splitter", SPLITTERS, ids=lambda each: type(each).__name__)
def test_a_splitter_gives_the_same_folds(reloaded, splitter):
    loaded = reloaded(splitter)
    assert type(loaded) is type(splitter)
    folds = [list(each.split(X, TRUTH, GROUPS)) for each in (loaded, splitter)]
    np.testing.assert_equal(*folds)


def test_a_splitter_of_ones_own_is_code(reloaded):
    with pytest.raises(TypeError, match="cannot save a KFold"):
        reloaded(type("KFold", (selection.KFold,), {})())


def test_a_model_with_a_splitter_and_a_series_refits_alike(reloaded):
    sparsity = pd.Series([2.0, 0.5], ["x", "y"], name="cost")
    splitter = selection.KFold(3, shuffle=True, random_state=0)
    model = pc.GeneralizedLassoCV(pd.Series([0.1, 1.0]), cv=splitter, sparsity=sparsity)
    loaded = reloaded(model.fit(FRAME, TRUTH))
    assert repr(loaded) == repr(model)
    pd.testing.assert_series_equal(loaded.sparsity, sparsity)
    np.testing.assert_array_equal(loaded.predict(FRAME), model.predict(FRAME))
    np.testing.assert_array_equal(clone(loaded).fit(FRAME, TRUTH).cv_.errors, model.cv_.errors)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (pc.GeneralizedLasso(0.1), TRUTH),
        (pc.ConvexClustering(3), None),
        (pc.PartialMultiLabelClassifier(), TAGS),
    ],
)
def test_requests_for_metadata_are_kept(reloaded, model, y):
    with sklearn.config_context(enable_metadata_routing=True):
        model = clone(model).set_fit_request(sample_weight="cost").fit(X, y)
    loaded = reloaded(model)
    assert not sklearn.get_config()["enable_metadata_routing"]
    assert loaded.get_metadata_routing().fit.requests["sample_weight"] == "cost"
    assert str(loaded.get_metadata_routing()) == str(model.get_metadata_routing())
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


INDEXES = {
    "range": pd.RangeIndex(101, 107, 2),
    "text": pd.Index(["a", None, "c"], name=2019),
    "mixed": pd.Index([1, "b", (2, 3)], tupleize_cols=False),
    "nullable": pd.Index([1, None, 3], dtype="Int64"),
    "arrow": pd.Index([1.5, None, 3], dtype="float64[pyarrow]"),
    "days": pd.DatetimeIndex([*DAYS[:2], None]),
    "zoned": pd.DatetimeIndex([*DAYS[:2], None]).tz_localize("Europe/Paris"),
    "utc": pd.DatetimeIndex(list(DAYS), tz="UTC"),
    "spans": pd.to_timedelta([1, 2, 3], "h"),
    "periods": pd.period_range("2020-01", periods=3, freq="M"),
    "intervals": pd.interval_range(0, 3),
    "categories": pd.CategoricalIndex(["b", "a", "b"], ["b", "a", "z"], ordered=True),
    "levels": pd.MultiIndex.from_arrays([list("aab"), list(DAYS)], names=["site", "day"]),
}


@pytest.mark.parametrize("name", INDEXES)
def test_a_table_keeps_its_labels_and_types(reloaded, name):
    index = INDEXES[name]
    frame = pd.DataFrame(np.eye(3), index, index)
    pd.testing.assert_frame_equal(reloaded(frame), frame)
    series = index.to_series(index=[7, 7, 5])
    pd.testing.assert_series_equal(reloaded(series), series)


@pytest.mark.parametrize("name", ["mixed", "zoned", "periods", "intervals", "levels"])
def test_an_audit_keeps_the_labels_of_its_rows_and_tags(reloaded, name):
    index = INDEXES[name]
    tags = pd.DataFrame(TAGS, index[np.arange(len(X)) % 3], index)
    audit = pc.pml.audit(X, tags)
    loaded = reloaded(audit)
    assert repr(list(loaded.row_names)) == repr(list(audit.row_names))
    assert repr(list(loaded.label_names)) == repr(list(audit.label_names))


@pytest.mark.parametrize("value", foreign_values(), ids=lambda each: type(each).__name__)
def test_a_value_keeps_its_type(reloaded, value):
    assert repr(reloaded(value)) == repr(value)


@pytest.mark.parametrize(
    "values", [pa.array([1.0, 2.0]), pd.array([1.0, 2.0]), array.array("d", [1, 2])]
)
def test_any_other_array_comes_back_as_numpys(reloaded, values):
    np.testing.assert_array_equal(reloaded(values), np.array([1.0, 2.0]), strict=True)
