"""Split a problem into independent pieces, solve them through joblib, and join the answers.

Pieces depend on the problem alone, so every ``n_jobs`` and every backend gives the same result.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from proxcert.fast._progress import progress_bar
from proxcert.fast._threads import threaded
from proxcert.fast.clustering import _solve
from proxcert.fast.clustering._bands import edge_cost
from proxcert.fast.clustering._level import Level
from proxcert.fast.clustering._solution import FastSolution, judged_solution
from proxcert.fast.clustering._solver import Options, Solver
from proxcert.fast.clustering._walk import walk
from proxcert.model.arrays import Floats, Indices
from proxcert.model.clustering import ClusteringProblem, ClusteringSolution
from proxcert.model.graph import Graph
from proxcert.model.partition import first_members

# Each piece costs Python's time at every λ, so k of them need k² times this many edges.
_EDGES_FOR_A_PIECE = 500
_MOST_PIECES = 64


@dataclass(frozen=True, eq=False)
class Piece:
    """Some whole components and, for q = 1, some of the columns."""

    rows: Indices
    edges: Indices
    columns: slice

    def of(self, problem: ClusteringProblem) -> ClusteringProblem:
        """The piece's own problem."""
        graph = problem.graph
        if len(self.rows) < graph.n_nodes:
            ends = self.rows.searchsorted(graph.edges[self.edges])
            graph = Graph(len(self.rows), ends, graph.weights[self.edges])
        X, masses = problem.X[self.rows, self.columns], problem.sample_weight[self.rows]
        return ClusteringProblem(X, graph, problem.norm, masses)

    def start(self, whole: ClusteringSolution) -> ClusteringSolution:
        """The piece's share of a solution's two points."""
        primal, dual = whole.primal[self.rows, self.columns], whole.dual[self.edges, self.columns]
        return replace(whole, primal=primal, dual=dual)


