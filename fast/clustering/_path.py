"""Solve along a grid of λ, each solve starting from the last two."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from proxcert.fast._progress import progress_bar
from proxcert.fast.clustering._iterate import FAR, MAX_ITER, Start, rescaled
from proxcert.fast.clustering._lambda_max import Bounds
from proxcert.fast.clustering._layout import Layout
from proxcert.fast.clustering._multilevel import multilevel
from proxcert.fast.clustering._solution import FastSolution, solution_of
from proxcert.fast.clustering._solver import Solver
from proxcert.model._arrays import Floats, Indices, Mask, frozen
from proxcert.model._checks import as_count, as_finite, as_nonnegative
from proxcert.model._partition import first_members
from proxcert.model._solution import Immutable, warn_if_unconverged
from proxcert.model.clustering._problem import ClusteringProblem, ClusteringSolution

_STEP = 1.15  # the default grid's ratio, unless that would take more than
_MOST_STEPS = 400


@dataclass(frozen=True, eq=False)
class _Level(Immutable):
    """A solution without its flows, and with one centroid a cluster."""

    lam: float
    objective: float
    gap: float
    converged: bool
    labels: Indices
    centers: Floats
    n_iter: int
    n_screened: int
    n_proposed: int
    n_restored: int

    @classmethod
    def of(cls, solution: FastSolution) -> Self:
        shared = {name: v for name, v in vars(solution).items() if not isinstance(v, np.ndarray)}
        centers = solution.centroids[first_members(solution.labels)]
        return cls(**shared, labels=solution.labels.astype(np.int32), centers=centers)


@dataclass(frozen=True, eq=False)
class ClusteringPath:
    """Certified solutions along a grid of λ. Index ``i`` refers to ``lambdas[i]``.

    Attributes
    ----------
    problem : ClusteringProblem
    tol : float
        The tolerance of each solve.
    """

    problem: ClusteringProblem
    tol: float
    _levels: tuple[_Level, ...] = field(repr=False)

    def __len__(self) -> int:
        return len(self._levels)

    @property
    def lambdas(self) -> Floats:
        """The values of λ, in the order given."""
        return frozen(np.array([level.lam for level in self._levels]))

    @property
    def objectives(self) -> Floats:
        """The primal objective at each λ."""
        return frozen(np.array([level.objective for level in self._levels]))

    @property
    def gaps(self) -> Floats:
        """The absolute duality gap of the full problem at each λ."""
        return frozen(np.array([level.gap for level in self._levels]))

    @property
    def converged(self) -> Mask:
        """Whether each gap met the tolerance."""
        return frozen(np.array([level.converged for level in self._levels]))

    @property
    def n_clusters(self) -> Indices:
        """The number of clusters at each λ. It can rise with λ, as clusters may split."""
        return frozen(np.array([len(level.centers) for level in self._levels]))

    @property
    def n_iter(self) -> Indices:
        """The iterations spent at each λ."""
        return frozen(np.array([level.n_iter for level in self._levels]))

    @property
    def n_screened(self) -> Indices:
        """The edges contracted on a proof at each λ; see `FastSolution`."""
        return frozen(np.array([level.n_screened for level in self._levels]))

    @property
    def n_proposed(self) -> Indices:
        """The edges contracted on a guess at each λ."""
        return frozen(np.array([level.n_proposed for level in self._levels]))

    @property
    def n_restored(self) -> Indices:
        """The proposed edges that turned out active at each λ."""
        return frozen(np.array([level.n_restored for level in self._levels]))

    def labels(self, i: int) -> Indices:
        """Each point's cluster, of shape (n,)."""
        return self._levels[i].labels

    def centers(self, i: int) -> Floats:
        """Each cluster's centroid, of shape (n_clusters[i], p)."""
        return self._levels[i].centers

    def centroids(self, i: int) -> Floats:
        """Each point's centroid, of shape (n, p)."""
        return self.centers(i)[self.labels(i)]

    def solution(self, i: int, *, max_iter: int = MAX_ITER) -> FastSolution:
        """The stored centroids, with flows that certify them as tightly as ``gaps[i]`` says.

        Flows are not stored, so this takes about one cold solve.
        """
        level, layout = self._levels[i], Layout(self.problem)
        network, centroids = layout.network(level.lam), layout.centroids_in(self.centroids(i))
        tight = min(level.gap / level.objective, self.tol) / 10 if level.objective else self.tol
        max_iter = as_count(max_iter, "max_iter")
        for iterate in multilevel(network, layout.cold_start(), tight, max_iter):
            certificate = network.certify(centroids, iterate.flows)
            converged = certificate.meets(self.tol)
            if (converged and certificate.gap <= level.gap) or iterate.certificate.meets(0):
                break
        # Optimal flows cannot undo the rounding of centroids that lie far from the origin.
        converged |= level.converged and iterate.certificate.meets(0)
        solution = solution_of(layout, level.lam, iterate, converged, self.centroids(i))
        warn_if_unconverged(solution, self.tol, f" at lam={level.lam:g}")
        return solution

    def including(self, solution: FastSolution) -> Self:
        """A copy, sorted by λ, with ``solution`` added or in place of the one at its λ."""
        levels = {level.lam: level for level in (*self._levels, _Level.of(solution))}
        return replace(self, _levels=tuple(levels[lam] for lam in sorted(levels)))


