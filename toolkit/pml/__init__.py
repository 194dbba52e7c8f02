"""Partial multi-label learning: each training row has candidate labels, only some of them true."""

from proxcert.pml._classifier import PartialMultiLabelClassifier
from proxcert.pml._evaluation import add_false_candidates, cross_validate, multilabel_metrics
from proxcert.pml._files import MultiLabelData, read_multilabel

__all__ = [
    "MultiLabelData",
    "PartialMultiLabelClassifier",
    "add_false_candidates",
    "cross_validate",
    "multilabel_metrics",
    "read_multilabel",
]
