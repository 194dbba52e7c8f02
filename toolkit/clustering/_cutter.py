"""Cut a path into clusters, and solve the levels that are cut again, tightly."""

import warnings
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from proxcert import fast
from proxcert.clustering._evidence import judge_of
from proxcert.clustering._graphs import Layout
from proxcert.clustering._selection import Ranking
from proxcert.clustering._tree import Tree
from proxcert.fast import ClusteringPath, FastSolution, SumOfNormsPath
from proxcert.model import RoundingWarning, SumOfNormsSolution
from proxcert.model.arrays import Floats, Indices
from proxcert.model.neighbors import nearest
from proxcert.model.partition import first_members

_TIGHTENING = 1e-3  # a small gap settles the objective long before it settles the labels
_PROOF_SWEEPS = 1_000
_NEAR = 1.5  # a solution within this ratio of λ is a good start
_FOREIGN = 10  # rows of its own that a cluster gives up, rather than take one of another's
_SLACK, _SOLVED = 0.01, 0.1  # the share that it gives up for a common level; for a solved one


class Cut(NamedTuple):
    """Each row's cluster; the same with −1 where the optimiser left it out; and of each cluster."""

    labels: Indices
    fused: Indices
    lambdas: Floats
    evidence: Floats


@dataclass
class Cutter:
    """Picks clusters, and keeps the improved ``path``.

    Attributes
    ----------
    path : ClusteringPath or SumOfNormsPath
    points : ndarray of shape (n, p)
    layout : Layout
    tree : Tree
        Of the path as it was first solved, so that no cut depends on an earlier one.
    term : int
        On the path of a `SumOfNorms`, the term whose graph joins the points.
    solves : bool
        Whether levels may be tightened.
    proved : dict
        For each λ that was tightened, whether its partition is proved.
    """

    path: ClusteringPath | SumOfNormsPath
    points: Floats
    layout: Layout
    tree: Tree
    progress: bool
    term: int = 0
    solves: bool = True
    proved: dict[float, bool] = field(default_factory=dict)
    _rankings: dict[int | None, Ranking] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        path: ClusteringPath | SumOfNormsPath,
        points: Floats,
        layout: Layout,
        progress: bool,
        term: int = 0,
    ) -> Self:
        """For a path on the layout's graph."""
        tree = Tree.of(layout, _partitions(path, term), path.lambdas)
        return cls(path, points, layout, tree, progress, term)

    def copy(self, solves: bool) -> Self:
        """One whose cuts leave this one as it is."""
        return replace(self, solves=solves, proved=dict(self.proved))

    def partitions(self) -> list[Indices]:
        """The labels at each level."""
        return _partitions(self.path, self.term)

    def ranking(self, least: int | None) -> Ranking:
        """The splits that leave clusters of this least size."""
        if least not in self._rankings:
            self._rankings[least] = Ranking.of(judge_of(self.layout, self.tree), least)
        return self._rankings[least]

    def cut(self, k: int | None, least: int | None) -> Cut:
        """Into k clusters, or into the number that scores best."""
        ranking, tree = self.ranking(least), self.tree
        if k and k > (most := len(ranking.merges) + 1):
            size = f" of min_cluster_size={least}" if least else ""
            raise ValueError(
                f"the path does not tell n_clusters={k} clusters{size} apart; the most is {most}"
            )
        k = k or ranking.best()
        if np.isposinf(ranking.evidence[k - 1 :]).any():
            warnings.warn(
                f"no level of the path has {k} clusters, because the graph has more components; "
                "the smaller ones joined their nearest",
                stacklevel=5,
            )
        parts = tree.cut(ranking.merges[: k - 1])
        labels, anchors = self._of_rows(parts)
        levels = self._tightened(labels, anchors)

        fused, partitions = np.full(len(labels), -1), self.partitions()
        for level in np.unique(levels):
            owners = np.full(len(labels), -1)
            owners[partitions[level][anchors[levels == level]]] = np.flatnonzero(levels == level)
            np.maximum(fused, owners[partitions[level]], out=fused)
        fused[anchors] = np.arange(k)
        labels = np.where(fused < 0, labels, fused)
        loose = labels < 0
        labels[loose] = labels[~loose][nearest(self.points[~loose], self.points[loose], 1)[1][:, 0]]

        evidence = np.full(k, np.nan)
        sides = parts[tree.edges[ranking.merges[: k - 1]]]
        np.fmin.at(evidence, sides.ravel(), ranking.evidence[: k - 1].repeat(2))
        order = np.argsort(first_members(labels))
        labels = np.argsort(order)[labels]
        lambdas = self.path.lambdas[levels[order]]
        return Cut(labels, np.where(fused < 0, -1, labels), lambdas, evidence[order])

    def lambdas(self, merges: Indices) -> Floats:
        """The λ at which each cluster would be cut, without these merges."""
        return self.path.lambdas[self._levels(*self._of_rows(self.tree.cut(merges)))]

    def _of_rows(self, parts: Indices) -> tuple[Indices, Indices]:
        """The rows' labels, −1 outside the sample, and a row in each cluster's largest branch."""
        sample = self.layout.sample
        labels = np.full(len(sample.firsts) + 1, -1)
        labels[sample.rows] = parts
        return labels[sample.firsts], sample.rows[self.tree.trunks(parts)]

    def _levels(self, labels: Indices, anchors: Indices) -> Indices:
        """For each cluster, a level that fuses its anchor with most of it, and with little else.

        Clusters share levels where they can, as each level costs a solve.
        """
        fits, inside = np.empty((len(self.path), len(anchors))), labels >= 0
        rows, owners = np.flatnonzero(inside), labels[inside]
        for level, parts in enumerate(self.partitions()):
            branches = parts[anchors]
            own = np.bincount(owners, parts[rows] == branches[owners])
            foreign = np.bincount(parts)[branches] - own
            shared = np.bincount(branches)[branches] > 1
            fits[level] = np.where(shared, -np.inf, own - _FOREIGN * foreign)
        sizes, levels = np.bincount(owners), np.full(len(anchors), -1)
        fits[np.isin(self.path.lambdas, list(self.proved))] += _SOLVED * sizes
        good = fits >= fits.max(axis=0) - _SLACK * sizes
        while (waiting := levels < 0).any():
            level = np.lexsort((fits[:, waiting].sum(axis=1), good[:, waiting].sum(axis=1)))[-1]
            levels[waiting & good[level]] = level
        return levels

    def _tightened(self, labels: Indices, anchors: Indices) -> Indices:
        """Choose again until every level that is used has been solved tightly."""
        while True:
            levels, solution = self._levels(labels, anchors), None
            loose = set(self.path.lambdas[levels].tolist()) - set(self.proved)
            if not loose or not self.solves:
                return levels
            for lam in sorted(loose):
                solution = self._solve(lam, solution)
                self.proved[lam] = self._prove(solution)

    def _solve(
        self, lam: float, start: FastSolution | SumOfNormsSolution | None
    ) -> FastSolution | SumOfNormsSolution:
        """Solve a level at a tighter tolerance, or as near to that as float64 goes."""
        path, tol = self.path, _TIGHTENING * self.path.tol
        with warnings.catch_warnings(action="ignore", category=RoundingWarning):
            if start is None or lam > _NEAR * start.lam:
                start = path.solution(int(np.searchsorted(path.lambdas, lam)))
            # The problem and its solutions are of one kind, which mypy cannot see.
            solution = fast.solve(path.problem, lam, tol, start=start, progress=self.progress)  # type: ignore[arg-type]
        self.path = path.including(solution)  # type: ignore[arg-type]
        return solution

    def _prove(self, solution: FastSolution | SumOfNormsSolution) -> bool:
        path = self.path
        if not (isinstance(path, ClusteringPath) and isinstance(solution, FastSolution)):
            return False
        proof = fast.prove_partition(
            path.problem, solution, max_iter=_PROOF_SWEEPS, progress=self.progress
        )
        if proof.proved:
            self.path = path.including(proof.solution)
        return proof.proved


def _partitions(path: ClusteringPath | SumOfNormsPath, term: int) -> list[Indices]:
    if isinstance(path, SumOfNormsPath):
        return [path.labels(level, term) for level in range(len(path))]
    return [path.labels(level) for level in range(len(path))]