def path(
    problem: ClusteringProblem,
    lambdas: ArrayLike | None = None,
    tol: float = 1e-6,
    *,
    method: str = "auto",
    screening: str | None = "auto",
    max_iter: int = MAX_ITER,
    progress: bool = True,
) -> ClusteringPath:
    """Solve convex clustering at many λ, each to a certified accuracy.

    Parameters
    ----------
    problem : ClusteringProblem
    lambdas : array_like of shape (n_lambdas,), optional
        In any order, which the result keeps. By default, λ starts where no distinct points are
        fused, and rises in geometric steps until each component is one cluster.
    tol, method, screening, max_iter, progress
        As in `solve`, for each λ.
    """
    solver = Solver(problem, tol, max_iter, method, screening)
    layout, tol = solver.layout, solver.tol
    grid = _default_grid(layout) if lambdas is None else _as_grid(lambdas)
    problem.capacity(grid.max())  # refuses a λ that overflows

    levels: dict[float, _Level] = {}
    history = [(0.0, layout.cold_start())]
    worst: ClusteringSolution | None = None
    fused: _Level | None = None
    with progress_bar(progress, "path", "λ", len(set(grid))) as bar:
        for lam in np.unique(grid).tolist():
            if fused:  # with no active edge, neither the objective nor the gap depends on λ
                if lambdas is not None:
                    levels[lam] = replace(fused, lam=lam)
                continue
            iterate = solver.run(
                lam, _predict(history, lam), history[-1][0], lambda _: bar.update(0)
            )
            solution = solution_of(layout, lam, iterate, iterate.certificate.meets(tol))
            levels[lam] = _Level.of(solution)
            history = [history[-1], (lam, iterate.start)]
            if not solution.converged:
                worst = max(worst or solution, solution, key=lambda s: s.relative_gap)
            elif solution.n_clusters == problem.graph.n_components:
                fused = replace(levels[lam], n_iter=0, n_screened=0, n_proposed=0, n_restored=0)
            bar.set_postfix_str(f"{solution.n_clusters} clusters", refresh=False)
            bar.update()
    result = ClusteringPath(problem, tol, tuple(levels[lam] for lam in grid if lam in levels))
    if worst:
        count = np.count_nonzero(~result.converged)
        warn_if_unconverged(worst, tol, f" at lam={worst.lam:g}, the worst of {count} such,")
    return result


def _predict(history: list[tuple[float, Start]], lam: float) -> Start:
    """Extrapolate the flows linearly in λ, which keeps lasting clusters in balance."""
    (before, (_, old)), (last, (centroids, flows)) = history[0], history[-1]
    if not 0 < lam <= FAR * last or lam - last > FAR * (last - before):
        return Start(centroids, rescaled(flows, last, lam))
    return Start(centroids, flows + (flows - old) * ((lam - last) / (last - before)))


def _as_grid(lambdas: ArrayLike) -> Floats:
    grid = as_finite(lambdas, "lambdas")
    if grid.ndim != 1 or not grid.size:
        raise ValueError(f"lambdas must be a non-empty 1-D array, not of shape {grid.shape}")
    return as_nonnegative(grid, "lambdas", grid.shape)


def _default_grid(layout: Layout) -> Floats:
    problem = layout.problem
    graph = problem.graph
    # Point i moves at most λ·speed_i in the norm q̄, so no edge fuses before its ends can meet.
    speed = graph.degrees / problem.sample_weight
    i, j = graph.edges[graph.weights > 0].T
    distance = np.linalg.norm(problem.X[i] - problem.X[j], problem.dual_norm, axis=1)
    meetings = (distance / np.maximum(speed[i] + speed[j], 1e-150))[distance > 0]
    if not meetings.size:
        return np.zeros(1)
    # A few near-duplicates should not stretch the grid, so the first step may be longer.
    first, second = meetings.min() / _STEP**2, np.quantile(meetings, 0.01, method="lower") / _STEP
    last = min(Bounds(layout).upper * _STEP, 1e300 / max(float(graph.weights.max()), 1))
    n_steps = min(math.ceil((math.log(last) - math.log(second)) / math.log(_STEP)), _MOST_STEPS)
    return np.array([first, *np.geomspace(second, last, n_steps + 1)])
