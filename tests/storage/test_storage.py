"""What is saved comes back whole, in this release and in every later one."""

import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from helpers import blobs, same_partition
from saved import NEW, TAGS, TRUTH, X, answers, everything, foreign_values
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

import proxcert as pc
from proxcert import _storage
from proxcert._storage.foreign import FOREIGN
from proxcert._storage.kinds import KINDS

# One file for each format, never to be written again.
FORMATS = {number: Path(__file__).with_name(f"format_{number}.proxcert") for number in (1, 2)}
ARRAY_LIKE = pa.array([1.5, 2.0])


@pytest.fixture
def file(tmp_path):
    return tmp_path / "model"


def fields_in(file):
    with zipfile.ZipFile(file) as archive:
        objects = json.loads(archive.read("proxcert.json"))["objects"]
    return {(kind, field) for kind, state in objects for field in ["", *state]}


def assert_same(first, second):
    for a, b in zip(first, second, strict=True):
        np.testing.assert_array_equal(a, b, strict=True)


def test_everything_answers_exactly_as_before(file):
    things = everything()
    pc.save([things, foreign_values(), ARRAY_LIKE], file)
    loaded, foreign, _ = pc.load(file)
    for name, thing in things.items():
        assert type(loaded[name]) is type(thing)
        assert_same(answers(loaded[name]), answers(thing))
    assert not loaded["path"].problem.X.flags.writeable
    assert loaded["named"].row_names_[-1] == "ö"
    current = fields_in(FORMATS[_storage.VERSION])
    assert fields_in(file) == current, "a new field needs a new format, and a migration"
    pc.save([loaded, foreign, ARRAY_LIKE], file)  # now that much has been computed
    assert fields_in(file) == current


@pytest.mark.parametrize("number", FORMATS)
def test_every_format_opens_whole(number, file):
    stored = pc.load(FORMATS[number])
    assert {kind for kind, _ in fields_in(FORMATS[number])} >= set(KINDS) - set(FOREIGN)
    pc.save([stored["things"], foreign_values(), ARRAY_LIKE], file)
    assert fields_in(file) == fields_in(FORMATS[_storage.VERSION]), "the migration lacks a field"
    assert same_partition(stored["things"]["command"].labels_, TRUTH)
    for name, thing in stored["things"].items():
        for found, then in zip(answers(thing), stored["answers"][name], strict=True):
            np.testing.assert_allclose(1.0 * found, 1.0 * then, rtol=1e-5, atol=1e-7, err_msg=name)


def test_format_2_holds_the_types_of_other_libraries():
    assert {kind for kind, _ in fields_in(FORMATS[2])} == set(KINDS)
    stored = pc.load(FORMATS[2])
    assert list(map(repr, stored["foreign"])) == list(map(repr, foreign_values()))
    np.testing.assert_array_equal(stored["array_like"], [1.5, 2.0])


def test_a_problem_of_format_1_keeps_its_implied_box(file):
    """The file holds a matrix completion as format 1 solved it, within each column's range."""
    solution = pc.load(Path(__file__).with_name("format_1_completion.proxcert"))
    boxed = solution.problem
    observed = np.where(boxed.missing, np.nan, boxed.X)
    np.testing.assert_array_equal(
        boxed.high, np.where(boxed.missing, np.nanmax(observed, 0), np.inf)
    )
    np.testing.assert_array_equal(
        boxed.low, np.where(boxed.missing, np.nanmin(observed, 0), -np.inf)
    )
    assert pc.certify(boxed, solution.lam, solution.primal, solution.dual).gap < 1e-4

    free = pc.SumOfNorms(boxed.X, boxed.terms, boxed.loss_weights)
    assert pc.fast.solve(free, solution.lam).objective < 0.99 * solution.objective
    pc.save([boxed, free], file)
    still_boxed, still_free = pc.load(file)
    np.testing.assert_array_equal(still_boxed.high, boxed.high)
    assert np.isinf(still_free.high).all()


def _holed(points):
    return np.where(np.arange(points.size).reshape(points.shape) % 17 == 3, np.nan, points)


@pytest.mark.parametrize(
    ("options", "form"),
    [
        ({"allow_missing": True}, _holed),
        ({"loss": "poisson"}, lambda points: np.abs(3 * points).round()),
        ({"metric": "cosine", "n_components": 1}, sparse.csc_matrix),
        ({"norm": np.inf, "certify": False}, np.float32),
    ],
)
def test_other_clusterings_predict_and_recut_exactly(file, options, form):
    model, new = pc.ConvexClustering(**options).fit(form(blobs(90)[0])), form(NEW)
    pc.save(model, file)

    def results(model):
        recuts = [model.recut(k, refine=True) for k in (2, 4)]
        return [model.predict(new), *(r.labels_ for r in recuts), *(r.gap_ for r in recuts)]

    assert pc.load(file).get_params() == model.get_params()
    assert_same(results(pc.load(file)), results(model))


def test_any_damage_is_refused_or_does_no_harm(file):
    pc.save(solution := pc.fast.solve(pc.ClusteringProblem(X, pc.knn_graph(X)), 1), file)
    whole, n_refused = file.read_bytes(), 0
    for at in range(0, len(whole), 7):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 16]) + whole[at + 1 :]):
            file.write_bytes(damaged)
            try:
                assert_same(answers(pc.load(file)), answers(solution))
            except ValueError as error:
                n_refused += "is damaged" in str(error)
    assert n_refused > 1.8 * len(whole) / 7


def test_a_newer_format_says_so(file, monkeypatch):
    with monkeypatch.context() as future:
        future.setattr(_storage, "VERSION", _storage.VERSION + 1)
        pc.save([], file)
    with pytest.raises(ValueError, match=rf"format {_storage.VERSION + 1}, .* upgrade"):
        pc.load(file)


def test_no_code_is_run(file, tmp_path):
    class Trap:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    for objects, count in (([["pathlib:Path.touch", {}]], 0), ([], 1)):
        with zipfile.ZipFile(file, "w") as archive:
            document = {"format": 1, "root": None, "objects": objects, "n_arrays": count}
            archive.writestr("proxcert.json", json.dumps(document))
            with archive.open("arrays", "w") as member:
                np.save(member, np.array([Trap()]))
        with pytest.raises(ValueError, match="not saved by proxcert"):
            pc.load(file)
    file.write_bytes(pickle.dumps(Trap()))
    with pytest.raises(ValueError, match="not saved by proxcert"):
        pc.load(file)
    assert not (tmp_path / "ran").exists()


def test_a_failed_save_leaves_the_old_file(file, monkeypatch):
    class Mine(pc.losses.Huber):
        pass

    def full_disk(*_, **__):
        raise OSError(28, "full")

    file.write_text("earlier")
    with pytest.raises(NotFittedError):
        pc.save(pc.ConvexClustering(), file)
    with pytest.raises(TypeError, match="cannot save a Mine"):
        pc.save(pc.SumOfNorms(X, [], loss=Mine(1)), file)
    with pytest.raises(TypeError, match="cannot save a LogisticRegression"):
        pc.save(pc.PartialMultiLabelClassifier(LogisticRegression()).fit(X, TAGS), file)
    monkeypatch.setattr(np.lib.format, "write_array", full_disk)
    with pytest.raises(OSError, match=r"cannot write .*model: No space"):
        pc.save(pc.knn_graph(X), file)
    assert [each.read_text() for each in file.parent.iterdir()] == ["earlier"]
