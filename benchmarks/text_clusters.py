"""How much the default clusters of TF-IDF rows say of their tags, beside Leiden's."""

import argparse
import sys
from pathlib import Path

import numpy as np
import peers
from common import finish, report, row, timed
from sklearn import metrics
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.neighbors import kneighbors_graph

import proxcert as pc

ROWS = 1000


def leiden(X):
    """Modularity on the union of 15 cosine neighbours."""
    import igraph
    import leidenalg

    near = kneighbors_graph(X, 15, metric="cosine")
    graph = igraph.Graph(X.shape[0], pc.Graph.from_sparse(near + near.T).edges.tolist())
    return leidenalg.find_partition(graph, leidenalg.ModularityVertexPartition, seed=0).membership


def information(tags, labels):
    """Mutual information summed over the tags, less that of shuffled labels, in nats."""
    shuffles = [np.random.default_rng(seed).permutation(labels) for seed in range(5)]
    found = [
        sum(metrics.mutual_info_score(y, each) for y in tags.T) for each in (labels, *shuffles)
    ]
    return found[0] - np.mean(found[1:])


def compare(file):
    """Print a row for each method, and return the verdict."""
    data = pc.pml.read_multilabel(file)
    rows = np.sort(np.random.default_rng(0).permutation(len(data.labels))[:ROWS])
    X, tags = TfidfTransformer().fit_transform(data.X[rows]), data.labels[rows]
    sets, found = np.unique(tags, axis=0, return_inverse=True)[1].ravel(), []
    ours = pc.ConvexClustering(metric="cosine", progress=False).fit_predict
    for name, method in (("proxcert", ours), ("Leiden", leiden)):
        labels, seconds = timed(method, X)
        found.append(information(tags, labels))
        shares = (metrics.normalized_mutual_info_score, metrics.adjusted_mutual_info_score)
        figures = [
            f"{value:.3f}" for value in (found[-1], *(each(sets, labels) for each in shares))
        ]
        row(file.stem, name, str(max(labels) + 1), *figures, f"{seconds:.1f} s")
    name = f"{file.stem}: information over Leiden's"
    return report(name, found[0] / found[1], "×", at_least=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+", help="ARFF files of words and tags")
    files = parser.parse_args().files
    if not peers.installed("leidenalg"):
        print("leidenalg is not installed")
        sys.exit()
    row("Text", "Method", "Clusters", "Information", "NMI", "AMI", "Time")
    finish([compare(file) for file in files])
