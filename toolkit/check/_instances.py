"""Small clustering problems, ordinary and hard, that Hypothesis can shrink.

For screening they get inexact earlier solutions, and λ at and beside breakpoints.
"""

import math
import warnings
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from hypothesis import strategies as st
from numpy.typing import ArrayLike

from proxcert import fast
from proxcert.model import (
    ClusteringProblem,
    ClusteringSolution,
    ConvergenceWarning,
    Graph,
    Solution,
    knn_graph,
)
from proxcert.model.arrays import Floats, Indices
from proxcert.model.partition import averaged
from proxcert.model.validation import as_shaped

GRAPHS = ("chain", "star", "tree", "complete", "knn", "disconnected")

ABOUT = "all norms, on trees, cyclic and disconnected graphs, with ties, masses and uneven scales"

_SHARES_OF_LAMBDA_MAX = (0.5, 0.25, 0.1, 0.75, 0.03, 0.4, 0.9, 0.15, 0.6, 0.005, 1.0, 1.5, 0.0)
_STEPS = (1.1, 1.01, 1.0, 1.4, 3.0, 0.8)  # the start's λ over the instance's
_TOLERANCES = (1e-12, 1e-1, 1e-2, 1e-3, 1e-4, 1e-6, 1e-9)
# Of λ from a breakpoint:
_OFFSETS = (-1e-3, -1e-2, -1e-4, -1e-3, -1e-4, -1e-3, -1e-6, 0.0, 1e-6, None)


class Instance(NamedTuple):
    """A problem, a λ and, to check screening, an earlier solution."""

    problem: ClusteringProblem
    lam: float
    start: ClusteringSolution | None = None

    def snippet(self) -> str:
        """Python code that rebuilds it as ``instance``."""
        problem, graph = self.problem, self.problem.graph
        masses = problem.sample_weight.tolist() if (problem.sample_weight != 1).any() else None
        norm = 'float("inf")' if problem.norm == math.inf else f"{problem.norm:g}"
        code = (
            f"X = {problem.X.tolist()}\n"
            f"graph = pc.Graph({graph.n_nodes}, {graph.edges.tolist()}, {graph.weights.tolist()})\n"
            f"problem = pc.ClusteringProblem(X, graph, norm={norm}, sample_weight={masses})\n"
            f"lam = {self.lam!r}\n"
        )
        if (start := self.start) is None:
            return f"{code}instance = problem, lam"
        return (
            f"{code}centroids = {start.centroids.tolist()}\nflows = {start.flows.tolist()}\n"
            f"start = pc.check.solution(problem, {start.lam!r}, centroids, flows)\n"
            "instance = problem, lam, start"
        )


