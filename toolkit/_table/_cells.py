"""Split a text file into rows of cells."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path


def read_text(path: Path) -> str:
    """A file's text."""
    return decode(path.read_bytes())


def decode(data: bytes) -> str:
    """Text, by its byte-order mark, or else in UTF-8 or Windows-1252."""
    from bs4.dammit import UnicodeDammit

    encodings = ["utf-8", "cp1252", "latin-1"]  # the last has the five bytes that cp1252 lacks
    text = UnicodeDammit(data, user_encodings=encodings).unicode_markup if data else ""
    if text is None or "\0" in text:
        raise ValueError("this is not a text file, or it is damaged; save it as text in UTF-8")
    return text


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
