"""Read multi-label data: ARFF as MULAN and MEKA lay it out, and the literature's MATLAB files."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import cast
from xml.etree import ElementTree

import arff
import numpy as np
from scipy import sparse
from scipy.io import loadmat, matlab

from proxcert._table._text import decode, is_number
from proxcert.model.arrays import Floats, Indices, Mask
from proxcert.model.validation import as_finite, as_labels
from proxcert.pml._features import Rows

File = str | os.PathLike[str]
Variables = dict[str, "Floats | sparse.coo_array"]  # of a MATLAB file
Kind = str | list[str]  # of an ARFF attribute: a type, or the values of a nominal

_BATCH = 256
_HOW = (
    "pass labels= (--labels): MULAN's XML file, or N for the first N attributes, or -N for the last"
)
_NAMES = {
    "features": "data|x|features?",
    "labels": "targets?|y|labels?",
    "candidates": "partial_?(labels?|targets?)|candidates?(_?labels?)?|p_?(labels?|targets?)",
}


@dataclass(frozen=True, eq=False)
class MultiLabelData:
    """Features and labels, with one row a sample.

    Attributes
    ----------
    X : ndarray or CSR array of shape (n, p)
    labels : ndarray of shape (n, n_labels)
        Coded 0/1: the true labels if the file has candidates too, or else its only labels.
    candidates : ndarray of shape (n, n_labels), or None
    label_names : list of str
    """

    X: Rows
    labels: Indices
    candidates: Indices | None
    label_names: list[str]


def read_multilabel(
    path: File,
    *more: File,
    labels: File | int | None = None,
    sample_axes: tuple[int, int] | None = None,
) -> MultiLabelData:
    """Read MULAN or MEKA ``.arff``, or MATLAB ``.mat``. Several files or splits are stacked.

    Parameters
    ----------
    path, *more : path
    labels : path or int, optional
        For ARFF: MULAN's XML file, or N for the first N attributes, or −N for the last. By default,
        the XML file of the same name, or else MEKA's ``-C`` in the relation.
    sample_axes : (int, int), optional
        For MATLAB files whose shapes are ambiguous: the axis of the samples in the features, and in
        the labels. ``(0, 1)`` is the usual layout.
    """
    parts: list[MultiLabelData] = []
    for file in map(Path, (path, *more)):
        try:
            if file.suffix.lower() == ".arff":
                parts.append(_read_arff(file, labels))
            elif file.suffix.lower() == ".mat":
                parts += _read_mat(file, sample_axes and (sample_axes[0], sample_axes[1]))
            else:
                raise ValueError("the name must end in .arff or .mat")
            first, last = parts[0], parts[-1]
            if first.X.shape[1] != last.X.shape[1] or first.label_names != last.label_names:
                raise ValueError("its features or labels differ from those of the first part")
        except ValueError as error:
            raise ValueError(f"{file}: {error}") from None

    features, candidates = [part.X for part in parts], None
    if any(part.candidates is not None for part in parts):  # a test split often has none
        candidates = np.vstack([p.labels if p.candidates is None else p.candidates for p in parts])
    X: Rows
    if any(map(sparse.issparse, features)):
        X = sparse.vstack(list(map(sparse.csr_array, features)), "csr")
    else:
        X = np.vstack(cast(list[Floats], features))
    truth = np.vstack([part.labels for part in parts])
    return MultiLabelData(X, truth, candidates, parts[0].label_names)


def _read_arff(path: Path, labels: File | int | None) -> MultiLabelData:
    """Read features and labels. Nominal features of over two words become a column a word."""
    lines = StringIO(decode(path.read_bytes()).expandtabs(1), newline=None)
    try:
        file = arff.load(lines, encode_nominal=True, return_type=arff.DENSE_GEN)
        attributes = [(re.sub(r"\\(.)", r"\1", name), kind) for name, kind in file["attributes"]]
        names = [name for name, _ in attributes]
        chosen = _label_columns(path, file["relation"], names, labels)
        rest = [k for k in range(len(names)) if k not in chosen and attributes[k][1] != "STRING"]
        if not rest:
            raise ValueError("no attribute is left as a feature")
        features, marks = [], []
        for block in _blocks(file["data"], names, [*rest, *chosen]):
            numbers = np.column_stack([_numbers(block[k], attributes[k][1]) for k in rest])
            features.append(sparse.csr_array(numbers))
            marks.append(np.column_stack([_marks(block[k], *attributes[k]) for k in chosen]))
    except arff.ArffException as error:
        raise ValueError(f"not valid ARFF: {error}") from None
    if not features:
        raise ValueError("the file has no rows")
    X = sparse.vstack(features, format="csr")
    dense = X.nnz > 0.2 * X.shape[0] * X.shape[1]
    truth = np.concatenate(marks).astype(np.int64)
    return MultiLabelData(X.toarray() if dense else X, truth, None, [names[k] for k in chosen])


def _label_columns(
    path: Path, relation: str, names: list[str], labels: File | int | None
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
    labels = Path(labels)
    try:
        listed = {tag.get("name", "") for tag in ElementTree.parse(labels).iterfind(".//{*}label")}
    except ElementTree.ParseError as error:
        raise ValueError(f"{labels} is not valid XML: {error}") from None
    if not listed:
        raise ValueError(f"{labels} lists no labels")
    if missing := listed - set(names):
        raise ValueError(f"{labels} lists the label {min(missing)!r}, which is not an attribute")
    return [k for k, name in enumerate(names) if name in listed]


def _blocks(
    rows: Iterator[list[object]], names: list[str], used: list[int]
) -> Iterator[dict[int, Floats]]:
    """A few rows at a time, by column, so that a sparse file is never dense as a whole."""
    done = 0
    while block := list(islice(rows, _BATCH)):
        table = np.array(block, object)[:, used].astype(np.float64)
        if (bad := np.argwhere(~np.isfinite(table))).size:
            row, column = bad[0]
            name = names[used[column]]
            raise ValueError(f"data row {done + row + 1} has no finite value for {name!r}")
        done += len(block)
        yield dict(zip(used, table.T, strict=True))


def _numbers(column: Floats, kind: Kind) -> Floats:
    if isinstance(kind, str):
        return column
    if all(map(is_number, kind)):
        return np.array(kind, np.float64).take(column.astype(np.int64))
    return column if len(kind) <= 2 else np.equal.outer(column, np.arange(len(kind))).astype(float)


def _marks(column: Floats, name: str, kind: Kind) -> Mask:
    if not isinstance(kind, str):
        words = {"true": "1", "yes": "1", "false": "0", "no": "0"}
        kind = [words.get(value.casefold(), value) for value in kind]
        if not all(map(is_number, kind)):
            raise ValueError(f"the label {name!r} must be coded 0/1, not {{{', '.join(kind)}}}")
    return as_labels(_numbers(column, kind)[:, None], f"the label {name!r}")[:, 0]


def _read_mat(path: Path, sample_axes: tuple[int, int] | None) -> list[MultiLabelData]:
    """The whole set, or else its training and test parts."""
    with path.open("rb") as file:
        try:
            variables = loadmat(file, spmatrix=False)  # type: ignore[arg-type]  # files too
        except NotImplementedError:
            raise ValueError("this is MATLAB's v7.3 format; save it again with -v7") from None
        except (ValueError, IndexError, OSError, matlab.MatReadError) as error:
            raise ValueError(f"not a readable MATLAB file: {error}") from None
    variables = {name: value for name, value in variables.items() if not name.startswith("__")}
    for splits in ([""], ["train", "test"]):
        found = [_find(variables, split) for split in splits]
        if parts := [part for part in found if "features" in part]:
            return [_oriented(part, sample_axes, ", ".join(variables)) for part in parts]
    raise ValueError(f"found no variable named data, X or train_data among {', '.join(variables)}")


def _find(variables: Variables, split: str) -> Variables:
    """The variables of one split, by their role."""
    found = {}
    for role, words in _NAMES.items():
        pattern = f"{split}_?({words})|({words})_?{split}"
        names = [name for name in variables if re.fullmatch(pattern, name, re.IGNORECASE)]
        if len(names) > 1:
            raise ValueError(f"both {names[0]} and {names[1]} could hold the {role}; remove one")
        if names:
            found[role] = variables[names[0]]
    return found


def _oriented(part: Variables, axes: tuple[int, int] | None, names: str) -> MultiLabelData:
    raw = part["features"]
    X = raw.tocsr().astype(np.float64) if hasattr(raw, "tocsr") else as_finite(raw, "the features")
    roles = [role for role in ("labels", "candidates") if role in part]
    tables = [as_labels(part[role], f"the {role}").astype(np.int64) for role in roles]
    if not tables:
        raise ValueError(f"found no variable named target, Y or labels among {names}")
    shapes = f"features of shape {X.shape} and labels of shape {tables[0].shape}"
    fitting = [(a, b) for a in (0, 1) for b in (0, 1) if X.shape[a] == tables[0].shape[b]]
    fitting = [pair for pair in fitting if axes in (None, pair)]
    if not fitting:
        raise ValueError(f"{shapes} do not have the same number of samples")
    if len(fitting) > 1:
        raise ValueError(
            f"the orientation is ambiguous for {shapes}; pass sample_axes= (--sample-axes), "
            f"the axis of the samples in each, as {' or '.join(map(str, fitting))}"
        )
    ((feature_axis, label_axis),) = fitting
    labels, *others = (table.T if label_axis else table for table in tables)
    candidates = None
    if others:
        candidates = others[0] if others[0].shape == labels.shape else others[0].T
        if candidates.shape != labels.shape:
            raise ValueError(f"the candidates' shape {tables[1].shape} does not fit {shapes}")
    label_names = [f"label {k + 1}" for k in range(labels.shape[1])]
    rows = cast(Rows, X.T if feature_axis else X)  # stacking turns CSC back into CSR
    return MultiLabelData(rows, labels, candidates, label_names)
