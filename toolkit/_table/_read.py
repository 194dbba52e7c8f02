"""Read a table in whichever format its first bytes show."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from proxcert._table._cells import decode, split
from proxcert.model.arrays import Floats

if TYPE_CHECKING:
    from proxcert._table._kinds import Frame


@dataclass(frozen=True)
class Options:
    """The command's options for reading. Those left at None are found from the file."""

    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    allow_missing: bool = False
    header: bool | None = None
    decimal: str | None = None
    separator: str | None = None
    sheet: str | None = None


@dataclass(frozen=True)
class Table:
    """A table's cells, and its features as numbers.

    Attributes
    ----------
    names : list of str
    columns : list of pyarrow.Array
    features : list of int
        The columns that make up ``X``.
    X : ndarray of shape (n, len(features))
    notes : list of str
        What was left out, and why.
    """

    names: list[str]
    columns: list[Any]
    features: list[int]
    X: Floats
    notes: list[str]


def read_table(path: Path, options: Options | None = None) -> Table:
    """Read delimited text, a workbook, Parquet or npy."""
    from proxcert._table._features import select

    options = options or Options()
    return select(_frame(path.read_bytes(), options), options)


def _frame(data: bytes, options: Options) -> "Frame":
    from proxcert._table import _grid, _layout, _separator, _typed

    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from proxcert._table._workbook import read_sheet

        return _layout.find_table(read_sheet(data, options.sheet), options.header, "row")
    if options.sheet is not None:
        raise ValueError("--sheet was given, but this is not a workbook")
    if data.startswith(b"\x93NUMPY"):
        return _typed.read_npy(data)
    if data.startswith(b"PAR1") and b"\0" in data:  # a CSV file's first name may be PAR1
        return _typed.read_parquet(data)
    text = decode(data)
    separator = options.separator or _separator.find_separator(text)
    grid = _grid.text_grid(split(text, separator))
    return _layout.find_table(grid, options.header, "line", separator)


def kept_columns(names: list[str], ignore: Sequence[str]) -> list[int]:
    """The columns that ``ignore`` does not name. Letter case matters only to tell two apart."""
    ignored = {k for name in ignore for k in _columns_named(name, names)}
    return [k for k in range(len(names)) if k not in ignored]


def _columns_named(name: str, names: list[str]) -> list[int]:
    exact = [k for k, other in enumerate(names) if other == name]
    alike = [k for k, other in enumerate(names) if other.casefold() == name.strip().casefold()]
    if not (exact or alike):
        raise ValueError(f"there is no column {name!r}; the columns are {', '.join(names)}")
    return exact or alike
