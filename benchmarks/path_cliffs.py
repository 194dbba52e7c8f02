"""Look for cliffs: a draw that is far slower than others, or a looser tolerance that is slower."""

from functools import partial

import numpy as np
from common import finish, report, row, table_header
from path_workloads import LARGE, SMALL, even, geometric, mixture, timed_path, warm_up

SEEDS = range(70, 80)
LOOSER_TOL = 1e-3
WORKLOADS = {
    "half-moons, n = 100,000": partial(geometric, LARGE),
    "even grid, n = 10,000": partial(even, SMALL),
    "mixture": mixture,
}


def search(name, draw):
    """Print a row, and return the figures to report."""
    default = []
    looser = []
    most_sweeps = 0
    for seed in SEEDS:
        problem, lambdas = draw(seed)
        for times, options in ((default, {}), (looser, {"tol": LOOSER_TOL})):
            path, seconds = timed_path(problem, lambdas, **options)
            times.append(seconds)
            most_sweeps = max(most_sweeps, path.n_iter.max())
    slowest = max(default) / np.median(default)
    loosened = np.max(np.divide(looser, default))
    row(name, f"{np.median(default):.2f} s", f"{slowest:.2f}", f"{loosened:.2f}", str(most_sweeps))
    return [
        partial(report, f"{name}, the slowest draw over the median", slowest, "×", at_most=1.5),
        partial(report, f"{name}, a looser tolerance, at worst", loosened, "×", at_most=1),
    ]


if __name__ == "__main__":
    warm_up()
    table_header("Problem", "Median", "Slowest draw", "Looser tolerance", "Most sweeps at one λ")
    figures = [figure for name, draw in WORKLOADS.items() for figure in search(name, draw)]
    finish([figure() for figure in figures])
