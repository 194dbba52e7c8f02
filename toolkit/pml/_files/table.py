"""Tags in a table: in one column with a separator between them, or in 0/1 columns."""

import re
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from proxcert._table import TABLES, columns_named, listed, read_table
from proxcert._table._write import unguarded, write_table
from proxcert.model.arrays import Mask
from proxcert.pml._files.part import Part, Request
from proxcert.pml._tags import is_printed, of_lists, parts_tags, separator_of, split

_NAME = r"(tag|label|genre|topic|keyword)s?|categor(y|ies)|class(es)?"
_PREFIXED = re.compile(rf"(?i)({_NAME})[\W_\d].*")
_TRUE = {"1", "1.0", "1,0", "+1", "true", "yes", "y", "x"}
_FALSE = {"0", "0.0", "0,0", "-1", "-1.0", "false", "no", "n"}
_BLANK = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "-"}
_HOW = "pass tags= (--tags), with a column's name or a pattern such as 'tag_*'"


def read_tagged_table(path: Path, request: Request) -> Part:
    """The features are those that the command ``cluster`` would find, without the tags."""
    table = read_table(path, request.options, partial(_tag_columns, request))
    names = [unguarded(table.names[k]) for k in table.reserved]
    cells = [table.columns[k].to_pylist() for k in table.reserved]
    notes = [*table.notes, f"Tags from: {', '.join(names)}"]
    if is_open := len(cells) == 1:
        mark = request.tag_separator or _separator(names[0], cells[0])
        rows, folded = _folded([_tags(cell, mark) for cell in cells[0]])
        tags = of_lists(rows, f"the column {names[0]!r}")
        labels, names = tags.table.astype(bool).toarray(), tags.names.tolist()
        notes += [f"Read the tag {old!r} as {new!r}." for old, new in folded.items()]
        changed = partial(_with_lists, rows, names, mark or ";")
    else:
        labels = np.column_stack(list(map(_marks, names, cells)))
        changed = partial(_with_marks, labels)
    features = [word for name, words in table.features for word in (name, *words)]
    notes.append(f"Features from: {listed([feature.name for feature in table.features])}")

    def rewrite(copy: Path, new: Mask) -> None:
        columns = list(table.columns)
        for k, column in zip(table.reserved, changed(cells, new), strict=True):
            columns[k] = column
        write_table(copy, replace(table, columns=columns), {})

    extras = (features, table.row_names(), notes, is_open)
    return Part(table.X, labels, names, rewrite, TABLES, None, None, *extras)


def _tag_columns(request: Request, names: list[str], columns: list[pa.Array]) -> list[int]:
    """Those asked for, or else the first kind of evidence that settles it."""
    if chosen := request.chosen(names):
        return chosen
    options = request.options
    free = sorted({*range(len(names))} - columns_named([*options.ignore, *options.keep], names))
    samples = {k: columns[k][:2000].to_pylist() for k in free}
    binary = [k for k in free if _is_binary(samples[k])]
    rest = [k for k in free if k not in binary]
    named = [k for k in rest if re.fullmatch(_NAME, names[k], re.IGNORECASE)]
    lists = [k for k in rest if _holds_lists(samples[k])]
    if len(both := [k for k in named if k in lists]) == 1:
        return both
    if len(prefixed := [k for k in binary if _PREFIXED.fullmatch(names[k])]) > 1:
        return prefixed
    is_block = len(binary) > 1 and binary[-1] - binary[0] == len(binary) - 1
    choices = [[k] for k in sorted({*named, *lists})] + [binary] * (len(binary) > 1)
    if len(choices) == 1 and (is_block or choices != [binary]):
        return choices[0]
    could = " or ".join(", ".join(repr(names[k]) for k in each[:6]) for each in choices)
    raise ValueError(f"cannot tell which columns hold the tags{could and f', of {could}'}; {_HOW}")


def _word(cell: object) -> str:
    return "" if cell is None else str(cell).casefold()


