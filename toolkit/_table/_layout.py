"""Find the table in a grid: below its title, header and units, and above its footnotes."""

import re

import numpy as np

from proxcert._table._grid import Grid
from proxcert._table._kinds import BOOLEAN, EMPTY, INTEGER, NEARLY, NUMBER, TEXT, Frame, parse
from proxcert.model.arrays import Indices

_HEAD = 100  # rows searched for the header
_MEASURE = r"[kcdmµμunMG]?(m|g|s|l|L|mol|Pa|Hz|W|Wh|J|V|A|N|K|M|B|bar|cal)|h|min|sec|in|ft|lbs?"
_UNIT = re.compile(
    rf"[(\[].*[)\]]|[%‰$€£°].?|({_MEASURE})\^?[23²³]?(/\w+)?"
    r"|(?i:units?|years?|days?|count|deg|pp[mb]|usd|eur|gbp)"
)
_FOOTNOTE = re.compile(r"(?i)[*†©]|#\s|(sources?|notes?|quelle)\b|[^\d:]+:(\s|$)")
_SUMMARY = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt|mean|average|median):?")
_SPREAD = re.compile(r"(?i)(sd|std|stdev|min|max|count):?")  # names too, unless below a summary


def find_table(grid: Grid, header: bool | None, unit: str, separator: str = "") -> Frame:
    """The named columns of a grid. ``header`` is needed only where that is in doubt."""
    kinds = grid.kinds
    values = (kinds >= BOOLEAN).sum(axis=0)
    numeric = np.flatnonzero((values > 0) & (3 * values >= (kinds == TEXT).sum(axis=0)))
    if not numeric.size:
        lone = len(kinds) == 1
        raise ValueError("there is a header but no rows" if lone else "found no column of numbers")

    top, named = _top(grid, numeric, header, unit)
    start = top + named
    skipped = dict.fromkeys(range(top), "a title")
    if named and start < len(kinds) and _holds_units(grid, start, numeric):
        skipped[start] = "the units"
        start += 1
    stop = len(kinds)
    while stop > start + 1 and (reason := _footer(grid, start, stop - 1, numeric)):
        stop -= 1
        skipped[stop] = reason
    if start == stop:
        raise ValueError("there is a header but no rows")
    notes = [
        f"Skipped {unit} {grid.places[i]}, {skipped[i]}: {' '.join(_filled(grid, i))[:60]!r}."
        for i in sorted(skipped)
    ]
    if not named:
        notes.append(f"Found no header, so {unit} {grid.places[top]} is data.")

    body = slice(start, stop)
    width = _width(grid, body)
    names = _names(grid, top, body, width) if named else [""] * width
    used = (kinds[body, :width] != EMPTY).any(axis=0)
    columns = [grid.column(k, body, names[k]) for k in range(width) if used[k] or names[k]]
    return Frame(columns, grid.places[body], unit, separator, notes)


def _filled(grid: Grid, i: int) -> list[str]:
    return [cell for cell in grid.row(i) if cell]


def _is_sentence(grid: Grid, i: int) -> bool:
    cells = _filled(grid, i)
    return len(" ".join(cells).split()) > 3 * len(cells)


def _top(grid: Grid, numeric: Indices, header: bool | None, unit: str) -> tuple[int, bool]:
    """The table's first row, and whether that is a header."""
    kinds = grid.kinds[:_HEAD]
    filled, cells = kinds != EMPTY, kinds[:, numeric]
    has_value = ((cells >= NUMBER) | (cells == BOOLEAN)).any(axis=1)
    first = int(np.argmax(has_value * (cells >= BOOLEAN).sum(axis=1)))  # surely in the table
    if not has_value.any():
        first = min(1, len(kinds) - 1)
    used = np.flatnonzero(2 * filled[first:].sum(axis=0) >= len(kinds) - first)
    used = np.union1d(used, numeric)

    # A title fills fewer of the table's columns than the header does, or runs past its edge.
    counts = filled[:first, used].sum(axis=1)
    wide = (2 * counts > len(used)) | ((counts == len(used) - 1) & ~filled[:first, used[0]])
    fits = ~filled[:first, grid.widths[first:_HEAD].max() :].any(axis=1)
    wordy = np.isin(cells[:first], (TEXT, NEARLY)).any(axis=1) & ~has_value[:first]
    # R's header is a cell short, but has no empty line below it.
    joined = (grid.widths[:first] > used[-1]) | (np.diff(grid.places[: first + 1]) == 1)
    found = np.flatnonzero(wide & fits & wordy & joined).tolist()
    found = [i for i in found if not _holds_units(grid, i, numeric)] or found
    if found and header is not False:
        # On a tie, a title is the one that is a sentence, or is above an empty row.
        top = max(found, key=lambda i: (counts[i], not _is_sentence(grid, i), grid.places[i] - i))
        if header or (cells[top] == TEXT).any():
            return top, True
    else:
        like_data = has_value | (filled[:, used].sum(axis=1) >= max(2, len(used) - 1))
        top = int(np.argmax(np.append(like_data[:first] & fits & joined, True)))
        if header is None:
            header = _numbers_are_names(grid, top, numeric)
        if header is not None:
            return top, header
    raise ValueError(
        f"{unit} {grid.places[top]} could be a header or data; pass --header or --no-header"
    )


