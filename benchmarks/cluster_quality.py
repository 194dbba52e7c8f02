"""Adjusted Rand index on Gagolewski's suite, beside Lumbermark, Genie and HDBSCAN."""

import argparse
import importlib
from pathlib import Path

import numpy as np
import peers
from common import finish, report, row
from sklearn import cluster, datasets
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale

import proxcert as pc

GIVEN_K = {"Lumbermark": "lumbermark", "Genie": "genieclust"}


def suite(folder):
    """Each set's name, points and labellings, and whether it was set aside during tuning."""
    files = sorted(folder.glob("*.data.gz"))
    aside = np.random.default_rng(12).permutation(len(files))[: len(files) // 3]
    for place, file in enumerate(files):
        name = file.name.removesuffix(".data.gz")
        labellings = [np.loadtxt(each, int) for each in sorted(folder.glob(f"{name}.labels*.gz"))]
        yield name, np.loadtxt(file, ndmin=2), labellings, place in aside


def tables(folder):
    """Wider tables, all seen during tuning."""
    cells = np.loadtxt(folder / "authors.csv", str, delimiter=",", quotechar='"', comments=None)
    yield "authors", cells[1:, 1:].astype(float), np.unique(cells[1:, 0], return_inverse=True)[1]
    for name, prepare in (("wine", scale), ("breast_cancer", scale), ("digits", np.array)):
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        yield name, prepare(X), y


def hdbscan(X):
    """HDBSCAN, with its noise attached to the nearest cluster, as ours is."""
    labels = cluster.HDBSCAN(15, copy=True).fit_predict(X)
    found = labels >= 0
    return (
        KNeighborsClassifier(1).fit(X[found], labels[found]).predict(X) if found.any() else labels
    )


def scores(X, labellings):
    """Each method's index for the labelling that suits it best. Label 0 is noise."""
    model, free = pc.ConvexClustering(progress=False).fit(X), hdbscan(X)
    methods = {"proxcert, given k": lambda k: model.recut(k, refine=True).labels_}
    for name, module in GIVEN_K.items():
        if peers.installed(module):
            peer = getattr(importlib.import_module(module), name)
            methods[name] = lambda k, peer=peer: peer(k).fit_predict(X)
    methods |= {"proxcert, without k": lambda _: model.labels_, "HDBSCAN": lambda _: free}
    return {
        name: max(adjusted_rand_score(y[y > 0], fit(int(y.max()))[y > 0]) for y in labellings)
        for name, fit in methods.items()
    }


def main(folder):
    """Print the table, and return the verdicts."""
    found, aside = [], []
    for name, X, labellings, is_aside in suite(folder / "suite"):
        found.append(scores(X, labellings))
        aside.append(is_aside)
        if len(found) == 1:
            row("Set", *found[0])
        row(name + "*" * is_aside, *(f"{score:.2f}" for score in found[-1].values()))
    table, aside = np.array([list(each.values()) for each in found]), np.array(aside)
    for name, part in (
        ("All", table),
        ("Set aside (*)", table[aside]),
        ("Tuned on", table[~aside]),
    ):
        row(f"{name}, {len(part)} sets", *(f"{score:.3f}" for score in part.mean(axis=0)))
    wide = {name: scores(X, [y + 1]) for name, X, y in tables(folder / "clustering")}
    for name, each in wide.items():
        row(name, *(f"{score:.2f}" for score in each.values()))

    means = dict(zip(found[0], table.mean(axis=0), strict=True))
    ours = [name for name in means if name.startswith("proxcert")]
    return [
        report("Mean, given k", means[ours[0]], "", at_least=0.82),
        report("Mean, without k", means[ours[1]], "", at_least=0.77, recorded=0.764),
        report("Authors", min(wide["authors"][name] for name in ours), "", at_least=0.95),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="with suite/ and clustering/")
    finish(main(parser.parse_args().folder))
