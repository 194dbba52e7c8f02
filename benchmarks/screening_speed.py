"""Han and Zhang's Tables 4 and 5: one warm-started ADMM at gap 1e-6, with and without screening."""

import itertools
import sys
from functools import partial

import numpy as np
from common import finish, report, spirals, timed
from sklearn.datasets import make_blobs, make_moons

import proxcert as pc

GRIDS = {"even": np.linspace(1, 0.01, 100), "geometric": np.geomspace(1, 1e-5, 30)}
# The paper's speed-ups for the spanning tree (0), and for its two cyclic graphs.
PAPER = {"half-moons": {0: 5.2, 5: 5.4, 10: 4.6}, "spirals": {0: 4.4, 5: 4.4, 10: 4.0}}
RECORDED = {"half-moons, 5-NN": 5.2}  # the lowest run of one that meets its target only at times
N_DRAWS = 5  # of the half-moons, whose speed-up varies much from draw to draw


def compare(name, problem, grid, repeats, with_paper=True):
    """Print a row of speed-ups over no screening, and return that of ``screening="auto"``."""
    lambdas = pc.fast.lambda_max(problem, progress=False) * GRIDS[grid]
    sides = {
        "none": {"method": "admm", "screening": None},
        "paper": {"method": "admm", "screening": "eater" if problem.graph.is_forest else "cigar"},
        "gap": {"method": "admm", "screening": "gap"},
        "auto": {"method": "admm", "screening": "auto"},
        "method": {"method": "auto"},
    }
    if not with_paper:
        del sides["paper"]
    seconds, paths = {side: [] for side in sides}, {}
    for options in sides.values():
        pc.fast.path(problem, lambdas[:10], progress=False, **options)
    for _ in range(repeats):
        for side, options in sides.items():
            paths[side], spent = timed(pc.fast.path, problem, lambdas, progress=False, **options)
            seconds[side].append(spent)
    speed_up = {side: min(seconds["none"]) / min(times) for side, times in seconds.items()}
    worst = max((path.gaps / path.objectives).max() for path in paths.values())
    if worst > 1e-6:
        sys.exit(f"{name}: a relative gap of {worst:.1e}")

    def cell(side):
        if side not in paths:
            return "–"
        path = paths[side]
        i, j = problem.graph.edges.T
        solved = np.flatnonzero(path.n_iter + path.n_screened)  # elsewhere the start sufficed
        fused = sum(np.sum(path.labels(k)[i] == path.labels(k)[j]) for k in solved)
        rejected = (path.n_screened + path.n_proposed - path.n_restored)[solved].sum() / fused
        return f"{speed_up[side]:.2f} ({rejected:.0%})"

    plain = f"{1000 * min(seconds['none']):.0f} ms, {paths['none'].n_iter.mean():.1f}"
    cells = [name, grid, plain, *map(cell, ("paper", "gap", "auto")), f"{speed_up['method']:.2f}"]
    print("|", " | ".join(cells), "|", flush=True)
    return speed_up["auto"]


def over_draws(n, n_neighbors, repeats):
    """The median speed-up of ``screening="auto"`` on the even grid, over draws of half-moons."""
    speed_ups = []
    for seed in range(N_DRAWS):
        problem = build(make_moons(n, noise=0.1, random_state=seed)[0], n_neighbors)
        lambdas = pc.fast.lambda_max(problem, progress=False) * GRIDS["even"]
        by_admm = partial(pc.fast.path, problem, lambdas, method="admm", progress=False)
        seconds = [
            [timed(by_admm, screening=screening)[1] for screening in (None, "auto")]
            for _ in range(repeats)
        ]
        plain, screened = np.min(seconds, axis=0)
        speed_ups.append(plain / screened)
    return float(np.median(speed_ups))


def build(X, n_neighbors):
    """The default graph with that many neighbours, or the spanning tree for 0."""
    return pc.ClusteringProblem(X, pc.knn_graph(X, n_neighbors) if n_neighbors else pc.mst_graph(X))


if __name__ == "__main__":
    print(
        "| Problem | Grid | No screening: time, steps a λ | Paper's rule | Gap rules | "
        '`screening="auto"` | `method="auto"` |'
    )
    results = []
    for n, grid in itertools.product((10_000, 1000), GRIDS):
        data = {"half-moons": make_moons(n, noise=0.1, random_state=0)[0], "spirals": spirals(n)}
        for shape, targets in PAPER.items():
            for k, target in targets.items():
                name, problem = f"{shape}, {f'{k}-NN' if k else 'tree'}", build(data[shape], k)
                is_target = n > 1000 and grid == "even"
                # Cigar's diagonal takes a solve for each point.
                repeats, with_paper = 5 if is_target or n == 1000 else 1, n == 1000 or not k
                speed_up = compare(f"{name}, n = {n:,}", problem, grid, repeats, with_paper)
                if is_target and shape == "half-moons":
                    speed_up = over_draws(n, k, repeats=3)
                results += [(name, speed_up, target)] * is_target
    for grid in GRIDS:
        blobs = build(make_blobs(3000, 10, random_state=0)[0], 5)
        compare("blobs, 5-NN, n = 3,000, p = 10", blobs, grid, repeats=1, with_paper=False)
    verdicts = [
        report(name, speed_up, "×", at_least=target, recorded=RECORDED.get(name))
        for name, speed_up, target in results
    ]
    finish(verdicts)
