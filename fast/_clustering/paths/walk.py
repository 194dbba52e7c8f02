"""Walk up a grid of λ: choose how, for each independent piece, and join the pieces' levels."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from proxcert._numerics.arrays import Floats
from proxcert.fast._clustering.paths.certified import certified_levels
from proxcert.fast._clustering.paths.merge_only import MergeOnly
from proxcert.fast._clustering.paths.mixing import total_spread
from proxcert.fast._clustering.paths.segments import segments_of, side_by_side
from proxcert.fast._clustering.solution import compact, is_fully_fused
from proxcert.fast._clustering.solver import ClusteringSolver, is_plain
from proxcert.fast._clustering.split import (
    Piece,
    joined_method,
    joined_tries,
    mean_counts,
    pieces_of,
)
from proxcert.fast._core.level import EdgeCounts, Level
from proxcert.fast._core.run import Monitor, carried_over
from proxcert.fast._core.threads import threaded
from proxcert.fast._core.workers import has_workers, in_parallel
from proxcert.fast._network.bands import sweep_cost
from proxcert.model import Certificate


def walk(
    solver: ClusteringSolver, certify: bool, grid: Floats, monitor: Monitor
) -> Iterator[Level]:
    """A level for each λ of a rising grid."""
    problem = solver.problem
    settings = solver.settings
    pieces = pieces_of(problem, by_column=is_plain(settings) and certify)
    if not pieces:
        return _walk_whole(solver, certify, grid, monitor, may_cut=True)

    solvers = [ClusteringSolver(piece.apply(problem), settings) for piece in pieces]
    if has_workers(settings.n_jobs):  # each worker walks a piece to its end
        calls = [partial(_all_levels, each, certify, grid) for each in solvers]
        return _joined(solver, pieces, zip(*in_parallel(calls, settings), strict=True))

    # Threads take one step of every piece at a time, so that a default grid can end early.
    walks = [_walk_whole(each, certify, grid, Monitor.silent()) for each in solvers]
    work = len(walks) * sweep_cost(solvers[0].problem)
    return _joined(solver, pieces, (threaded(next, walks, work) for _ in grid))


def _walk_whole(
    solver: ClusteringSolver, certify: bool, grid: Floats, monitor: Monitor, may_cut: bool = False
) -> Iterator[Level]:
    """Take the fastest way up the grid. ``may_cut`` allows segments that go side by side."""
    if not certify:
        merged = map(MergeOnly(solver.presolve, solver.settings).level, grid.tolist())
        return _held_once_fused(solver, grid, merged)
    segments = segments_of(solver, grid) if may_cut else [grid]
    if len(segments) > 1:
        return side_by_side(_certified_walk, solver, segments, monitor)
    return _certified_walk(solver, grid, monitor)


def _certified_walk(solver: ClusteringSolver, grid: Floats, monitor: Monitor) -> Iterator[Level]:
    return _held_once_fused(solver, grid, certified_levels(solver, grid, monitor))


def _held_once_fused(
    solver: ClusteringSolver, grid: Floats, levels: Iterator[Level]
) -> Iterator[Level]:
    """Once all is fused, neither the objective nor the gap changes with λ."""
    last = None
    for lam in grid.tolist():
        if last and is_fully_fused(solver.problem, last):
            last = replace(last, lam=lam, n_iter=0, tried_first=(), counts=EdgeCounts(), spread=0.0)
        else:
            last = next(levels)
        yield last


def _all_levels(solver: ClusteringSolver, certify: bool, grid: Floats) -> list[Level]:
    return list(_walk_whole(solver, certify, grid, Monitor.silent()))


def _joined(
    solver: ClusteringSolver, pieces: list[Piece], steps: Iterable[Sequence[Level]]
) -> Iterator[Level]:
    """The whole problem's level at each λ, from its pieces' levels. Their gaps add up."""
    problem = solver.problem
    before: Sequence[Level] = []
    for parts in steps:
        pairs = zip(parts, before, strict=False)
        has_moved = not before or any(part.centers is not old.centers for part, old in pairs)
        if has_moved:
            centroids = problem.X.copy()
            for piece, part in zip(pieces, parts, strict=True):
                centroids[piece.rows, piece.columns] = part.centers.take(part.labels, axis=0)
            labels, centers = compact(problem.clusters(centroids), centroids)
        before = parts

        total = Certificate._sum_of([part.certificate for part in parts])
        statuses = [part.status for part in parts]
        yield Level(
            lam=parts[0].lam,
            certificate=total,
            status=carried_over(total, solver.settings.tol, *statuses),
            n_iter=max(part.n_iter for part in parts),
            method=joined_method(parts),
            tried_first=joined_tries(parts),
            counts=mean_counts(pieces, [part.counts for part in parts]),
            centers=centers,
            blocks=(labels,),
            spread=total_spread([part.spread for part in parts]),
        )
