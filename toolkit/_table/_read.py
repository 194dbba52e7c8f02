"""Find the header and the numeric columns of a table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from proxcert._table._cells import Cells, read_cells
from proxcert._table._numbers import doubtful_mark, is_number, is_numeric, plain
from proxcert.model._arrays import Floats

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "?"}


@dataclass(frozen=True)
class Table:
    """A table's cells as text, and its features as numbers.

    Attributes
    ----------
    names : list of str
    columns : list of list of str
    features : list of int
        The columns that make up ``X``.
    X : ndarray of shape (n, len(features))
    notes : list of str
        What was left out, and why.
    """

    names: list[str]
    columns: list[list[str]]
    features: list[int]
    X: Floats
    notes: list[str]


def read_table(
    path: Path,
    ignore: Sequence[str] = (),
    header: bool | None = None,
    decimal: str | None = None,
    allow_missing: bool = False,
) -> Table:
    """Read a delimited file. ``header`` and ``decimal`` are needed only where it is ambiguous."""
    cells = read_cells(path)
    notes = [f"Skipped line {line}, a title." for line in cells.title_lines]
    if header is None and not (header := _has_header(cells)):
        notes.append("Found no header, so the first line is data.")
    rows, lines = cells.rows[header:], cells.lines[header:]
    if not rows:
        raise ValueError("the file has a header but no rows")
    names = [(header and name) or f"column {k + 1}" for k, name in enumerate(cells.rows[0])]
    columns = [list(column) for column in zip(*rows, strict=True)]

    kept = kept_columns(names, ignore)
    features = [k for k in kept if any(map(is_numeric, columns[k]))]
    notes += [f"Skipped {names[k]!r}, which has no numbers." for k in kept if k not in features]
    if not features:
        raise ValueError("no column of numbers is left to cluster")
    if len(features) > 1 and _is_row_number(columns[features[0]]):
        notes.append(f"Skipped {names[features.pop(0)]!r}, which numbers the rows.")

    mark = decimal or _decimal_mark([columns[k] for k in features], cells.separator)
    other_mark = "," if mark == "." else "."
    for k in features:
        for line, cell in zip(lines, columns[k], strict=True):
            missing = cell.casefold() in _MISSING
            if (missing and allow_missing) or (is_number(cell) and other_mark not in cell):
                continue
            fault = f"{cell!r} is not a plain, finite number" if cell else "the cell is empty"
            raise ValueError(
                f"line {line}, column {names[k]!r}: {fault}; correct it, or pass "
                + ("--allow-missing" if missing else f"--ignore {names[k]!r}")
            )
        columns[k] = [plain(cell) for cell in columns[k]]
    X = np.array([[c if is_number(c) else "nan" for c in columns[k]] for k in features], float).T
    if (blank := np.flatnonzero(np.isnan(X).all(axis=1))).size:
        raise ValueError(f"line {lines[blank[0]]} has no number at all")
    if n_missing := np.isnan(X).sum():
        notes.append(f"Found {n_missing} missing values.")
    if _ends_in_total(X, rows[-1]):
        notes.append(f"Skipped line {lines[-1]}, the total of the lines above.")
        X, columns = X[:-1], [column[:-1] for column in columns]
    return Table(names, columns, features, X, notes)


def _ends_in_total(X: Floats, last_row: list[str]) -> bool:
    """A short table can add up by chance, so there the row must also be called a total."""
    called_total = any(re.search("total|sum", cell, re.IGNORECASE) for cell in last_row)
    adds_up = X[-1].all() and np.allclose(X[:-1].sum(axis=0), X[-1], rtol=1e-3, atol=0)
    return bool(adds_up and (called_total or (len(X) > 10 and X.shape[1] > 1)))


def _has_header(cells: Cells) -> bool:
    first, *rest = cells.rows
    tops = [top for k, top in enumerate(first) if not rest or any(is_number(r[k]) for r in rest)]
    numbers = [float(plain(top)) for top in tops if is_number(top)]
    if not numbers:
        return True
    # Years, or pandas' 0, 1, 2, make a header look like data; a lone name above looks like a title.
    counting = len(numbers) > 1 and (np.diff(numbers) == 1).all()
    if len(numbers) < len(tops) or counting or cells.title_lines:
        raise ValueError(
            f"line {cells.lines[0]} could be a header or data; pass --header or --no-header"
        )
    return False


def kept_columns(names: list[str], ignore: Sequence[str]) -> list[int]:
    """The columns that ``ignore`` does not name. Letter case matters only to tell two apart."""
    ignored = {k for name in ignore for k in _columns_named(name, names)}
    return [k for k in range(len(names)) if k not in ignored]


def _columns_named(name: str, names: list[str]) -> list[int]:
    exact = [k for k, other in enumerate(names) if other == name]
    alike = [k for k, other in enumerate(names) if other.casefold() == name.strip().casefold()]
    if not alike:
        raise ValueError(f"there is no column {name!r}; the columns are {', '.join(names)}")
    return exact or alike


def _is_row_number(column: list[str]) -> bool:
    start = int(column[0] == "1")
    return len(column) >= 5 and all(cell == str(k) for k, cell in enumerate(column, start))


def _decimal_mark(columns: list[list[str]], separator: str) -> str:
    numbers = [cell for column in columns for cell in column if is_number(cell)]
    if doubtful := doubtful_mark(numbers, separator):
        raise ValueError(
            f"the mark in {doubtful!r} could be decimal or group thousands; pass --decimal with "
            "that mark if it is decimal, or else save the file without thousands separators"
        )
    commas, points = (sum(mark in number for number in numbers) for mark in ",.")
    return "," if commas > points else "."
