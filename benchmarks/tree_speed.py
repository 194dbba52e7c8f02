"""A long chain against prox_tv, and spanning trees against Clarabel."""

from functools import partial

import numpy as np
import peers
from common import finish, noisy_steps, on_one_thread, report, row, timed, whole_range, worst_error
from sklearn.datasets import make_moons

import proxcert as pc

REPEATS = 7
SAMPLED = np.arange(5, 100, 10)  # the λ from which Clarabel's time is estimated


def chain():
    """A million points at q = 1. Each solve gets a new problem, so nothing is cached."""
    row("λ", "proxcert (one thread), ms", "Gap", "prox_tv, ms", "Error")
    problem, figures = noisy_steps(1_000_000), []
    for lam in (0.1, 3.0, 100.0):
        times = []
        for _ in range(REPEATS + 1):
            solution, usual = timed(pc.fast.solve, noisy_steps(1_000_000), lam, 1e-10)
            _, single = on_one_thread(timed, pc.fast.solve, noisy_steps(1_000_000), lam, 1e-10)
            peer = peers.prox_tv(problem, [lam]) if peers.installed("prox_tv") else None
            times.append((usual, single, peer.seconds if peer else np.nan))
        usual, single, theirs = 1000 * np.median(times[1:], axis=0)
        cells = [f"{lam:g}", f"{usual:.0f} ({single:.0f})", f"{solution.relative_gap:.0e}"]
        name = f"Chain, λ = {lam:g}"
        figures += [partial(report, f"{name}: gap", solution.relative_gap, "", at_most=1e-10)]
        if peer:
            cells += [f"{theirs:.0f}", f"{peer.objectives[0] / solution.dual_objective - 1:.0e}"]
            figures += [partial(report, f"{name}: over prox_tv", usual / theirs, "×", at_most=5)]
        row(*cells)
    return figures


def spanning_trees():
    """10,000 half-moon points, and 100 λ."""
    row("q", "proxcert (one thread), s", "Gap", "Clarabel, s", "Error")
    X, figures = make_moons(10_000, noise=0.1, random_state=0)[0], []
    for norm in (1, 2, np.inf):
        problem = pc.ClusteringProblem(X, pc.mst_graph(X), norm)
        lambdas = whole_range(problem)
        ours = partial(timed, pc.fast.path, problem, lambdas, progress=False)
        path, _ = ours()
        usual, single = np.median([(ours()[1], on_one_thread(ours)[1]) for _ in range(REPEATS)], 0)
        peer = peers.clarabel(problem, lambdas[SAMPLED])
        theirs = peer.seconds * len(lambdas) / len(SAMPLED)
        error = worst_error(peer.objectives, (path.objectives - path.gaps)[SAMPLED])
        gap = path.relative_gaps.max()
        row(
            f"{norm:g}",
            f"{usual:.2f} ({single:.2f})",
            f"{gap:.0e}",
            f"{theirs:.0f}",
            f"{error:.0e}",
        )
        figures += [partial(report, f"Tree, q = {norm:g}", theirs / usual, "×", at_least=100)]
    return figures


if __name__ == "__main__":
    figures = chain() + spanning_trees()
    finish([figure() for figure in figures])
