"""A multi-label data set."""

from dataclasses import dataclass
from typing import Any

from proxcert.model.arrays import Indices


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

    X: Any
    labels: Indices
    candidates: Indices | None
    label_names: list[str]
