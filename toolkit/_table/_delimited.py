"""Find the character between the cells of a text file, and split the file at it."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa

from proxcert._table._kinds import NUMBER, classify

_MARKS = ",;\t| "
_NONE = "\0"  # which no text has
_LINES, _CHARACTERS = 100, 50_000
_NAME = re.compile(r"^[^\W\d][^,]* (?=\S*,)")  # as in "Ann 1,5"
_TORN = re.compile(r"\d[,;\t|]|[,;\t|][-+ ]*\d|[,;|]$|^\d+ +-?\d+$")


def find_separator(text: str) -> str:
    """CleverCSV's choice among the marks that leave the most numbers whole.

    On its own it takes the commas and spaces inside numbers for separators, as in ``Ann;1,5``.
    """
    head = io.StringIO(text[:_CHARACTERS], newline=None)
    lines = list(islice(filter(None, map(str.strip, head)), _LINES))
    data = [line for line in lines if re.search(r"\d", line)] or lines
    rows = {mark: [_cells(line, mark) for line in data] for mark in _MARKS}
    torn = {m: _torn(rows[m]) for m in _MARKS if 3 * sum(len(r) > 1 for r in rows[m]) > len(data)}
    marks = [mark for mark in torn if torn[mark] == min(torn.values())]
    if len(marks) > 1:
        from clevercsv import Detector

        dialect = Detector().detect("\n".join(lines), marks)
        if dialect is None or not dialect.delimiter:
            raise ValueError("cannot tell what separates the cells; pass --separator")
        marks = [dialect.delimiter]
    if not marks:
        return _NONE
    _require_several_columns(lines, marks[0])
    return marks[0]


def _cells(line: str, mark: str) -> list[str]:
    try:
        (row,) = csv.reader([line], delimiter=mark, skipinitialspace=True, strict=True)
    except csv.Error:  # the quotes do not fit this mark, or the cell goes on in the next line
        row = [line]
    return [cell.strip() for cell in row]


def _are_numbers(cells: list[str]) -> list[bool]:
    return list(classify(pa.array(cells, pa.string())) >= NUMBER)


def _torn(rows: list[list[str]]) -> int:
    """How many rows are left with a piece of a number stuck to some other separator."""
    suspects = [(i, cell) for i, row in enumerate(rows) for cell in row if _TORN.search(cell)]
    whole = _are_numbers([cell for _, cell in suspects])
    return len({i for (i, _), number in zip(suspects, whole, strict=True) if not number})


def _require_several_columns(lines: list[str], mark: str) -> None:
    """Refuse to split lines that each hold one number, unless a header splits as well."""
    ends = [_NAME.sub("", line) for line in lines] if mark == "," else lines
    at = np.flatnonzero(_are_numbers(ends))
    split = [lines[i] for i in at if mark in lines[i]]
    if not split or at[-1] - at[0] >= len(at) or 2 * len(at) < len(lines):
        return
    header = lines[at[0] - 1].replace(", ", " ") if at[0] else ""  # "length, cm" is one name
    if len(_cells(header, mark)) != len(_cells(split[0], mark)):
        raise ValueError(
            f"{split[0]!r} could be several numbers, or one with a decimal comma or thousands; "
            f"pass --separator {'space' if mark == ' ' else mark} for several, or "
            f"--separator {'space' if _NAME.match(split[0]) else 'tab'} for one"
        )


def split(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the line on which it starts."""
    # A StringIO would take four bytes a character.
    lines: Iterator[str] = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8", newline="")
    if separator == " ":  # numpy.savetxt writes "# " before the header
        lines = (re.sub(r"^# (?=[^\W\d])", "", line.strip().expandtabs(1)) for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    start = 1
    try:
        for row in reader:
            yield start, row
            start = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {start} is not valid CSV ({error}); check its quotes") from None
