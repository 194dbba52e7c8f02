"""Convex clustering as a scikit-learn estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import validate_data

from proxcert import fast
from proxcert.clustering._cutter import Cutter
from proxcert.clustering._hierarchy import linkage, nested
from proxcert.clustering._strays import strays
from proxcert.formulations import clustering_with_missing, imputed
from proxcert.model import ClusteringProblem, Graph, knn_graph
from proxcert.model._arrays import Floats, Indices
from proxcert.model._checks import as_count, as_points_with_gaps
from proxcert.model._partition import means


class ConvexClustering(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Clusters from the certified convex clustering path on a nearest-neighbour graph.

    Clusters of at least √n points are chosen from the path, and every other point joins its
    nearest chosen point. Features are used as they are, so give them a common scale first.

    Parameters
    ----------
    n_clusters : int, optional
        Cut at the last level with this many clusters, halving the least size until there is one.
        By default, choose the clusters that last longest on the path, each at its own level.
    n_neighbors : int
        Of `knn_graph`.
    norm : {1, 2, np.inf}
    tol : float
        The relative duality gap along the path. Levels that are cut get a thousandth of it.
    allow_missing : bool
        Treat NaN as a missing value, by `formulations.clustering_with_missing`, not as an error.
    progress : bool
        Show progress on standard error once a run has taken three seconds.

    Attributes
    ----------
    labels_ : ndarray of shape (n,)
        Clusters are numbered by their first row.
    n_clusters_ : int
    cluster_centers_ : ndarray of shape (n_clusters_, p)
        The mean of each cluster's rows, far outliers left out.
    attached_ : ndarray of shape (n,)
        True where a point was not in a chosen cluster, and joined the nearest afterwards.
    path_ : ClusteringPath, or SumOfNormsPath if values are missing
        Over all rows. Far outliers have no edges in its graph.
    levels_ : ndarray of shape (n_clusters_,)
        The index in ``path_`` at which each cluster was cut.
    lam_, gap_ : float
        The highest λ that was cut, and the absolute duality gap there.
    proved_ : bool
        Whether every level that was cut is proved to be the exact optimum's partition.
    linkage_ : ndarray of shape (n − 1, 4)
        SciPy's linkage matrix. Two points join at the λ after which they never part.
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        n_neighbors: int = 5,
        norm: float = 2,
        tol: float = 1e-6,
        allow_missing: bool = False,
        progress: bool = True,
    ) -> None:
        self.n_clusters = n_clusters
        self.n_neighbors = n_neighbors
        self.norm = norm
        self.tol = tol
        self.allow_missing = allow_missing
        self.progress = progress

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Cluster the rows of ``X``, of shape (n, p)."""
        finite = "allow-nan" if self.allow_missing else True
        table = as_points_with_gaps(
            validate_data(self, X, dtype=np.float64, ensure_all_finite=finite)
        )
        k = None if self.n_clusters is None else as_count(self.n_clusters, "n_clusters")
        points, complete = imputed(table), not np.isnan(table).any()
        rows = _rows_to_cluster(points, k or 1)
        near = knn_graph(points[rows], self.n_neighbors)
        graph = Graph(len(points), rows[near.edges], near.weights)
        problem: Any = (ClusteringProblem if complete else clustering_with_missing)(
            table, graph, self.norm
        )

        cutter = Cutter(
            fast.path(problem, tol=self.tol, progress=self.progress), rows, self.progress
        )
        self.labels_, self.attached_, lambdas, self.proved_ = cutter.cut(k, points)
        self.n_clusters_ = len(lambdas)
        self.cluster_centers_ = means(points[rows], np.ones(len(rows)), self.labels_[rows])
        self.path_ = path = cutter.path
        self.levels_ = np.searchsorted(path.lambdas, lambdas)
        self.lam_, self.gap_ = float(lambdas.max()), float(path.gaps[self.levels_.max()])
        self.linkage_ = linkage(nested([path.labels(i) for i in range(len(path))]), path.lambdas)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.allow_missing
        return tags


def _rows_to_cluster(points: Floats, k: int) -> Indices:
    """All rows but far outliers, unless k clusters need those too."""
    for rows in (np.flatnonzero(~strays(points)), np.arange(len(points))):
        if (n_distinct := len(np.unique(points[rows], axis=0))) >= k:
            return rows
    raise ValueError(
        f"n_clusters={k} is more than the {n_distinct} distinct rows of X (n_samples={len(points)})"
    )
