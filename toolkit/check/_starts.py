"""Instances for screening: inexact earlier solutions, and λ at and beside breakpoints."""

import math
import warnings
from collections.abc import Sequence

import numpy as np
from hypothesis import strategies as st
from numpy.typing import ArrayLike

from proxcert import fast
from proxcert.check._instances import Instance, instances
from proxcert.model import ClusteringProblem, ClusteringSolution, ConvergenceWarning, certify
from proxcert.model.partition import averaged
from proxcert.model.validation import as_shaped

_STEPS = (1.1, 1.01, 1.0, 1.4, 3.0, 0.8)  # the start's λ over the instance's
_TOLERANCES = (1e-12, 1e-1, 1e-2, 1e-3, 1e-4, 1e-6, 1e-9)
_OFFSETS = (
    -1e-3,
    -1e-2,
    -1e-4,
    -1e-3,
    -1e-4,
    -1e-3,
    -1e-6,
    0.0,
    1e-6,
    None,
)  # of λ from a breakpoint


def solution(
    problem: ClusteringProblem, lam: float, centroids: ArrayLike, flows: ArrayLike
) -> ClusteringSolution:
    """Wrap any solver's arrays, with the flows made feasible, as a solution with its true gap."""
    centroids = as_shaped(centroids, "centroids", problem.X.shape)
    shape = (problem.graph.n_edges, problem.X.shape[1])
    flows = problem.feasible(lam, as_shaped(flows if shape[0] else np.empty(shape), "flows", shape))
    judged, labels = certify(problem, lam, centroids, flows), problem.clusters(centroids)
    status = judged.status(1e-6) or "stalled"
    return ClusteringSolution(
        centroids, flows, judged.objective, judged.gap, status, 0, labels, lam
    )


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
    sizes = np.linalg.norm(exact.flows, axis=1, keepdims=True)
    flow_noise = sizes * (
        rng.normal(size=exact.flows.shape) - rng.integers(2) * np.sign(exact.flows)
    )
    noise = np.abs(problem.centered).max() * rng.normal(size=problem.X.shape)
    if rng.integers(2):  # as from a solver that fuses exactly
        noise = averaged(noise, problem.sample_weight, exact.labels)
    for halvings in range(math.ceil(-math.log2(tol) / 2) - 2, 40):
        size = 0.5**halvings
        moved = solution(
            problem, exact.lam, exact.centroids + size * noise, exact.flows + size * flow_noise
        )
        if moved.gap <= tol * exact.objective:
            return moved
    return exact


def _exact(problem: ClusteringProblem, lam: float) -> ClusteringSolution:
    # Falling short only makes the start a little less exact.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return fast.solve(problem, lam, 1e-13, max_iter=10_000, progress=False)
