"""The cells of a workbook's sheet."""

import re
import warnings
import zipfile
from io import BytesIO
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum

from proxcert._table import Options, Refusal
from proxcert._table._cells import Frame, decimal_mark, trimmed

NO_VALUE = "#UNCALCULATED!"
_Cells = dict[tuple[int, int], Any]


def read_sheet(data: bytes, options: Options) -> Frame:
    """The sheet that is asked for, or else the only one that is not empty."""
    book, name, xml = CalamineWorkbook.from_filelike(BytesIO(data)), options.sheet, b""
    names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if not (wanted := [s for s in names if name is None or s.casefold() == name.casefold()]):
        raise Refusal(f"there is no sheet {name!r}; the sheets are {str(names)[1:-1]}")
    if data.startswith(b"PK"):
        files = zipfile.ZipFile(BytesIO(data))
        xml = b"".join(files.read(part) for part in files.namelist() if "xl/worksheets/" in part)
    # Calamine is fast, but fills the whole rectangle up to a stray cell far away.
    corners = re.findall(rb'dimension ref="\w+:([A-Z]+)(\d+)"', xml)
    is_scattered = any(int(i) * 26 ** (len(k) - 1) > len(xml) for k, i in corners)
    sheets = {s: _streamed(data, s) if is_scattered else _values(book, s) for s in wanted}
    if len(filled := [s for s in wanted if sheets[s]]) != 1:
        several = f"several sheets hold cells; pass --sheet with one of {str(filled)[1:-1]}"
        raise Refusal(several if filled else "the sheet is empty")
    cells = sheets[filled[0]]
    if re.search(rb"</(\w+:)?f>", xml):
        # A formula that was never calculated looks empty, but XlsxWriter saves 0 for every one.
        formulas = _streamed(data, filled[0], formulas=True)
        all_zero = all(cells.get(place) == 0 for place in formulas)
        cells |= {place: NO_VALUE for place in formulas if all_zero or place not in cells}

    # The sheet's own numbers are spelt like those that it holds as text.
    words = trimmed(pa.array([c for c in cells.values() if type(c) is str], pa.string()))
    mark = options.decimal or decimal_mark([words], ",")
    text = [
        repr(c).removesuffix(".0").replace(".", mark) if type(c) is float
        else c.value if type(c) is CellError else str(c)
        for c in cells.values()
    ]  # fmt: skip
    (places, i), (columns, k) = (
        np.unique(each, return_inverse=True) for each in np.array([*cells]).T
    )
    grid = np.full((len(columns), len(places)), "", object)
    grid[k, i] = text
    return Frame([], [trimmed(pa.array(column)) for column in grid], places + 1, mark=mark)


def _values(book: CalamineWorkbook, name: str) -> _Cells:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
    return {(i, k): c for i, row in enumerate(rows) for k, c in enumerate(row) if c is not None}


def _streamed(data: bytes, name: str, formulas: bool = False) -> _Cells:
    from openpyxl import load_workbook

    with warnings.catch_warnings(action="ignore"):  # about styles and extensions
        sheet = load_workbook(BytesIO(data), read_only=True, data_only=not formulas)[name]
        sheet.reset_dimensions()
        cells = (c for row in sheet.rows for c in row if c.data_type == "f" or not formulas)
        return {(c.row - 1, c.column - 1): c.value for c in cells if c.value is not None}
