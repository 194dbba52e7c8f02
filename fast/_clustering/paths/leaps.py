"""A certified path that solves on the whole graph only where mixed flows are not enough.

Once clusters are few, most λ can be certified from two *full solves* on either side; see `span`.

1. **Leap** over some λ of the grid, and solve on the whole graph at the far end.
2. **Try** the λ between, the middle one first, as it is the most likely to fail.
3. **Split.** Solve one that fails on the whole graph too, from the point that failed. That leaves
   two shorter spans, which are treated in the same way.

A leap that needed no split makes the next one longer, and a split makes it shorter.

The method is our own. See "Mixed flows" in docs/method.md.
"""

import math
from bisect import bisect_right
from collections.abc import Generator, Iterator
from functools import cached_property
from typing import NamedTuple

from proxcert._numerics.arrays import Floats
from proxcert.fast._clustering.paths.span import Forecast, FullSolve, Span, Whole
from proxcert.fast._clustering.solver import ClusteringSolver
from proxcert.fast._core.level import Level
from proxcert.fast._core.run import Monitor
from proxcert.fast._core.warm_start import FAR, WarmStart
from proxcert.fast._network.contracted import Contracted

# These were tuned. They affect only the speed.
_END_SHARE = 0.5  # of the tolerance, for a full solve that other λ rest on
_MOST_CLUSTERS_PER_ROW = 1 / 50  # with more, so many merge at each step that most tries fail
_SHORTEST_LEAP = 1.1  # the ratio of the λ at its two ends
_LEAP_GROWTH = (1.6, 0.9, 0.6)  # the power of that ratio, after no split, one, and more

_LEAST_TOL = 1e-10  # the contraction's rounding would take up a finer tolerance


class _Uncertified(NamedTuple):
    """The place of a λ that needs a full solve, its start, and how many levels came before."""

    place: int
    start: WarmStart
    n_yielded: int


class Leaps:
    """Walks up a rising grid on the whole graph, and leaps wherever that promises to work."""

    def __init__(self, solver: ClusteringSolver, grid: Floats, monitor: Monitor) -> None:
        self._solver = solver
        self._grid: list[float] = grid.tolist()
        self._monitor = monitor
        self._may_leap = supports_leaps(solver, grid)
        self._low: FullSolve | None = None  # the last full solve, if a leap may start from it
        self._ratio = _SHORTEST_LEAP
        self._n_clusters_before = 0
        self._forecast: Forecast | None = None
        self._n_splits = 0

    def advance(self, n_done: int) -> Iterator[Level]:
        """The certified levels of one step or leap, which follow the grid's first ``n_done``."""
        grid = self._grid
        low = self._low
        end = n_done
        if low is not None:
            is_calm = low.level.n_clusters == self._n_clusters_before
            self._n_clusters_before = low.level.n_clusters
            end = _end_of_leap(grid, n_done, low.lam, self._ratio, is_calm)

        if low is None or end == n_done:
            level = self._solver.level(grid[end], self._monitor)
            may_leap = self._may_leap and has_few_clusters(level)
            self._low = self._full_solve(level) if may_leap else None
            yield level
            return

        high = self._solve_in_full(grid[end], self._solver.warm)
        warm_at_end = self._solver.warm
        self._n_splits = 0
        yield from self._up_to(low, grid[n_done:end], high)
        self._solver.warm = warm_at_end  # the path goes on from there, and not from a split
        self._ratio = _next_ratio(high.lam / low.lam, self._n_splits)
        self._low = high if has_few_clusters(high.level) else None

    def _up_to(self, low: FullSolve, lambdas: list[float], high: FullSolve) -> Iterator[Level]:
        """The levels at these λ between two full solves, and then that of the higher one."""
        if not lambdas:
            yield high.level
            return
        failure = yield from self._until_failure(low, lambdas, high)
        if failure is None:
            return
        self._n_splits += 1
        split = self._solve_in_full(lambdas[failure.place], failure.start)
        below = lambdas[failure.n_yielded : failure.place]
        above = lambdas[failure.place + 1 :]
        del failure  # its flows would pile up as the splits go deeper
        yield from self._up_to(low, below, split)
        yield from self._up_to(split, above, high)

    def _until_failure(
        self, low: FullSolve, lambdas: list[float], high: FullSolve
    ) -> Generator[Level, None, _Uncertified | None]:
        """Yield what `_up_to` should, until some λ fails to be certified from these two solves."""
        if self._forecast is None or not self._forecast.suits(low, high):
            self._forecast = Forecast(self._whole, low, high)
        span = Span(self._forecast, low, high, self._solver.settings)

        middle = len(lambdas) // 2
        at_middle = span.attempt(lambdas[middle])
        if not isinstance(at_middle, Level):
            return _Uncertified(middle, at_middle, n_yielded=0)
        for index, lam in enumerate(lambdas):
            attempt = at_middle if index == middle else span.attempt(lam)
            if not isinstance(attempt, Level):
                return _Uncertified(index, attempt, n_yielded=index)
            yield span.with_spread(attempt)
        yield span.with_spread(high.level)
        return None

    def _solve_in_full(self, lam: float, start: WarmStart | None) -> FullSolve:
        """Solve on the whole graph, tightly enough for other λ to rest on it."""
        self._solver.warm = start
        return self._full_solve(self._solver.level(lam, self._monitor, _END_SHARE))

    def _full_solve(self, level: Level) -> FullSolve:
        """The solver's last answer, which has this level."""
        assert self._solver.warm is not None
        return FullSolve(self._whole, level, self._solver.warm.point)

    @cached_property
    def _whole(self) -> Whole:
        return Whole(self._solver.presolve)


def supports_leaps(solver: ClusteringSolver, grid: Floats) -> bool:
    """Whether the method is the multilevel one, and a contraction's gap can be trusted."""
    is_coarse_enough = solver.settings.tol >= _LEAST_TOL
    return solver.is_multilevel and is_coarse_enough and Contracted.supports(solver.problem, grid)


def has_few_clusters(level: Level) -> bool:
    """Whether a shortcut from this level is worth a try."""
    most_clusters = _MOST_CLUSTERS_PER_ROW * len(level.labels)
    return level.lam > 0 and level.status == "solved" and level.n_clusters <= most_clusters


def _end_of_leap(grid: list[float], n_done: int, origin: float, ratio: float, is_calm: bool) -> int:
    """The place in the grid at which a leap from the λ ``origin`` lands, or else ``n_done``.

    Where the last step merged nothing, even a coarse grid is worth a leap over one λ.
    """
    wanted = bisect_right(grid, ratio * origin) - 1
    if is_calm:
        wanted = max(wanted, n_done + 1)
    farthest = bisect_right(grid, FAR * origin) - 1  # beyond it, the flows are no start
    return max(min(wanted, farthest), n_done)


def _next_ratio(ratio: float, n_splits: int) -> float:
    """Lengthen a leap that needed no split, and shorten one that needed several."""
    growth = _LEAP_GROWTH[min(n_splits, len(_LEAP_GROWTH) - 1)]
    return max(math.pow(ratio, growth), _SHORTEST_LEAP)
