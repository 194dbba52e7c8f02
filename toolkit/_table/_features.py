"""Choose the columns that are features, and name any cell in them that is not a number."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proxcert._table import Feature, Options, Reserve, Table, columns_named, distinct, listed
from proxcert._table._cells import (
    BOOLEAN,
    NUMBER,
    TEXT,
    Frame,
    decimal_mark,
    is_missing,
    kind,
    matching,
    parse,
    trimmed,
)
from proxcert._table._roles import are_words, ends_in_total, require_measured, role, sample
from proxcert._table._sheets import NO_VALUE
from proxcert.model.arrays import Floats

_MOST_CATEGORIES = 100


def select(frame: Frame, options: Options, reserve: Reserve | None = None) -> Table:
    """Split a frame into its features and the rest."""
    if not len(frame.places):
        raise ValueError("there are no rows")
    if frame.matrix:
        return _of_matrix(frame, options)
    frame, options = _transposed(frame, options) if options.transpose else (frame, options)
    names, columns, notes = _named(frame.names), list(frame.columns), list(frame.notes)
    reserved, chosen = reserve(names, columns) if reserve else [], _sought(options.features, names)
    kept, ignored = (columns_named(each, names) for each in (options.keep, options.ignore))
    for k in sorted({*range(len(names))} - ignored - {*reserved}) if not chosen else ():
        if k in kept or not (held := role(frame, k)):
            chosen[k] = Feature(names[k], _categories(names[k], columns[k]) if k in kept else ())
        else:
            notes.append(
                f"Skipped {names[k]!r}, which holds {held}; --keep {names[k]!r} would use it."
            )
    if not chosen:
        raise ValueError(" ".join(["found no column of numbers to use.", *notes[-3:]]))

    numeric = [(names[k], columns[k]) for k in chosen if not chosen[k].categories]
    mark = frame.mark or options.decimal or decimal_mark(numeric, frame.separator)
    values = {k: _numbers(frame, k, chosen[k], mark, options, notes) for k in chosen}
    X = np.column_stack(list(values.values()))
    if 0 in chosen and 0 not in kept and not options.features:
        require_measured(names[0], X)
    notes += [f"Found {count} missing values."] if (count := np.isnan(X).sum()) else []
    columns = [_for_output(cells, values.get(k), mark) for k, cells in enumerate(columns)]
    if ends_in_total(X):
        notes.append(f"Skipped {frame.unit} {frame.places[-1]}, the total of those above.")
        X, columns = X[:-1], [cells[:-1] for cells in columns]
    spare = sorted({*range(len(names))} - {*chosen, *reserved})
    return Table(names, columns, list(chosen.values()), X, notes, spare, reserved)


def _named(names: list[str]) -> list[str]:
    return [name or f"column {k + 1}" for k, name in enumerate(names)]


def _sought(features: Sequence[Feature], names: list[str]) -> dict[int, Feature]:
    """The place of each of a model's features. Letter case matters only to tell two apart."""
    wanted, exact = (
        distinct(f.name for f in features),
        {n: k for k, n in enumerate(distinct(names))},
    )
    alike = {name.casefold(): exact[name] for name in exact.keys() - wanted}
    places = [exact.get(name, alike.pop(name.casefold(), -1)) for name in wanted]
    if lost := [repr(name) for name, k in zip(wanted, places, strict=True) if k < 0]:
        raise ValueError(f"the model needs {listed(lost)}, but the columns are {listed(names)}")
    return dict(zip(places, features, strict=True))


def _of_matrix(frame: Frame, options: Options) -> Table:
    """The matrix holds all features, and the columns describe its rows."""
    assert frame.matrix
    if options.keep:
        raise ValueError("--keep does not apply, as the features are all in the file's matrix")
    (names, X), titles, columns = frame.matrix, frame.names, frame.columns
    if options.transpose:
        labels = columns[0].to_pylist() if any(names) else [""] * X.shape[0]
        names, titles, columns = labels, ["sample"], [pa.array(_named(names))]
        X = X.T if isinstance(X, np.ndarray) else X.T.tocsr()
    wanted = sorted({*range(len(names := _named(names)))} - columns_named(options.ignore, names))
    chosen = _sought(options.features, names) or {k: Feature(names[k]) for k in wanted}
    return Table(titles, columns, [*chosen.values()], X[:, [*chosen]], [], range(len(titles)))


