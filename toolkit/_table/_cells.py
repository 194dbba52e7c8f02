"""Split a text file into a rectangle of cells."""

import csv
import io
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from bs4.dammit import UnicodeDammit

_SEPARATORS = "\t;|,"  # on a tie the comma loses, as it may be a decimal mark
_SAMPLE_ROWS = 200


@dataclass(frozen=True)
class Cells:
    """Rows of equal width with their line numbers, and the lines of title above them."""

    rows: list[list[str]]
    lines: list[int]
    title_lines: list[int]
    separator: str


def read_text(path: Path) -> str:
    """A file's text, by its byte-order mark, or else in UTF-8 or Windows-1252."""
    data = path.read_bytes()
    text = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup
    if text is None or "\0" in text:
        raise ValueError("this is not a text file; save it as text in UTF-8")
    return text


def read_cells(path: Path) -> Cells:
    """Read a delimited file, without its empty rows."""
    text = read_text(path)
    separator = max(_SEPARATORS, key=lambda mark: _regularity(text, mark))
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True)
    try:
        numbered = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num} is not valid CSV: {error}") from None
    numbered = [(line, row) for line, row in numbered if any(row)]
    if not numbered:
        raise ValueError("the file is empty")

    # A title fills one cell where the table fills several.
    filled = [sum(map(bool, row)) for _, row in numbered]
    wide = 2 * sum(count > 1 for count in filled) >= len(filled)
    top = next(i for i, count in enumerate(filled) if count > 1) if wide else 0
    width = Counter(len(row) for _, row in numbered[top:]).most_common(1)[0][0]
    while not any(any(row[width - 1 : width]) for _, row in numbered[top:]):
        width -= 1  # separators at the ends of lines
    for line, row in numbered[top:]:
        if len(row) < width or any(row[width:]):
            raise ValueError(f"line {line} has {len(row)} cells where most lines have {width}")
    lines = [line for line, _ in numbered]
    return Cells([row[:width] for _, row in numbered[top:]], lines[top:], lines[:top], separator)


def _regularity(text: str, separator: str) -> int:
    """How many of the first rows this separator splits into the same number of cells."""
    rows = csv.reader(io.StringIO(text[:5_000_000], newline=""), delimiter=separator)
    try:
        widths = Counter(len(row) for row in islice(rows, _SAMPLE_ROWS) if len(row) > 1)
    except csv.Error:
        return 0
    return max(widths.values(), default=0)
