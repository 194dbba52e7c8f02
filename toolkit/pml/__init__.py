"""Partial multi-label learning: each training row has candidate labels, only some of them true."""

from proxcert.pml._classifier import PartialMultiLabelClassifier
from proxcert.pml._data import MultiLabelData
from proxcert.pml._evaluation import add_false_candidates, multilabel_metrics
from proxcert.pml._files import read_multilabel
from proxcert.pml._folds import cross_validate

__all__ = [
    "MultiLabelData",
    "PartialMultiLabelClassifier",
    "add_false_candidates",
    "cross_validate",
    "multilabel_metrics",
    "read_multilabel",
]
