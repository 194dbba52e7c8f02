"""MATLAB files, in the layouts of the multi-label literature."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from scipy import io

from proxcert.model.validation import as_finite, as_labels
from proxcert.pml._data import MultiLabelData

_NAMES = {
    "features": "data|x|features?",
    "labels": "targets?|y|labels?",
    "candidates": "partial_?(labels?|targets?)|candidates?(_?labels?)?|p_?(labels?|targets?)",
}


def read_mat(path: Path, sample_axes: tuple[int, int] | None) -> list[MultiLabelData]:
    """The whole set, or else its training and test parts."""
    with path.open("rb") as file:
        try:
            variables = io.loadmat(file, spmatrix=False)  # type: ignore[arg-type]  # files too
        except NotImplementedError:
            raise ValueError("this is MATLAB's v7.3 format; save it again with -v7") from None
        except (ValueError, IndexError, OSError, io.matlab.MatReadError) as error:
            raise ValueError(f"not a readable MATLAB file: {error}") from None
    variables = {name: value for name, value in variables.items() if not name.startswith("__")}
    for splits in ([""], ["train", "test"]):
        found = [{role: _find(variables, split, role) for role in _NAMES} for split in splits]
        if parts := [p for p in found if p["features"] is not None]:
            return [_oriented(part, sample_axes, list(variables)) for part in parts]
    raise ValueError(f"found no variable named data, X or train_data among {', '.join(variables)}")


def _find(variables: dict[str, Any], split: str, role: str) -> Any:
    pattern = f"{split}_?({_NAMES[role]})|({_NAMES[role]})_?{split}"
    names = [name for name in variables if re.fullmatch(pattern, name, re.IGNORECASE)]
    if len(names) > 1:
        raise ValueError(f"both {names[0]} and {names[1]} could hold the {role}; remove one")
    return variables[names[0]] if names else None


def _oriented(
    part: dict[str, Any], axes: tuple[int, int] | None, names: list[str]
) -> MultiLabelData:
    X = part["features"]
    X = X.tocsr().astype(np.float64) if hasattr(X, "tocsr") else as_finite(X, "the features")
    tables = [
        as_labels(part[r], f"the {r}") for r in ("labels", "candidates") if part[r] is not None
    ]
    if not tables:
        raise ValueError(f"found no variable named target, Y or labels among {', '.join(names)}")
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
        candidates = (others[0] if others[0].shape == labels.shape else others[0].T).astype(
            np.int64
        )
        if candidates.shape != labels.shape:
            raise ValueError(f"the candidates' shape {tables[1].shape} does not fit {shapes}")
    label_names = [f"label {k + 1}" for k in range(labels.shape[1])]
    return MultiLabelData(
        X.T if feature_axis else X, labels.astype(np.int64), candidates, label_names
    )
