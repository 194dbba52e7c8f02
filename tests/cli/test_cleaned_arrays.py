"""The cleaned copy of a Parquet, npy or MATLAB file keeps its types, and all else that it holds."""

import struct
from io import BytesIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from retagging import NAMES, NEW, OLD, N, X, copied, listed
from scipy import io, sparse


def frame(tags):
    return pd.DataFrame(
        {
            "name": [f" r{i} " if i else None for i in range(N)],
            "place": [{"u": x, "v": y} for x, y in X],
            "x": X[:, 0].astype(np.float32),
            "day": pd.date_range("2020-01-01", periods=N, tz="UTC"),
            "tag_a": tags[:, 0].astype(np.uint8),
            "tag_b": pd.array(tags[:, 1], "boolean"),
            "tag_c": pd.Categorical(np.where(tags[:, 2], "yes", "no"), ["yes", "n/a", "no"], True),
        },
        pd.RangeIndex(101, 101 + N, name="patient"),
    )


def layout(path):
    metadata = parquet.read_metadata(path)
    groups = [metadata.row_group(k) for k in range(metadata.num_row_groups)]
    chunks = [group.column(k) for group in groups for k in range(group.num_columns)]
    return metadata.metadata, [(c.path_in_schema, c.compression, c.num_values) for c in chunks]


