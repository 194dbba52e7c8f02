"""The audit against cleanlab on cross-validated logistic regression, at finding planted errors."""

import argparse
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import peers
from common import finish, report, row, timed
from pml_accuracy import RANDOM, folds, load
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score
from sklearn.model_selection import cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

import proxcert as pc

KINDS = {"added": [0], "dropped": [1], "swapped": [0, 1]}  # the marks that are flipped
SEEDS = range(100, 103)  # others were tuned on


def corrupted(truth, marks, rng):
    """A tenth of the rows, among those that can be."""
    Y, able = truth.copy(), np.all([(truth == mark).any(axis=1) for mark in marks], axis=0)
    for i in rng.choice(np.flatnonzero(able), len(truth) // 10, replace=False):
        for mark in marks:
            Y[i, rng.choice(np.flatnonzero(truth[i] == mark))] = 1 - mark
    return Y


def cleanlab(X, Y):
    """One less its quality score for each entry."""
    from cleanlab.multilabel_classification.rank import get_label_quality_scores_per_class

    model = OneVsRestClassifier(LogisticRegression(max_iter=1000))
    # It warns of labels that a fold lacks, and is faster on one thread.
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        rows = X if sparse.issparse(X) else scale(X)
        found = cross_val_predict(model, rows, Y, cv=folds(Y), method="predict_proba")
    return 1 - get_label_quality_scores_per_class([np.flatnonzero(y).tolist() for y in Y], found)


def main(folder, names):
    """Print a row for each set, and return the verdicts."""
    methods = [lambda X, Y: pc.pml.audit(X, Y).wrong, *[cleanlab] * peers.installed("cleanlab")]
    methods[0](np.eye(9), np.eye(9))
    row("Set", *KINDS, "Time", "Errors left by `cleaned`")
    means = defaultdict(list)
    for name in names:
        X, truth, _ = load(folder, name)
        times, left = np.zeros(len(methods)), []
        for kind, marks in KINDS.items():
            scores = np.zeros(len(methods))
            for seed in SEEDS:
                wrong = (Y := corrupted(truth, marks, np.random.default_rng(seed))) != truth
                tables, seconds = zip(*(timed(method, X, Y) for method in methods), strict=True)
                scores += [average_precision_score(wrong.ravel(), each.ravel()) for each in tables]
                times += np.array(seconds) / len(KINDS) / len(SEEDS)
                cleaned = pc.pml.audit(X, Y).cleaned()
                left.append((cleaned != truth).sum() / wrong.sum())
            means[kind].append(scores / len(SEEDS))
        cells = [", ".join(f"{score:.3f}" for score in each[-1]) for each in means.values()]
        row(name, *cells, ", ".join(f"{time:.2g} s" for time in times), f"{np.mean(left):.0%}")
    verdicts = []
    for kind, table in means.items() if len(methods) > 1 else ():
        ours, theirs = np.transpose(table)
        verdicts += [
            report(f"{kind}: ratio of the means", ours.mean() / theirs.mean(), "×", at_least=1.2),
            report(f"{kind}: least ratio", (ours / theirs).min(), "×", at_least=1),
        ]
    return verdicts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=RANDOM, help="of other ARFF files in it")
    arguments = parser.parse_args()
    finish(main(arguments.folder, arguments.names))
