"""Cross-validation that trains on candidates and scores against the true labels."""

from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.model_selection import KFold
from sklearn.utils import check_array

from proxcert.model.arrays import Floats, Mask
from proxcert.model.validation import as_jobs, as_labels
from proxcert.pml._classifier import PartialMultiLabelClassifier
from proxcert.pml._evaluation import multilabel_metrics


def cross_validate(
    X: ArrayLike,
    candidates: ArrayLike,
    labels: ArrayLike | None = None,
    *,
    model: PartialMultiLabelClassifier | None = None,
    n_folds: int = 5,
    seed: int = 0,
    n_jobs: int | None = None,
) -> dict[str, Floats]:
    """Each of the `multilabel_metrics`, as an array over shuffled folds.

    Parameters
    ----------
    X : array_like or sparse matrix, of shape (n, p)
    candidates : array_like of shape (n, n_labels)
        What each fold trains on.
    labels : array_like of shape (n, n_labels), optional
        What each fold is scored against; the candidates by default.
    model : PartialMultiLabelClassifier, optional
        Each fold fits a clone of it.
    n_folds, seed : int
    n_jobs : int, optional
        The number of joblib workers for the folds; −1 for all.
    """
    table = check_array(X, accept_sparse="csr", ensure_all_finite=False)
    given = as_labels(candidates, "candidates")
    truth = given if labels is None else as_labels(labels, "labels")
    if truth.shape != given.shape or table.shape[0] != len(given):
        raise ValueError(
            f"X has {table.shape[0]} rows, candidates the shape {given.shape}, and labels "
            f"{truth.shape}; they must agree"
        )
    model = PartialMultiLabelClassifier() if model is None else model
    results = Parallel(as_jobs(n_jobs))(
        delayed(_fold)(clone(model), table[train], given[train], table[test], truth[test])
        for train, test in KFold(n_folds, shuffle=True, random_state=seed).split(given)
    )
    return {name: np.array([result[name] for result in results]) for name in results[0]}


def _fold(
    model: PartialMultiLabelClassifier, X: Any, candidates: Mask, new_X: Any, truth: Mask
) -> dict[str, float]:
    scores = model.fit(X, candidates.astype(np.int64)).decision_function(new_X)
    return multilabel_metrics(truth, scores, scores > 0)
