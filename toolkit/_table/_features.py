"""Choose the columns that are features."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from proxcert._table import Feature, Options, Reserve, Table, columns_named, distinct, listed
from proxcert._table._cells import Frame, decimal_mark, is_text, trimmed
from proxcert._table._roles import ends_in_total, require_measured, role
from proxcert._table._values import categories, encoded, for_output, require_finite
from proxcert.model.arrays import Floats


def select(frame: Frame, options: Options, reserve: Reserve | None = None) -> Table:
    """Split a frame into its features and the rest."""
    if not len(frame.places):
        raise ValueError("there are no rows")
    if frame.matrix:
        return _of_matrix(frame, options)
    frame, options = _transposed(frame, options) if options.transpose else (frame, options)
    names, columns, notes = _named(frame.names), list(frame.columns), list(frame.notes)
    reserved = reserve(names, columns) if reserve else []
    chosen = _sought(options.features, names) or _guessed(frame, options, reserved, notes)

    values, mark = _values(frame, chosen, options, notes)
    X = np.hstack(list(values.values()))
    known = {k: values[k][:, 0] for k in chosen if not chosen[k].categories}
    if 0 in known and not (options.features or 0 in columns_named(options.keep, names)):
        require_measured(names[0], X)
    notes += [f"Found {count} missing values."] if (count := np.isnan(X).sum()) else []
    columns = [for_output(cells, known.get(k), mark) for k, cells in enumerate(columns)]
    if ends_in_total(X):
        notes.append(f"Skipped {frame.unit} {frame.places[-1]}, the total of those above.")
        X, columns = X[:-1], [cells[:-1] for cells in columns]
    spare = sorted({*range(len(names))} - {*chosen, *reserved})
    return Table(names, columns, list(chosen.values()), X, notes, spare, reserved)


def matched(frame: Frame, features: Sequence[Feature]) -> Floats:
    """A model's features in every row, with NaN where one is missing."""
    options = Options(allow_missing=True, features=features)
    values, _ = _values(frame, _sought(features, _named(frame.names)), options, [])
    return np.hstack(list(values.values()))


def _values(
    frame: Frame, chosen: dict[int, Feature], options: Options, notes: list[str]
) -> tuple[dict[int, Floats], str]:
    """Each feature's columns of numbers, and the decimal mark that they were read with."""
    numeric = (frame.columns[k] for k in chosen if not chosen[k].categories)
    mark = frame.mark or options.decimal or decimal_mark(numeric, frame.separator)
    values = {k: encoded(frame.columns[k], chosen[k], mark, notes) for k in chosen}
    for k in chosen:
        require_finite(frame, k, values[k][:, 0], mark, options)
    return values, mark


def _named(names: list[str]) -> list[str]:
    return [name or f"column {k + 1}" for k, name in enumerate(names)]


def _guessed(
    frame: Frame, options: Options, reserved: list[int], notes: list[str]
) -> dict[int, Feature]:
    """The features by their places. Each column that is skipped adds a note."""
    names, chosen = _named(frame.names), {}
    kept, ignored = (columns_named(each, names) for each in (options.keep, options.ignore))
    for k in sorted({*range(len(names))} - ignored - {*reserved}):
        if k in kept:
            chosen[k] = Feature(names[k], categories(names[k], frame.columns[k]))
        elif held := role(frame, k):
            name = repr(names[k])
            notes.append(f"Skipped {name}, which holds {held}; --keep {name} would use it.")
        else:
            chosen[k] = Feature(names[k])
    if not chosen:
        raise ValueError(" ".join(["found no column of numbers to use.", *notes[-3:]]))
    return chosen


def _sought(features: Sequence[Feature], names: list[str]) -> dict[int, Feature]:
    """The place of each of a model's features. Letter case matters only to tell two apart."""
    wanted = distinct(feature.name for feature in features)
    exact = {name: k for k, name in enumerate(distinct(names))}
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
    own, asked = {name.casefold() for name in names}, (options.ignore, options.keep)
    # An option may name a sample, or a feature.
    ignored, kept = (columns_named([a for a in x if a.casefold() in own], names) for x in asked)
    ignore, keep = ([a for a in x if a.casefold() not in own] for x in asked)
    roles = {k: held for k in range(len(names)) if k not in kept and (held := role(frame, k))}
    if not (samples := [k for k in range(len(names)) if k not in roles and k not in ignored]):
        raise ValueError("found no column of numbers to use")
    titles = trimmed(frame.columns[min(roles)]).to_pylist() if roles else [""] * n
    cells = pa.concat_arrays([trimmed(frame.columns[k]) for k in samples])
    at, labels = np.arange(len(samples)), trimmed(pa.array([names[k] for k in samples]))
    columns = [labels, *(cells.take(n * at + i) for i in range(n))]
    notes = [f"Took {names[k]!r} for no sample, as it holds {held}." for k, held in roles.items()]
    mark = frame.mark if any(is_text(frame.columns[k]) for k in samples) else "."
    flipped = Frame(["sample", *titles], columns, at + 1, "sample", frame.separator, mark)
    options = replace(options, ignore=["sample", *ignore], keep=keep)
    return replace(flipped, notes=frame.notes + notes), options
