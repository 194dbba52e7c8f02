"""Sort cells by what they hold, and turn those that hold numbers into numbers."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from proxcert.model.arrays import Floats, Indices

Kinds = NDArray[np.int8]
(
    EMPTY,
    MISSING,
    TEXT,
    BOOLEAN,
    NEARLY,  # meant as a number: 5%, $3, 12 kg, <0.1, inf, #DIV/0!
    STORED,  # a number that the file holds as one, not as text
    INTEGER,
    PADDED,  # 007
    POINT,  # 1.5 or 1,234.5
    COMMA,  # 1,5 or 1.234,5
    POINT_OR_GROUP,  # 1.234
    COMMA_OR_GROUP,  # 1,234
) = range(12)
NUMBER = STORED  # this kind and those after it

NO_VALUE = "#UNCALCULATED!"
_GROUP = " \u00a0\u202f\u2009'’"  # group thousands with either decimal mark
_SIGN, _POWER, _LEAD = "[-+−]?", r"([eE][-+−]?\d+)?", r"[1-9]\d{0,2}"
_PATTERNS = [  # the first that matches decides
    (POINT_OR_GROUP, rf"{_SIGN}{_LEAD}\.\d{{3}}"),
    (POINT, rf"{_SIGN}((\d+\.\d*|\.\d+){_POWER}|{_LEAD}([,{_GROUP}]\d{{3}})+\.\d*)"),
    (PADDED, r"0\d+"),
    (INTEGER, rf"{_SIGN}(\d+{_POWER}|{_LEAD}([{_GROUP}]\d{{3}})+)"),
    (COMMA_OR_GROUP, rf"{_SIGN}{_LEAD},\d{{3}}"),
    (COMMA, rf"{_SIGN}(\d*,\d+{_POWER}|{_LEAD}(([.{_GROUP}]\d{{3}})+,\d+|(\.\d{{3}})+))"),
    (POINT, rf"{_SIGN}{_LEAD}(,\d{{3}})+"),
    (EMPTY, ""),
    (MISSING, r"(?i)na|#?n/a|<na>|nan|null|none|[-–—?.]"),
    (BOOLEAN, "(?i)true|false"),
    (TEXT, r"\d\d?\.\d\d?\.(\d\d){1,2}(\s.*)?|\d{4}\.\d\d\.\d\d"),  # dates, despite the points
    (NEARLY, rf"(?i){_SIGN}(inf|infinity|∞)|#[\pL/0]+[!?]|#{{3,}}"),
    (
        NEARLY,
        r"([^\pL\pN#]|(USD|EUR|GBP|CHF|JPY|US|R|kr)[\pZ$])*"
        rf"(\p{{Nd}}[\p{{Nd}}.,_{_GROUP}]*([^\pL\pN]*|[°%]?\pL[^\pZ\d]*)|\d+[.,]\d.*)",
    ),
]


@dataclass(frozen=True)
class Column:
    """One column of a table.

    Attributes
    ----------
    name : str
        Empty if the file gives none.
    cells : pyarrow.Array
    kinds : ndarray
    stored : ndarray, optional
        The values of the cells of kind ``STORED``.
    role : str
        What the file says the column is, if that is no feature.
    """

    name: str
    cells: pa.Array
    kinds: Kinds
    stored: Floats | None = None
    role: str = ""

    def has(self, *kinds: int) -> bool:
        """Whether any cell is of one of these kinds."""
        return any((self.kinds == kind).any() for kind in kinds)


@dataclass(frozen=True)
class Frame:
    """Columns, with the place of each row in the file, which is a line or a row."""

    columns: list[Column]
    places: Indices
    unit: str = "row"
    separator: str = ""
    notes: list[str] = field(default_factory=list)


def classify(cells: pa.Array) -> Kinds:
    """The kind of each cell in an Arrow array of trimmed text."""
    kinds, left = np.full(len(cells), TEXT, np.int8), np.ones(len(cells), bool)
    for kind, pattern in _PATTERNS:
        if not len(cells):
            break
        found = np.asarray(pc.match_substring_regex(cells, f"^(?:{pattern})$"))
        kinds[left] = np.where(found, np.int8(kind), np.int8(TEXT))
        left[left.copy()] = ~found
        cells = cells.filter(~found) if found.any() else cells
    return kinds


def decimal_mark(columns: list[Column], separator: str) -> str:
    """The mark that most numbers have, among those that can be read in only one way."""
    points, commas = (sum((c.kinds == kind).sum() for c in columns) for kind in (POINT, COMMA))
    if points or commas:
        return "," if commas > points else "."
    usual = COMMA_OR_GROUP if separator == ";" else POINT_OR_GROUP
    for column in columns:
        for kind in (POINT_OR_GROUP, COMMA_OR_GROUP):
            # Three decimals in some cells and none in others is how thousands look.
            trusted = kind == usual and (separator == "," or not column.has(INTEGER))
            if column.has(kind) and not trusted:
                example = column.cells[np.argmax(column.kinds == kind)].as_py()
                raise ValueError(
                    f"the mark in {example!r}, in column {column.name!r}, could be decimal or "
                    "group thousands; pass the decimal mark, as --decimal . or --decimal ,"
                )
    return "," if separator == ";" else "."


def parse(column: Column, mark: str) -> Floats:
    """The column's numbers, with NaN for each cell that is not one under this decimal mark."""
    kinds = column.kinds
    values = np.full(len(kinds), np.nan) if column.stored is None else column.stored.copy()
    point, comma = (POINT, POINT_OR_GROUP), (COMMA, COMMA_OR_GROUP)
    own, (wrong, grouped) = (point, comma) if mark == "." else (comma, point)
    readable = (kinds > STORED) & (kinds != wrong)
    if column.has(*own, STORED):
        readable &= kinds != grouped  # among decimals, 1,234 may be a slip for 1.234
    if readable.any():
        text = column.cells.filter(readable)
        text = pc.replace_substring_regex(text, f"[{_GROUP}{'.,'.replace(mark, '')}]", "")
        text = pc.replace_substring(pc.replace_substring(text, ",", "."), "−", "-")
        values[readable] = text.cast(pa.float64()).to_numpy()
    return values
