"""Hand each format to its library. The first bytes tell which it is."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from io import BytesIO
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import io, sparse
from xopen import xopen

from proxcert._table import Options, Refusal, _arff
from proxcert._table._cells import Frame, trimmed
from proxcert._table._delimited import read_delimited
from proxcert._table._layout import find_table
from proxcert._table._sheets import read_sheet
from proxcert._table._text import decode

_NO_TABLE = re.compile(
    r'(?i)\s*([\[{]\s*["\[{]|<(\?xml|!doctype|html|table)|[-+.,\d]+( +\w+:[-+.\de]+){2,} *\n)'
)


def read_frame(data: bytes, options: Options) -> Frame:
    """The columns of a file, which may be compressed, or alone in a zip archive."""
    with _decoding("a compressed file"), xopen(BytesIO(data), "rb", threads=0) as file:
        if (data := file.read()).startswith(b"PK\x03\x04"):
            archive = zipfile.ZipFile(BytesIO(data))
            members = [name for name in archive.namelist() if not re.match(r"__MACOSX|.*/$", name)]
            if len(members) == 1:
                data = archive.read(members[0])
            elif not {"[Content_Types].xml", "content.xml"} & {*members}:
                raise Refusal(f"this archive holds {len(members)} files; unpack it, and name one")
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        with _decoding("a workbook"):
            frame = read_sheet(data, options)
        return find_table(frame, np.full(len(frame.places), len(frame.columns)), options.header)
    if options.sheet is not None:
        raise ValueError("--sheet was given, but this is not a workbook")
    for start, kind, read in (
        (rb"\x93NUMPY", "an array of numbers", _read_npy),
        (rb"PAR1[^\0]*\0", "Parquet", _read_parquet),  # a CSV file's first name may be PAR1
        (rb"\x89HDF", "AnnData", _read_h5ad),
        (rb"%%MatrixMarket", "Matrix Market", _read_mtx),
    ):
        if re.match(start, data):
            with _decoding(kind):
                return read(BytesIO(data))
    text, n_described, notes = decode(data), 0, []
    if re.match(r"(?i)(\s|%.*)*+@relation\b", text):
        return _read_arff(text)
    if _NO_TABLE.match(text):
        raise ValueError("this looks like JSON, HTML, XML or svmlight; save it as a table")
    # GCT and GEO's series matrix declare which lines, and leading columns, are no data.
    if gct := re.match(r"#1\.[23]\s*\n\d+\t\d+(?:\t(\d+)\t(\d+))?.*\n(.*\n)", text):
        *lines, rest = text[gct.end() :].split("\n", int(gct[2] or 0))
        notes = [f"Skipped the annotation {line.partition(chr(9))[0]!r}." for line in lines]
        text, n_described = "\n\n" + gct[3] + "\n" * len(lines) + rest, 1 + int(gct[1] or 1)
    elif text.startswith("!Series_"):
        text, n_described, notes = re.sub(r"(?m)^!.*", "", text), 1, ["Skipped the '!' lines."]
    frame = read_delimited(text, options.separator, options.header)
    roles = dict.fromkeys(range(n_described), "annotations")
    return replace(frame, notes=notes + frame.notes, roles=roles)


def frame_of(table: pa.Table) -> Frame:
    """The fields of a struct become columns. pandas says which are its index, or categories."""
    pandas = table.schema.pandas_metadata or {}
    fields = pandas.get("columns", [])
    roles = {f["field_name"]: "categories" for f in fields if f["pandas_type"] == "categorical"}
    roles |= {name: "the index" for name in pandas.get("index_columns", []) if type(name) is str}
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    columns = [cells.combine_chunks() for cells in table.columns]
    columns = [c.dictionary_decode() if pa.types.is_dictionary(c.type) else c for c in columns]
    columns = [trimmed(c) if re.match("(large_)?string", str(c.type)) else c for c in columns]
    known = {k: roles[name] for k, name in enumerate(table.column_names) if name in roles}
    return Frame(table.column_names, columns, np.arange(len(table)) + 1, roles=known)


def _read_parquet(file: BytesIO) -> Frame:
    from pyarrow import parquet

    (table := parquet.ParquetFile(file).read()).validate(full=True)
    return frame_of(table)


def _read_npy(file: BytesIO) -> Frame:
    """The columns of a matrix, the fields of a structured array, or a vector as one column."""
    names, arrays = (array := np.load(file, allow_pickle=False)).dtype.names, []
    if array.ndim not in ((1,) if names else (1, 2)):
        raise Refusal(f"the array has shape {array.shape}; save it with one point a row")
    for values in [array[name] for name in names] if names else np.atleast_2d(array.T):
        if (kind := values.dtype.kind) == "c":
            raise Refusal("the array is complex; save its real and imaginary parts as columns")
        plain = {"b": "?", "i": "i8", "u": "u8", "f": "f4" if values.itemsize == 4 else "f8"}
        is_nested = values.ndim > 1 or kind == "V"
        arrays.append(values.tolist() if is_nested else values.astype(plain.get(kind, "U")))
    return frame_of(pa.table(arrays, list(names or [""] * len(arrays))))


def _read_arff(text: str) -> Frame:
    file, columns, roles = _arff.parse(text.split("\n")), list[pa.Array](), {}
    for attribute, values in zip(file.attributes, file.values.T.toarray(), strict=True):
        cells = pa.array(values, from_pandas=True)
        if attribute.kind == "date":
            cells = cells.cast(pa.int64(), safe=False).cast(pa.timestamp("ms"))
        elif attribute.kind != "numeric":
            roles[len(columns)] = "categories" if attribute.kind == "nominal" else "text"
            cells = trimmed(pa.array(attribute.values, pa.string()).take(cells.cast(pa.int64())))
        columns.append(cells)
    notes = ["Took no account of the instance weights."] * bool((file.weights != 1).any())
    return Frame(
        [a.name for a in file.attributes], columns, file.lines, "line", "", ".", notes, roles
    )


def _read_mtx(file: BytesIO) -> Frame:
    X = io.mmread(file, spmatrix=False)
    return _with_matrix(pa.table({"row": np.arange(X.shape[0]) + 1}), [""] * X.shape[1], X)


def _read_h5ad(file: BytesIO) -> Frame:
    try:
        from anndata import read_h5ad
    except ImportError:
        raise Refusal("to read .h5ad, install proxcert's extra 'h5ad', or anndata") from None
    obs = (data := read_h5ad(file)).obs
    rows = pa.Table.from_pandas(obs.reset_index(names="obs_names", allow_duplicates=True))
    return _with_matrix(rows, list(data.var_names), data.X)


def _with_matrix(rows: pa.Table, names: list[str], X: Any) -> Frame:
    if X is None or np.iscomplexobj(X):
        raise Refusal("the file holds no matrix of real numbers")
    X = sparse.csr_array(X, dtype=float) if hasattr(X, "tocsr") else np.asarray(X, float)
    return replace(frame_of(rows), matrix=(names, X))


@contextmanager
def _decoding(kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into one kind of error."""
    try:
        yield
    except (Refusal, MemoryError):
        raise
    except Exception as error:
        raise ValueError(f"cannot read this as {kind}; it may be damaged ({error})") from None
