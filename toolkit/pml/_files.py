"""Read multi-label data in the field's formats."""

import os
from pathlib import Path

import numpy as np
from scipy import sparse

from proxcert.pml._arff import read_arff
from proxcert.pml._data import MultiLabelData
from proxcert.pml._mat import read_mat

File = str | os.PathLike[str]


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
                parts.append(
                    read_arff(file, labels if isinstance(labels, int | None) else Path(labels))
                )
            elif file.suffix.lower() == ".mat":
                parts += read_mat(file, sample_axes and (sample_axes[0], sample_axes[1]))
            else:
                raise ValueError("the name must end in .arff or .mat")
            if (parts[-1].X.shape[1], parts[-1].label_names) != (
                parts[0].X.shape[1],
                parts[0].label_names,
            ):
                raise ValueError("its features or labels differ from those of the first part")
        except ValueError as error:
            raise ValueError(f"{file}: {error}") from None

    features, candidates = [part.X for part in parts], None
    if any(part.candidates is not None for part in parts):  # a test split often has none
        candidates = np.vstack([p.labels if p.candidates is None else p.candidates for p in parts])
    X = (
        sparse.vstack(list(map(sparse.csr_array, features)), "csr")
        if any(map(sparse.issparse, features))
        else np.vstack(features)
    )
    return MultiLabelData(
        X, np.vstack([part.labels for part in parts]), candidates, parts[0].label_names
    )
