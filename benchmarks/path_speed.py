"""Paths, certified and not, against CCMM at its defaults; and how they grow with n."""

import argparse
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import peers
from common import finish, half_moons, on_one_thread, report, row, timed, whole_range, worst_error
from sklearn.datasets import load_digits, make_blobs

import proxcert as pc

# The figures whose targets are not yet met, as in docs/benchmarks.md.
RECORDED = {
    "half-moons, n = 10,000, even grid: certified speed-up": 0.46,
    "half-moons, n = 100,000: certified speed-up": 2.5,
    "half-moons, n = 100,000, even grid: certified speed-up": 0.33,
    "digits, 15-NN: certified speed-up": 1.6,
    "Gaussian mixture, 15-NN: certified speed-up": 1.4,
}


def compare(name, problem, lambdas, repeats, targets):
    """Print a row, with each side's best time. Return the certified time, and figures to report."""
    ours = partial(timed, pc.fast.path, problem, lambdas, progress=False)
    sides = {
        "certified": ours,
        "certified, one": partial(on_one_thread, ours),
        "merging": partial(ours, certify=False),
        "merging, one": partial(on_one_thread, ours, certify=False),
    }
    if peers.installed("ccmmpy"):
        sides["CCMM"] = partial(peers.ccmm, problem, lambdas)
    results, seconds = {}, dict.fromkeys(sides, np.inf)
    for _ in range(repeats):
        for side, run in sides.items():
            results[side], spent = run()
            seconds[side] = min(seconds[side], spent)

    gap = results["certified"].relative_gaps.max()
    lower = results["certified"].objectives - results["certified"].gaps
    error = worst_error(results["merging"].objectives, lower)
    cells = [name]
    for side, accuracy in (("certified", gap), ("merging", error)):
        cells += [f"{seconds[side]:.3g} ({seconds[side + ', one']:.3g})", f"{accuracy:.1e}"]
    figures = [partial(report, f"{name}: worst gap", gap, "", at_most=1e-6)]
    if "CCMM" in sides:
        theirs = worst_error(results["CCMM"], lower)
        cells += [f"{seconds['CCMM']:.3g}", f"{theirs:.1e}"]
        for side, target in targets.items():
            label, speed_up = f"{name}: {side} speed-up", seconds["CCMM"] / seconds[side]
            recorded = RECORDED.get(label)
            figures += [partial(report, label, speed_up, "×", at_least=target, recorded=recorded)]
        if "merging" in targets:
            figures += [partial(report, f"{name}: error ratio", error / theirs, "", at_most=1)]
    row(*cells)
    return seconds["certified"], figures


def between_levels(problem, lambdas):
    """Print the share of λ that take a full solve, and the time of `at` beside that of `solve`."""
    path = pc.fast.path(problem, lambdas, progress=False)
    lams = np.random.default_rng(0).uniform(0, lambdas[path.n_clusters > 1].max(), 21)
    at = np.median([timed(path.at, lam)[1] for lam in lams])
    solve = np.median([timed(pc.fast.solve, problem, lam, progress=False)[1] for lam in lams[:5]])
    counts = f"{np.count_nonzero(path.n_iter)} of {np.count_nonzero(path.n_clusters > 1)} λ"
    print(f"Full solves: {counts}. Medians: at {1000 * at:.0f} ms, solve {1000 * solve:.0f} ms")


def peak_megabytes(problem, lambdas):
    """The most that a path allocates at a time."""
    tracemalloc.start()
    pc.fast.path(problem, lambdas, progress=False)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def tables(folder):
    """Data in more dimensions, or with clusters of very different sizes."""
    yield "digits", load_digits().data
    if folder:
        yield "unbalance", np.loadtxt(folder / "unbalance.csv", delimiter=",", skiprows=1)[:, 1:]
    yield "Gaussian mixture", make_blobs(20_000, 10, centers=10, random_state=0)[0]


def main(folder):
    """Run every row, and return the verdicts."""
    wide = load_digits().data
    ten = make_blobs(3000, 10, random_state=1)[0]
    for warm_up in (
        half_moons(20_000),
        *(pc.ClusteringProblem(X, pc.knn_graph(X)) for X in (wide, ten)),
    ):
        pc.fast.path(warm_up, whole_range(warm_up), progress=False)
    row("Problem", "Certified (one thread)", "Gap", "Merging", "Error", "CCMM", "Error")
    figures, growth, targets = [], [], {"certified": 5, "merging": 3}
    for n, repeats in ((10_000, 3), (100_000, 1)):
        problem, grid, name = half_moons(n), np.geomspace(1e-3, n, 100), f"half-moons, n = {n:,}"
        seconds, found = compare(name, problem, grid, repeats, targets)
        growth.append((seconds, peak_megabytes(problem, grid)))
        grid = np.linspace(0, 110, 551)
        even = targets | {"certified": 1}
        figures += found + compare(f"{name}, even grid", problem, grid, repeats, even)[1]
    for name, X in tables(folder):
        for k in (5, 15):
            problem, repeats = pc.ClusteringProblem(X, pc.knn_graph(X, k)), 1 + 2 * (len(X) < 1e4)
            grid, target = whole_range(problem), 2 if k == 15 and X.shape[1] > 2 else 1
            figures += compare(f"{name}, {k}-NN", problem, grid, repeats, {"certified": target})[1]

    between_levels(half_moons(10_000), np.linspace(0, 110, 551))
    (small_time, small_peak), (large_time, large_peak) = growth
    print(f"Peak allocation: {small_peak:.0f} MB and {large_peak:.0f} MB")
    time_growth = large_time / small_time
    return [
        *(figure() for figure in figures),
        report("Time for ten times the points", time_growth, "×", at_most=13, recorded=23),
        report("Memory for ten times the points", large_peak / small_peak, "×", at_most=12),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="holds unbalance.csv")
    finish(main(parser.parse_args().folder))
