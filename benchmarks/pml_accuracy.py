"""The classifier and its ablations against tuned RBF kernel ridge, on eight public data sets."""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
from common import finish, report, row
from scipy import sparse
from sklearn.metrics import f1_score
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.model_selection import KFold
from sklearn.preprocessing import MaxAbsScaler, StandardScaler, normalize

import proxcert as pc

FILES = {
    "emotions": ["emotions.arff"],
    "flags": ["flags.arff"],
    "birds": ["birds-train.arff", "birds-test.arff"],
    "yeast": ["yeast.arff"],
    "medical": ["medical.arff"],
    "mirflickr": ["mirflickr.mat"],
    "YeastBP": ["YeastBP.mat"],
    "YeastCC": ["YeastCC.mat"],
}
RANDOM, REAL = list(FILES)[:5], list(FILES)[5:]  # by where their false candidates come from
RECORDED = {"flags": 0.073}
ABLATIONS = {
    "low-rank affinity": {"affinity": "low_rank"},
    "no row affinity": {"affinity": None},
    "no label affinity": {"label_smoothing": 0},
    "uniform prior": {"prior": "uniform"},
}


def load(folder, name, seed=0):
    """Features, true labels and candidates: the file's, or else two false ones a row."""
    axes = (0, 1) if name.startswith("Yeast") else None
    files = [folder / file for file in FILES[name]] if name in FILES else [folder / f"{name}.arff"]
    data = pc.pml.read_multilabel(*files, sample_axes=axes)
    X = sparse.csr_array(data.X) if axes else data.X
    if data.candidates is None:
        return X, data.labels, pc.pml.add_false_candidates(data.labels, 2, seed)
    return X, data.labels, data.candidates


def folds(truth, seed=0):
    """Five, shuffled."""
    return KFold(5, shuffle=True, random_state=seed).split(truth)


def precision(truth, scores):
    """The average precision, over rows that have a label.

    Ties go by the labels' order, as two of mirflickr's labels have the same candidates.
    """
    scores = scores - 1e-11 * np.linspace(0, 1, scores.shape[1])
    return pc.pml.multilabel_metrics(truth, scores, scores > 0)["average_precision"]


def calibration_error(truth, probabilities):
    """The expected calibration error over all entries, in ten even bins."""
    bins = np.minimum(10 * probabilities, 9).astype(int).ravel()
    return np.abs(np.bincount(bins, (truth - probabilities).ravel())).sum() / truth.size


def tuned_ridge(X, candidates, new):
    """Exact RBF kernel ridge, with the width and penalty of least leave-one-out error.

    Returns its scores for ``new``, and its leave-one-out scores for ``X``.
    """
    if sparse.issparse(X):
        X, new = map(normalize, map(MaxAbsScaler().fit(X).transform, (X, new)))
    else:
        X, new = map(StandardScaler().fit(X).transform, (X, new))
    squares, new_squares = (euclidean_distances(each, X, squared=True) for each in (X, new))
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
    doubtful = (candidates > train_truth).any(axis=1)
    ranking = np.where(candidates, confidence, -9)[doubtful]
    f1 = f1_score(truth, scores > threshold, average="micro")
    return precision(truth, scores), f1, precision(train_truth[doubtful], ranking)


def main(folder, variants, seed):
    """Print the table, and return the verdicts."""
    results, errors = defaultdict(lambda: defaultdict(list)), {}
    for name in FILES:
        X, truth, candidates = load(folder, name, seed)
        probabilities = np.empty(truth.shape)
        print(f"{name}: {X.shape}, {truth.shape[1]} labels", flush=True)
        for train, test in folds(truth, seed):
            known = (truth[train], candidates[train])
            for variant, options in variants.items():
                model = pc.PartialMultiLabelClassifier(**options).fit(X[train], candidates[train])
                found = model.predict_proba(X[test])
                results[variant][name].append(
                    judge(truth[test], found, model.threshold_, *known, model.confidence_)
                )
                probabilities[test] = probabilities[test] if options else found
            if not name.startswith("Yeast"):  # too slow on 4,900 rows of 217 labels
                scores, held_out = tuned_ridge(X[train], candidates[train], X[test])
                results["tuned ridge"][name].append(
                    judge(truth[test], scores, 0.5, *known, held_out)
                )
        errors[name] = calibration_error(truth, probabilities)

    means = {
        v: np.array([np.mean(each, axis=0) for each in r.values()]) for v, r in results.items()
    }
    row("Method", "Mean of six", "Micro-F1", "Confidence", *FILES)
    for variant, table in means.items():
        row(variant, *(f"{cell:.3f}" for cell in (*table[:6].mean(axis=0), *table[:, 0])))
    row("calibration error", "", "", "", *(f"{error:.3f}" for error in errors.values()))
    default = means["default"]
    gain = default[:6] - means["tuned ridge"]
    return [
        report("Gain in mean average precision", gain[:, 0].mean(), "", at_least=0.01),
        report("Least gain on any set", gain[:, 0].min(), "", at_least=-0.01),
        report("Gain in mean micro-F1", gain[:, 1].mean(), "", at_least=0),
        report("Gain in the ranking of candidates", gain[:, 2].mean(), "", at_least=0),
        report("Mean of six", default[:6, 0].mean(), "", at_least=0.790),
        report("YeastBP", default[6, 0], "", at_least=0.445),
        report("YeastCC", default[7, 0], "", at_least=0.64),
        *(
            report(
                f"Calibration, {name}", errors[name], "", at_most=0.05, recorded=RECORDED.get(name)
            )
            for name in RANDOM
        ),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--ablation", action="store_true")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    chosen = {"default": {}} | (ABLATIONS if arguments.ablation else {})
    finish(main(arguments.folder, chosen, arguments.seed))
