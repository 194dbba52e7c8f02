"""The classifier and its ablations against tuned RBF kernel ridge, on six public data sets."""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from common import finish, report
from sklearn.metrics import f1_score
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import KFold

import proxcert as pc
from proxcert.pml._features import Scaling

FILES = {
    "emotions": ["emotions.arff"],
    "flags": ["flags.arff"],
    "birds": ["birds-train.arff", "birds-test.arff"],
    "yeast": ["yeast.arff"],
    "medical": ["medical.arff"],
    "mirflickr": ["mirflickr.mat"],
}
ABLATIONS = {
    "low-rank affinity": {"affinity": "low_rank"},
    "no row affinity": {"affinity": None},
    "no label affinity": {"label_smoothing": 0},
    "uniform prior": {"prior": "uniform"},
    "low-rank affinity, uniform prior": {"affinity": "low_rank", "prior": "uniform"},
}


def tuned_ridge(X, candidates, new):
    """Exact RBF kernel ridge, with the width and penalty of least leave-one-out error.

    Returns its scores for ``new``, and its leave-one-out scores for ``X``.
    """
    scaling = Scaling(X)
    squares = euclidean_distances(scaling(X), squared=True)
    new_squares = euclidean_distances(scaling(new), scaling(X), squared=True)
    mean, best = candidates.mean(axis=0), (np.inf,)
    for width in np.geomspace(0.25, 8, 6) / squares.mean():
        values, vectors = np.linalg.eigh(np.exp(-width * squares))
        projected, vectors_squared = vectors.T @ (candidates - mean), vectors**2
        for penalty in np.geomspace(0.01, 30, 15):
            coefficients = vectors @ (projected / (values + penalty)[:, None])
            residual = coefficients / (vectors_squared @ (1 / (values + penalty)))[:, None]
            if (error := (residual**2).sum()) < best[0]:
                best = (error, width, coefficients, candidates - residual)
    _, width, coefficients, held_out = best
    return mean + np.exp(-width * new_squares) @ coefficients, held_out


def judge(truth, scores, threshold, train_truth, candidates, confidence):
    """Average precision, micro-F1, and the average precision of the confidence among candidates."""
    predicted = scores > threshold
    doubtful = (candidates > train_truth).any(axis=1)
    ranking = np.where(candidates, confidence, -9)[doubtful]
    return (
        pc.pml.multilabel_metrics(truth, scores, predicted)["average_precision"],
        f1_score(truth, predicted, average="micro"),
        pc.pml.multilabel_metrics(train_truth[doubtful], ranking, ranking > 0)["average_precision"],
    )


def main(folder, variants, seed):
    """Print the table, and return the verdicts."""
    results = defaultdict(lambda: defaultdict(list))
    for name, files in FILES.items():
        data = pc.pml.read_multilabel(*(folder / file for file in files))
        X, truth, candidates = data.X, data.labels, data.candidates
        if candidates is None:
            candidates = pc.pml.add_false_candidates(truth, 2, seed)
        print(f"{name}: {X.shape}, {truth.shape[1]} labels", flush=True)
        for train, test in KFold(5, shuffle=True, random_state=seed).split(truth):
            known = (truth[train], candidates[train])
            scores, held_out = tuned_ridge(X[train], candidates[train], X[test])
            results["tuned ridge"][name].append(judge(truth[test], scores, 0.5, *known, held_out))
            for variant, options in variants.items():
                model = pc.PartialMultiLabelClassifier(**options).fit(X[train], candidates[train])
                scores = model.decision_function(X[test])
                results[variant][name].append(
                    judge(truth[test], scores, 0, *known, model.confidence_)
                )

    means = {v: np.array([np.mean(r[name], axis=0) for name in FILES]) for v, r in results.items()}
    print("| Method |", " | ".join(FILES), "| Mean | Micro-F1 | Confidence |")
    for variant, table in means.items():
        cells = [*table[:, 0], *table.mean(axis=0)]
        print(f"| {variant} |", " | ".join(f"{cell:.3f}" for cell in cells), "|")
    gain = means["default"] - means["tuned ridge"]
    return [
        report("Gain in mean average precision", gain[:, 0].mean(), "", at_least=0.01),
        report("Least gain on any set", gain[:, 0].min(), "", at_least=-0.01),
        report("Gain in mean micro-F1", gain[:, 1].mean(), "", at_least=0),
        report("Gain in the ranking of candidates", gain[:, 2].mean(), "", at_least=0),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--ablation", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    chosen = {"default": {}} | (ABLATIONS if arguments.ablation else {})
    finish(main(arguments.folder, chosen, arguments.seed))
