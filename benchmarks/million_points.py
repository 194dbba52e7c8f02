"""The estimator on a million half-moon points, and on ten times as many."""

import argparse
from concurrent.futures import ProcessPoolExecutor

from common import finish, peak_gigabytes, report, row, timed
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

import proxcert as pc


def measure(n):
    """Print a fit's row, and return its seconds, the process's peak, and the gap at the cut."""
    model = pc.ConvexClustering(n_clusters=2, progress=False)
    model.fit(make_moons(100_000, noise=0.1, random_state=0)[0])
    X, truth = make_moons(n, noise=0.1, random_state=0)
    seconds, peak = timed(model.fit, X)[1], peak_gigabytes()
    gap = model.path_.relative_gaps[model.levels_].max()
    counts = (f"{each:,}" for each in (n, model.graph_.n_edges, len(model.path_)))
    score = adjusted_rand_score(truth, model.labels_)
    row(*counts, f"{seconds:.1f}", f"{peak:.1f}", f"{gap:.0e}", str(model.proved_), f"{score:.3f}")
    return seconds, peak, gap


def main(n):
    """Fit each size in a process of its own, and return the verdicts."""
    row("Points", "Edges", "λ", "Seconds", "Peak, GB", "Gap at the cut", "Proved", "Rand index")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        seconds, peaks, gaps = zip(*pool.map(measure, [n, 10 * n]), strict=True)
    return [
        report("Peak memory of the larger fit", peaks[1], " GB", at_most=12),
        report(
            "Time for ten times the points", seconds[1] / seconds[0], "×", at_most=13, recorded=13.6
        ),
        *(report("Gap at the cut", gap, "", at_most=1e-9) for gap in gaps),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-n", type=int, default=1_000_000, help="the points of the smaller fit")
    finish(main(parser.parse_args().n))
