"""The classifier's time and memory as rows grow, on dense features and on hashed words."""

import numpy as np
from common import finish, peak_gigabytes, report, timed
from scipy import sparse

import proxcert as pc


def measurements(n, rng):
    """100 features and 20 labels."""
    X = rng.normal(size=(n, 100))
    return X, np.tanh(X[:, :30] @ rng.normal(size=(30, 8)) / 5) @ rng.normal(size=(8, 20)) > 1.5


def documents(n, rng):
    """60 words, hashed to 2²⁰ columns, of which 15 belong to up to three of 300 labels."""
    popularity, topics = np.arange(1, 301) ** -0.7, rng.integers(2**20, size=(300, 200))
    labels = rng.choice(300, (n, 3), p=popularity / popularity.sum())
    own = topics[labels.repeat(5, axis=1), rng.zipf(1.3, (n, 15)) % 200]
    words = np.hstack([own, rng.zipf(1.1, (n, 45)) % 2**31 * 2654435761 % 2**20])

    def counts(columns, width):
        places = np.arange(n).repeat(columns.shape[1]), columns.ravel()
        return sparse.csr_array((np.ones(columns.size), places), (n, width))

    return counts(words, 2**20), counts(labels, 300).toarray() > 0


def fit(kind, n):
    """Print and return the time of one fit."""
    X, truth = kind(n + 2000, np.random.default_rng(0))
    candidates = sparse.csr_array(pc.pml.add_false_candidates(truth[:n]))
    model, seconds = timed(pc.PartialMultiLabelClassifier().fit, X[:n], candidates)
    scores = model.decision_function(X[n:])
    precision = pc.pml.multilabel_metrics(truth[n:], scores, scores > 0)["average_precision"]
    print(f"{kind.__name__}, {n:,} rows: {seconds:.1f} s, average precision {precision:.3f}")
    return seconds


if __name__ == "__main__":
    verdicts = []
    for kind in (measurements, documents):
        _, quarter, whole = (fit(kind, n) for n in (7000, 25_000, 100_000))
        record = 5.6 if kind is documents else None
        verdicts += [
            report(
                "Time for four times the rows", whole / quarter, "×", at_most=5, recorded=record
            ),
            report("Peak memory so far", peak_gigabytes(), " GB", at_most=4),
        ]
    finish(verdicts)
