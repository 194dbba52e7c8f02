"""Draw time against accuracy for proxcert and each installed peer, each at several tolerances."""

import argparse
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import peers
from common import finish, half_moons, noisy_steps, report, row, timed, worst_error

import proxcert as pc

COLORS = {
    "proxcert": "#0072b2",
    "proxcert, certify=False": "#56b4e9",
    "CCMM": "#d55e00",
    "Clarabel": "#009e73",
    "pycut-pursuit": "#cc79a7",
    "prox_tv": "#e69f00",
}
MODULES = {"CCMM": "ccmmpy", "pycut-pursuit": "pycut_pursuit", "prox_tv": "prox_tv"}


def ours(problem, lambdas, **options):
    """Our path, as a peer's run."""
    path, seconds = timed(pc.fast.path, problem, lambdas, progress=False, **options)
    return peers.Run(path.objectives, seconds)


def curves(problem, lambdas, sampled, solvers):
    """For each solver, a (time, error) for each setting. The first setting is its default.

    Clarabel and pycut-pursuit take no warm start, so they are run on the ``sampled`` λ only.
    """
    pc.fast.path(problem, lambdas, progress=False)
    tight = pc.fast.path(problem, lambdas, 1e-10, progress=False)
    lower, points = tight.objectives - tight.gaps, {}
    for name, (solve, settings) in solvers.items():
        if name in MODULES and not peers.installed(MODULES[name]):
            continue
        chosen = sampled if name in ("Clarabel", "pycut-pursuit") else np.arange(len(lambdas))
        for options in settings:
            run = solve(problem, lambdas[chosen], **options)
            seconds = run.seconds * len(lambdas) / len(chosen)
            error = worst_error(run.objectives, lower[chosen])
            row(name, str(options or "defaults"), f"{seconds:.3g} s", f"{error:.1e}")
            points.setdefault(name, []).append((seconds, max(error, 1e-16)))
    return points


def draw(ax, title, points):
    """One line a solver, with a ring on its default."""
    for name, pairs in points.items():
        ax.plot(*np.transpose(sorted(pairs)), "o-", color=COLORS[name], label=name, markersize=4)
        ax.plot(*pairs[0], "o", color=COLORS[name], markersize=11, fillstyle="none")
    ax.set(xscale="log", yscale="log", title=title, xlabel="seconds for all λ (ring: defaults)")
    ax.set_ylabel("worst relative error of the objective")
    ax.grid(alpha=0.3)
    ax.legend(fontsize="small", ncols=3, loc="upper center", bbox_to_anchor=(0.5, -0.15))


def main(picture):
    """Measure, draw, and return the verdict."""
    ccmm_settings = [{}, {"tau": 1e-2, "eps_conv": 1e-4}, {"tau": 1e-4, "eps_conv": 1e-7}]
    solvers = {
        "proxcert": (ours, [{}, {"tol": 1e-3}, {"tol": 1e-5}, {"tol": 1e-8}]),
        "proxcert, certify=False": (
            partial(ours, certify=False),
            [{}, {"tol": 1e-4}, {"tol": 1e-5}],
        ),
        "CCMM": (peers.ccmm, ccmm_settings),
        "Clarabel": (peers.clarabel, [{}, {"tol": 1e-3}]),
        "pycut-pursuit": (peers.cut_pursuit, [{}, {"tol": 1e-5, "rounds": 20}]),
    }
    grid, sampled = np.geomspace(1e-3, 10_000, 100), np.arange(10, 100, 20)
    moons = curves(half_moons(10_000), grid, sampled, solvers)
    solvers = {
        "proxcert": (ours, [{}]),
        "prox_tv": (peers.prox_tv, [{}]),
        "Clarabel": (peers.clarabel, [{}, {"tol": 1e-3}, {"tol": 1e-9}]),
    }  # pycut-pursuit 0.1.4 crashes on a single column
    chain = curves(noisy_steps(50_000), np.geomspace(0.1, 100, 20), np.arange(2, 20, 4), solvers)

    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.8), layout="constrained")
    draw(left, "10,000 half-moon points, q = 2, 100 λ", moons)
    draw(right, "A chain of 50,000 points, q = 1, 20 λ", chain)
    figure.savefig(picture, dpi=100)
    speed_up = moons["Clarabel"][0][0] / moons["proxcert"][0][0]
    return report("Speed-up over Clarabel on half-moons", speed_up, "×", at_least=50)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    default = Path(__file__).parents[1] / "docs/images/time_and_accuracy.png"
    parser.add_argument("picture", type=Path, nargs="?", default=default)
    finish([main(parser.parse_args().picture)])
