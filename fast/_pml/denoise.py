"""Denoise candidate labels by accelerated projected gradient."""

import math
from collections.abc import Iterator
from itertools import count

from proxcert.fast._run import Iterate, Settings, solve_with
from proxcert.model.denoising import DenoisingProblem
from proxcert.model.solution import Solution, warn_unless_solved
from proxcert.model.validation import as_kind

_ROUND = 10  # steps between looks at the gap


def denoise(problem: DenoisingProblem, tol: float = 1e-6, *, max_iter: int = 20_000) -> Solution:
    """Solve a `DenoisingProblem` until ``gap ≤ tol · objective``.

    ``primal`` is P, and ``dual`` is ``problem.pull(P)``.
    """
    settings = Settings(tol, max_iter).validated()
    iterates = _accelerated_gradient(as_kind(problem, "problem", DenoisingProblem), settings)
    solution = solve_with("denoise", iterates, settings)
    warn_unless_solved(solution, settings.tol)
    return solution


def _accelerated_gradient(problem: DenoisingProblem, settings: Settings) -> Iterator[Iterate]:
    momentum = (math.sqrt(problem.curvature) - 1) / (math.sqrt(problem.curvature) + 1)
    shares = ahead = problem.project(problem.prior)
    for n_iter in count():
        if n_iter % _ROUND == 0 or n_iter == settings.max_iter:
            yield Iterate(shares, problem.pull(shares), problem.certify(shares), n_iter)
        gradient = ahead - problem.prior + problem.pull(ahead)
        before, shares = shares, problem.project(ahead - gradient / problem.curvature)
        ahead = shares + momentum * (shares - before)
