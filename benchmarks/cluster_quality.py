"""Adjusted Rand index at the defaults, beside k-means, Ward, spectral clustering and HDBSCAN."""

import argparse
import warnings
from pathlib import Path

import numpy as np
from common import finish, report
from sklearn import cluster, datasets
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale

import proxcert as pc


def labelled_sets(folder, bundled):
    """The CSV files whose first column is ``label``, and scikit-learn's own sets."""
    for path in sorted(folder.glob("*.csv")):
        cells = np.loadtxt(path, str, delimiter=",", quotechar='"', comments=None)
        if cells[0, 0] == "label":
            yield path.stem, cells[1:, 1:].astype(float), cells[1:, 0]
    if bundled:
        for name, prepare in (
            ("iris", np.array),
            ("wine", scale),
            ("breast_cancer", scale),
            ("digits", np.array),
        ):
            X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
            yield name, prepare(X), y
        yield "half-moons", *datasets.make_moons(1000, noise=0.1, random_state=0)


def hdbscan(X, min_cluster_size):
    """HDBSCAN, with its noise attached to the nearest cluster, as ours is."""
    labels = cluster.HDBSCAN(min_cluster_size, copy=True).fit_predict(X)
    found = labels >= 0
    return (
        KNeighborsClassifier(1).fit(X[found], labels[found]).predict(X) if found.any() else labels
    )


def spectral(X, k):
    """Spectral clustering on ten neighbours."""
    with warnings.catch_warnings(action="ignore"):  # it objects to a graph with components
        return cluster.SpectralClustering(
            k, affinity="nearest_neighbors", random_state=0
        ).fit_predict(X)


METHODS = {
    "proxcert, given k": lambda X, k: pc.ConvexClustering(k, progress=False).fit_predict(X),
    "k-means": lambda X, k: cluster.KMeans(k, n_init=10, random_state=0).fit_predict(X),
    "Ward": lambda X, k: cluster.AgglomerativeClustering(k).fit_predict(X),
    "spectral": spectral,
    "proxcert, without k": lambda X, k: pc.ConvexClustering(progress=False).fit_predict(X),
    "HDBSCAN": lambda X, k: hdbscan(X, 5),
    "HDBSCAN, size 15": lambda X, k: hdbscan(X, 15),
}


def blob_counts():
    """Whether lone blobs give one cluster, and a small distant one is kept."""
    verdicts = []
    for p in (2, 10):
        tables = [np.random.default_rng(seed).normal(size=(1000, p)) for seed in range(200, 250)]
        ones = np.mean([pc.ConvexClustering().fit(X).n_clusters_ == 1 for X in tables])
        verdicts.append(report(f"One blob, p = {p}: one cluster in", 100 * ones, "%", at_least=90))
        centers = np.eye(p)[[0, 0, 1]] * [[0], [8], [25]]
        tables = [
            datasets.make_blobs([1000, 1000, 20], centers=centers, random_state=seed)[0]
            for seed in range(200, 220)
        ]
        threes = np.mean([pc.ConvexClustering().fit(X).n_clusters_ == 3 for X in tables])
        verdicts.append(
            report(f"1,000 + 1,000 + 20, p = {p}: three in", 100 * threes, "%", at_least=90)
        )
    return verdicts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only-folder", action="store_true", help="other sets, with no targets")
    arguments = parser.parse_args()
    print("| Set |", " | ".join(METHODS), "|")
    scores = []
    for name, X, y in labelled_sets(arguments.folder, not arguments.only_folder):
        scores.append([adjusted_rand_score(y, fit(X, len(set(y)))) for fit in METHODS.values()])
        print(f"| {name} |", " | ".join(f"{score:.2f}" for score in scores[-1]), "|", flush=True)
    means = dict(zip(METHODS, np.mean(scores, axis=0), strict=True))
    print("| **Mean** |", " | ".join(f"{score:.3f}" for score in means.values()), "|")
    if not arguments.only_folder:
        given = report("Mean, given k", means["proxcert, given k"], "", at_least=0.88)
        without = report("Mean, without k", means["proxcert, without k"], "", at_least=0.82)
        finish([given, without, *blob_counts()])
