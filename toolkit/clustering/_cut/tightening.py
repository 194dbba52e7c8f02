"""Step 7: solve a level that is cut again, more tightly, and try to prove its partition.

A small gap settles the objective long before it settles which rows are fused. So a level that is
cut gets a thousandth of the path's tolerance. A proof then shows that the exact optimum fuses the
same rows. It says nothing of whether the clusters are real.
"""

import math
from dataclasses import replace

import numpy as np

from proxcert import fast
from proxcert.clustering._cut.solving import AnyPath
from proxcert.fast import ClusteringPath, SumOfNormsPath
from proxcert.fast._network.bands import sweep_cost
from proxcert.model import SumOfNormsSolution
from proxcert.model.core.solution import rounding_expected

_TOLERANCE_FACTOR = 1e-3
_NEAR_RATIO = 1.5  # a solution within this ratio of λ is a good start
_MOST_PROOF_SWEEPS = 1_000
_FREE_WORK = 10_000_000  # sweeps times their `sweep_cost`: too little to notice, so always allowed
# The largest `sweep_cost` at which a proof is tried. Past it, one would set the fit's peak memory.
_MOST_PROVED = 100_000_000


class Tightener:
    """Solves the levels of one cut, each from the last if that is near."""

    def __init__(self, progress: bool) -> None:
        self._progress = progress
        self._has_failed_proof = False
        self._last_solution: SumOfNormsSolution | None = None

    def tighten(self, path: AnyPath, level: int) -> tuple[AnyPath, bool]:
        """Return the path with that level solved tightly, and whether its partition is proved.

        Once one proof has failed, the cut cannot count as proved, so no other is tried.
        """
        solution = self._solve(path, level)
        self._last_solution = solution
        if (
            self._has_failed_proof
            or not isinstance(path, ClusteringPath)
            or sweep_cost(path.problem) > _MOST_PROVED
        ):
            return path.including(solution), False

        proof = fast.prove_partition(
            path.problem, solution, max_iter=_proof_budget(path, solution), progress=self._progress
        )
        if proof.proved:
            return path.including(proof.solution), True
        self._has_failed_proof = True
        return path.including(solution), False

    def _solve(self, path: AnyPath, level: int) -> SumOfNormsSolution:
        """Solve a level to the tighter tolerance, or as near to it as float64 goes."""
        lam = float(path.lambdas[level])
        tol = _TOLERANCE_FACTOR * path.tol
        last = self._last_solution
        with rounding_expected():
            if last is not None and last.lam / _NEAR_RATIO <= lam <= _NEAR_RATIO * last.lam:
                start: SumOfNormsSolution | None = last
            elif math.isnan(path.gaps[level]):  # a level of an outline has to be solved afresh
                return replace(path, tol=tol).solution(level)
            elif isinstance(path, SumOfNormsPath):
                start = path._start(level)
            else:
                start = path.solution(level)
            return fast.solve(path.problem, lam, tol, start=start, progress=self._progress)


def _proof_budget(path: ClusteringPath, solution: SumOfNormsSolution) -> int:
    """The sweeps for a proof: as many as this solution and the certified levels took.

    A small problem gets more, up to `_FREE_WORK`. None gets over `_MOST_PROOF_SWEEPS`.
    """
    is_certified = ~np.isnan(path.gaps)
    n_spent = solution.n_iter + int(path.n_iter[is_certified].sum())
    n_free = math.ceil(_FREE_WORK / max(sweep_cost(path.problem), 1))
    return min(max(n_spent, n_free), _MOST_PROOF_SWEEPS)
