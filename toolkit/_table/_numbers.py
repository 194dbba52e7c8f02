"""Tell numbers from text, with either decimal mark."""

import re
from collections.abc import Iterable

_NUMBER = re.compile(r"[-+−]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_GROUPED = re.compile(r"[-+−]?[1-9][0-9]{0,2}[.,][0-9]{3}")
# Amounts, percentages, dates, and numbers with a unit: never to be skipped as if they were names.
_NEARLY_NUMBER = re.compile(r"\W*\d[\d\W]*(\s[^\W\d]{1,4})?|[A-Z]{3}\s\d[\d\W]*")


def is_number(cell: str) -> bool:
    """Whether the cell is a plain number."""
    return _NUMBER.fullmatch(cell) is not None


def is_numeric(cell: str) -> bool:
    """Whether the cell is a number, or was probably meant as one."""
    return is_number(cell) or _NEARLY_NUMBER.fullmatch(cell) is not None


def plain(number: str) -> str:
    """A number as Python writes it."""
    return number.replace(",", ".").replace("−", "-")


def doubtful_mark(numbers: Iterable[str], separator: str) -> str | None:
    """A number whose comma or point might group thousands, unless another settles that."""
    unusual = "." if separator == ";" else ","
    marked = [number for number in numbers if unusual in number]
    return marked[0] if marked and all(map(_GROUPED.fullmatch, marked)) else None