def _transposed(frame: Frame, options: Options) -> tuple[Frame, Options]:
    """Columns of numbers become rows, and the first other one names the features."""
    names, n = _named(frame.names), len(frame.places)
    own = {name.casefold() for name in names}  # an option may name a sample, or a feature
    asked = (options.ignore, options.keep)
    ignored, kept = (
        columns_named([a for a in each if a.casefold() in own], names) for each in asked
    )
    ignore, keep = ([a for a in each if a.casefold() not in own] for each in asked)
    roles = {k: held for k in range(len(names)) if k not in kept and (held := role(frame, k))}
    if not (samples := [k for k in range(len(names)) if k not in roles and k not in ignored]):
        raise ValueError("found no column of numbers to use")
    titles = trimmed(frame.columns[min(roles)]).to_pylist() if roles else [""] * n
    cells, at = (
        pa.concat_arrays([trimmed(frame.columns[k]) for k in samples]),
        np.arange(len(samples)),
    )
    columns = [
        trimmed(pa.array([names[k] for k in samples])),
        *(cells.take(n * at + i) for i in range(n)),
    ]
    notes = [f"Took {names[k]!r} for no sample, as it holds {held}." for k, held in roles.items()]
    is_stored = all(frame.columns[k].type != pa.large_string() for k in samples)
    mark = "." if is_stored else frame.mark
    flipped = Frame(
        ["sample", *titles], columns, at + 1, "sample", frame.separator, mark, frame.notes + notes
    )
    return flipped, replace(options, ignore=["sample", *ignore], keep=keep)


def _categories(name: str, cells: pa.Array) -> tuple[str, ...]:
    """Those of a column of text, each in one spelling, as letter case does not count."""
    if not are_words(sample(cells, 1000)):
        return ()
    found = {word.casefold(): word for word in sorted(sample(cells, len(cells) + 1))}
    if len(found) > _MOST_CATEGORIES:
        raise ValueError(
            f"--keep takes up to {_MOST_CATEGORIES} categories, but {name!r} has {len(found)}"
        )
    return tuple(found.values())


def _numbers(
    frame: Frame, k: int, feature: Feature, mark: str, options: Options, notes: list[str]
) -> Floats:
    """Of shape (n,), or (n, n_categories)."""
    cells, name, count = frame.columns[k], feature.name, len(feature.categories)
    if count:
        places = {word.casefold(): j for j, word in enumerate(feature.categories)}
        codes = np.array([places.get(str(cell).casefold(), count) for cell in cells.to_pylist()])
        values = np.where(
            (bad := is_missing(cells))[:, None], np.nan, np.eye(count + 1, count)[codes]
        )
        new = f" {n} cells hold none of them." if (n := ((codes == count) & ~bad).sum()) else ""
        notes.append(
            f"Read {name!r} as a 0/1 column for each of {listed(feature.categories)}.{new}"
        )
    elif (
        kind(str(cells[int((bad := ~np.isfinite(values := parse(cells, mark))).argmin())]))
        == BOOLEAN
    ):
        notes.append(f"Read true and false in {name!r} as 1 and 0.")
    if (
        not bad.any()
        or not (bad := bad & ~((missing := is_missing(cells)) & options.allow_missing)).any()
    ):
        return values
    cell = cells[i := int(bad.argmax())].as_py()
    fault, remedy = f"{cell!r:.60} is not a plain, finite number", f", or pass --ignore {name!r}"
    if missing[i]:
        fault = "the cell is empty" if cell in ("", None) else f"{cell!r} is a missing value"
    elif cell == NO_VALUE:
        fault = "the formula has no value until a spreadsheet program saves the file"
    elif isinstance(cell, list):
        fault = "the cell holds several numbers, which need a column each"
    elif kind(str(cell)) == NUMBER and np.isnan(values[i]):
        fault = f"{cell!r} does not fit the other numbers, whose decimal mark is {mark!r}"
    remedy = ", or pass --allow-missing" if missing[i] else "" if options.features else remedy
    raise ValueError(
        f"{frame.unit} {frame.places[i]}, column {name!r}: {fault}; correct it{remedy}"
    )


def _for_output(cells: pa.Array, values: Floats | None, mark: str) -> pa.Array:
    """Text that is surely numbers as numbers, and all other cells as they came."""
    if cells.type != pa.large_string() or kind(str(cells[0])) in (TEXT, BOOLEAN):
        return cells
    if values is None or values.ndim > 1:
        spelt = trimmed(pa.array(values := parse(cells, mark), from_pandas=True))
        if not cells.equals(pc.replace_substring(spelt, ".", mark)):
            return cells  # such as 007, a long identifier, or 1E5
    numbers = pa.array(values, from_pandas=True)
    if (values != np.rint(values)).sum() > numbers.null_count or (np.abs(values) >= 2**53).any():
        return numbers
    return cells if matching(cells, r"0\d+").any() else numbers.cast(pa.int64())
