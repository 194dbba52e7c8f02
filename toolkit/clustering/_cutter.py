"""Cut a path, solving again where the cut needs a finer or a tighter level."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from proxcert import fast
from proxcert.clustering._cuts import Pick, halvings, island_masses, largest, without_stragglers
from proxcert.clustering._density import Density
from proxcert.clustering._hierarchy import nested
from proxcert.clustering._selection import select
from proxcert.fast import ClusteringPath, FastSolution, SumOfNormsPath
from proxcert.model import RoundingWarning, SumOfNormsSolution
from proxcert.model.arrays import Floats, Indices
from proxcert.model.neighbors import nearest
from proxcert.model.partition import first_members

_TIGHTENING = 1e-3  # a small gap settles the objective long before it settles the labels
_PROOF_SWEEPS = 1_000
_NEAR = 1.5  # a solution within this ratio of λ is a good start
_TIED = 1.001  # merges within this ratio of λ count as simultaneous
_BRIEF = math.e  # a cut that lasts for a smaller ratio of λ gives way to one with islands


class Cut(NamedTuple):
    """Three labellings, and each cluster's λ.

    ``fused`` is −1 outside the chosen clusters, ``cores`` also for stragglers, ``labels`` nowhere.
    """

    fused: Indices
    cores: Indices
    labels: Indices
    lambdas: Floats


@dataclass
class Cutter:
    """Picks clusters, and keeps the improved ``path``.

    Attributes
    ----------
    path : ClusteringPath or SumOfNormsPath
    points : ndarray of shape (n, p)
    masses : ndarray of shape (n,)
        1, or 0 for a point that is never in a cluster.
    islands : ndarray of shape (n,)
        Parts of the data that lie well apart, and so count however small they are.
    term : int
        On the path of a `SumOfNorms`, the term whose graph joins the points.
    solves : bool
        Whether levels may be added and tightened.
    proved : dict
        For each λ that was tightened, whether its partition is proved.
    """

    path: ClusteringPath | SumOfNormsPath
    points: Floats
    masses: Floats
    islands: Indices
    progress: bool
    term: int = 0
    solves: bool = True
    proved: dict[float, bool] = field(default_factory=dict)
    _latest: FastSolution | SumOfNormsSolution | None = None

    def partitions(self) -> list[Indices]:
        """The labels at each level."""
        return [self._labels(i) for i in range(len(self.path))]

    def _labels(self, level: int) -> Indices:
        path = self.path
        return (
            path.labels(level, self.term)
            if isinstance(path, SumOfNormsPath)
            else path.labels(level)
        )

    def with_count(self, k: int, least: int | None) -> Cut:
        """The last level with k clusters of the least size, or the k largest before they merge."""
        picks = self._tightened(lambda: self._pick(k, least))
        if len(picks) > k:
            cause = (
                "the graph has more components"
                if picks[0].level == len(self.path) - 1
                else "several merge at once"
                if self.solves
                else "its grid steps past that (refine=True solves in between)"
            )
            warnings.warn(
                f"no level of the path has {k} clusters, because {cause}; the {k} largest of "
                f"{len(picks)} were kept",
                stacklevel=4,
            )
        return self._cut(picks[:k], picks[k:])

    def without_count(self, least: int | None, density: Density | None) -> Cut:
        """The clusters that stand out; see `select`."""
        size = least or math.sqrt(self.masses.sum())
        masses = self.masses if least else island_masses(self.masses, self.islands, size)

        def pick() -> list[Pick]:
            return select(nested(self.partitions()), self.path.lambdas, masses, size, density)

        return self._cut(self._tightened(pick), [])

    def _cut(self, picks: list[Pick], surplus: list[Pick]) -> Cut:
        """Attach each other point to its nearest picked one; a surplus cluster goes as a whole."""
        cores, fused = np.full((2, len(self.points)), -1)
        partitions = self.partitions()
        for label, pick in enumerate(picks):
            fused[pick.members] = label
            cores[without_stragglers(pick, partitions, self.path.lambdas)] = label
        labels, loose = fused.copy(), fused < 0
        rows = nearest(self.points[~loose], self.points[loose], 1)[1][:, 0]
        labels[loose] = fused[~loose][rows]
        for pick in surplus:
            labels[pick.members] = np.bincount(labels[pick.members]).argmax()
        order = np.argsort(first_members(labels))
        labels = np.argsort(order)[labels]
        lambdas = self.path.lambdas[[picks[label].level for label in order]]
        return Cut(np.where(loose, -1, labels), np.where(cores < 0, -1, labels), labels, lambdas)

    def _pick(self, k: int, least: int | None) -> list[Pick]:
        """All the clusters that count, largest first, at the last level with k or more."""
        masses, first = (self.masses, least) if least else self._steadiest(k)
        for size in [first] if least else halvings(first):
            counts = self._refined_counts(k, masses, size)
            if (enough := np.flatnonzero(counts >= k)).size:
                level = int(enough[-1])
                return largest(self._labels(level), masses, level, counts[level])
        if least:
            raise ValueError(
                f"no level of the path has n_clusters={k} clusters of min_cluster_size={least} "
                f"points; the most is {counts.max()}"
            )
        raise ValueError(
            f"n_clusters={k} is more than the {counts.max()} that the path tells apart"
        )

    def _steadiest(self, k: int) -> tuple[Floats, float]:
        """The way of counting that stays at k for longest. Small islands count only if needed."""
        usual = math.sqrt(self.masses.sum())
        durations = {
            size: self._duration(k, self.masses, size) for size in (usual, 2 * usual, 4 * usual)
        }
        size = max(durations, key=durations.__getitem__)
        if durations[size] < _BRIEF:
            raised = island_masses(self.masses, self.islands, usual)
            if (raised != self.masses).any() and self._duration(k, raised, usual) > durations[size]:
                return raised, usual
        return self.masses, size

    def _counts(self, masses: Floats, size: float) -> Indices:
        return np.array([np.sum(np.bincount(each, masses) >= size) for each in self.partitions()])

    def _duration(self, k: int, masses: Floats, size: float) -> float:
        """The ratio of λ over which the count last stays at k."""
        counts, lambdas = self._counts(masses, size), self.path.lambdas
        stop = np.flatnonzero(counts >= k).max(initial=0)
        start = np.flatnonzero(counts[: stop + 1] != k).max(initial=0) + 1
        return float(lambdas[stop] / lambdas[start]) if start <= stop else 0.0

    def _refined_counts(self, k: int, masses: Floats, size: float) -> Indices:
        """Bisect the step where the count last falls past k, until it lands on k or is a tie."""
        while True:
            counts, lambdas = self._counts(masses, size), self.path.lambdas
            enough = np.flatnonzero(counts >= k)
            if not enough.size or counts[enough[-1]] == k or enough[-1] == len(counts) - 1:
                return counts
            low, high = lambdas[enough[-1] :][:2]
            if high <= _TIED * low or not self.solves:
                return counts
            self._solve(math.sqrt(low) * math.sqrt(high))

    def _tightened(self, pick: Callable[[], list[Pick]]) -> list[Pick]:
        """Pick again until every level that is used has been solved tightly."""
        while True:
            picks = pick()
            loose = {float(self.path.lambdas[pick.level]) for pick in picks} - set(self.proved)
            if not loose or not self.solves:
                self._latest = None
                return picks
            for lam in sorted(loose):
                self._solve(lam)
                self.proved[lam] = self._prove()

    def _solve(self, lam: float) -> None:
        """Add a level at a tighter tolerance, or as near to that as float64 goes."""
        path, start, tol = self.path, self._latest, _TIGHTENING * self.path.tol
        with warnings.catch_warnings(action="ignore", category=RoundingWarning):
            if start is None or not lam / _NEAR < start.lam < lam * _NEAR:
                start = path.solution(int(np.searchsorted(path.lambdas, lam, "right")) - 1)
            # The problem and its solutions are of one kind, which mypy cannot see.
            self._latest = fast.solve(path.problem, lam, tol, start=start, progress=self.progress)  # type: ignore[arg-type]
        self.path = path.including(self._latest)  # type: ignore[arg-type]

    def _prove(self) -> bool:
        """Try to prove the partition of the level that was added last."""
        path, solution = self.path, self._latest
        if not (isinstance(path, ClusteringPath) and isinstance(solution, FastSolution)):
            return False
        proof = fast.prove_partition(
            path.problem, solution, max_iter=_PROOF_SWEEPS, progress=self.progress
        )
        if proof.proved:
            self.path = path.including(proof.solution)
        return proof.proved
