"""The classifier's time and memory as rows grow, with 100 features and 20 labels."""

import numpy as np
from common import finish, peak_gigabytes, report, timed

import proxcert as pc


def fit(n):
    """Print and return the time of one fit."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n + 2000, 100))
    truth = np.tanh(X[:, :30] @ rng.normal(size=(30, 8)) / 5) @ rng.normal(size=(8, 20)) > 1.5
    candidates = pc.pml.add_false_candidates(truth[:n])
    model, seconds = timed(pc.PartialMultiLabelClassifier().fit, X[:n], candidates)
    scores = model.decision_function(X[n:])
    precision = pc.pml.multilabel_metrics(truth[n:], scores, scores > 0)["average_precision"]
    print(f"{n:,} rows: {seconds:.1f} s, average precision {precision:.3f}", flush=True)
    return seconds


if __name__ == "__main__":
    fit(500)
    quarter, whole = fit(25_000), fit(100_000)
    verdicts = [
        report("Time for four times the rows", whole / quarter, "×", at_most=5),
        report("Peak memory", peak_gigabytes(), " GB", at_most=4),
    ]
    finish(verdicts)
