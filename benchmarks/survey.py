"""Every public solver, estimator, check, plot and command, small and large, beside a peer.

A case takes a size and a generator. It returns our call, and the peer's if there is one. A call
that returns a float is charged that many seconds. Only the lasso's input was tuned on.
"""

import argparse
import io
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import cvxpy as cp
import formulation_speed as models
import matplotlib.pyplot as plt
import numpy as np
import peers
from common import row, timed
from scipy import io as matlab
from scipy import sparse
from scipy.cluster import hierarchy
from sklearn import cluster, datasets, linear_model, neighbors
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel

import proxcert as pc
from proxcert import check, fast, formulations, reference

CASES = {}


def case(name, peer, *sizes):
    """Register a case under its name, with its peer's name and its two sizes."""

    def register(function):
        CASES[name] = function, peer, sizes
        return function

    return register


def groups(n, p, rng):
    """Seven groups of unlike sizes and spreads."""
    which = rng.choice(7, n, p=np.arange(1, 8) / 28)
    return rng.normal(0, 5, (7, p))[which] + rng.normal(size=(n, p)) * (0.6 + which[:, None] / 8)


def middle(problem):
    """The λ of a default path at which half the groups that will vanish have."""
    path = fast.path(problem, tol=1e-3, progress=False)
    if isinstance(problem, pc.ClusteringProblem):
        return path.lambdas[np.argmax(path.n_clusters <= path.n_clusters[0] / 2)]
    sizes = [problem._penalty(path.centroids(i)) for i in range(len(path))]
    return path.lambdas[np.argmax(np.array(sizes) <= sizes[0] / 4)]


def against_clarabel(build, size, rng):
    """One λ, on a problem that has not been solved before."""
    problem = build(size, rng)
    lam, general = middle(problem), problem
    if isinstance(problem, pc.ClusteringProblem):
        general = formulations.clustering(problem)
        problem = pc.ClusteringProblem(problem.X, problem.graph, problem.norm)
    ours = partial(fast.solve, problem, lam, progress=False)
    return ours, lambda: models.clarabel(general, lam)[1]


def clustering(norm, tree, n, rng):
    """In five columns."""
    X = groups(n, 5, rng)
    return pc.ClusteringProblem(X, pc.mst_graph(X) if tree else pc.knn_graph(X), norm)


def gapped(n, rng):
    """A tenth of the cells are missing."""
    X = groups(n, 5, rng)
    return formulations.clustering_with_missing(np.where(rng.random(X.shape) < 0.1, np.nan, X))


