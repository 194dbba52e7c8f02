"""The certified path against CVXPY with Clarabel, and against CCMM where it can be imported."""

import argparse
import importlib.util
import sys

import cvxpy as cp
import numpy as np
from common import half_moons, peak_gigabytes, report, timed

import proxcert as pc

TOL = 1e-6


def clarabel(problem, lam):
    """Centroids from the plain primal, asked for the same accuracy as the path."""
    A = cp.Variable(problem.X.shape)
    penalty = problem.capacity(lam) @ cp.norm(problem.graph.incidence() @ A, 2, axis=1)
    primal = cp.Problem(cp.Minimize(cp.sum_squares(A - problem.X) / 2 + penalty))
    primal.solve(solver="CLARABEL", tol_gap_rel=TOL, tol_gap_abs=TOL, tol_feas=TOL)
    return A.value


def ccmm(problem, lambdas):
    """CCMM's path on the same graph, at its default tolerances, and its time."""
    import ccmmpy

    weights = ccmmpy.SparseWeights(problem.X, k=15, phi=2, scale=False, connected=False)
    model = ccmmpy.CCMM(problem.X, weights, scale=False, center=False)
    _, seconds = timed(model.convex_clusterpath, lambdas)
    return model.coordinates.reshape(len(lambdas), *problem.X.shape), seconds


def worst_error(path, centroids):
    """The worst relative excess over the path's lower bounds, for centroids keyed by level."""
    problem = path.problem
    no_flows = np.zeros((problem.graph.n_edges, problem.X.shape[1]))
    lower = path.objectives - path.gaps
    return max(
        pc.certify(problem, path.lambdas[i], A, no_flows).objective / lower[i] - 1
        for i, A in centroids.items()
    )


def main(n):
    """Run all sides, and return whether the targets are met."""
    problem, lambdas = half_moons(n), np.geomspace(1e-3, n, 100)
    print(f"n = {n:,}, {problem.graph.n_edges:,} edges, {len(lambdas)} values of λ")
    pc.fast.path(half_moons(2000), lambdas, progress=False)
    path, seconds = timed(pc.fast.path, problem, lambdas, TOL, progress=False)
    peak = peak_gigabytes()
    worst_gap = (path.gaps / path.objectives).max()
    print(f"proxcert: {seconds:.2f} s")

    clarabel(half_moons(200), 1.0)
    runs = {i: timed(clarabel, problem, lambdas[i]) for i in (10, 30, 50, 70, 90)}
    estimate = len(lambdas) * np.mean([spent for _, spent in runs.values()])
    error = worst_error(path, {i: A for i, (A, _) in runs.items()})
    print(f"Clarabel: {estimate:.0f} s, from five λ; worst objective error {error:.1e}")

    if importlib.util.find_spec("ccmmpy"):
        ccmm(half_moons(200), lambdas)
        centroids, spent = ccmm(problem, lambdas)
        error = worst_error(path, dict(enumerate(centroids)))
        print(f"CCMM: {spent:.2f} s; worst objective error {error:.1e}")

    return [
        report("Worst relative gap", worst_gap, "", at_most=TOL),
        report("Speed-up over Clarabel", estimate / seconds, "×", at_least=50),
        report("Peak memory of the process, before the peers ran", peak, " GB", at_most=1),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-n", type=int, default=10_000, help="the number of points")
    sys.exit(not all(main(parser.parse_args().n)))
