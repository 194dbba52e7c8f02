"""Solve along a grid of λ in rising order, each solve starting from the last two."""

from dataclasses import replace

import numpy as np

from proxcert.fast._progress import progress_bar
from proxcert.fast.clustering._level import Level
from proxcert.fast.clustering._merging import Merger
from proxcert.fast.clustering._solution import at_zero
from proxcert.fast.clustering._solver import Solver
from proxcert.fast.clustering._steps import Trail
from proxcert.model._arrays import Floats


def walk(solver: Solver, grid: Floats, certify: bool, progress: bool) -> dict[float, Level]:
    """A level for each λ."""
    problem, options = solver.problem, solver.options
    merger = None if certify else Merger(solver.layout, options.tol, options.max_iter)
    levels: dict[float, Level] = {}
    trail: Trail | None = None
    fused: Level | None = None
    with progress_bar(progress, "path", "λ", len(set(grid))) as bar:
        for lam in np.unique(grid).tolist():
            if fused:  # with no active edge, neither the objective nor the gap depends on λ
                level = replace(fused, lam=lam)
            elif merger:
                level = merger.level(lam)
            elif lam == 0:
                level = Level.of(at_zero(problem))
            elif solver.forest and (exact := solver.forest.solve(lam, options.tol)).converged:
                level = Level.of(exact)
            else:
                layout = solver.layout
                if solver.forest:
                    trail = Trail(lam, layout.start_from(exact))
                trail = trail or Trail(0.0, layout.cold_start())
                iterate = solver.run(lam, trail, lambda _: bar.update(0))
                level = Level.reached(layout, lam, iterate, options.tol)
                trail = trail.then(lam, iterate.start)
            levels[lam] = level
            if (level.converged or merger) and len(level.centers) == problem.graph.n_components:
                fused = replace(level, n_iter=0, n_screened=0, n_proposed=0, n_restored=0)
            bar.set_postfix_str(f"{len(level.centers)} clusters", refresh=False)
            bar.update()
    return levels
