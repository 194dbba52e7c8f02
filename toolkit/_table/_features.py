"""Choose the columns that are features, and name any cell in them that is not a number."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proxcert._table._kinds import (
    BOOLEAN,
    INTEGER,
    MISSING,
    NEARLY,
    NO_VALUE,
    NUMBER,
    PADDED,
    STORED,
    TEXT,
    Column,
    Frame,
    decimal_mark,
    parse,
)
from proxcert._table._read import Options, Reserve, Table, kept_columns
from proxcert.model.arrays import Floats

_INDEX = re.compile(r"Unnamed: 0(\.\d+)?|\.\.\.1|level_0|__index_level_\d+__")
_DATE = re.compile(r"(?i)(.*[\W_])?(date|datum|datetime|timestamp)")
_IDENTIFIER = re.compile(
    r"(?i:#|n[or]\.?|index|idx|row(.?(id|names?|num\w*))?|(.*[\W_])?id)|.*[a-z]I[Dd]"
)


def select(frame: Frame, options: Options, reserve: Reserve | None = None) -> Table:
    """Split a frame into its features and the rest."""
    if not len(frame.places):
        raise ValueError("there are no rows")
    columns = [replace(c, name=c.name or f"column {k + 1}") for k, c in enumerate(frame.columns)]
    names, notes = [column.name for column in columns], list(frame.notes)
    reserved = reserve(names, [column.cells for column in columns]) if reserve else []
    wanted = sorted(set(kept_columns(names, options.ignore)) - set(reserved))
    forced = set(range(len(names))) - set(kept_columns(names, options.keep))

    features = []
    for k in wanted:
        if k not in forced and (content := _other_content(columns[k])):
            notes.append(f"Skipped {names[k]!r}, which holds {content}.")
        elif k not in forced and (role := _role(frame, k)):
            notes.append(f"Skipped {names[k]!r}, as {role}; --keep {names[k]!r} would use it.")
        else:
            features.append(k)
    if not features:
        raise ValueError(" ".join(["no column of numbers is left as a feature.", *notes[-3:]]))

    mark = options.decimal or decimal_mark([columns[k] for k in features], frame.separator)
    X = np.empty((len(frame.places), len(features)))
    for j, k in enumerate(features):
        if _is_boolean(columns[k]):
            notes.append(f"Read true and false in {names[k]!r} as 1 and 0.")
        X[:, j] = _numbers(columns[k], frame, mark, options.allow_missing)
    missing = np.isnan(X)
    if (blank := np.flatnonzero(missing.all(axis=1))).size:
        raise ValueError(f"{frame.unit} {frame.places[blank[0]]} has no number at all")
    if missing.any():
        notes.append(f"Found {missing.sum()} missing values.")

    values = dict(zip(features, X.T, strict=True))
    cells = [_for_output(column, values.get(k)) for k, column in enumerate(columns)]
    if _ends_in_total(X):
        notes.append(f"Skipped {frame.unit} {frame.places[-1]}, the total of those above.")
        X, cells = X[:-1], [column[:-1] for column in cells]
    return Table(names, cells, features, X, notes, reserved)


def _is_boolean(column: Column) -> bool:
    return column.has(BOOLEAN) and not (column.kinds > BOOLEAN).any()


def _other_content(column: Column) -> str | None:
    """What a column holds, if not numbers."""
    words, numbers = column.kinds == TEXT, column.kinds >= BOOLEAN
    if not numbers.any():
        return "no numbers" if words.any() else "no values"
    # Names differ from each other, where a remark among numbers, such as "n.d.", repeats.
    if words.any():
        n_words, n_numbers = (len(column.cells.filter(some).unique()) for some in (words, numbers))
        if n_words > n_numbers:
            return "more names than numbers"
    return None


def _role(frame: Frame, k: int) -> str | None:
    """What a column of numbers is, if it measures nothing."""
    column, names = frame.columns[k], [c.name for c in frame.columns[-2:]]
    if column.role:
        return column.role
    if names == ["cluster", "attached"] and k >= len(frame.columns) - 2:
        return "the result of an earlier run"
    if _DATE.fullmatch(column.name):  # such as a spreadsheet's count of days
        return "dates"
    if not np.isin(column.kinds, (STORED, INTEGER, PADDED, MISSING)).all():
        return None
    if column.has(PADDED):
        return "codes with leading zeros"
    values = parse(column, ".")
    if not np.isfinite(values).all() or (values % 1).any():
        return None
    unnamed = k == 0 and not column.name and all(c.name for c in frame.columns[1:2])
    if (unnamed and len(frame.columns) > 1) or _INDEX.fullmatch(column.name):
        return "row numbers"
    if _IDENTIFIER.fullmatch(column.name) and len(column.cells.unique()) == len(values):
        return "row numbers"
    # Measurements repeat long before they fill their range. Row numbers, shuffled or not, do not.
    n = len(values)
    counting = n >= 5 and (np.diff(values) == 1).all()
    dense = n >= 10 and np.ptp(values) < 1.25 * n and len(np.unique(values)) == n
    return "row numbers" if counting or dense else None


def _numbers(column: Column, frame: Frame, mark: str, allow_missing: bool) -> Floats:
    values = parse(column, mark)
    if _is_boolean(column):
        true = pc.equal(pc.utf8_lower(column.cells.cast(pa.string())), "true").fill_null(False)
        values = np.where(column.kinds == BOOLEAN, np.asarray(true), np.nan)
    bad = ~np.isfinite(values) & ~((column.kinds <= MISSING) & allow_missing)
    if not bad.any():
        return values
    i = int(np.argmax(bad))
    cell, kind, remedy = column.cells[i].as_py(), column.kinds[i], f"--ignore {column.name!r}"
    if kind <= MISSING:
        fault = "the cell is empty" if cell in ("", None) else f"{cell!r} is a missing value"
        remedy = "--allow-missing"
    elif cell == NO_VALUE:
        fault = "the formula has no value until a spreadsheet program saves the file"
    elif kind > NUMBER and np.isnan(values[i]):
        fault = f"{cell!r} does not fit the other numbers, whose decimal mark is {mark!r}"
    elif kind == NEARLY and not isinstance(cell, str):
        fault = "the cell holds several numbers, which need a column each"
    else:
        fault = f"{cell!r:.60} is not a plain, finite number"
    raise ValueError(
        f"{frame.unit} {frame.places[i]}, column {column.name!r}: {fault}; "
        f"correct it, or pass {remedy}"
    )


def _for_output(column: Column, values: Floats | None) -> pa.Array:
    """Text that is surely numbers as numbers, and all other cells as they came."""
    if not pa.types.is_large_string(column.cells.type) or column.has(BOOLEAN, PADDED):
        return column.cells
    if values is None:
        if not np.isin(column.kinds, (STORED, INTEGER)).all():
            return column.cells
        values = parse(column, ".")
        if not column.cells.equals(pa.array(values).cast(pa.large_string())):
            return column.cells  # such as a long identifier, or 1E5
    numbers = pa.array(values, mask=np.isnan(values))
    whole = not (np.nan_to_num(values) % 1).any() and not (np.abs(values) >= 2**53).any()
    return numbers.cast(pa.int64()) if whole else numbers


def _ends_in_total(X: Floats) -> bool:
    """Whether an unlabelled last row adds up the others. A small table could do so by chance."""
    if len(X) <= 10 or X.shape[1] < 2 or not X[-1].all():
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        above = X[:-1].sum(axis=0)
    centred = (np.abs(X[-1]) <= np.abs(X[:-1]).max(axis=0)).all()
    return not centred and np.allclose(above, X[-1], rtol=1e-3, atol=0)
