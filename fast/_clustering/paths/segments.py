"""Cut a grid of λ into segments, which threads or workers certify side by side.

The later segment opens with a cold start, which `continuation` leads up to by loose solves. That
costs as much as ten to twenty steps of a path, so there are only two segments. Further cores help
within each, by its bands. Segments depend on the problem and the grid alone, so every number of
threads or workers gives the same result.
"""

import threading
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from proxcert._numerics.arrays import Floats
from proxcert.fast._clustering.paths.stored import StoredLevels
from proxcert.fast._clustering.solver import ClusteringSolver, is_plain
from proxcert.fast._core.level import Level
from proxcert.fast._core.run import Monitor
from proxcert.fast._core.threads import threaded
from proxcert.fast._core.workers import has_workers, in_parallel
from proxcert.fast._network.bands import sweep_cost
from proxcert.fast._network.presolve import Presolve
from proxcert.model.graphs.graph import edge_lengths

Walk = Callable[[ClusteringSolver, Floats, Monitor], Iterator[Level]]
"""Yields a level for each λ of a rising grid."""

# These were tuned. They affect only the speed.
_LEAST_WORK = 500_000  # by `sweep_cost`; with less, threads mostly wait for Python
_FIRST_SHARE = 0.6  # of the range; the second segment gets less, as it pays for a cold start
_LEAST_LEVELS = 10  # in a segment, to repay its cold start
_LAST_MERGES = 10  # the λ by which most of a path's work is done, over `_bulk_fusion`


def segments_of(solver: ClusteringSolver, grid: Floats) -> list[Floats]:
    """Two parts of a rising grid that take about equally long; or all of it, if two do not pay.

    A step costs about the logarithm of its ratio, from the first fusions until few clusters are
    left. So that range is divided on a logarithmic scale.
    """
    is_large = sweep_cost(solver.problem) >= _LEAST_WORK and len(grid) >= 2 * _LEAST_LEVELS
    if not is_large or not is_plain(solver.settings):
        return [grid]
    presolve = solver.presolve
    if not presolve.earliest_fusions.size:
        return [grid]

    lowest = max(float(np.median(presolve.earliest_fusions)), float(grid[grid > 0][0]))
    highest = min(_LAST_MERGES * _bulk_fusion(presolve), float(grid[-1]))
    if not 0 < lowest < highest:
        return [grid]
    border = lowest ** (1 - _FIRST_SHARE) * highest**_FIRST_SHARE
    segments = np.split(grid, [grid.searchsorted(border)])
    return segments if min(map(len, segments)) >= _LEAST_LEVELS else [grid]


def side_by_side(
    walk: Walk, solver: ClusteringSolver, segments: list[Floats], monitor: Monitor
) -> Iterator[Level]:
    """Walk each segment with a solver of its own, and then yield all their levels in order."""
    settings = solver.settings
    if has_workers(settings.n_jobs):
        fresh = ClusteringSolver(solver.problem, settings)  # a worker makes its own presolve
        calls = [partial(_stored_walk, walk, fresh, segment) for segment in segments]
        stored = in_parallel(calls, settings)
    else:
        has_ended = threading.Event()
        try:
            stored_walk = partial(_stored_walk, walk, solver, monitor=monitor, has_ended=has_ended)
            stored = threaded(stored_walk, segments)
        finally:
            has_ended.set()  # after an interrupt, the other threads stop at their next level
    for segment in stored:
        yield from segment.with_labels()


def _stored_walk(
    walk: Walk,
    solver: ClusteringSolver,
    segment: Floats,
    monitor: Monitor | None = None,
    has_ended: threading.Event | None = None,
) -> StoredLevels:
    """Walk one segment from a cold start. A worker has no monitor, and is not told of an end."""
    shown = monitor or Monitor.silent()

    def levels() -> Iterator[Level]:
        for level in walk(solver.restarted(), segment, shown):
            if has_ended is not None and has_ended.is_set():
                return
            shown.advance()
            yield level

    return StoredLevels.of(len(solver.problem.X), levels())


def _bulk_fusion(presolve: Presolve) -> float:
    """The λ at which the penalty of the data themselves equals their scatter about the mean.

    It is about the lower bound with which the search for λ_max starts.
    """
    unit = presolve.network(1.0).centered()
    penalty = float(np.einsum("e,e->", unit.capacity, edge_lengths(unit.points, unit.edges)))
    scatter = unit.size(unit.points) ** 2
    return scatter / penalty if penalty > 0 else 0.0