def board(n, _):
    """Half as many columns as rows."""
    return datasets.make_checkerboard((n, n // 2), (4, 3), noise=15, random_state=2)[0]


def on_a_graph(n, rng):
    """A smooth signal on points in the plane."""
    places = rng.random((n, 2))
    signal = np.abs(places @ [3, 1] - 2) + rng.normal(0, 0.2, n)
    return formulations.trend_filtering(signal, pc.knn_graph(places))


SOLVES = {
    **{
        f"clustering, q = {name}{', tree' * tree}": (partial(clustering, q, tree), 100, 3000)
        for name, q in (("1", 1), ("2", 2), ("∞", np.inf))
        for tree in (False, True)
    },
    "missing cells": (gapped, 100, 3000),
    "sparse clustering": (
        lambda n, rng: formulations.sparse_clustering(groups(n, 8, rng)),
        60,
        600,
    ),
    "biclustering": (lambda n, rng: formulations.biclustering(board(n, rng)), 16, 70),
    "absolute loss": (
        lambda n, rng: formulations.clustering_with_missing(groups(n, 5, rng), loss="absolute"),
        100,
        2000,
    ),
    "graph trend filtering": (on_a_graph, 300, 10_000),
}
for name, (build, *sizes) in SOLVES.items():
    case(f"solve: {name}", "Clarabel", *sizes)(partial(against_clarabel, build))


def whole_call(function, *arguments, **options):
    """A call that is charged for all its time, whatever it returns."""

    def call():
        function(*arguments, **options)

    return call


@case("lambda_max", "reference", 100, 3000)
def _(n, rng):
    problem = clustering(2, False, n, rng)
    return whole_call(fast.lambda_max, problem, 1e-6), whole_call(reference.lambda_max, problem)


@case("screen", None, 100, 30_000)
def _(n, rng):
    lam = middle(problem := clustering(2, False, n, rng))
    return partial(fast.screen, problem, 3 * lam, fast.solve(problem, 3 * lam)), None


@case("prove_partition", None, 100, 10_000)
def _(n, rng):
    lam = middle(problem := clustering(2, False, n, rng))
    return partial(fast.prove_partition, problem, fast.solve(problem, 3 * lam)), None


@case("kernel_prox", "reference", 20, 100)
def _(n, rng):
    arguments = pc.Kernel(rbf_kernel(groups(n, 5, rng) / 3)), rng.normal(size=(n, n)), 1.0
    return partial(fast.kernel_prox, *arguments), whole_call(reference.kernel_prox, *arguments)


@case("kernel_low_rank", "reference", 8, 24)
def _(n, rng):
    K = pc.Kernel(rbf_kernel(groups(n, 5, rng) / 3))
    return partial(fast.kernel_low_rank, K, 0.8), whole_call(reference.kernel_low_rank, K, 0.8)


@case("denoise", "reference", 50, 2000)
def _(n, rng):
    graphs = pc.knn_graph(groups(n, 5, rng)), pc.knn_graph(rng.normal(size=(8, 3)), 2)
    problem = pc.DenoisingProblem(rng.random((n, 8)), rng.random((n, 8)) < 0.5, *graphs)
    return partial(fast.denoise, problem), whole_call(reference.denoise, problem)


@case("knn_graph", "kneighbors_graph", 500, 100_000)
def _(n, rng):
    X = groups(n, 8, rng)
    return partial(pc.knn_graph, X, 10), whole_call(neighbors.kneighbors_graph, X, 10, n_jobs=-1)


@case("mst_graph", "SciPy's single linkage", 500, 20_000)
def _(n, rng):
    X = groups(n, 8, rng)
    return partial(pc.mst_graph, X), whole_call(hierarchy.single, X)


@case("ConvexClustering", "fast_hdbscan", 300, 50_000)
def _(n, rng):
    X = groups(n, 6, rng)
    ours = partial(pc.ConvexClustering(progress=False).fit, X)
    if not peers.installed("fast_hdbscan"):
        return ours, None
    from fast_hdbscan import HDBSCAN

    return ours, whole_call(HDBSCAN().fit, X)


@case("ConvexBiclustering", "SpectralBiclustering", 60, 400)
def _(n, rng):
    X, peer = board(n, rng), cluster.SpectralBiclustering((4, 3), random_state=0)
    return partial(pc.ConvexBiclustering((4, 3), progress=False).fit, X), whole_call(peer.fit, X)


def sparse_regression(n, rng):
    """Four times as many correlated features as rows, of which a twentieth count."""
    Z = rng.normal(size=(n, 4 * n + 1))
    Z = Z[:, 1:] + Z[:, :-1] / 2
    return Z, Z[:, ::20] @ rng.normal(size=n // 5) + rng.normal(size=n)


@case("GeneralizedLasso", "Lasso", 50, 1000)
def _(n, rng):
    Z, y = sparse_regression(n, rng)
    lam = np.abs(Z.T @ (y - y.mean())).max() / 30
    model = pc.GeneralizedLasso(lam, progress=False)
    tol = 1e-6 * model.fit(Z, y).solution_.objective / (n * y.var())  # the same absolute gap
    peer = linear_model.Lasso(lam / n, tol=tol, max_iter=10**6)
    return partial(model.fit, Z, y), whole_call(peer.fit, Z, y)


@case("GeneralizedLassoCV", "LassoCV", 50, 200)
def _(n, rng):
    Z, y = sparse_regression(n, rng)
    lambdas = np.abs(Z.T @ (y - y.mean())).max() * np.geomspace(1e-3, 1, 25)
    tol = 1e-6 * pc.GeneralizedLasso(lambdas[0]).fit(Z, y).solution_.objective / (n * y.var())
    peer = linear_model.LassoCV(alphas=lambdas / n, tol=tol, max_iter=10**6)
    ours = pc.GeneralizedLassoCV(lambdas, progress=False)
    return partial(ours.fit, Z, y), whole_call(peer.fit, Z, y)


@case("cross_validate", None, 100, 2000)
def _(n, rng):
    def build(X):
        return pc.ClusteringProblem(X, pc.knn_graph(X))

    return partial(pc.cross_validate, build(groups(n, 5, rng)), rebuild=build), None


def tagged(n):
    """Features, and candidates for eight labels."""
    X, truth = datasets.make_multilabel_classification(n, n_classes=8, length=200, random_state=3)
    return X, pc.pml.add_false_candidates(truth, n_false=2, seed=0)


@case("PartialMultiLabelClassifier", "KernelRidge, untuned", 200, 5000)
def _(n, _rng):
    X, Y = tagged(n)
    ours = pc.PartialMultiLabelClassifier()
    return partial(ours.fit, X, Y), whole_call(KernelRidge(kernel="rbf").fit, X, Y)


@case("pml.audit", None, 200, 5000)
def _(n, _rng):
    return partial(pc.pml.audit, *tagged(n)), None


def chain_and_its_dual(rng):
    """Total variation of a short series."""
    x, lam = rng.normal(size=rng.integers(3, 7)), rng.uniform(0.1, 1)
    D, a, f = np.diff(np.eye(len(x)), axis=0), cp.Variable(len(x)), cp.Variable(len(x) - 1)
    primal = cp.Minimize(cp.sum_squares(a - x) / 2 + lam * cp.norm1(D @ a))
    dual = cp.Maximize(x @ D.T @ f - cp.sum_squares(D.T @ f) / 2)
    return cp.Problem(primal), cp.Problem(dual, [cp.abs(f) <= lam])


CHECKS = {
    "prox": partial(check.prox, lambda v, t: v - np.clip(v, -t, t), cp.norm1, 5),
    "conjugate": partial(check.conjugate, pc.losses.Huber(0.7)),
    "dual": partial(check.dual, chain_and_its_dual),
    "solver": partial(check.solver, fast.solve),
    "screening": partial(check.screening, fast.screen),
}
for name, call in CHECKS.items():
    case(f"check.{name}", None, 10, 100)(
        lambda n, _, call=call: (partial(call, n_instances=n), None)
    )


@case("reference.dualize", None, 30, 3000)
def _(n, rng):
    return partial(
        reference.dualize, reference.cgcc_primal(clustering(2, False, n, rng), 1).problem
    ), None


def saved(draw, *arguments, **options):
    """Draw, and render to a PNG."""
    draw(*arguments, **options)
    plt.savefig(io.BytesIO(), format="png")
    plt.close("all")


def picture(name, n, rng):
    """Of a result that is already there."""
    if name == "biclusters":
        sources = [pc.ConvexBiclustering(progress=False).fit(board(n // 50 + 20, rng))]
    elif name == "confidences":
        sources = [pc.PartialMultiLabelClassifier().fit(*tagged(n // 4))]
    elif name in ("clustermap", "clusterpath", "dendrogram"):
        sources = [pc.ConvexClustering(progress=False).fit(groups(n, 5, rng))]
    else:
        problem = clustering(2, False, n, rng)
        solution = fast.solve(problem, 10.0)
        sources = {"gap": [solution], "graph": [problem, solution]}.get(name)
        sources = sources or [fast.path(problem, screening="gap")]
    return partial(saved, getattr(pc.plot, name), *sources), None


def stored(model):
    """Save, and load."""
    with tempfile.TemporaryDirectory() as folder:
        pc.save(model, Path(folder, "model"))
        pc.load(Path(folder, "model"))


def result(call, n, rng):
    """Of a clustering that is already there."""
    return partial(call, pc.ConvexClustering(progress=False).fit(groups(n, 5, rng))), None


for name in sorted({*pc.plot.__all__} - {"Report", "report"}):
    case(f"plot.{name}", None, 200, 10_000)(partial(picture, name))
RESULTS = {"plot.report": pc.plot.report, "explain": pc.ConvexClustering.explain}
for name, call in (RESULTS | {"save and load": stored}).items():
    case(name, None, 200, 10_000)(partial(result, call))


def command(name, n, rng):
    """In a process of its own, with kernels compiled."""

    def run():
        with tempfile.TemporaryDirectory() as folder:
            np.savetxt(Path(folder, "in.csv"), table, delimiter=",")
            matlab.savemat(Path(folder, "in.mat"), {"X": sparse.csc_array(X), "Y": 1 * Y})
            file = "in.csv" if name == "cluster" else "in.mat"
            program = [Path(sys.executable).with_name("proxcert"), name, file, "-o", "out.csv"]
            return timed(subprocess.run, program, cwd=folder, check=True, capture_output=True)[1]

    table, (X, Y) = groups(n, 6, rng), tagged(n // 10 + 50)
    return run, None


for name in ("cluster", "pml"):
    case(f"proxcert {name}", None, 500, 50_000)(partial(command, name))


def seconds(call, repeats):
    """The least time of so many runs, or what the call says that it took."""
    runs = [timed(call) for _ in range(repeats)]
    return min(result if type(result) is float else spent for result, spent in runs)


def shown(time):
    """With a unit."""
    return f"{1000 * time:.2g} ms" if time < 0.0995 else f"{time:.2g} s"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="run the cases whose name holds this")
    options = parser.parse_args()
    plt.switch_backend("agg")
    row("Call", "Peer", "Small", "Ours", "Speed-up", "Large", "Ours", "Speed-up")
    for name, (function, peer, sizes) in CASES.items():
        if options.only not in name:
            continue
        cells = []
        for size, repeats in zip(sizes, (3, 2), strict=True):
            ours, theirs = function(size, np.random.default_rng(7))
            time = seconds(ours, repeats)  # the first run is the warm-up
            ratio = theirs and seconds(theirs, 2 * repeats - 3) / time
            cells += [f"{size:,}", shown(time), f"{float(f'{ratio:.2g}'):,g}×" if ratio else ""]
        row(name, peer or "", *cells)
