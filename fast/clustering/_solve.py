"""Solve a clustering problem at one λ."""

from dataclasses import replace

import numpy as np

from proxcert.fast._progress import progress_bar
from proxcert.fast.clustering._iterate import Iterate
from proxcert.fast.clustering._solution import FastSolution, at_zero, solution_of
from proxcert.fast.clustering._solver import Options, Solver
from proxcert.fast.clustering._steps import Trail
from proxcert.model.clustering import ClusteringProblem, ClusteringSolution


def solve(
    problem: ClusteringProblem,
    lam: float,
    options: Options,
    start: ClusteringSolution | None,
    progress: bool,
) -> FastSolution:
    """See `fast.solve`."""
    if lam == 0:
        return _with_history(at_zero(problem), [])
    solver = Solver(problem, options)
    if solver.forest:
        start = exact = solver.forest.solve(lam, options.tol)
        if exact.converged:
            return _with_history(exact, [])
    layout, history = solver.layout, []
    trail = Trail(start.lam, layout.start_from(start)) if start else Trail(0.0, layout.cold_start())
    with progress_bar(progress, "solve", "iterations") as bar:

        def report(iterate: Iterate) -> None:
            history.append((iterate.n_iter, iterate.certificate.gap))
            bar.set_postfix_str(f"gap {iterate.certificate.gap:.1e}", refresh=False)
            bar.update(iterate.n_iter - bar.n)

        last = solver.run(lam, trail, report)
    solution = solution_of(layout, lam, last, last.certificate.meets(options.tol))
    return _with_history(solution, history[:-1])


def _with_history(solution: FastSolution, earlier: list[tuple[int, float]]) -> FastSolution:
    return replace(solution, history=np.array([*earlier, (solution.n_iter, solution.gap)]))
