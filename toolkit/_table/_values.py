"""A feature's numbers, or an error that names the cell which is not one."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proxcert._table import Feature, Options, listed
from proxcert._table._cells import (
    BOOLEAN,
    NUMBER,
    TEXT,
    Frame,
    is_missing,
    is_text,
    kind,
    matching,
    parse,
    trimmed,
)
from proxcert._table._roles import are_words, sample
from proxcert._table._sheets import NO_VALUE
from proxcert.model.arrays import Floats

_MOST_CATEGORIES = 100


def categories(name: str, cells: pa.Array) -> tuple[str, ...]:
    """Those of a column of text, each in one spelling, as letter case does not count."""
    if not are_words(sample(cells, 1000)):
        return ()
    found = {word.casefold(): word for word in sorted(sample(cells, len(cells) + 1))}
    if len(found) > _MOST_CATEGORIES:
        raise ValueError(
            f"--keep takes up to {_MOST_CATEGORIES} categories, but {name!r} has {len(found)}"
        )
    return tuple(found.values())


def encoded(cells: pa.Array, feature: Feature, mark: str, notes: list[str]) -> Floats:
    """Of shape (n, 1), or (n, n_categories). What is not obvious is added to the notes."""
    name, words = feature
    if not words:
        values = parse(cells, mark)
        if kind(str(cells[np.isnan(values).argmin()])) == BOOLEAN:
            notes.append(f"Read true and false in {name!r} as 1 and 0.")
        return values[:, None]
    places, missing = {word.casefold(): k for k, word in enumerate(words)}, is_missing(cells)
    codes = np.array([places.get(str(cell).casefold(), -1) for cell in cells.to_pylist()])
    notes.append(f"Read {name!r} as a 0/1 column for each of {listed(words)}.")
    if n_new := np.count_nonzero((codes < 0) & ~missing):
        notes.append(f"Cells that hold none of them: {n_new}.")
    return np.where(missing[:, None], np.nan, codes[:, None] == np.arange(len(words)))


def require_finite(frame: Frame, k: int, values: Floats, mark: str, options: Options) -> None:
    """Name the first cell of column k that has no finite value, unless it may be missing."""
    if np.isfinite(values).all():
        return
    missing = is_missing(frame.columns[k])
    if not (bad := ~np.isfinite(values) & ~(missing & options.allow_missing)).any():
        return
    name, cell = frame.names[k] or f"column {k + 1}", frame.columns[k][i := bad.argmax()].as_py()
    remedy = "" if options.features else f", or pass --ignore {name!r}"
    if missing[i]:
        fault = "the cell is empty" if cell in ("", None) else f"{cell!r} is a missing value"
        remedy = ", or pass --allow-missing"
    elif cell == NO_VALUE:
        fault = "the formula has no value until a spreadsheet program saves the file"
    elif isinstance(cell, list):
        fault = "the cell holds several numbers, which need a column each"
    elif kind(str(cell)) == NUMBER and np.isnan(values[i]):
        fault = f"{cell!r} does not fit the other numbers, whose decimal mark is {mark!r}"
    else:
        fault = f"{cell!r:.60} is not a plain, finite number"
    place = f"{frame.unit} {frame.places[i]}, column {name!r}"
    raise ValueError(f"{place}: {fault}; correct it{remedy}")


def for_output(cells: pa.Array, values: Floats | None, mark: str) -> pa.Array:
    """Text that is surely numbers as numbers, and all other cells as they came."""
    if not is_text(cells) or kind(str(cells[0])) == TEXT:
        return cells
    if values is None:
        spelt = trimmed(pa.array(values := parse(cells, mark), from_pandas=True))
        if not cells.equals(pc.replace_substring(spelt, ".", mark)):
            return cells  # such as a long identifier, or 1E5
    numbers = pa.array(values, from_pandas=True)
    if (values != np.rint(values)).sum() > numbers.null_count or (np.abs(values) >= 2**53).any():
        return numbers
    return cells if matching(cells, r"(?i)0\d+|true|false").any() else numbers.cast(pa.int64())