def _is_binary(cells: list[Any]) -> bool:
    words = set(map(_word, cells)) - _BLANK
    return bool(words) and words <= _TRUE | _FALSE


def _holds_lists(cells: list[Any]) -> bool:
    """Whether cells hold several words that recur, as tags do and prose does not."""
    texts = [cell for cell in cells if isinstance(cell, str)]
    mark = separator_of(texts)
    rows = [_tags(cell, mark) for cell in cells]
    tags = [tag for row in rows for tag in row]
    is_number = all(re.fullmatch(r"[-+.\d]+", tag) for tag in tags) and mark == ","
    return max(map(len, rows)) > 1 and 2 * len(set(tags)) <= len(tags) and not is_number


def _separator(name: str, cells: list[Any]) -> str | None:
    texts = {cell for cell in cells if isinstance(cell, str)}
    if mark := separator_of(texts):
        return mark
    for mark in ", /":
        if parts_tags((text for text in texts if not is_printed(text)), mark):
            raise ValueError(
                f"{mark!r} may separate the tags in {name!r}, or be part of their names; pass "
                "tag_separator= (--tag-separator), as ';' if each row has one tag"
            )
    return None


def _tags(cell: object, mark: str | None) -> list[str]:
    if isinstance(cell, list):
        return [str(tag) for tag in cell if tag is not None]
    return [] if _word(cell) in _BLANK else split(unguarded(str(cell)), mark)


def _folded(rows: list[list[str]]) -> tuple[list[list[str]], dict[str, str]]:
    """Tags that differ only in letter case take their commonest spelling."""
    counts, usual = Counter(tag for row in rows for tag in row), dict[str, str]()
    spellings = {tag: usual.setdefault(tag.casefold(), tag) for tag, _ in counts.most_common()}
    changes = {old: new for old, new in spellings.items() if old != new}
    return [[spellings[tag] for tag in row] for row in rows], changes


def _marks(name: str, cells: list[Any]) -> Mask:
    """A blank is an absent tag, unless the column has another way to say that."""
    words = list(map(_word, cells))
    allowed = _TRUE | (_FALSE if _FALSE.intersection(words) else _BLANK)
    if (bad := next((i for i, word in enumerate(words) if word not in allowed), None)) is not None:
        found = repr(cells[bad]) if words[bad] else "empty"
        raise ValueError(f"the tag {name!r} must be coded 0/1, but data row {bad + 1} is {found}")
    return np.array([word in _TRUE for word in words])


def _with_marks(old: Mask, columns: list[list[Any]], new: Mask) -> list[pa.Array]:
    """Each column keeps its own way to write present and absent."""
    arrays = []
    for cells, before, after in zip(columns, old.T, new.T, strict=True):
        spelt = dict(zip(before.tolist(), cells, strict=True))
        for mark in {False, True} - set(spelt):
            other = spelt[not mark]
            spelt[mark] = str(int(mark)) if isinstance(other, str) else type(other or 0)(mark)
        places = zip(cells, before.tolist(), after.tolist(), strict=True)
        arrays.append(pa.array([cell if was == now else spelt[now] for cell, was, now in places]))
    return arrays


def _with_lists(
    rows: list[list[str]], names: list[str], mark: str, columns: list[list[Any]], new: Mask
) -> list[pa.Array]:
    """The tags that stay keep their order, and new ones follow."""
    (cells,), written = columns, list[object]()
    inner = next((tag for cell in cells if isinstance(cell, list) for tag in cell), None)
    as_text = (
        str if any(isinstance(cell, str) and is_printed(cell) for cell in cells) else mark.join
    )
    for cell, old, row in zip(cells, rows, new, strict=True):
        now = [names[k] for k in np.flatnonzero(row)]
        tags = [tag for tag in old if tag in now] + [tag for tag in now if tag not in old]
        if inner is not None:
            written.append(cell if tags == old else list(map(type(inner), tags)))
        else:
            written.append(as_text(tags) if tags != old else cell if cell is None else str(cell))
    return [pa.array(written)]
