"""Write a table in the format that its name asks for, and keep the user's files whole."""

import csv
import math
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from proxcert._table._read import Table
from proxcert._table._text import is_number

if TYPE_CHECKING:
    import pyarrow as pa

TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet", "")
_BATCH = 10_000  # rows held as Python objects at a time
_SHEET_ROWS, _SHEET_COLUMNS = 1_048_576, 16_384
_MONTH = "(jan|feb|mar(ch)?|apr(il)?|may|june?|july?|aug|sept?|oct|nov|dec)"
# Names that a spreadsheet would turn into a number or a date.
_ALTERED = re.compile(
    rf"(?i)[0+]\d+|\d{{16,}}|\d+e\d+|\d\d?[-/]\d\d?|{_MONTH}[- ]?\d\d?|\d\d?[- ]?{_MONTH}"
)


def require_writable(path: Path, inputs: Iterable[Path], suffixes: Sequence[str] = TABLES) -> None:
    """Refuse, before any work is done, an output that cannot be written or is an input."""
    folder = Path(os.path.realpath(path)).parent
    if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        raise ValueError(f"the output {path} is the input file; choose another name")
    if path.is_dir():
        raise ValueError(f"cannot write {path}: it is a folder")
    if path.suffix.lower() not in suffixes:
        endings = ", ".join(filter(None, suffixes))
        raise ValueError(f"cannot write {path}: the name must end in one of {endings}")
    if _is_stream(path):
        return
    if not folder.is_dir():
        raise ValueError(f"cannot write {path}: there is no folder {path.parent}")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise ValueError(f"cannot write {path}: it or its folder is read-only")


def require_distinct(outputs: Mapping[str, Path | None]) -> None:
    """Refuse two options that name one file."""
    options: dict[str, str] = {}
    for option, path in outputs.items():
        if path and (first := options.setdefault(os.path.realpath(path), option)) != option:
            raise ValueError(f"{first} and {option} both name {path}; choose two files")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a draft to write, which takes the place of ``path`` only if all goes well."""
    if _is_stream(path):
        yield path
        return
    target = Path(os.path.realpath(path))
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def _is_stream(path: Path) -> bool:
    """Whether this is a pipe or a terminal, which must not be replaced."""
    return path.exists() and not path.is_file()


def require_fit(path: Path, n_rows: int, n_columns: int) -> None:
    """Refuse a table that is too large for the format."""
    if path.suffix.lower() == ".xlsx" and (n_rows >= _SHEET_ROWS or n_columns > _SHEET_COLUMNS):
        raise ValueError(
            f"cannot write {path}: {n_rows} rows of {n_columns} columns do not fit in a sheet; "
            "use .csv or .parquet"
        )


def write_table(path: Path, table: Table, added: Mapping[str, ArrayLike]) -> None:
    """Write a table with more columns. Its own columns make way for their names."""
    names, taken = [], set(added)
    for name in table.names:
        name += " (input)" * (name.casefold() in added)
        unique, count = name, 1
        while unique in taken:
            count += 1
            unique = f"{name} ({count})"
        names.append(unique)
        taken.add(unique)
    _write(path, [*names, *added], [*table.columns, *added.values()])


def write_columns(path: Path, columns: Mapping[str, object]) -> None:
    """Write a new table."""
    _write(path, list(columns), list(columns.values()))


def _write(path: Path, names: Sequence[object], columns: Sequence[object]) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    table, suffix = pa.table(columns, names=names), path.suffix.lower()
    require_fit(path, *table.shape)
    with replacing(path) as draft:
        if suffix == ".parquet":
            parquet.write_table(table, draft)
        elif suffix == ".xlsx":
            _write_sheet(draft, _rows(table))
        else:
            with draft.open("w", encoding="utf-8", newline="") as file:
                writer = csv.writer(file, delimiter="\t" if suffix == ".tsv" else ",")
                writer.writerows(map(_as_text, row) for row in _rows(table))


def _rows(table: "pa.Table") -> Iterator[Sequence[object]]:
    yield table.column_names
    for batch in table.to_batches(_BATCH):
        yield from zip(*map(_values, batch.columns), strict=True)


def _values(column: "pa.Array") -> list[object]:
    import pyarrow as pa

    if pa.types.is_float32(column.type):  # 0.1, not 0.10000000149011612
        column = column.cast(pa.string()).cast(pa.float64())
    elif pa.types.is_timestamp(column.type) or pa.types.is_time(column.type):
        column = column.cast(pa.string())  # Python's own have no nanoseconds
    return list(column.to_pylist())


def _as_text(cell: object) -> object:
    """Keep a spreadsheet from running a name as a formula, or changing it."""
    if not isinstance(cell, str):
        return cell
    formula = cell.startswith(("=", "+", "-", "@")) and len(cell) > 1 and not is_number(cell)
    return f"'{cell}" if formula or _ALTERED.fullmatch(cell) else cell


def unguarded(cell: str) -> str:
    """The text that was written as this cell."""
    return cell[1:] if cell.startswith("'") and _as_text(cell[1:]) == cell else cell


def _write_sheet(path: Path, rows: Iterable[Sequence[object]]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell(value: object) -> object:
        if value is None or value == "" or (isinstance(value, float) and math.isnan(value)):
            return None
        if isinstance(value, float | Decimal) and math.isfinite(value):
            return value
        if isinstance(value, int) and abs(value) < 10**15:  # a sheet keeps 15 digits
            return value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", str(value)))
        text.data_type = "s"  # even if it starts with =
        return text

    for row in rows:
        sheet.append([cell(value) for value in row])
    book.save(path)
