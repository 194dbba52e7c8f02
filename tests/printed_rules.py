"""Eater with the errors of the printed rule, written densely from its formulas."""

import numpy as np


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