@np.errstate(all="ignore")  # cells that are not finite are named later
def _numbers_are_names(grid: Grid, top: int, numeric: Indices) -> bool | None:
    """Whether a first row with numbers in it is a header, or None if it could be either."""
    if (grid.kinds[top, numeric] == TEXT).any():
        return None
    rows = slice(top, top + _HEAD)
    numeric = numeric[numeric < grid.widths[rows].min()]
    corner = bool(numeric.size) and grid.kinds[top, numeric[0]] == EMPTY
    columns = [grid.column(k, rows) for k in numeric[int(corner) :][:_HEAD]]
    if not columns or len(columns[0].kinds) < 2:
        return False
    values = np.array([np.fmin(parse(column, "."), parse(column, ",")) for column in columns])
    tops, rest = values[:, 0], values[:, 1:]
    unlike = not (tops % 1).any() and (rest % 1 > 0).mean() > 0.5
    steps = np.diff(tops)
    if (tops == np.arange(len(tops))).all() and (corner or (unlike and len(tops) > 1)):
        return True  # as pandas names columns
    # Years, doses and wavelengths rise, by equal steps or as whole numbers above fractions.
    even = steps.size and np.allclose(steps, steps[0]) and (steps.size > 1 or steps[0] == 1)
    years = ((tops >= 1900) & (tops <= 2100)).all() and not (rest[:, 0] // 200 == tops // 200).any()
    rising = steps.size and (steps > 0).all()
    return None if years or (rising and (even or unlike)) else False


def _holds_units(grid: Grid, i: int, numeric: Indices) -> bool:
    row, kinds = grid.row(i), grid.kinds[i]
    if set(row) <= {"", "-", "–"}:  # no unit in any column
        return True
    words = [row[k] for k in numeric if kinds[k] == TEXT]
    units = sum(_UNIT.fullmatch(word) is not None for word in words)
    return bool(units and 2 * units >= len(words) and (kinds[numeric] < NUMBER).all())


def _footer(grid: Grid, start: int, i: int, numeric: Indices) -> str | None:
    """What a last row is, if not data."""
    filled, kinds = _filled(grid, i), grid.kinds[i]
    k = int(np.argmax(kinds != EMPTY))
    if kinds[k] != TEXT:
        return None
    below_summary = any(_SUMMARY.fullmatch(_filled(grid, j)[0]) for j in range(start, i)[-4:])
    if _SUMMARY.fullmatch(filled[0]) or (below_summary and _SPREAD.fullmatch(filled[0])):
        above = range(start, min(i, start + _HEAD))
        is_category = any(filled[0] in grid.row(j) for j in above)
        return None if is_category else "a summary of the rows above"
    numbers = (kinds[numeric] >= NEARLY).sum()
    if _FOOTNOTE.match(filled[0]) and numbers < len(numeric):
        is_name = _FOOTNOTE.match(grid.row(start)[k]) if grid.widths[start] > k else None
        return None if is_name else "a footnote"
    apart = grid.places[i] - i > grid.places[start] - start
    bare = not (kinds[numeric] > EMPTY).all() or grid.widths[i] != grid.widths[start]
    return "a footnote" if not numbers and (_is_sentence(grid, i) or (apart and bare)) else None


def _width(grid: Grid, body: slice) -> int:
    """The number of cells that every row must have, separators at the ends of lines aside."""
    widths, filled = grid.widths[body], grid.kinds[body] != EMPTY
    usual = int(np.bincount(widths).argmax())
    needed = int(np.flatnonzero(filled[:, :usual].any(axis=0)).max(initial=0)) + 1
    if (odd := np.flatnonzero((widths < needed) | filled[:, usual:].any(axis=1))).size:
        line, count = grid.places[body][odd[0]], widths[odd[0]]
        raise ValueError(f"line {line} has {count} cells where most lines have {usual}")
    return min(usual, int(widths.min()))


def _names(grid: Grid, top: int, body: slice, width: int) -> list[str]:
    names = [" ".join(name.split()) for name in grid.row(top)]
    if (grid.kinds[body, len(names) :] != EMPTY).any():
        first = grid.column(0, body)
        distinct = len(first.cells.unique()) == len(first.cells)
        if len(names) < width - 1 or not (distinct and first.has(TEXT, INTEGER)):
            raise ValueError(
                f"the header in line {grid.places[top]} has {len(names)} cells "
                f"where most lines have {width}"
            )
        names.insert(0, "")  # R's write.table leaves out the name of the row names
    return names + [""] * (width - len(names))
