"""Cut a path, solving again where the cut needs a finer or a tighter level."""

import math
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from proxcert import fast
from proxcert.clustering._cuts import Pick, count_clusters, halvings, largest, most_stable
from proxcert.model._arrays import Floats, Indices, Mask
from proxcert.model._neighbors import nearest
from proxcert.model._partition import first_members
from proxcert.model.clustering._problem import ClusteringSolution

_TIGHTENING = 1e-3  # a small gap settles the objective long before it settles the labels
_PROOF_SWEEPS = 1_000
_TIED = 1.001  # merges within this ratio of λ count as simultaneous


class Cut(NamedTuple):
    """Labels by first point, the points that were attached, and each cluster's λ."""

    labels: Indices
    attached: Mask
    lambdas: Floats
    proved: bool


class Cutter:
    """Picks clusters among the points ``rows``, and keeps the improved ``path``.

    On the path of a `SumOfNorms`, the points are the nodes of the graph of ``term``.
    """

    def __init__(self, path: Any, rows: Indices, progress: bool, term: int | None = None) -> None:
        self.path, self._rows, self._progress = path, rows, progress
        self._term = () if term is None else (term,)
        self._least_size = math.sqrt(len(rows))
        self._proved: dict[float, bool] = {}  # for each λ that was tightened
        self._latest: Any = None

    def cut(self, k: int | None, points: Floats) -> Cut:
        """Pick k clusters, or the most stable; every other point joins its nearest picked one."""
        picks = self._with_count(k) if k else self._without_count()
        labels = np.full(len(points), -1)
        for label, pick in enumerate(picks):
            labels[self._rows[pick.members]] = label
        loose = labels < 0
        labels[loose] = labels[~loose][nearest(points[~loose], points[loose], 1)[1][:, 0]]
        order = np.argsort(first_members(labels))
        lambdas = self.path.lambdas[[picks[label].level for label in order]]
        return Cut(
            np.argsort(order)[labels], loose, lambdas, all(self._proved[lam] for lam in lambdas)
        )

    def _without_count(self) -> list[Pick]:
        """The most stable clusters."""
        return self._tightened(
            lambda: most_stable(self._partitions(), self.path.lambdas, self._least_size)
        )

    def _with_count(self, k: int) -> list[Pick]:
        """The last level with k clusters of the least size, halved until there is one."""
        picks = self._tightened(lambda: self._pick(k))
        if self._level_with(k) is None:
            warnings.warn(
                f"no level of the path has {k} clusters, because several merge at once; the {k} "
                "largest before that merge were kept, and the others attached to them",
                stacklevel=4,
            )
        return picks

    def _pick(self, k: int) -> list[Pick]:
        level, partitions = self._level_with(k), self._partitions()
        if level is not None:
            return largest(partitions, level, k)
        for size in halvings(self._least_size):
            if (levels := np.flatnonzero(count_clusters(partitions, size) > k)).size:
                return largest(partitions, int(levels[-1]), k)
        raise ValueError(f"n_clusters={k} is more than the points that float64 can keep apart")

    def _level_with(self, k: int) -> int | None:
        for size in halvings(self._least_size):
            levels = np.flatnonzero(self._refined_counts(k, size) == k)
            if levels.size:
                return int(levels[-1])
        return None

    def _refined_counts(self, k: int, size: float) -> Indices:
        """Bisect the step where the count last falls past k, until it lands on k or is a tie."""
        while True:
            counts, lambdas = count_clusters(self._partitions(), size), self.path.lambdas
            enough = np.flatnonzero(counts >= k)
            if not enough.size or counts[enough[-1]] == k or enough[-1] == len(counts) - 1:
                return counts
            low, high = lambdas[enough[-1] :][:2]
            if high <= _TIED * low:
                return counts
            self._solve(math.sqrt(low) * math.sqrt(high))

    def _tightened(self, pick: Callable[[], list[Pick]]) -> list[Pick]:
        """Pick again until every level that is used has been solved tightly."""
        while True:
            picks = pick()
            loose = {float(self.path.lambdas[pick.level]) for pick in picks} - set(self._proved)
            if not loose:
                return picks
            for lam in sorted(loose):
                self._prove(self._solve(lam))

    def _solve(self, lam: float) -> Any:
        problem, tol = self.path.problem, _TIGHTENING * self.path.tol
        self._latest = fast.solve(problem, lam, tol, start=self._latest, progress=self._progress)
        self.path = self.path.including(self._latest)
        return self._latest

    def _prove(self, solution: Any) -> None:
        self._proved[solution.lam] = False
        if not isinstance(solution, ClusteringSolution):
            return
        proof = fast.prove_partition(
            self.path.problem, solution, max_iter=_PROOF_SWEEPS, progress=self._progress
        )
        self._proved[solution.lam] = proof.proved
        if proof.proved:
            self.path = self.path.including(proof.solution)

    def _partitions(self) -> list[Indices]:
        """The labels of ``rows`` at each level."""
        partitions = [self.path.labels(i, *self._term) for i in range(len(self.path))]
        if len(self._rows) == len(partitions[0]):
            return partitions
        return [np.unique(labels[self._rows], return_inverse=True)[1] for labels in partitions]
