"""Solve along a grid of λ in rising order, each solve starting from the last two."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from proxcert.fast.clustering._level import Level
from proxcert.fast.clustering._merging import Merger
from proxcert.fast.clustering._solution import at_zero
from proxcert.fast.clustering._solver import Solver
from proxcert.fast.clustering._steps import Trail
from proxcert.model.arrays import Floats


def walk(
    solver: Solver, grid: Floats, certify: bool, tick: Callable[[], object]
) -> Iterator[Level]:
    """A level for each λ of a rising grid. ``tick`` is called during long solves."""
    problem, options = solver.problem, solver.options
    merger = None if certify else Merger(solver.layout, options.tol, options.max_iter)
    trail: Trail | None = None
    fused: Level | None = None
    for lam in grid.tolist():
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
            iterate = solver.run(lam, trail, lambda _: tick())
            level = Level.reached(layout, lam, iterate, options.tol)
            trail = trail.then(lam, iterate.start)
        if (level.converged or merger) and len(level.centers) == problem.graph.n_components:
            fused = replace(level, n_iter=0, n_screened=0, n_proposed=0, n_restored=0)
        yield level
