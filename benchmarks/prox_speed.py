"""The closed-form prox against the two products that it needs, and against CVXPY."""

import cvxpy as cp
import numpy as np
from common import finish, report, timed
from sklearn.metrics.pairwise import rbf_kernel

import proxcert as pc

TAU = 1.0


def instance(n):
    """A factored RBF kernel on n points, and n columns."""
    rng = np.random.default_rng(0)
    return pc.Kernel(rbf_kernel(rng.normal(size=(n, 20)))), rng.normal(size=(n, n))


def best_times(*functions):
    """The best of nine alternating runs of each."""
    return np.min([[timed(function)[1] for function in functions] for _ in range(9)], axis=0)


if __name__ == "__main__":
    kernel, C = instance(2000)
    G = kernel.basis
    prox, products = best_times(lambda: pc.fast.kernel_prox(kernel, C, TAU), lambda: G @ (G.T @ C))
    gap = pc.fast.kernel_prox(kernel, C, TAU).relative_gap
    print(f"n = 2,000: prox {prox:.3f} s (relative gap {gap:.0e}), two products {products:.3f} s")
    verdicts = [report("Prox over the two products", prox / products, "×", at_most=1.5)]

    # CVXPY gets a problem that is compiled once, and Clarabel's default tolerances.
    kernel, C = instance(200)
    p, c = cp.Variable(200), cp.Parameter(200)
    problem = cp.Problem(cp.Minimize(cp.norm(kernel.root @ p) + TAU * cp.sum_squares(p - c) / 2))
    seconds, errors = [], []
    for c.value in C.T[:21]:
        optimum, spent = timed(problem.solve, solver="CLARABEL")
        seconds.append(spent)
        errors.append(abs(optimum / pc.fast.kernel_prox(kernel, c.value, TAU).objective - 1))
    theirs, (ours,) = (
        np.mean(seconds[1:]),
        best_times(lambda: pc.fast.kernel_prox(kernel, C, TAU)) / 200,
    )
    print(
        f"n = 200, a column: {ours * 1e6:.1f} µs; "
        f"CVXPY {theirs * 1e3:.1f} ms, with objective error {max(errors):.0e}"
    )
    verdicts.append(report("Speed-up over CVXPY", theirs / ours, "×", at_least=1000))
    finish(verdicts)
