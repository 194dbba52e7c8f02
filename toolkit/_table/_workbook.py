"""Read one sheet of an xlsx, xls or ods workbook."""

import io
import re
import warnings
import zipfile
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetTypeEnum

from proxcert._table._files import decoding
from proxcert._table._grid import Grid, make_grid
from proxcert._table._kinds import NO_VALUE


def read_sheet(data: bytes, name: str | None) -> Grid:
    """The sheet of this name, or else the only one that is not empty."""
    with decoding("a workbook"):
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
    with decoding("a workbook"):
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


def _rows(data: bytes, sheet: CalamineSheet) -> list[list[Any]]:
    """The sheet's values from A1 on, with a mark for each formula that was never calculated."""
    rows: list[list[Any]]
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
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
