"""The structured routes, beside plain clustering or a peer, and at ten times the size.

Every time is of a whole call on a problem that has not been solved before, the best of a few.
"""

import argparse
import pickle
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import formulation_speed as models
import numpy as np
import peers
from common import finish, report, row, timed
from sklearn.datasets import make_blobs

import proxcert as pc
from proxcert import formulations

TOL = 1e-6
RECORDED = {
    "q = ∞: time ratio": 23.5,
    "Poisson loss: time ratio": 7.95,
    "missing cells: time ratio": 5.3,
    "biclustering: time ratio": 5.4,
    "image: growth in time": 23.9,
    "cubic at random times: growth in time": 18.7,
}


def blobs(scale=1):
    """2,000 × 10, in five groups."""
    return make_blobs(round(2000 * scale), 10, centers=5, random_state=1)[0]


def holed(scale=1):
    """With a twentieth of the cells missing."""
    X = blobs(scale)
    return np.where(np.random.default_rng(1).random(X.shape) < 0.05, np.nan, X)


def counts(scale=1):
    """Counts whose log-rates are a fifth of the blobs."""
    return np.random.default_rng(1).poisson(np.exp(blobs(scale) / 5 + 1))


def expression(scale=1):
    """440 × 350: five kinds of sample and twelve modules of genes, under uneven noise."""
    rng, (n, p) = np.random.default_rng(1), (round(each * scale**0.5) for each in (440, 350))
    blocks = rng.normal(0, 1.5, (5, 12))[rng.integers(5, size=n)][:, rng.integers(12, size=p)]
    factors = rng.normal(size=(n, 6)) @ rng.normal(0, 0.4, (6, p))
    return blocks + factors + rng.normal(size=(n, p)) * rng.uniform(0.5, 1.5, p)


def image(side):
    """A disc and a band, of heights 1 and ½, under noise of 0.3."""
    i, j = np.mgrid[: (side := round(side)), :side] / side
    clean = ((i - 0.55) ** 2 + (j - 0.35) ** 2 < 0.07) + (abs(j - 0.8) < 0.08) / 2
    return clean + np.random.default_rng(1).normal(0, 0.3, i.shape)


def zigzag(scale=1):
    """100,000 points with nine kinks, under noise of 0.1."""
    t = np.linspace(0, 10, round(100_000 * scale))
    return np.abs(t % 2 - 1) + np.random.default_rng(1).normal(0, 0.1, len(t))


def uneven_cubic(scale=1):
    """A cubic trend at 100,000 random times, where the gap is all rounding."""
    t = np.random.default_rng(1).uniform(size=round(100_000 * scale))
    y = np.sin(8 * t) + np.random.default_rng(2).normal(0, 0.1, len(t))
    problem = formulations.trend_filtering_1d(y, t, order=3)

    def run():
        with warnings.catch_warnings(action="ignore", category=pc.RoundingWarning):
            solution = pc.fast.solve(problem, 1e-3, progress=False)
        assert solution.status in ("solved", "rounding")
        return solution

    return run


