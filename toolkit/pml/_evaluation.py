"""False candidates to test with, and the field's five metrics."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn import metrics

from proxcert.model.arrays import Indices
from proxcert.model.validation import as_count, as_labels, as_shaped


def add_false_candidates(labels: ArrayLike, n_false: int = 2, seed: int = 0) -> Indices:
    """Candidates coded 0/1: the true ``labels``, and in each row ``n_false`` others at random.

    A row with fewer others left gets them all.
    """
    candidates = as_labels(labels, "labels")
    if n_false != 0:
        draws = np.random.default_rng(seed).random(candidates.shape) + candidates
        chosen = np.argsort(draws, axis=1)[:, : as_count(n_false, "n_false")]
        np.put_along_axis(candidates, chosen, True, axis=1)
    return candidates.astype(np.int64)


def multilabel_metrics(
    labels: ArrayLike, scores: ArrayLike, predicted: ArrayLike
) -> dict[str, float]:
    """Average precision (higher is better), ranking loss, Hamming loss, one-error and coverage.

    Rows in which no label or every label is true have no ranking, and count only in the Hamming
    loss. Coverage is the rank of the last true label, less 1, over the number of labels. Ties
    count against the scores.

    Parameters
    ----------
    labels, predicted : array_like of shape (n, n_labels)
        The true and the predicted labels, coded 0/1 or −1/+1.
    scores : array_like of shape (n, n_labels)
    """
    truth = as_labels(labels, "labels")
    guessed = as_shaped(as_labels(predicted, "predicted"), "predicted", truth.shape) > 0
    mixed = truth.any(axis=1) & ~truth.all(axis=1)
    if not mixed.any():
        raise ValueError("no row has both true and false labels, so there is nothing to rank")
    true, score = truth[mixed], as_shaped(scores, "scores", truth.shape)[mixed]
    on_top = score == score.max(axis=1, keepdims=True)
    return {
        "average_precision": float(metrics.label_ranking_average_precision_score(true, score)),
        "ranking_loss": float(metrics.label_ranking_loss(true, score)),
        "hamming_loss": float(metrics.hamming_loss(truth, guessed)),
        "one_error": float((on_top & ~true).any(axis=1).mean()),
        "coverage": float(metrics.coverage_error(true, score) - 1) / truth.shape[1],
    }
