"""Solve a level that is cut again, tightly, and try to prove its partition."""

import math
import warnings
from dataclasses import replace

from proxcert import fast
from proxcert.fast import ClusteringPath, FastSolution, SumOfNormsPath
from proxcert.model import RoundingWarning, SumOfNormsSolution

_TIGHTENING = 1e-3  # a small gap settles the objective long before it settles the labels
_NEAR = 1.5  # a solution within this ratio of λ is a good start
_PROOF_SWEEPS = 1_000

Solution = FastSolution | SumOfNormsSolution


def tightened(
    path: ClusteringPath | SumOfNormsPath, level: int, start: Solution | None, progress: bool
) -> tuple[Solution, bool]:
    """A level's solution at a tighter tolerance, and whether its partition is proved.

    ``start`` may be the solution at another level.
    """
    solution = _solved(path, level, start, progress)
    if not (isinstance(path, ClusteringPath) and isinstance(solution, FastSolution)):
        return solution, False
    proof = fast.prove_partition(path.problem, solution, max_iter=_PROOF_SWEEPS, progress=progress)
    return proof.solution if proof.proved else solution, proof.proved


def _solved(
    path: ClusteringPath | SumOfNormsPath, level: int, start: Solution | None, progress: bool
) -> Solution:
    """To the tighter tolerance, or as near to it as float64 goes."""
    lam, tol = float(path.lambdas[level]), _TIGHTENING * path.tol
    with warnings.catch_warnings(action="ignore", category=RoundingWarning):
        if start is None or not start.lam / _NEAR <= lam <= _NEAR * start.lam:
            if math.isnan(path.gaps[level]):  # it has to be solved afresh in any case
                return replace(path, tol=tol).solution(level)
            start = path.solution(level)
        # The problem and its solutions are of one kind, which mypy cannot see.
        return fast.solve(path.problem, lam, tol, start=start, progress=progress)  # type: ignore[arg-type]
