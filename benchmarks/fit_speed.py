"""Whole fits at the defaults, beside peers at settings that suit them, and the size of a pickle."""

import importlib
import pickle
from functools import partial
from typing import NamedTuple

import numpy as np
import peers
from common import finish, report, row, table_header, timed
from scipy import sparse
from sklearn.datasets import load_digits, make_blobs, make_moons
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import adjusted_rand_score

import proxcert as pc

DRAWS = 5
RECORDED_MISSES = {"Half-moons, 1,000 × 2": 5.7}  # as in the docs


class Peer(NamedTuple):
    """An estimator, and its options. At their defaults, the peers split true groups into many."""

    module: str
    estimator: str
    options: dict


FAST_HDBSCAN = Peer("fast_hdbscan", "HDBSCAN", {"min_cluster_size": 50})
EVOC = Peer("evoc", "EVoC", {"base_min_cluster_size": 50})
SCIKIT_LEARN = Peer("sklearn.cluster", "HDBSCAN", {"min_cluster_size": 15, "copy": True})


class Comparison(NamedTuple):
    """Medians over the draws: our time, our adjusted Rand index, and our time over the peer's."""

    seconds: float
    index: float
    ratio: float | None


def moons(seed, n):
    """Two half-moons."""
    return make_moons(n, noise=0.08, random_state=seed)


def blobs(seed, n, p, n_groups):
    """Round groups of unit variance."""
    return make_blobs(n, p, centers=n_groups, random_state=seed)


def digits(seed, n):
    """Some of scikit-learn's images of digits."""
    X, truth = load_digits(return_X_y=True)
    drawn = np.random.default_rng(seed).permutation(len(X))[:n]
    return X[drawn], truth[drawn]


def embeddings(seed, n=20_000):
    """Unit rows of 384 float32, from 30 groups in 24 dimensions."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(30, size=n)
    latent = rng.normal(size=(30, 24))[truth] + rng.normal(0, 0.55, (n, 24))
    X = latent @ rng.normal(size=(24, 384)) / 5 + rng.normal(0, 0.4, (n, 384))
    return (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32), truth


def text(seed, n, n_words, n_topics):
    """Sparse TF-IDF. Half of a document's words are its topic's, and half follow Zipf's law."""
    rng, truth = np.random.default_rng(seed), np.arange(n) % n_topics
    common = 1 / np.arange(1, n_words + 1)
    rates = (rng.dirichlet(np.full(n_words, 50 / n_words), n_topics) + common / common.sum()) / 2
    lengths = rng.integers(20, 200, n) * (rng.random(n) > 0.005)  # a few are empty
    counts = sparse.csr_array(rng.multinomial(lengths, rates[truth]))
    return TfidfTransformer().fit_transform(counts), truth


def stretched(seed, n=40_000, p=5):
    """Eight groups of unlike sizes, each under a linear map of its own."""
    rng = np.random.default_rng(seed)
    truth = rng.choice(8, n, p=np.arange(1, 9) / 36)
    noise = np.einsum("ij,ijk->ik", rng.normal(size=(n, p)), rng.normal(size=(8, p, p))[truth])
    return rng.normal(0, 12, (8, p))[truth] + noise, truth


def measured(estimator, X, truth):
    """The time of one fit, and its adjusted Rand index."""
    labels, seconds = timed(estimator().fit_predict, X)
    return seconds, adjusted_rand_score(truth, labels)


def compare(name, draw, peer=None):
    """Fit each draw by us and the peer in turn, after a warm-up, and print a row of medians."""
    estimators = [partial(pc.ConvexClustering, progress=False)]
    has_peer = peer is not None and peers.installed(peer.module)
    if has_peer:
        theirs = getattr(importlib.import_module(peer.module), peer.estimator)
        estimators.append(partial(theirs, **peer.options))

    figures = []
    for seed in range(DRAWS + 1):
        X, truth = draw(seed)
        figures.append([measured(estimator, X, truth) for estimator in estimators])
    times, indices = np.array(figures[1:]).transpose(2, 1, 0)  # each is by estimator and draw

    seconds = np.median(times[0])
    index = np.median(indices[0])
    ratio = None
    cells = ["", "", "", ""]
    if has_peer:
        ratio = np.median(times[0] / times[1])
        their_figures = [f"{np.median(times[1]):.3g} s", f"{np.median(indices[1]):.3f}"]
        cells = [peer.module, *their_figures, f"{ratio:.2f}"]
    row(name, f"{seconds:.3g} s", f"{index:.3f}", *cells)
    return Comparison(seconds, index, ratio)


def main():
    """Print the table, and return the verdicts."""
    table_header("Input", "proxcert", "Index", "Peer", "Time", "Index", "Our time over the peer's")
    with_targets = [  # each has the most for our time over the peer's
        ("Half-moons, 100,000 × 2", partial(moons, n=100_000), FAST_HDBSCAN, 1.5),
        ("Blobs, 30,000 × 10", partial(blobs, n=30_000, p=10, n_groups=12), FAST_HDBSCAN, 2),
        ("Half-moons, 1,000 × 2", partial(moons, n=1000), SCIKIT_LEARN, 5),
        ("Blobs, 1,000 × 10", partial(blobs, n=1000, p=10, n_groups=5), SCIKIT_LEARN, 5),
        ("Digits, 1,000 × 64", partial(digits, n=1000), SCIKIT_LEARN, 5),
    ]
    ratios = [
        (name, compare(name, draw, peer).ratio, target) for name, draw, peer, target in with_targets
    ]
    vectors = compare("Embeddings, 20,000 × 384", embeddings, EVOC)
    ratios.append(("Embeddings", vectors.ratio, 3))
    words = compare("Text, 1,700 × 1,000", partial(text, n=1700, n_words=1000, n_topics=12))

    compare("Stretched groups, 40,000 × 5 (not tuned on)", stretched, FAST_HDBSCAN)
    compare("Stretched groups, 1,000 × 5 (not tuned on)", partial(stretched, n=1000), SCIKIT_LEARN)
    wide_text = partial(text, n=5000, n_words=20_000, n_topics=25)
    compare("Text, 5,000 × 20,000 (not tuned on)", wide_text)

    model = pc.ConvexClustering(progress=False).fit(moons(seed=0, n=50_000)[0])
    size = len(pickle.dumps(model))
    return [
        *(
            report(
                f"{name}, time over the peer's",
                ratio,
                "×",
                at_most=target,
                recorded=RECORDED_MISSES.get(name),
            )
            for name, ratio, target in ratios
            if ratio
        ),
        report("Embeddings, adjusted Rand index", vectors.index, "", at_least=0.97),
        report("Text", words.seconds, " s", at_most=5),
        report("A model of 50,000×2, pickled", size / 1e6, " MB", at_most=10),
    ]


if __name__ == "__main__":
    finish(main())
