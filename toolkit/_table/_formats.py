"""Read the cells of each format: delimited text, workbooks, Parquet and npy."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain
from typing import cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum

from proxcert._table._delimited import find_separator, split
from proxcert._table._grid import Grid, make_grid, text_grid
from proxcert._table._kinds import (
    BOOLEAN,
    MISSING,
    NEARLY,
    NO_VALUE,
    STORED,
    TEXT,
    Column,
    Frame,
    classify,
)
from proxcert._table._layout import find_table
from proxcert._table._read import Options
from proxcert._table._text import decode


def read_frame(data: bytes, options: Options) -> Frame:
    """The columns of a file, in whichever format its first bytes show."""
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return find_table(_read_sheet(data, options.sheet), options.header, "row")
    if options.sheet is not None:
        raise ValueError("--sheet was given, but this is not a workbook")
    if data.startswith(b"\x93NUMPY"):
        return _read_npy(data)
    if data.startswith(b"PAR1") and b"\0" in data:  # a CSV file's first name may be PAR1
        return _read_parquet(data)
    text = decode(data)
    separator = options.separator or find_separator(text)
    grid = text_grid(split(text, separator))
    return find_table(grid, options.header, "line", separator)


def _read_parquet(data: bytes) -> Frame:
    """The columns of a Parquet file. The fields of a struct become columns."""
    from pyarrow import parquet

    with _decoding("Parquet"):
        table = parquet.ParquetFile(pa.BufferReader(data)).read()
        table.validate(full=True)
        pandas = table.schema.pandas_metadata or {}
        fields = pandas.get("columns", [])
        roles = {f["field_name"]: "categories" for f in fields if f["pandas_type"] == "categorical"}
        index = [name for name in pandas.get("index_columns", []) if isinstance(name, str)]
        roles |= dict.fromkeys(index, "the index")
        while any(map(pa.types.is_struct, table.schema.types)):
            table = table.flatten()
        named = zip(table.column_names, table.columns, strict=True)
    columns = [replace(_arrow_column(n, cells), role=roles.get(n, "")) for n, cells in named]
    return Frame(columns, np.arange(len(table)) + 1)


def _read_npy(data: bytes) -> Frame:
    """The columns of a matrix, the fields of a structured array, or a vector as one column."""
    with _decoding("an array of numbers"):
        array = np.load(io.BytesIO(data), allow_pickle=False)
    if array.ndim not in ((1,) if array.dtype.names else (1, 2)):
        raise ValueError(f"the array has shape {array.shape}; save it with one point a row")
    if array.dtype.names:
        named = [(name, array[name]) for name in array.dtype.names]
    else:
        named = [("", column) for column in (array.T if array.ndim == 2 else [array])]
    columns = [_arrow_column(name, _arrow(values)) for name, values in named]
    return Frame(columns, np.arange(len(array)) + 1)


def _arrow(values: NDArray[np.generic]) -> pa.Array:
    kind = values.dtype.kind
    if kind == "c":
        raise ValueError("the array is complex; save its real and imaginary parts as columns")
    if values.ndim > 1 or kind == "V":
        return pa.array(values.tolist())
    if kind in "biuf":
        native = values.dtype.newbyteorder("=")
        return pa.array(values.astype(float if kind == "f" and native != np.float32 else native))
    return pa.array(values.astype(str).tolist(), pa.string())


def _arrow_column(name: str, cells: pa.Array) -> Column:
    """A column from an Arrow array of any type."""
    types = pa.types
    if types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    kind = cells.type
    if types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind):
        cells = pc.utf8_trim_whitespace(cells.cast(pa.large_string())).fill_null("")
        return Column(name, cells, classify(cells))
    if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind):
        # Arrow's own cast from decimals can be off in the last bit.
        exact = cells.cast(pa.string()) if types.is_decimal(kind) else cells
        stored = np.asarray(exact.cast(pa.float64(), safe=False))
        kinds = np.where(np.isnan(stored), np.int8(MISSING), np.int8(STORED))
        return Column(name, cells, kinds, stored)
    present = BOOLEAN if types.is_boolean(kind) else NEARLY if _holds_numbers(kind) else TEXT
    return Column(name, cells, np.where(cells.is_null(), np.int8(MISSING), np.int8(present)))


def _holds_numbers(kind: pa.DataType) -> bool:
    """Whether a list, a tensor or the like has numbers inside."""
    kind = getattr(kind, "storage_type", kind)
    types, inner = pa.types, (kind.field(k).type for k in range(kind.num_fields))
    return any(types.is_integer(t) or types.is_floating(t) or _holds_numbers(t) for t in inner)


def _read_sheet(data: bytes, name: str | None) -> Grid:
    """The sheet of this name, or else the only one that is not empty."""
    with _decoding("a workbook"):
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = [s.name for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        wanted = [s for s in names if name is None or s.casefold() == name.casefold()]
        sheets = [book.get_sheet_by_name(s, load_merged_cells=False) for s in wanted]
    if not sheets:
        raise ValueError(f"there is no sheet {name!r}; the sheets are {_listed(names)}")
    sheets = [sheet for sheet in sheets if sheet.height]
    if len(sheets) > 1:
        choices = _listed([sheet.name for sheet in sheets])
        raise ValueError(f"several sheets hold cells; pass --sheet with one of {choices}")
    if not sheets:
        raise ValueError("the sheet is empty")
    with _decoding("a workbook"):
        rows = _rows(data, sheets[0])

    cells = list(chain.from_iterable(rows))
    stored = np.array([cell if type(cell) in (int, float) else np.nan for cell in cells], float)
    words = pa.array(map(_word, cells), pa.large_string())
    text = pc.coalesce(words, pa.array(stored).cast(pa.large_string()))
    return make_grid(text, np.array(list(map(len, rows))), np.arange(len(rows)) + 1, stored)


def _listed(names: list[str]) -> str:
    return ", ".join(map(repr, names))


def _word(cell: object) -> str | None:
    if type(cell) in (int, float):
        return None
    return cell.value if isinstance(cell, CellError) else "" if cell is None else str(cell)


def _rows(data: bytes, sheet: CalamineSheet) -> list[list[object]]:
    """The sheet's values from A1 on, with a mark for each formula that was never calculated."""
    values = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    rows = cast(list[list[object]], values)
    if any(None in row or 0 in row for row in rows) and _has_formulas(data):
        formulas = _formulas(data, sheet.name, len(rows), len(rows[0]))
        # Such a formula looks empty, except that XlsxWriter saves 0 for every one.
        all_zero = all(rows[i][k] == 0 for i, k in formulas)
        for i, k in formulas:
            if all_zero or rows[i][k] is None:
                rows[i][k] = NO_VALUE
    return rows


def _formulas(data: bytes, name: str, height: int, width: int) -> list[tuple[int, int]]:
    from openpyxl import load_workbook

    with warnings.catch_warnings(action="ignore"):  # about styles and extensions
        rows = load_workbook(io.BytesIO(data), read_only=True)[name].iter_rows(1, height, 1, width)
        return [(c.row - 1, c.column - 1) for row in rows for c in row if c.data_type == "f"]


def _has_formulas(data: bytes) -> bool:
    """Whether an xlsx file has any, which spares most files a second, slow reading."""
    if not data.startswith(b"PK"):
        return False
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        sheets = (name for name in archive.namelist() if re.match(r"xl/worksheets/.*xml$", name))
        return any(re.search(rb"</(\w+:)?f>", archive.read(name)) for name in sheets)


@contextmanager
def _decoding(kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into one kind of error."""
    try:
        yield
    except Exception as error:
        raise ValueError(f"cannot read this as {kind}; it may be damaged ({error})") from None
