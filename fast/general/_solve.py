"""Solve a `SumOfNorms` at one λ, or along a grid."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from proxcert.fast._grids import FAR, MOST_STEPS, STEP, PathSummary, rescaled
from proxcert.fast._progress import progress_bar
from proxcert.fast.general._admm import admm
from proxcert.fast.general._interior import applies, interior_point
from proxcert.model.arrays import Floats, Indices
from proxcert.model.norms import project
from proxcert.model.sum_of_norms import SumOfNorms, SumOfNormsSolution
from proxcert.model.validation import require_choice

_ADMM_TRIAL = 200  # steps


@dataclass(frozen=True, eq=False, repr=False)
class SumOfNormsPath(PathSummary[SumOfNormsSolution]):
    """Certified solutions along a grid of λ. Index ``i`` refers to ``lambdas[i]``."""

    problem: SumOfNorms
    tol: float
    _levels: tuple[SumOfNormsSolution, ...]

    def solution(self, i: int) -> SumOfNormsSolution:
        """The solution at ``lambdas[i]``."""
        return self._levels[i]

    def labels(self, i: int, term: int = 0) -> Indices:
        """The clusters that a term on a graph fuses."""
        return self._levels[i].clusters(term)

    def including(self, solution: SumOfNormsSolution) -> Self:
        """A copy, sorted by λ, with ``solution`` added or in place of the one at its λ."""
        return self._including(solution)


def require_general_options(method: str, screening: str | None) -> None:
    """Refuse what only a `ClusteringProblem` has."""
    require_choice(method, "method, for a SumOfNorms,", ["auto", "admm"])
    require_choice(screening, "screening, for a SumOfNorms,", ["auto", None])


def solve(
    problem: SumOfNorms, lam: float, tol: float, start: object, max_iter: int, progress: bool
) -> SumOfNormsSolution:
    """See `fast.solve`."""
    if not isinstance(start, SumOfNormsSolution | None):
        raise TypeError(f"start must be a SumOfNormsSolution, not {type(start).__name__}")
    if start and start.primal.shape != problem.X.shape:
        raise ValueError(f"start must have shape {problem.X.shape}, not {start.primal.shape}")
    gaps: dict[int, float] = {}
    with progress_bar(progress, "solve", "iterations") as bar:

        def report(solution: SumOfNormsSolution) -> None:
            gaps[solution.n_iter] = solution.gap
            bar.update(solution.n_iter - bar.n)

        point = _predict(problem, [start] if start else [], lam)
        report(last := _converge(problem, lam, point, tol, max_iter, report))
    return replace(
        last, history=np.array([each for each in gaps.items() if each[0] <= last.n_iter])
    )


def path(
    problem: SumOfNorms, grid: Floats | None, tol: float, max_iter: int, progress: bool
) -> SumOfNormsPath:
    """See `fast.path`. Without a grid, λ rises until every group is zero."""
    solutions: list[SumOfNormsSolution] = []
    with progress_bar(progress, "path", "λ", None if grid is None else len(set(grid))) as bar:
        for lam in _rising(problem) if grid is None else np.unique(grid).tolist():
            start = _predict(problem, solutions[-2:], lam)
            solutions.append(
                last := _converge(problem, lam, start, tol, max_iter, lambda _: bar.update(0))
            )
            bar.update()
            if grid is None and all(
                zero[p.weights > 0].all() for zero, p in zip(last.zeros, problem.parts, strict=True)
            ):
                break
    by_lam = {solution.lam: solution for solution in solutions}
    return SumOfNormsPath(
        problem, tol, tuple(by_lam[lam] for lam in (by_lam if grid is None else grid))
    )


def _converge(
    problem: SumOfNorms,
    lam: float,
    start: tuple[Floats, list[Floats]],
    tol: float,
    max_iter: int,
    report: Callable[[SumOfNormsSolution], object],
) -> SumOfNormsSolution:
    """ADMM, which makes use of a start; if that drags on, Newton steps where they apply."""
    if not applies(problem):
        return admm(problem, lam, start, tol, max_iter, report)
    solution = admm(problem, lam, start, tol, min(max_iter, _ADMM_TRIAL), report)
    return (
        solution if solution.converged else interior_point(problem, solution, tol, max_iter, report)
    )


def _predict(
    problem: SumOfNorms, history: list[SumOfNormsSolution], lam: float
) -> tuple[Floats, list[Floats]]:
    """A start from up to two earlier solutions: the last A, and flows extrapolated in λ."""
    if not history:
        return problem.X, [np.zeros(part.shape) for part in problem.parts]
    before, last = history[0], history[-1]
    if 0 < lam - last.lam <= FAR * (last.lam - before.lam):
        dual = last.dual + (last.dual - before.dual) * ((lam - last.lam) / (last.lam - before.lam))
        return last.primal, problem.split(dual)
    return last.primal, [rescaled(flows, last.lam, lam) for flows in last.flows]


def _rising(problem: SumOfNorms) -> Iterator[float]:
    """Geometric steps, from well before the groups' first speeds would bring any to zero."""
    images = [term.apply(problem.X) for term in problem.terms]
    lengths = [np.linalg.norm(Z, axis=1) for Z in images]
    forces = [
        part.weights[:, None]
        * project(part.term.norm, 1e6 * Z / np.where(length, length, 1)[:, None], np.ones(len(Z)))
        for part, Z, length in zip(problem.parts, images, lengths, strict=True)
    ]
    W = problem.loss_weights
    velocity = problem.outflow(forces) / np.where(W > 0, W, W.max() or 1)
    speeds = np.concatenate(
        [[], *(np.linalg.norm(t.apply(velocity), axis=1) for t in problem.terms)]
    )
    distances = np.concatenate([[], *lengths])
    moving = (speeds > 0) & (distances > 0)
    times = distances[moving] / speeds[moving]
    if not times.size:
        return iter([1.0])
    # A few near-duplicates should not stretch the grid, so the first step may be longer.
    second = float(np.quantile(times, 0.01, method="lower")) / 4
    return iter([float(times.min()) / 20, *(second * STEP**k for k in range(MOST_STEPS))])