def regression(scale=1):
    """A design of 500 × 5,000, with four runs of coefficients that are not zero."""
    rng, runs = np.random.default_rng(1), np.zeros(50)
    runs[[7, 8, 25, 41]] = 1, -1, 2, 0.5
    Z = rng.normal(size=(round(500 * scale**0.5), 50 * round(100 * scale**0.5)))
    return Z, Z @ runs.repeat(Z.shape[1] // 50) + rng.normal(size=len(Z))


def plain(X, norm=2):
    """On the default graph."""
    return pc.ClusteringProblem(X, pc.knn_graph(X), norm)


def path_of(problem, lambdas=None):
    """The call, which checks that every level converges."""

    def run():
        path = pc.fast.path(problem, lambdas, progress=False)
        assert path.converged.all()
        return path

    return run


def solve_of(problem, lam, tol=TOL):
    """Likewise, at one λ."""

    def run():
        solution = pc.fast.solve(problem, lam, tol, progress=False)
        assert solution.converged
        return solution

    return run


def fit_of(model, X):
    """Likewise, for an estimator."""

    def run():
        assert model.set_params(progress=False).fit(X).path_.converged.all()
        return model

    return run


def fused_path(scale=1):
    """20 λ, down to a hundredth of λ_max."""
    problem = formulations.fused_lasso(*regression(scale))
    return path_of(problem, pc.fast.lambda_max(problem, 0.01) * np.geomspace(0.01, 1, 20))


def variation(side, isotropic, tol, scale=1):
    """At λ = 0.4."""
    return solve_of(formulations.total_variation(image(side * scale**0.5), isotropic), 0.4, tol)


# Each builds a fresh call, for a size relative to the stated one.
WORK = {
    "biclustering": lambda s=1: fit_of(pc.ConvexBiclustering(), expression(s)),
    "missing cells": lambda s=1: fit_of(
        pc.ConvexClustering(allow_missing=True, certify=True), holed(s)
    ),
    "sparse clustering": lambda s=1: path_of(formulations.sparse_clustering(blobs(s))),
    "Huber loss": lambda s=1: path_of(formulations.robust_clustering(blobs(s))),
    "Poisson loss": lambda s=1: path_of(formulations.poisson_clustering(counts(s))),
    "q = ∞": lambda s=1: path_of(plain(blobs(s), np.inf)),
    "image": partial(variation, 512, False, TOL),
    "isotropic image": partial(variation, 256, True, 1e-4),
    "trend": lambda s=1: solve_of(formulations.trend_filtering_1d(zigzag(s)), 500.0),
    "cubic at random times": uneven_cubic,
    "fused lasso path": fused_path,
}


def best(build, repeats=3):
    """The result and least time of a fresh call; the first is the warm-up."""
    return min((timed(build()) for _ in range(repeats)), key=lambda run: run[1])


def least_time(call, problem, lam, solution, tol, counts):
    """A peer's time at the first of these counts of iterations that comes within ``tol``."""
    for count in counts:
        answer, seconds = timed(call, count)
        if problem.certify(lam, answer.ravel()).objective <= solution.dual_objective * (1 + tol):
            return seconds
    raise AssertionError("the peer did not reach the accuracy")


def peer_seconds(name, ours):
    """What this work is held against; None if that is not installed."""
    if name == "image" and peers.installed("prox_tv"):
        from prox_tv import tv1_2d

        def call(count):
            return tv1_2d(image(512), 0.4, method="kolmogorov", max_iters=count)

        return least_time(call, ours.problem, 0.4, ours, TOL, range(80, 400, 10))
    if name == "isotropic image" and peers.installed("skimage"):
        from skimage.restoration import denoise_tv_chambolle

        def call(count):
            return denoise_tv_chambolle(image(256), weight=0.4, eps=0, max_num_iter=count)

        tight = pc.fast.solve(ours.problem, 0.4)
        return least_time(call, ours.problem, 0.4, tight, 1e-4, range(3000, 20_000, 1000))
    if name == "trend":
        return models.clarabel(ours.problem, 500.0)[1]
    if name == "fused lasso path":  # it takes no warm start, so one λ stands for each
        return len(ours) * models.clarabel(ours.problem, ours.lambdas[10])[1]
    return None


def plain_seconds(name, table):
    """The plainer work that this is held against: mostly certified paths of plain clustering."""
    if name == "biclustering":
        return sum(best(lambda Y=Y: path_of(plain(Y)), 2)[1] for Y in (table, table.T))
    if name == "cubic at random times":
        return best(WORK["trend"])[1]
    if name == "missing cells":
        graph = pc.ConvexClustering().fit(blobs()).graph_
        return best(lambda: path_of(pc.ClusteringProblem(blobs(), graph)))[1]
    return best(lambda: path_of(plain(blobs())))[1]


def peak(build, scale):
    """The most bytes that the call allocates at a time."""
    call = build(scale)
    tracemalloc.start()
    call()
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most


def main(only, file):
    """Print a row for each work, and return the verdicts."""
    table, figures = expression() if file is None else np.load(file), []
    speed_ups = {"image": 2, "isotropic image": 2, "trend": 5, "fused lasso path": 50}

    def figure(name, value, **target):
        figures.append(partial(report, name, value, "×", **target, recorded=RECORDED.get(name)))

    row("Work", "Ours", "Held against", "Ratio", "Ten times the size: time", "memory")
    for name, build in WORK.items():
        if only not in name:
            continue
        ours, seconds = best(
            partial(fit_of, pc.ConvexBiclustering(), table) if name == "biclustering" else build
        )
        if name in speed_ups:
            ratio = (theirs := peer_seconds(name, ours)) and theirs / seconds
            if ratio:
                figure(f"{name}: speed-up", ratio, at_least=speed_ups[name])
        else:
            ratio = seconds / (theirs := plain_seconds(name, table))
            figure(f"{name}: time ratio", ratio, at_most=5)
        if name == "biclustering":
            figure(
                "biclustering: pickle over data", len(pickle.dumps(ours)) / table.nbytes, at_most=50
            )
        small, large = (0.1, 1) if name == "biclustering" else (1, 10)
        growth = best(partial(build, large), 1)[1] / best(partial(build, small), 2)[1]
        memory = peak(build, large) / peak(build, small)
        figure(f"{name}: growth in time", growth, at_most=15)
        figure(f"{name}: growth in memory", memory, at_most=12)
        cells = [f"{theirs:.3g} s", f"{ratio:.3g}"] if ratio else ["", ""]
        row(name, f"{seconds:.3g} s", *cells, f"{growth:.3g}", f"{memory:.3g}")
    return [each() for each in figures]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="run the work whose name holds this")
    parser.add_argument("--table", type=Path, help="an .npy file, in place of the simulated table")
    options = parser.parse_args()
    finish(main(options.only, options.table))