def pieces(problem: ClusteringProblem, by_column: bool) -> list[Piece]:
    """Pieces of similar size, or none if the problem is best left whole.

    Screening and merging look for edges that are fused in every column, so cannot go ``by_column``.
    """
    graph, p = problem.graph, problem.X.shape[1]
    separable = p if problem.norm == 1 and by_column else 1
    most = min(math.isqrt(graph.n_edges * separable // _EDGES_FOR_A_PIECE), _MOST_PIECES)
    if most < 2 or separable == graph.n_components == 1:
        return []
    cuts = np.linspace(0, p, min(separable, most) + 1).astype(int).tolist()
    spans = [slice(*cuts[k : k + 2]) for k in range(len(cuts) - 1)]

    present = np.flatnonzero(graph.weights > 0)
    owners = graph.components[graph.edges[present, 0]]
    sizes = np.bincount(owners, minlength=graph.n_components)
    middles = (np.cumsum(sizes) - sizes / 2) / (len(present) + 1)
    batch = (middles * (most // len(spans))).astype(int)
    parts = [
        (np.flatnonzero(batch[graph.components] == b), present[batch[owners] == b])
        for b in np.unique(batch[sizes > 0])
    ]
    if len(parts) < 2:
        parts = [(np.arange(graph.n_nodes), np.arange(graph.n_edges))]
    found = [Piece(*part, span) for part in parts for span in spans]
    return found if len(found) > 1 else []


def solve(
    problem: ClusteringProblem,
    lam: float,
    options: Options,
    start: ClusteringSolution | None,
    n_jobs: int | None,
    progress: bool,
) -> FastSolution:
    """See `fast.solve`."""
    if not (found := pieces(problem, options.plain)):
        return _solve.solve(problem, lam, options, start, progress)
    calls = [(each.of(problem), lam, options, start and each.start(start), False) for each in found]
    answers: list[FastSolution] = _in_parallel(_solve.solve, calls, n_jobs, progress)
    centroids, flows = problem.X.copy(), np.zeros((problem.graph.n_edges, problem.X.shape[1]))
    for piece, answer in zip(found, answers, strict=True):
        centroids[piece.rows, piece.columns] = answer.centroids
        flows[piece.edges, piece.columns] = answer.flows
    whole = judged_solution(problem, lam, centroids, flows, options.tol)

    looks = np.unique(np.concatenate([answer.history[:, 0] for answer in answers]))
    looks = looks[looks >= max(answer.history[0, 0] for answer in answers)]
    gaps = sum(a.history[a.history[:, 0].searchsorted(looks, "right") - 1, 1] for a in answers)
    history = np.column_stack([looks, gaps])
    history[-1, 1] = whole.gap
    return replace(whole, history=history, **_figures(found, answers))


def levels(
    solver: Solver, grid: Floats, certify: bool, n_jobs: int | None, progress: bool
) -> Iterator[Level]:
    """See `walk`."""
    problem, options = solver.problem, solver.options
    found = pieces(problem, options.plain and certify)
    with progress_bar(progress, "path", "λ", len(grid)) as bar:
        if found:
            calls = [(each.of(problem), options, grid, certify) for each in found]
            steps = _joined(problem, found, _side_by_side(calls, n_jobs, progress))
        else:
            steps = walk(solver, grid, certify, lambda: bar.update(0))
        for level in steps:
            bar.set_postfix_str(f"{len(level.centers)} clusters", refresh=False)
            bar.update()
            yield level


def _side_by_side(
    calls: list[tuple[ClusteringProblem, Options, Floats, bool]], n_jobs: int | None, progress: bool
) -> Iterable[Sequence[Level]]:
    """The pieces' levels at each λ."""
    from joblib import effective_n_jobs

    if effective_n_jobs(n_jobs) > 1:
        return zip(*_in_parallel(_whole_walk, calls, n_jobs, progress), strict=True)
    walks, (problem, _, grid, _) = [_walk(*arguments) for arguments in calls], calls[0]
    n_entries = len(calls) * problem.graph.n_edges * edge_cost(problem.X.shape[1])
    return (threaded(next, walks, n_entries) for _ in grid)


def _walk(
    problem: ClusteringProblem, options: Options, grid: Floats, certify: bool
) -> Iterator[Level]:
    return walk(Solver(problem, options), grid, certify, lambda: None)


def _whole_walk(*arguments: Any) -> list[Level]:
    return list(_walk(*arguments))


def _joined(
    problem: ClusteringProblem, found: list[Piece], steps: Iterable[Sequence[Level]]
) -> Iterator[Level]:
    """The gaps of independent pieces add up."""
    last: list[Floats | None] = [None] * len(found)
    for answers in steps:
        if any(answer.centers is not before for answer, before in zip(answers, last, strict=True)):
            centroids = problem.X.copy()
            for piece, answer in zip(found, answers, strict=True):
                centroids[piece.rows, piece.columns] = answer.centers.take(answer.labels, axis=0)
            labels = problem.clusters(centroids).astype(np.int32)
            centers = centroids.take(first_members(labels), axis=0)
            last = [answer.centers for answer in answers]
        objective, gap = sum(a.objective for a in answers), sum(a.gap for a in answers)
        figures = _figures(found, answers)
        yield Level(answers[0].lam, objective, gap, labels=labels, centers=centers, **figures)


def _figures(found: list[Piece], answers: Sequence[FastSolution | Level]) -> dict[str, Any]:
    """Edges are counted as a mean over the columns."""
    widths = [piece.columns.stop - piece.columns.start for piece in found]
    n_columns = max(piece.columns.stop for piece in found)
    counts = {
        name: int(np.dot(widths, [getattr(answer, name) for answer in answers]) // n_columns)
        for name in ("n_screened", "n_proposed", "n_restored")
    }
    converged = all(answer.converged for answer in answers)
    return {"converged": converged, "n_iter": max(answer.n_iter for answer in answers), **counts}


def _in_parallel(
    function: Callable[..., Any], calls: Sequence[tuple[Any, ...]], n_jobs: int | None, show: bool
) -> list[Any]:
    from joblib import Parallel, delayed  # its import is spared problems that stay whole

    results = []
    with progress_bar(show, "solve", "pieces", len(calls)) as bar:
        tasks = (delayed(function)(*arguments) for arguments in calls)
        for result in Parallel(n_jobs, return_as="generator")(tasks):
            results.append(result)
            bar.update()
    return results
