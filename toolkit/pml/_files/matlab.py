"""The MATLAB files in which the literature shares its data."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np
from scipy import sparse
from scipy.io import loadmat, savemat

from proxcert.model.arrays import Floats, Mask
from proxcert.model.rows import Rows
from proxcert.model.validation import as_finite, as_labels, dense
from proxcert.pml._files.part import Part

Variables = dict[str, "Floats | sparse.coo_array"]

_NAMES = {
    "features": "data|x|features?",
    "labels": "targets?|y|labels?",
    "candidates": "partial_?(labels?|targets?)|candidates?(_?labels?)?|p_?(labels?|targets?)",
}


def read_matlab(path: Path, sample_axes: Sequence[int] | None) -> list[Part]:
    """The whole set, or else its training and test parts."""
    with path.open("rb") as file:
        try:
            variables = loadmat(file, spmatrix=False)  # type: ignore[arg-type]  # files too
        except NotImplementedError:
            raise ValueError("this is MATLAB's v7.3 format; save it again with -v7") from None
        except Exception as error:  # zlib's, struct's and others
            place = f"at byte {file.tell()}"
            raise ValueError(f"not a readable MATLAB file, {place}: {error}") from None
    variables = {name: value for name, value in variables.items() if not name.startswith("__")}
    for splits in ([""], ["train", "test"]):
        if found := [each for split in splits if "features" in (each := _find(variables, split))]:
            parts, targets = zip(
                *(_oriented(variables, each, sample_axes) for each in found), strict=True
            )
            return [replace(part, rewrite=partial(_rewrite, variables, targets)) for part in parts]
    raise ValueError(f"found no variable named data, X or train_data among {', '.join(variables)}")


def _find(variables: Variables, split: str) -> dict[str, str]:
    """The names of one split's variables, by their role."""
    found = {}
    for role, words in _NAMES.items():
        pattern = f"{split}_?({words})|({words})_?{split}"
        names = [name for name in variables if re.fullmatch(pattern, name, re.IGNORECASE)]
        if len(names) > 1:
            raise ValueError(f"both {names[0]} and {names[1]} could hold the {role}; remove one")
        if names:
            found[role] = names[0]
    return found


def _oriented(
    variables: Variables, names: dict[str, str], axes: Sequence[int] | None
) -> tuple[Part, tuple[str, int]]:
    """A split; and the variable that holds the tags it trains on, with the axis of its samples."""
    raw = variables[names["features"]]
    X = raw.tocsr().astype(np.float64) if hasattr(raw, "tocsr") else as_finite(raw, "the features")
    roles = [role for role in ("labels", "candidates") if role in names]
    tables = [as_labels(variables[names[role]], f"the {role}") for role in roles]
    if not tables:
        raise ValueError(
            f"found no variable named target, Y or labels among {', '.join(variables)}"
        )
    shapes = f"features of shape {X.shape} and labels of shape {tables[0].shape}"
    fitting = [(a, b) for a in (0, 1) for b in (0, 1) if X.shape[a] == tables[0].shape[b]]
    fitting = [pair for pair in fitting if axes is None or tuple(axes) == pair]
    if not fitting:
        raise ValueError(f"{shapes} do not have the same number of samples")
    if len(fitting) > 1:
        raise ValueError(
            f"the orientation is ambiguous for {shapes}; pass sample_axes= (--sample-axes), "
            f"the axis of the samples in each, as {' or '.join(map(str, fitting))}"
        )
    ((feature_axis, axis),) = fitting
    labels, candidates = tables[0].T if axis else tables[0], None
    if len(tables) > 1:
        axis = axis if tables[1].shape == tables[0].shape else 1 - axis
        if (candidates := tables[1].T if axis else tables[1]).shape != labels.shape:
            raise ValueError(f"the candidates' shape {tables[1].shape} does not fit {shapes}")
    label_names = [f"label {k + 1}" for k in range(labels.shape[1])]
    rows = cast(Rows, X.T if feature_axis else X)  # stacking turns CSC back into CSR
    target = (names[roles[-1]], axis)
    rewrite = partial(_rewrite, variables, [target])
    return Part(rows, labels, label_names, rewrite, [".mat"], candidates), target


def _rewrite(
    variables: Variables, targets: Sequence[tuple[str, int]], path: Path, new: Mask
) -> None:
    """Every variable is kept. The tags keep their coding and their orientation."""
    copy = dict(variables)
    for name, axis in targets:
        old = np.asarray(dense(variables[name]))
        marks, new = np.split(new, [old.shape[axis]])
        copy[name] = np.where(marks.T if axis else marks, 1, min(old.min(), 0)).astype(old.dtype)
    savemat(path, copy, do_compression=True, long_field_names=True)