def test_parquet_keeps_its_types_metadata_and_layout(tmp_path):
    frame(OLD).to_parquet(tmp_path / "in.parquet", compression="zstd", row_group_size=10)
    copy = copied(tmp_path / "in.parquet")
    frame(NEW).to_parquet(tmp_path / "expected.parquet")
    expected = pd.read_parquet(tmp_path / "expected.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet(copy), expected)
    assert layout(copy) == layout(tmp_path / "in.parquet")


@pytest.mark.parametrize(
    "column",
    [
        lambda tags: pa.array(listed(tags)),
        lambda tags: pa.array(listed(tags, [1, 2, 3]), pa.large_list(pa.int8())),
        lambda tags: pa.array(map(";".join, listed(tags))),
        lambda tags: pa.array(map(";".join, listed(tags))).dictionary_encode(),
    ],
)
@pytest.mark.parametrize("store_schema", [True, False])
def test_lists_in_parquet(tmp_path, column, store_schema):
    table = pa.table({"x": X[:, 0], "tags": column(OLD)})
    with parquet.ParquetWriter(
        tmp_path / "in.parquet", table.schema, store_schema=store_schema
    ) as writer:
        writer.write_table(table)
        writer.add_key_value_metadata({"owner": "Ann"})
    copy = copied(tmp_path / "in.parquet")
    assert parquet.read_table(copy)["tags"].to_pylist() == column(NEW).to_pylist()
    assert parquet.read_schema(copy) == parquet.read_schema(tmp_path / "in.parquet")
    assert layout(copy)[0] == layout(tmp_path / "in.parquet")[0]


def test_categories_may_outgrow_their_codes(tmp_path):
    names = np.array([f"t{k:03}" for k in range(125)])
    old = np.eye(len(names), dtype=bool)
    table = pd.DataFrame({"x": np.sin(range(len(names))), "tags": pd.Categorical(names)})
    table.to_parquet(tmp_path / "in.parquet")
    copy = copied(tmp_path / "in.parquet", old=old, new=old | old[0], tags=["tags"])
    expected = ["t000", *(f"{name};t000" for name in names[1:])]
    assert pd.read_parquet(copy)["tags"].tolist() == expected


@pytest.mark.parametrize("year", [2020, 9999])
def test_sparks_times_are_kept_or_refused(tmp_path, year):
    times = np.full(N, f"{year}-12-31T01:02:03", "M8[us]")
    table = pa.table({"x": X[:, 0], "until": times, "tags": listed(OLD)})
    file = tmp_path / "in.parquet"
    parquet.write_table(table, file, use_deprecated_int96_timestamps=True, store_schema=False)
    if year == 9999:
        with pytest.raises(ValueError, match="'until' holds INT96 times outside the years"):
            copied(file)
    else:
        assert parquet.read_table(copied(file))["until"] == parquet.read_table(file)["until"]


def test_a_column_of_numbers_cannot_take_lists(tmp_path):
    classes = np.arange(N) % 3
    parquet.write_table(pa.table({"x": X[:, 0], "class": classes}), tmp_path / "in.parquet")
    with pytest.raises(ValueError, match=r"'class' has the type int64.* A copy named \.csv would"):
        copied(tmp_path / "in.parquet", old=np.eye(3)[classes], tags=["class"])


def structured(tags):
    kinds = [("x", ">f4"), *zip(NAMES, ["?", ">i2", "f8"], strict=True)]
    return np.array(list(zip(X[:, 0], *tags.T, strict=True)), kinds)


@pytest.mark.parametrize(
    "array", [structured, lambda tags: np.asfortranarray(np.hstack([X, tags]), np.float32)]
)
def test_npy(tmp_path, array):
    np.save(tmp_path / "in.npy", array(OLD))
    np.save(tmp_path / "expected.npy", array(NEW))
    copy = copied(tmp_path / "in.npy", labels=-3)
    assert copy.read_bytes() == (tmp_path / "expected.npy").read_bytes()


OTHERS = {"note": "by Ann", "names": np.array(NAMES, object), "more": {"flag": np.array([True])}}
VARIABLES = {
    "doubles": lambda tags: {"data": X, "target": tags.T.astype(float)},
    "signs": lambda tags: {"Y": np.where(tags, 1, -1).astype(np.int8), "X": X.astype(np.float32)},
    "logical": lambda tags: {"data": sparse.csc_array(X), "target": tags},
    "sparse": lambda tags: {"data": X, "target": sparse.csc_array(tags.T.astype(float))},
    "sparse logical": lambda tags: {"data": X, "target": sparse.csc_array(tags)},
    "candidates": lambda tags: {"data": X, "target": OLD, "partial_labels": tags.T * 1.0},
    "splits": lambda tags: {
        "test_target": tags[20:].T * 1.0,
        "train_target": sparse.csc_array(tags[:20] * 1.0),
        "train_data": X[:20],
        "test_data": X[20:],
    },
}


def as_mat(variables, **options):
    file = BytesIO()
    io.savemat(file, variables, **options)
    return b"MATLAB 5.0 MAT-file".ljust(116) + file.getvalue()[116:]  # without the time


@pytest.mark.parametrize("form", VARIABLES)
@pytest.mark.parametrize("is_compressed", [False, True])
def test_mat_differs_only_in_its_tags(tmp_path, form, is_compressed):
    def content(tags):
        return as_mat(VARIABLES[form](tags) | OTHERS, do_compression=is_compressed)

    (tmp_path / "in.mat").write_bytes(content(OLD))
    assert copied(tmp_path / "in.mat").read_bytes() == content(NEW)


def test_doubles_that_matlab_stored_as_bytes_stay_doubles(tmp_path):
    content = bytearray(as_mat({"target": OLD.astype(np.uint8), "data": X}))
    content[144] = 6  # the class of the first variable: double
    (tmp_path / "in.mat").write_bytes(content)
    copy = copied(tmp_path / "in.mat")
    assert io.whosmat(copy) == [("target", (N, 3), "double"), ("data", (N, 2), "double")]
    np.testing.assert_array_equal(io.loadmat(copy)["target"], NEW)


def test_objects_that_scipy_cannot_write_are_kept_and_still_found(tmp_path):
    def element(kind, content):
        return struct.pack("=II", kind, len(content)) + content + bytes(-len(content) % 8)

    def content(tags):
        flags = element(6, struct.pack("=II", 17, 0))  # of an opaque object, as a table is
        words = b"".join(element(1, word) for word in (b"notes", b"MCOS ", b"table"))
        body = as_mat(VARIABLES["sparse"](tags)) + element(14, flags + words)
        objects = as_mat({"objects": np.arange(9, dtype=np.uint8)})[128:]
        return body[:116] + struct.pack("=Q", len(body)) + body[124:] + objects

    assert len(content(OLD)) != len(content(OLD | NEW))
    (tmp_path / "in.mat").write_bytes(content(OLD))
    assert copied(tmp_path / "in.mat", new=OLD | NEW).read_bytes() == content(OLD | NEW)


@pytest.mark.parametrize("form", ["doubles", "sparse"])
def test_mat_of_level_4(tmp_path, form):
    io.savemat(tmp_path / "in.mat", VARIABLES[form](OLD) | {"note": "by Ann"}, format="4")
    io.savemat(tmp_path / "expected.mat", VARIABLES[form](NEW) | {"note": "by Ann"}, format="4")
    assert copied(tmp_path / "in.mat").read_bytes() == (tmp_path / "expected.mat").read_bytes()
