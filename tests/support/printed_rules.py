"""The rules with their printed errors; Eater is written densely from its formulas."""

import numpy as np

import proxcert as pc


def eater(problem, lam, start, widen=True):
    """The rule for an exact start at a larger λ, with unit masses; as printed, ``widen`` is off."""
    X, C = problem.centered, problem.graph.incidence().toarray()
    if not lam or not np.any(C @ start.centroids):
        return np.zeros(len(C), bool)
    D, theta = np.linalg.pinv(C), C.T @ start.flows / start.lam
    normal, v = X / start.lam - theta, X / lam - theta
    v -= np.vdot(v, normal) / np.vdot(normal, normal) * normal
    kappa = np.sqrt(X.shape[1]) if widen and problem.norm == np.inf else 1
    bound = np.linalg.norm(D.T @ (theta + v / 2), problem.dual_norm, axis=1)
    bound += kappa * np.linalg.norm(v) / 2 * np.linalg.norm(D, axis=0)
    return bound < problem.graph.weights * (1 - 1e-6)


def _applies(problem, lam, start):
    plain = problem.graph.is_forest and (problem.sample_weight == 1).all()
    return plain and problem.graph.weights.all() and lam < start.lam


def eater_without_root_p(problem, lam, start):
    if _applies(problem, lam, start) and start.relative_gap < 1e-11:
        return eater(problem, lam, start, widen=False)
    return np.zeros(problem.graph.n_edges, bool)


def eater_from_an_inexact_start(problem, lam, start):
    if _applies(problem, lam, start):
        return eater(problem, lam, start)
    return np.zeros(problem.graph.n_edges, bool)


def raw_cigar(problem, lam, start):
    return pc.fast.cigar_proposal(problem, lam, start.lam)


UNSAFE = [eater_without_root_p, eater_from_an_inexact_start, raw_cigar]
