"""Solve a formulation, and let the duality gap judge what the solver returns."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from proxcert.model.arrays import Floats
from proxcert.model.clustering import ClusteringProblem, ClusteringSolution
from proxcert.model.partition import averaged, first_members
from proxcert.model.solution import Status
from proxcert.model.validation import as_tol
from proxcert.reference._cvxpy import Formulation, SolverError, as_solver, ending, run
from proxcert.reference.clustering._formulations import least_congestion
from proxcert.reference.clustering._scaling import Scaling

Statement = Callable[[ClusteringProblem, float], Formulation]

# Tried in turn: a solver that stalls at one scale often succeeds at another.
_RESCALINGS = (1.0, 1e2, 1e-2, 10.0, 0.1, 1e4)


@dataclass(frozen=True, eq=False, repr=False)
class ReferenceSolution(ClusteringSolution):
    """A `ClusteringSolution` from CVXPY.

    Attributes
    ----------
    fusion_threshold : float
        A conic solver fuses nothing exactly, so adjacent centroids within this distance were
        replaced by their mean. It is the largest of 1e-3, 1e-4, …, 1e-12 times the data's spread,
        and 0, that keeps the gap within about twice the least of them all, or that is under a
        tenth of the certified radius.
    """

    fusion_threshold: float


def solve(
    state: Statement,
    problem: ClusteringProblem,
    lam: float,
    solver: str,
    tol: float,
    options: dict[str, object],
) -> ReferenceSolution:
    """See `reference.solve`."""
    no_flows = np.zeros((problem.graph.n_edges, problem.X.shape[1]))
    unfused = problem.certify(lam, problem.X, no_flows).objective
    if unfused == 0:  # P ≥ 0, so A = X is optimal
        labels = problem.clusters(problem.X)
        return ReferenceSolution(problem.X, no_flows, 0.0, 0.0, "solved", 0, labels, lam, 0.0)
    fused = float((problem.sample_weight @ problem.centered**2).sum() / 2)

    attempts, failure = [], None
    for rescaling in _RESCALINGS:
        scaling = Scaling(problem, problem.capacity(lam), rescaling * min(fused, unfused))
        stated = state(scaling.scaled, 1.0)
        try:
            n_iter = run(stated.problem, solver, options)
        except SolverError as error:
            failure = error
            continue
        points = scaling.invert(*stated.read())
        attempts.append(_judge(problem, lam, *points, tol, n_iter, ending(stated.problem)))
        if attempts[-1].converged:
            return attempts[-1]
    if failure and not attempts:
        raise failure
    return min(attempts, key=lambda attempt: attempt.gap)


def _judge(
    problem: ClusteringProblem,
    lam: float,
    raw: Floats,
    flows: Floats,
    tol: float,
    n_iter: int,
    otherwise: Status,
) -> ReferenceSolution:
    flows = problem.feasible(lam, flows)
    certificates = {
        t: problem.certify(lam, _fuse(problem, raw, t), flows)
        for t in _thresholds(problem.centered)
    }
    best = min(certificates.values(), key=lambda certificate: certificate.reducible_gap)
    as_good = 2 * best.reducible_gap + 1e-13 * best.robust_objective
    noise = best.radius / np.sqrt(problem.sample_weight.max()) / 10
    threshold, certificate = next(
        (t, certificate)
        for t, certificate in certificates.items()
        if (certificate.reducible_gap <= as_good or (t <= noise and certificate.meets(tol)))
        and certificate.meets(tol) >= best.meets(tol)
    )
    centroids = _fuse(problem, raw, threshold)
    return ReferenceSolution(
        primal=centroids,
        dual=flows,
        objective=certificate.objective,
        gap=certificate.gap,
        status=certificate.status(tol) or otherwise,
        n_iter=n_iter,
        labels=problem.clusters(centroids),
        lam=lam,
        fusion_threshold=threshold,
    )


def lambda_max(
    problem: ClusteringProblem, solver: str = "CLARABEL", *, tol: float = 1e-6, **options: object
) -> float:
    """The least λ at which each component is one cluster, from `least_congestion`.

    The solver's flows give an upper bound, which is returned, and its multipliers a lower one.

    Raises
    ------
    SolverError
        If the two bounds differ by more than ``tol``, relatively.
    """
    solver, tol = as_solver(solver), as_tol(tol)
    graph, masses = problem.graph, problem.sample_weight[:, None]
    if not problem.centered.any():
        return 0.0
    C, demand, weights = graph.incidence(), masses * problem.centered, graph.weights
    present = weights > 0
    # Grounding a node of each component makes the weighted Laplacian invertible.
    ground = np.bincount(first_members(graph.components), minlength=graph.n_nodes)
    laplacian = splu(
        sparse.csc_array((C.T * weights) @ C + sparse.diags_array(ground * weights.max()))
    )

    def congestion(flows: Floats) -> float:
        """The upper bound from ``flows``, once an electrical flow has balanced them."""
        flows = flows + weights[:, None] * (C @ laplacian.solve(demand - C.T @ flows))
        sizes = np.linalg.norm(flows[present], problem.dual_norm, axis=1)
        return float((sizes / weights[present]).max())

    def gain_per_variation(split: Floats) -> float:
        """The lower bound from any A."""
        i, j = graph.edges.T
        variation = weights @ np.linalg.norm(split[i] - split[j], problem.norm, axis=1)
        return float(np.vdot(demand, split) / variation) if variation else 0.0

    lower, upper = 0.0, congestion(np.zeros((graph.n_edges, demand.shape[1])))
    for rescaling in _RESCALINGS:
        objective = rescaling * float(np.vdot(demand, problem.centered))
        scaling = Scaling(problem, upper * weights, objective)
        stated = least_congestion(scaling.scaled)
        with suppress(SolverError):
            run(stated.problem, solver, options)
            split, flows = stated.read()
            upper = min(upper, congestion(scaling.invert(split, flows)[1]))
            fused = (_fuse(problem, split, t) for t in _thresholds(split))
            lower = max(lower, *map(gain_per_variation, fused))
        if upper - lower <= tol * upper:
            return upper
    raise SolverError(
        f"{solver} is inaccurate: it only places lambda_max between {lower:.9g} and {upper:.9g}"
    )


def _thresholds(values: Floats) -> list[float]:
    return [*(np.abs(values).max() * np.geomspace(1e-3, 1e-12, 10)).tolist(), 0.0]


def _fuse(problem: ClusteringProblem, centroids: Floats, threshold: float) -> Floats:
    return averaged(centroids, problem.sample_weight, problem.clusters(centroids, threshold))
