"""Paths against CCMM at its defaults, as medians of five draws; and how they grow with n."""

import tracemalloc
from collections import defaultdict
from functools import partial

import numpy as np
import peers
from common import finish, report, row, table_header, timed, worst_error
from path_workloads import LARGE, SMALL, digits, even, geometric, mixture, timed_path, warm_up

import proxcert as pc

SEEDS = range(11, 16)  # none of these draws was tuned on

# Each workload, with the least speed-up over CCMM that we want of each side.
WORKLOADS = {
    "half-moons, n = 10,000": (partial(geometric, SMALL), {"1e-6": 6, "uncertified": 3}),
    "half-moons, n = 100,000": (
        partial(geometric, LARGE),
        {"1e-6": 6, "1e-4": 10, "uncertified": 3},
    ),
    "even grid, n = 10,000": (partial(even, SMALL), {"1e-6": 1, "uncertified": 3}),
    "even grid, n = 100,000": (partial(even, LARGE), {"1e-6": 1, "1e-4": 2, "uncertified": 3}),
    "mixture": (mixture, {"1e-6": 2}),
    "digits": (digits, {"1e-6": 2}),
}
SIDES = ("1e-6", "1e-4", "at CCMM's error", "uncertified")

# The figures whose targets are not yet met, as in docs/benchmarks.md.
RECORDED = {
    "half-moons, n = 10,000, 1e-6": 5.9,
    "half-moons, n = 100,000, 1e-6": 5.0,
    "half-moons, n = 100,000, 1e-4": 7.7,
    "even grid, n = 10,000, 1e-6": 0.69,
    "even grid, n = 10,000, uncertified": 2.0,
    "even grid, n = 100,000, 1e-6": 0.65,
    "even grid, n = 100,000, 1e-4": 1.3,
    "mixture, 1e-6": 1.9,
    "digits, 1e-6": 1.8,
    "Time for ten times the points": 14.4,
}


def one_draw(problem, lambdas):
    """The time of each side, and the error of those that have no gap."""
    certified, seconds = timed_path(problem, lambdas)
    lower_bounds = certified.objectives - certified.gaps
    figures = {"1e-6": seconds, "1e-4": timed_path(problem, lambdas, tol=1e-4)[1]}
    uncertified, figures["uncertified"] = timed_path(problem, lambdas, certify=False)
    figures["our error"] = worst_error(uncertified.objectives, lower_bounds)
    if peers.installed("ccmmpy"):
        objectives, figures["CCMM"] = peers.ccmm(problem, lambdas)
        their_error = worst_error(objectives, lower_bounds)
        figures["their error"] = their_error
        figures["at CCMM's error"] = timed_path(problem, lambdas, tol=their_error)[1]
    return figures


def compare(name, draw, targets):
    """Print a row. Return the median certified time, and the figures to report."""
    draws = defaultdict(list)
    for seed in SEEDS:
        for figure, value in one_draw(*draw(seed)).items():
            draws[figure].append(value)
    medians = {figure: np.median(values) for figure, values in draws.items()}
    if "CCMM" not in draws:
        times = [f"{medians[side]:.3g} s" if side in medians else "" for side in SIDES]
        row(name, "", "", *times, f"{medians['our error']:.1e}")
        return medians["1e-6"], []

    speed_ups = {side: np.median(np.divide(draws["CCMM"], draws[side])) for side in SIDES}
    times = [f"{medians[side]:.3g} s, {speed_ups[side]:.2g}×" for side in SIDES]
    theirs = [f"{medians['CCMM']:.3g} s", f"{medians['their error']:.1e}"]
    row(name, *theirs, *times, f"{medians['our error']:.1e}")
    figures = []
    for side, target in targets.items():
        label = f"{name}, {side}"
        recorded = RECORDED.get(label)
        figures.append(
            partial(report, label, speed_ups[side], "×", at_least=target, recorded=recorded)
        )
    if "uncertified" in targets:
        error_ratio = medians["our error"] / medians["their error"]
        figures.append(partial(report, f"{name}, error ratio", error_ratio, "", at_most=1))
    return medians["1e-6"], figures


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


def main():
    """Run every row, and return the verdicts."""
    warm_up()
    table_header("Problem", "CCMM", "Its error", *SIDES, "Its error")
    figures = []
    seconds = {}
    for name, (draw, targets) in WORKLOADS.items():
        seconds[name], found = compare(name, draw, targets)
        figures += found

    between_levels(*even(SMALL, SEEDS[0]))
    small_peak = peak_megabytes(*geometric(SMALL, SEEDS[0]))
    large_peak = peak_megabytes(*geometric(LARGE, SEEDS[0]))
    print(f"Peak allocation: {small_peak:.0f} MB and {large_peak:.0f} MB")
    growth = seconds["half-moons, n = 100,000"] / seconds["half-moons, n = 10,000"]
    label = "Time for ten times the points"
    return [
        *(figure() for figure in figures),
        report(label, growth, "×", at_most=13, recorded=RECORDED.get(label)),
        report("Memory for ten times the points", large_peak / small_peak, "×", at_most=12),
    ]


if __name__ == "__main__":
    finish(main())
