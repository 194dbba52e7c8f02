"""Turn bytes into text, and tell a number from other text."""

import re

_NUMBER = re.compile(r"[-+−]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")


def decode(data: bytes) -> str:
    """Text, by its byte-order mark, or else in UTF-8 or Windows-1252."""
    from bs4.dammit import UnicodeDammit

    encodings = ["utf-8", "cp1252", "latin-1"]  # the last has the five bytes that cp1252 lacks
    text = UnicodeDammit(data, user_encodings=encodings).unicode_markup if data else ""
    if text is None or "\0" in text:
        raise ValueError("this is not a text file, or it is damaged; save it as text in UTF-8")
    return text


def is_number(cell: str) -> bool:
    """Whether the cell is a plain number, with either decimal mark."""
    return _NUMBER.fullmatch(cell) is not None
