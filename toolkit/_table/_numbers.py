"""Tell a number from text."""

import re

_NUMBER = re.compile(r"[-+−]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")


def is_number(cell: str) -> bool:
    """Whether the cell is a plain number, with either decimal mark."""
    return _NUMBER.fullmatch(cell) is not None
