"""ARFF files, as MULAN and MEKA lay them out."""

import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import arff
import numpy as np
from scipy import sparse

from proxcert._table._cells import read_text
from proxcert._table._numbers import is_number
from proxcert.model.arrays import Floats
from proxcert.model.validation import as_labels
from proxcert.pml._data import MultiLabelData

Attribute = tuple[str, str | list[str]]  # a name, and a type or the values of a nominal

_BATCH = 256
_HOW = (
    "pass labels= (--labels): MULAN's XML file, or N for the first N attributes, or -N for the last"
)


def read_arff(path: Path, labels: Path | int | None) -> MultiLabelData:
    """Read features and labels. Nominal features of over two words become a column a word."""
    lines = io.StringIO(read_text(path).expandtabs(1), newline=None)
    try:
        file = arff.load(lines, encode_nominal=True, return_type=arff.DENSE_GEN)
        attributes = [(re.sub(r"\\(.)", r"\1", name), kind) for name, kind in file["attributes"]]
        names = [name for name, _ in attributes]
        chosen = _label_columns(path, file["relation"], names, labels)
        rest = [k for k in range(len(names)) if k not in chosen and attributes[k][1] != "STRING"]
        if not rest:
            raise ValueError("no attribute is left as a feature")
        features, marks = [], []
        for block in _blocks(file["data"], attributes, [*rest, *chosen]):
            features.append(
                sparse.csr_array(np.column_stack([_numbers(block[k], attributes[k]) for k in rest]))
            )
            marks.append(np.column_stack([_marks(block[k], attributes[k]) for k in chosen]))
    except arff.ArffException as error:
        raise ValueError(f"not valid ARFF: {error}") from None
    if not features:
        raise ValueError("the file has no rows")
    X = sparse.vstack(features, format="csr")
    dense = X.nnz > 0.2 * X.shape[0] * X.shape[1]
    truth = np.concatenate(marks).astype(np.int64)
    return MultiLabelData(X.toarray() if dense else X, truth, None, [names[k] for k in chosen])


def _label_columns(
    path: Path, relation: str, names: list[str], labels: Path | int | None
) -> list[int]:
    if labels is None:
        stems = (path.stem, re.sub(r"[-_](train|test)$", "", path.stem, flags=re.IGNORECASE))
        beside = (path.with_name(stem + suffix) for stem in stems for suffix in (".xml", ".XML"))
        labels = next((file for file in beside if file.is_file()), None)
    if labels is None:
        option = re.search(r"-C\s+(-?\d+)", relation)
        if not option:
            raise ValueError(f"nothing says which attributes are labels; {_HOW}")
        if re.search(r"attribute\.(Remove-|Reorder)", relation[option.end() :]):
            raise ValueError(
                f"a filter has moved attributes since {option[0]!r} was written; {_HOW}"
            )
        labels = int(option[1])
    if isinstance(labels, int):
        if not 0 < abs(labels) < len(names):
            raise ValueError(f"there cannot be {abs(labels)} labels among {len(names)} attributes")
        return list(range(len(names))[:labels] if labels > 0 else range(len(names))[labels:])
    try:
        listed = {
            label.get("name", "") for label in ElementTree.parse(labels).iterfind(".//{*}label")
        }
    except ElementTree.ParseError as error:
        raise ValueError(f"{labels} is not valid XML: {error}") from None
    if not listed:
        raise ValueError(f"{labels} lists no labels")
    if missing := listed - set(names):
        raise ValueError(f"{labels} lists the label {min(missing)!r}, which is not an attribute")
    return [k for k, name in enumerate(names) if name in listed]


def _blocks(
    rows: Iterator[list[Any]], attributes: list[Attribute], used: list[int]
) -> Iterator[dict[int, Floats]]:
    """A few rows at a time, by column, so that a sparse file is never dense as a whole."""
    done = 0
    while block := list(islice(rows, _BATCH)):
        table = np.array(block, object)[:, used].astype(np.float64)
        if (bad := np.argwhere(~np.isfinite(table))).size:
            row, column = bad[0]
            name = attributes[used[column]][0]
            raise ValueError(f"data row {done + row + 1} has no finite value for {name!r}")
        done += len(block)
        yield dict(zip(used, table.T, strict=True))


def _numbers(column: Floats, attribute: Attribute) -> Floats:
    _, kind = attribute
    if isinstance(kind, str):
        return column
    if all(map(is_number, kind)):
        return np.array(kind, np.float64).take(column.astype(np.int64))
    return column if len(kind) <= 2 else np.equal.outer(column, np.arange(len(kind))).astype(float)


def _marks(column: Floats, attribute: Attribute) -> Floats:
    name, kind = attribute
    if not isinstance(kind, str):
        words = {"true": "1", "yes": "1", "false": "0", "no": "0"}
        kind = [words.get(value.casefold(), value) for value in kind]
        if not all(map(is_number, kind)):
            raise ValueError(f"the label {name!r} must be coded 0/1, not {{{', '.join(kind)}}}")
    return as_labels(_numbers(column, (name, kind))[:, None], f"the label {name!r}")[:, 0].astype(
        np.float64
    )
