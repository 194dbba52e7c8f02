"""Read a table, and name its columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from proxcert.model.arrays import Floats

if TYPE_CHECKING:
    import pyarrow as pa

Reserve = Callable[[list[str], list["pa.Array"]], list[int]]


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
    reserved : sequence of int
        The columns that the caller took for itself.
    """

    names: list[str]
    columns: list["pa.Array"]
    features: list[int]
    X: Floats
    notes: list[str]
    reserved: Sequence[int] = ()


def read_table(path: Path, options: Options | None = None, reserve: Reserve | None = None) -> Table:
    """Read delimited text, a workbook, Parquet or npy.

    ``reserve`` gets the columns' names and cells, and says which are never features.
    """
    from proxcert._table._features import select
    from proxcert._table._formats import read_frame

    options = options or Options()
    return select(read_frame(path.read_bytes(), options), options, reserve)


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
