"""What the benchmarks share."""

import resource
import sys
import time

import numpy as np
from sklearn.datasets import make_moons

import proxcert as pc


def timed(function, *arguments, **options):
    """The result of a call, and its wall time in seconds."""
    start = time.perf_counter()
    result = function(*arguments, **options)
    return result, time.perf_counter() - start


def peak_gigabytes():
    """The most memory that this process has held so far."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak * (1 if sys.platform == "darwin" else 1024) / 1e9


def half_moons(n, n_neighbors=15):
    """The standard problem: the union of nearest neighbours, ``w = exp(−2d²)``, q = 2."""
    X = make_moons(n, noise=0.1, random_state=0)[0]
    graph = pc.knn_graph(X, n_neighbors, weights=lambda d: np.exp(-2 * d**2), connect=False)
    return pc.ClusteringProblem(X, graph)


def report(name, value, unit, *, at_least=None, at_most=None):
    """Print a figure beside its target, and return whether it meets it."""
    met = value >= at_least if at_most is None else value <= at_most
    target = f"at least {at_least}" if at_most is None else f"at most {at_most}"
    shown = f"{value:.3g}" if value < 1000 else f"{value:,.0f}"
    print(f"{name}: {shown}{unit} (target: {target}{unit}) {'met' if met else 'MISSED'}")
    return met


def spirals(n):
    """Two interleaved arms of one and a half turns."""
    rng = np.random.default_rng(0)
    angle = 3 * np.pi * np.sqrt(rng.uniform(0.02, 1, n))
    arm = np.where(np.arange(n) % 2, 1, -1) * angle
    points = np.column_stack([arm * np.cos(angle), arm * np.sin(angle)]) / 5
    return points + rng.normal(0, 0.05, (n, 2))
