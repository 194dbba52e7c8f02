"""Check a screening rule against the reference."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from proxcert.check._instances import ABOUT, Instance, small_first
from proxcert.check._report import Report
from proxcert.check._search import Check, Instances, UndecidedError, WrongError, call
from proxcert.check._starts import with_starts
from proxcert.check._truth import ground_truth
from proxcert.model import ClusteringProblem, ClusteringSolution
from proxcert.model.graph import edge_lengths
from proxcert.reference._cvxpy import as_solver


def screening(
    candidate: Callable[[ClusteringProblem, float, ClusteringSolution], ArrayLike],
    *,
    instances: Instances | None = None,
    n_instances: int = 300,
    seed: int = 0,
    reference_solver: str = "CLARABEL",
) -> Report:
    """Check that ``candidate(problem, lam, start)`` never discards an active edge.

    The candidate returns a boolean for each edge, true where it claims that the edge is fused. It
    fails if the reference's own gap proves such an edge active. A rule that discards nothing
    passes, so also look at the report's ``n_discarded``.

    Parameters
    ----------
    candidate : callable
    instances : strategy or iterable of (problem, lam, start), optional
        By default `with_starts()`. A failure drawn from a strategy is shrunk.
    n_instances : int
        How many problems to draw; `with_starts` gives each several starts.
    seed, reference_solver
        As in `solver`.
    """
    reference_solver = as_solver(reference_solver)
    n_fused = n_discarded = 0
    truth_of = lru_cache(maxsize=1)(ground_truth)  # instances in a row may differ only in the start

    def judge(instance: Instance) -> float:
        nonlocal n_fused, n_discarded
        problem, lam, start = instance
        if start is None:
            raise ValueError("each instance needs a start; see check.with_starts")
        graph = problem.graph
        discarded = np.asarray(call(candidate, problem, lam, start))
        if discarded.dtype != bool or discarded.shape != (graph.n_edges,):
            raise WrongError(
                f"The answer must be {graph.n_edges} booleans, "
                f"not {discarded.dtype} of shape {discarded.shape}."
            )
        truth, present = truth_of(problem, lam, reference_solver), graph.weights > 0
        lengths = edge_lengths(truth.centroids, graph.edges) * present
        leeway = np.sqrt(2 * truth.gap * (1 / problem.sample_weight[graph.edges]).sum(axis=1))
        if (wrong := np.flatnonzero(discarded & (lengths > leeway))).size:
            raise WrongError(
                f"Edge {wrong[0]} was discarded, but is active: "
                f"its centroids are {lengths[wrong[0]]:.3g} apart.",
                lengths[wrong[0]] / np.abs(problem.centered).max(),
            )
        if lengths[discarded].any():
            raise UndecidedError
        n_fused += int(np.sum(present & (lengths == 0)))
        n_discarded += int(np.sum(present & discarded))
        return 0.0

    defaults = [(with_starts(base), share) for base, share in small_first()]
    about = f"{ABOUT}, from exact and inexact starts, at and beside breakpoints"
    check = Check("screening(candidate", judge, Instance, defaults, about)
    report = check.run(instances, n_instances, seed)
    return replace(report, n_fused=n_fused, n_discarded=n_discarded)
