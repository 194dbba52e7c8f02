"""Paths, certified and not, against CCMM at its defaults; and how they grow with n."""

import argparse
import sys
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import peers
from common import half_moons, on_one_thread, report, row, timed, whole_range, worst_error
from sklearn.datasets import load_digits, make_blobs

import proxcert as pc


def compare(name, problem, lambdas, repeats, targets):
    """Print a row, with each side's best time. Return the certified time, and figures to report."""
    ours = partial(timed, pc.fast.path, problem, lambdas, progress=False)
    sides = {
        "certified": ours,
        "certified, one": partial(on_one_thread, ours),
        "merging": partial(ours, certify=False),
        "merging, one": partial(on_one_thread, ours, certify=False),
    }
    if "certified" not in targets:  # it then only supplies the bounds
        del sides["certified, one"]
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
        single = f" ({seconds[side + ', one']:.3g})" if side + ", one" in sides else ""
        cells += [f"{seconds[side]:.3g}{single}", f"{accuracy:.1e}"]
    figures = [partial(report, f"{name}: worst gap", gap, "", at_most=1e-6)]
    if "CCMM" in sides:
        theirs = worst_error(results["CCMM"], lower)
        cells += [f"{seconds['CCMM']:.3g}", f"{theirs:.1e}"]
        for side, target in targets.items():
            speed_up = seconds["CCMM"] / seconds[side]
            figures += [partial(report, f"{name}: {side} speed-up", speed_up, "×", at_least=target)]
        if "merging" in targets:
            figures += [partial(report, f"{name}: error ratio", error / theirs, "", at_most=1)]
    row(*cells)
    return seconds["certified"], figures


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
    """Run every row, and return whether each target is met."""
    wide = load_digits().data
    for warm_up in (half_moons(10_000), pc.ClusteringProblem(wide, pc.knn_graph(wide))):
        pc.fast.path(warm_up, whole_range(warm_up), progress=False)
    row("Problem", "Certified (one thread)", "Gap", "Merging", "Error", "CCMM", "Error")
    figures, growth = [], []
    for n, repeats in ((10_000, 3), (100_000, 1)):
        problem, grid, name = half_moons(n), np.geomspace(1e-3, n, 100), f"half-moons, n = {n:,}"
        seconds, found = compare(name, problem, grid, repeats, {"certified": 1, "merging": 3})
        growth.append((seconds, peak_megabytes(problem, grid)))
        grid = np.linspace(0, 110, 551)
        figures += found + compare("the same, even grid", problem, grid, repeats, {"merging": 3})[1]
    for name, X in tables(folder):
        for k in (5, 15):
            problem, repeats = pc.ClusteringProblem(X, pc.knn_graph(X, k)), 1 + 2 * (len(X) < 1e4)
            grid = whole_range(problem)
            figures += compare(f"{name}, {k}-NN", problem, grid, repeats, {"certified": 1})[1]

    (small_time, small_peak), (large_time, large_peak) = growth
    print(f"Peak allocation: {small_peak:.0f} MB and {large_peak:.0f} MB")
    return [
        *(figure() for figure in figures),
        report("Time for ten times the points", large_time / small_time, "×", at_most=15),
        report("Memory for ten times the points", large_peak / small_peak, "×", at_most=12),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="holds unbalance.csv")
    sys.exit(not all(main(parser.parse_args().folder)))
