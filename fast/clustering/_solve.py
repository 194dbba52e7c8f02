"""Solve a clustering problem at one λ."""

from dataclasses import replace

import numpy as np

from proxcert.fast._grids import rescaled
from proxcert.fast._progress import progress_bar
from proxcert.fast.clustering._iterate import Iterate, Start
from proxcert.fast.clustering._solution import FastSolution, solution_of
from proxcert.fast.clustering._solver import Solver
from proxcert.model.clustering._problem import ClusteringSolution


def solve(
    solver: Solver, lam: float, start: ClusteringSolution | None, progress: bool
) -> FastSolution:
    """See `fast.solve`."""
    point, known_lam = solver.layout.cold_start(), 0.0
    if start is not None:
        point, known_lam = solver.layout.start_from(start), start.lam
    point = Start(point.centroids, rescaled(point.flows, known_lam, lam))
    history = []
    with progress_bar(progress, "solve", "iterations") as bar:

        def report(iterate: Iterate) -> None:
            history.append((iterate.n_iter, iterate.certificate.gap))
            bar.set_postfix_str(f"gap {iterate.certificate.gap:.1e}", refresh=False)
            bar.update(iterate.n_iter - bar.n)

        last = solver.run(lam, point, known_lam, report)
    solution = solution_of(solver.layout, lam, last, last.certificate.meets(solver.tol))
    return replace(solution, history=np.array([*history[:-1], (solution.n_iter, solution.gap)]))
