"""Denoise candidate labels by accelerated projected gradient."""

import math

from proxcert.model.denoising import DenoisingProblem
from proxcert.model.solution import Solution, warn_if_unconverged
from proxcert.model.validation import as_count, as_tol

_ROUND = 10  # steps between looks at the gap


def denoise(problem: DenoisingProblem, tol: float = 1e-6, *, max_iter: int = 20_000) -> Solution:
    """Solve a `DenoisingProblem` until ``gap ≤ tol · objective``.

    ``primal`` is P, and ``dual`` is ``problem.pull(P)``.
    """
    tol, max_iter = as_tol(tol), as_count(max_iter, "max_iter")
    # The curvature lies between 1 and this, which fixes the step and the momentum.
    curvature = 1 + 2 * (problem.instance_graph.degrees.max() + problem.label_graph.degrees.max())
    momentum = (math.sqrt(curvature) - 1) / (math.sqrt(curvature) + 1)
    shares = ahead = problem.project(problem.prior)
    n_iter = 0
    while not (certificate := problem.certify(shares)).meets(tol) and n_iter < max_iter:
        for _ in range(min(_ROUND, max_iter - n_iter)):
            gradient = ahead - problem.prior + problem.pull(ahead)
            before, shares = shares, problem.project(ahead - gradient / curvature)
            ahead = shares + momentum * (shares - before)
            n_iter += 1
    solution = Solution.judged(shares, problem.pull(shares), certificate, tol, n_iter)
    warn_if_unconverged(solution, tol)
    return solution