def instances(
    norms: Sequence[float] = (2, 1, math.inf),
    graphs: Sequence[str] = GRAPHS,
    *,
    sample_weights: bool = True,
    max_points: int = 16,
) -> st.SearchStrategy[Instance]:
    """A Hypothesis strategy of instances, for a check's ``instances=``.

    They have ties and duplicate rows, absent edges, weights over up to eight orders of magnitude,
    scaled and shifted data, and λ from 0 to past λ_max.

    Parameters
    ----------
    norms : sequence of {1, 2, np.inf}
    graphs : sequence of str
        Any of "chain", "star", "tree", "complete", "knn" and "disconnected".
    sample_weights : bool
        Whether some instances have masses other than 1.
    max_points : int
    """
    if unknown := set(graphs) - set(GRAPHS):
        raise ValueError(f"graphs must be among {', '.join(GRAPHS)}, not {min(unknown)!r}")

    # Hypothesis shrinks towards first choices, so the plainest option comes first.
    @st.composite
    def instance(draw: st.DrawFn) -> Instance:
        p = draw(st.sampled_from([1, 2, 3, 4, 2, 6, 3, 8]))
        row = st.lists(st.integers(-9, 9), min_size=p, max_size=p)
        least = min(draw(st.sampled_from([2, 3, 3, 4, max_points // 2 + 1])), max_points)
        X = np.array(draw(st.lists(row, min_size=least, max_size=max_points)), float)
        rng = np.random.default_rng(draw(st.integers(0, 2**32)))
        X += draw(st.sampled_from([0, 1, 3, 3])) * rng.normal(size=X.shape)
        edges = _edges(draw(st.sampled_from(graphs)), X, rng)
        decades = draw(st.sampled_from([0, 0.5, 0.5, 1, 4]))
        weights = 10 ** (decades * rng.uniform(-1, 1, len(edges)))
        if len(edges) >= len(X) and draw(st.booleans()):
            weights[rng.integers(len(edges))] = 0
        masses = rng.uniform(0.2, 5, len(X)) if sample_weights and draw(st.booleans()) else None
        scale, shift = draw(st.sampled_from([(1, 0), (1, 0), (0.1, 0), (100, 0), (1, 1000)]))
        graph = Graph(len(X), edges, weights)
        problem = ClusteringProblem(scale * X + shift, graph, draw(st.sampled_from(norms)), masses)
        top = fast.lambda_max(problem, 1e-4, progress=False) or 1.0
        return Instance(problem, draw(st.sampled_from(_SHARES_OF_LAMBDA_MAX)) * top)

    return instance()


def small_first() -> list[tuple[st.SearchStrategy[Instance], float]]:
    """Strategies and their shares. Small instances come first, as their failures read best.

    Many claims concern one norm or only trees, so each such kind is sure to get its turn.
    """
    kinds = [
        (instances([norm], graphs, sample_weights=False, max_points=5), share)
        for graphs, share in ((GRAPHS[:3], 0.14), (GRAPHS[3:], 0.07))
        for norm in (2, math.inf, 1)
    ]
    return [*kinds, (instances(max_points=6), 0.17), (instances(), 0.2)]


def _edges(kind: str, X: Floats, rng: np.random.Generator) -> Indices:
    later = np.arange(1, len(X))
    pairs = np.column_stack(np.triu_indices(len(X), 1))
    match kind:
        case "chain":
            return np.column_stack([later - 1, later])
        case "star":
            return np.column_stack([0 * later, later])
        case "tree":
            return rng.permuted(np.column_stack([rng.integers(later), later]), axis=1)
        case "knn":
            return knn_graph(X, 3).edges
        case "disconnected":
            same_side, step = pairs[:, 0] % 2 == pairs[:, 1] % 2, pairs[:, 1] - pairs[:, 0]
            kept = same_side & ((step == 2) | (rng.random(len(pairs)) < 0.6))
            return pairs.compress(kept, axis=0)
        case _:
            return pairs


def solution(
    problem: ClusteringProblem, lam: float, centroids: ArrayLike, flows: ArrayLike
) -> ClusteringSolution:
    """Wrap any solver's arrays, with the flows made feasible, as a solution with its true gap."""
    centroids = as_shaped(centroids, "centroids", problem.X.shape)
    shape = (problem.graph.n_edges, problem.X.shape[1])
    flows = problem.feasible(lam, as_shaped(flows if shape[0] else np.empty(shape), "flows", shape))
    judged = Solution.judged(centroids, flows, problem.certify(lam, centroids, flows), 1e-6, 0)
    return ClusteringSolution(**vars(judged), labels=problem.clusters(centroids), lam=lam)


def with_starts(
    base: st.SearchStrategy[Instance] | None = None,
    *,
    steps: Sequence[float] = _STEPS,
    tolerances: Sequence[float] = _TOLERANCES,
) -> st.SearchStrategy[list[Instance]]:
    """Give each instance of ``base`` several starts, and move most to a breakpoint or beside one.

    Each step gives two starts: one at the least of the ``tolerances``, and one at any.

    Parameters
    ----------
    base : strategy, optional
        By default `instances()`.
    steps : sequence of float
        Ratios of the start's λ to the instance's; above 1 for a rule that only goes down.
    tolerances : sequence of float
        Relative gaps to which the start is spoiled; ``[1e-12]`` for a rule that needs an exact one.
    """

    @st.composite
    def instance(draw: st.DrawFn) -> list[Instance]:
        problem, lam, _ = draw(instances() if base is None else base)
        rng = np.random.default_rng(draw(st.integers(0, 2**32)))
        if (offset := draw(st.sampled_from(_OFFSETS))) is not None:
            lam = breakpoint_above(problem, lam) * (1 + offset)
        return [
            Instance(problem, lam, spoiled(problem, exact, tol, rng))
            for exact in (_exact(problem, lam * step) for step in steps)
            for tol in sorted({min(tolerances), rng.choice(tolerances)})
        ]

    return instance()


def breakpoint_above(problem: ClusteringProblem, lam: float) -> float:
    """A λ in [lam, 4·lam] where the partition changes, to about 1e-7; ``lam`` if there is none."""
    labels = _exact(problem, lam).labels
    low, high = lam, 4 * lam
    if (_exact(problem, high).labels == labels).all():
        return lam
    while high > low * (1 + 1e-7):
        middle = (low + high) / 2
        same = (_exact(problem, middle).labels == labels).all()
        low, high = (middle, high) if same else (low, middle)
    return high


def spoiled(
    problem: ClusteringProblem, exact: ClusteringSolution, tol: float, rng: np.random.Generator
) -> ClusteringSolution:
    """``exact``, with as much noise as keeps its relative gap within ``tol``."""
    if tol <= 1e-12:
        return exact
    centroids, flows = exact.centroids, exact.flows
    sizes = np.linalg.norm(flows, axis=1, keepdims=True)
    flow_noise = sizes * (rng.normal(size=flows.shape) - rng.integers(2) * np.sign(flows))
    noise = np.abs(problem.centered).max() * rng.normal(size=problem.X.shape)
    if rng.integers(2):  # as from a solver that fuses exactly
        noise = averaged(noise, problem.sample_weight, exact.labels)
    for halvings in range(math.ceil(-math.log2(tol) / 2) - 2, 40):
        size = 0.5**halvings
        moved = solution(problem, exact.lam, centroids + size * noise, flows + size * flow_noise)
        if moved.gap <= tol * exact.objective:
            return moved
    return exact


def _exact(problem: ClusteringProblem, lam: float) -> ClusteringSolution:
    # Falling short only makes the start a little less exact.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return fast.solve(problem, lam, 1e-13, max_iter=10_000, progress=False)
