"""A fitted model or a path, as the clusterpath and the dendrogram both read it."""

import numpy as np
from numpy.typing import ArrayLike

from proxcert.clustering import ConvexClustering
from proxcert.fast import ClusteringPath, SumOfNormsPath
from proxcert.model.arrays import Floats, Indices
from proxcert.model.validation import as_shaped, refuse
from proxcert.plot._inputs import require
from proxcert.plot._style import INK, MOST_BADGES, colors

Source = ConvexClustering | ClusteringPath | SumOfNormsPath


class Tree:
    """The levels of a path in rising order of λ, and each row's cluster.

    Attributes
    ----------
    labels, core : ndarray of shape (n,)
        The clusters. In ``core``, rows that were attached after the cut have −1.
    cuts : dict
        For each of a model's clusters, if they are few, the level at which it was cut.
    heights : ndarray
        Each level's λ, with 0 moved to where a logarithmic axis can show it.
    """

    def __init__(self, source: Source, labels: ArrayLike | None) -> None:
        require(source, "source", ConvexClustering, ClusteringPath, SumOfNormsPath)
        self.path = path = source.path_ if isinstance(source, ConvexClustering) else source
        if isinstance(path, SumOfNormsPath) and not any(
            term.graph and term.on == "rows" for term in path.problem.terms[:1]
        ):
            raise ValueError("the path has no clusters: its first term is not a Graph on the rows")
        lambdas, self._indices = np.unique(path.lambdas, return_index=True)
        self.heights = np.where(lambdas > 0, lambdas, lambdas[1] / 4 if len(lambdas) > 1 else 1)

        n = len(path.problem.X)
        self.labels: Indices = np.zeros(n, int)
        self.core = self.labels
        self.cuts: dict[int, int] = {}
        if labels is not None:
            given = as_shaped(labels, "labels", (n,))
            refuse((given % 1 != 0) | (given < -1), given, "labels", "must be integers from −1 up")
            self.core = self.labels = given.astype(int)
        elif isinstance(source, ConvexClustering):
            self.labels = source.labels_
            self.core = np.where(source.attached_, -1, source.labels_)
            if source.n_clusters_ <= MOST_BADGES:
                levels = np.searchsorted(lambdas, path.lambdas[source.levels_])
                self.cuts = dict(enumerate(levels.tolist()))

    def partitions(self, rows: Indices) -> list[Indices]:
        """At each level, the clusters of these rows, numbered from 0."""
        return [np.unique(self.path.labels(i)[rows], return_inverse=True)[1] for i in self._indices]

    def points(self) -> Floats:
        """The data, with missing entries as the lowest level fills them in."""
        if isinstance(self.path, ClusteringPath):
            return self.path.problem.X
        problem = self.path.problem
        return np.where(problem.missing, self.path.solution(self._indices[0]).primal, problem.X)

    def centroids(self, level: int, rows: Indices) -> Floats:
        """The centroids of these rows."""
        i = self._indices[level]
        if isinstance(self.path, ClusteringPath):
            return self.path.centers(i)[self.path.labels(i)[rows]]
        return self.path.solution(i).primal[rows]


def branch_styles(parts: Indices, core: Indices) -> tuple[Floats, Floats]:
    """Each part's colour and line width: its cluster's, dark for several, and pale for none."""
    sizes = np.bincount(parts)
    low, high = np.full(len(sizes), core.max() + 1), np.full(len(sizes), -1)
    np.minimum.at(low, parts[core >= 0], core[core >= 0])
    np.maximum.at(high, parts, core)
    return np.where((low < high)[:, None], INK, colors(high)), 0.5 + 2.5 * np.sqrt(
        sizes / len(parts)
    )
