"""Whole fits at the defaults, beside fast_hdbscan's and EVoC's, and the size of a pickle."""

import importlib
import pickle

import numpy as np
import peers
from common import finish, report, row, timed
from scipy import sparse
from sklearn.datasets import make_blobs, make_moons
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import adjusted_rand_score

import proxcert as pc

PEERS = {"fast_hdbscan": "HDBSCAN", "evoc": "EVoC"}
RUNS = 3


def embeddings(n=20_000):
    """Unit rows of 384 float32, from 30 groups in 24 dimensions."""
    rng = np.random.default_rng(0)
    truth = rng.integers(30, size=n)
    latent = rng.normal(size=(30, 24))[truth] + rng.normal(0, 0.55, (n, 24))
    X = latent @ rng.normal(size=(24, 384)) / 5 + rng.normal(0, 0.4, (n, 384))
    return (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32), truth


def text(n, n_words, n_topics):
    """Sparse TF-IDF. Half of a document's words are its topic's, and half follow Zipf's law."""
    rng, truth = np.random.default_rng(0), np.arange(n) % n_topics
    common = 1 / np.arange(1, n_words + 1)
    rates = (rng.dirichlet(np.full(n_words, 50 / n_words), n_topics) + common / common.sum()) / 2
    lengths = rng.integers(20, 200, n) * (rng.random(n) > 0.005)  # a few are empty
    counts = sparse.csr_array(rng.multinomial(lengths, rates[truth]))
    return TfidfTransformer().fit_transform(counts), truth


def stretched(n=40_000, p=5):
    """Eight groups of unlike sizes, each under a linear map of its own."""
    rng = np.random.default_rng(0)
    truth = rng.choice(8, n, p=np.arange(1, 9) / 36)
    noise = np.einsum("ij,ijk->ik", rng.normal(size=(n, p)), rng.normal(size=(8, p, p))[truth])
    return rng.normal(0, 12, (8, p))[truth] + noise, truth


def measured(estimator, X, truth):
    """The median time after a warm-up, and the adjusted Rand index."""
    labels = estimator().fit_predict(X)
    seconds = np.median([timed(estimator().fit, X)[1] for _ in range(RUNS)])
    return seconds, adjusted_rand_score(truth, labels)


def compare(name, data, peer=None):
    """Print a row. Return our time and our index, and our time over the peer's if it is there."""
    seconds, index = measured(lambda: pc.ConvexClustering(progress=False), *data)
    cells, ratio = ["", "", ""], None
    if peer and peers.installed(peer):
        theirs, their_index = measured(getattr(importlib.import_module(peer), PEERS[peer]), *data)
        cells, ratio = [peer, f"{theirs:.2f} s", f"{their_index:.3f}"], seconds / theirs
    row(name, f"{seconds:.2f} s", f"{index:.3f}", *cells)
    return seconds, index, ratio


def main():
    """Print the table, and return the verdicts."""
    row("Input", "proxcert", "Its index", "Peer", "Time", "Its index")
    moons = compare("Half-moons", make_moons(100_000, noise=0.08, random_state=0), "fast_hdbscan")
    blobs = compare("Blobs", make_blobs(30_000, 10, centers=12, random_state=0), "fast_hdbscan")
    vectors = compare("Embeddings", embeddings(), "evoc")
    words = compare("Text", text(1700, 1000, 12))
    compare("Stretched groups (not tuned on)", stretched(), "fast_hdbscan")
    compare("5,000 texts of 20,000 words (not tuned on)", text(5000, 20_000, 25))

    ratios = {"Half-moons": (moons, 2), "Blobs": (blobs, 2), "Embeddings": (vectors, 3)}
    model = pc.ConvexClustering(progress=False)
    size = len(pickle.dumps(model.fit(make_moons(50_000, noise=0.08, random_state=0)[0])))
    return [
        *(
            report(f"{name}, time over the peer's", ratio, "×", at_most=target)
            for name, ((_, _, ratio), target) in ratios.items()
            if ratio
        ),
        report("Embeddings, adjusted Rand index", vectors[1], "", at_least=0.97),
        report("Text", words[0], " s", at_most=5),
        report("A model of 50,000×2, pickled", size / 1e6, " MB", at_most=10),
    ]


if __name__ == "__main__":
    finish(main())
