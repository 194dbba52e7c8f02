"""The svmlight format, in which a row's labels are numbers with commas between."""

import re
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.datasets import load_svmlight_file

from proxcert._table._text import decode
from proxcert.model.arrays import Mask
from proxcert.pml._files.part import Part
from proxcert.pml._tags import of_lists

SUFFIXES = (".svm", ".svmlight", ".libsvm")
_SIZES = r"\d+ \d+ \d+\s*"  # the first line of the Extreme Classification Repository's files
_LABELS = re.compile(r"\s*(?:[-+.,\d]+(?![^\s#]))?\s*")
_START = re.compile(rf"(?:\s*#.*\n)*\s*(?:{_SIZES}\n)?(?:[-+.,\d]+\s+)?(?:\w+:[-+.\deE]+\s+){{2}}")


def is_svmlight(path: Path) -> bool:
    """By its name or, as these files have no usual ending, by how it starts."""
    if path.suffix.lower() in SUFFIXES:
        return True
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return path.suffix.lower() in (".txt", ".dat", "") and bool(_START.match(file.read(5000)))


def read_svmlight(path: Path) -> Part:
    """A feature's index is its column, even if the file counts from 1."""
    lines = decode(path.read_bytes()).splitlines()
    first = int(bool(lines and re.fullmatch(_SIZES, lines[0])))
    places = [k for k in range(first, len(lines)) if lines[k].partition("#")[0].strip()]
    X, rows = _load(lines, places)
    tags = of_lists(rows, "the file")
    labels, names = tags.table.astype(bool).toarray(), [f"{name:.15g}" for name in tags.names]
    rewrite = partial(_rewrite, lines, places, names)
    suffixes = [*SUFFIXES, ".txt", ".dat", ""]
    return Part(sparse.csr_array(X), labels, names, rewrite, suffixes, is_open=True)


def _load(lines: list[str], places: list[int]) -> tuple[sparse.csr_matrix, list[tuple[float, ...]]]:
    text = BytesIO("\n".join(lines[k] for k in places).encode())
    try:
        X, rows = load_svmlight_file(text, multilabel=True, zero_based=True)
    except (ValueError, OverflowError) as error:
        if len(places) == 1:
            raise ValueError(f"not valid svmlight: line {places[0] + 1}: {error}") from None
        for half in (places[: len(places) // 2], places[len(places) // 2 :]):  # to name the line
            _load(lines, half)
        raise
    return X, rows


def _rewrite(lines: list[str], places: list[int], names: list[str], path: Path, new: Mask) -> None:
    lines = list(lines)
    for k, row in zip(places, new, strict=True):
        rest = _LABELS.sub("", lines[k], count=1)
        tags = ",".join(names[j] for j in np.flatnonzero(row))
        lines[k] = f"{tags} {rest}" if tags or rest[:1].isalnum() else f" 0:0 {rest}"
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
