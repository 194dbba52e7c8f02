"""Convex clustering as a scikit-learn estimator."""

import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.utils.validation import check_is_fitted, validate_data

from proxcert import fast
from proxcert.clustering._cuts import stabilities
from proxcert.clustering._cutter import Cutter
from proxcert.clustering._density import Density
from proxcert.clustering._graphs import default_graph, given_graph
from proxcert.clustering._hierarchy import linkage, nested
from proxcert.formulations import clustering_with_missing, imputed
from proxcert.model import ClusteringProblem, Graph
from proxcert.model.arrays import Floats, Indices, Sparse
from proxcert.model.display import Summary
from proxcert.model.graph import edge_lengths
from proxcert.model.neighbors import nearest
from proxcert.model.partition import means
from proxcert.model.validation import as_count, as_points_with_missing, dense, require_choice

_CUT_PARAMETERS = ("n_clusters", "min_cluster_size", "outliers")
_MOST_CERTIFIED_ROWS = 50_000
_MOST_SPARSE_CELLS = 50_000_000


class ConvexClustering(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Clusters from the certified convex clustering path on a nearest-neighbour graph.

    Features are used as they are, so give them a common scale first.

    Parameters
    ----------
    n_clusters : int, optional
        Cut at the last level with this many clusters. By default, choose the clusters that stand
        out, each at its own level; there may be just one.
    min_cluster_size : int, optional
        Smaller clusters do not count. By default √n, or as near to that as ``n_clusters`` allows,
        but six for a group that lies well apart from all others.
    outliers : {"attach", "label"}
        A row in no chosen cluster joins the nearest, or gets the label −1. "label" also gives −1
        to a row that joined its cluster at over 100 times the λ by which 90% had.
    n_neighbors : int
        Of `knn_graph`.
    norm : {1, 2, np.inf}
    tol : float
        The relative duality gap along the path. Levels that are cut get a thousandth of it.
    certify : bool, optional
        Whether every level of the path gets a gap, or only those that are cut; see `fast.path`.
        By default, every level up to 50,000 rows, and always if values are missing.
    allow_missing : bool
        Treat NaN as a missing value, by `formulations.clustering_with_missing`, not as an error.
    n_jobs : int, optional
        Workers for the path's independent pieces, as in `fast.solve`. Missing values leave one.
    progress : bool
        Show progress on standard error once a run has taken three seconds.

    Attributes
    ----------
    labels_ : ndarray of shape (n,)
        Each row's cluster, from 0.
    fused_labels_ : ndarray of shape (n,)
        The optimiser's own labels: −1 where it did not fuse a row into a chosen cluster.
    attached_ : ndarray of shape (n,)
        True where a row joined its nearest cluster afterwards.
    n_clusters_ : int
    cluster_centers_ : ndarray of shape (n_clusters_, p)
        The mean of each cluster's rows, far outliers left out.
    stabilities_ : ndarray of shape (n_clusters_,)
        The mean of ``1 − λ_in/λ_out`` over a cluster's fused rows: each joins it at λ_in, and it
        meets another cluster at λ_out. It lies in [0, 1], and is 1 if that never happens.
    graph_ : Graph
    path_ : ClusteringPath, or SumOfNormsPath if values are missing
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
        min_cluster_size: int | None = None,
        outliers: str = "attach",
        n_neighbors: int = 5,
        norm: float = 2,
        tol: float = 1e-6,
        certify: bool | None = None,
        allow_missing: bool = False,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> None:
        self.n_clusters = n_clusters
        self.min_cluster_size = min_cluster_size
        self.outliers = outliers
        self.n_neighbors = n_neighbors
        self.norm = norm
        self.tol = tol
        self.certify = certify
        self.allow_missing = allow_missing
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: ArrayLike, y: None = None, *, graph: Graph | Sparse | None = None) -> Self:
        """Cluster the rows of ``X``.

        Parameters
        ----------
        X : array_like, DataFrame or sparse matrix, of shape (n, p)
            Centroids are dense, so a sparse matrix is made dense, up to 50 million cells.
        y : None
        graph : Graph, or a sparse matrix of weights as in `Graph.from_sparse`, optional
            Your own graph over the rows, in place of their nearest neighbours.
        """
        table = as_points_with_missing(self._validated(X, reset=True))
        k, _ = self._counts(len(table))
        points, self._own_graph = imputed(table), graph is not None
        self.graph_, masses, islands = (
            default_graph(points, self.n_neighbors, k or 1)
            if graph is None
            else given_graph(points, graph)
        )
        path: fast.ClusteringPath | fast.SumOfNormsPath
        if np.isnan(table).any():
            incomplete = clustering_with_missing(table, self.graph_, self.norm)
            path = fast.path(incomplete, tol=self.tol, progress=self.progress)
        else:
            path = fast.path(
                ClusteringProblem(table, self.graph_, self.norm),
                tol=self.tol,
                certify=len(table) <= _MOST_CERTIFIED_ROWS
                if self.certify is None
                else self.certify,
                n_jobs=self.n_jobs,
                progress=self.progress,
            )
        self._cutter = Cutter(path, points, masses, islands, self.progress)
        return self._cut()

    def recut(
        self, n_clusters: int | None = None, *, refine: bool = False, **changes: object
    ) -> Self:
        """A new fitted estimator, cut from the same path without solving again.

        Parameters
        ----------
        n_clusters : int, optional
        refine : bool
            Solve a few more λ, as `fit` does: where the grid steps past ``n_clusters``, and to
            tighten and prove the levels that are cut.
        **changes
            ``min_cluster_size`` and ``outliers``, which otherwise stay as they are.
        """
        check_is_fitted(self)
        for name in changes:
            require_choice(name, "a parameter of recut", _CUT_PARAMETERS)
        model: Self = copy.copy(self).set_params(n_clusters=n_clusters, **changes)
        model._cutter = replace(self._cutter, solves=refine, proved=dict(self._cutter.proved))
        return model._cut()

    def predict(self, X: ArrayLike) -> Indices:
        """The label of each new row's nearest fitted row. The path is not solved again.

        With ``outliers="label"``, a row gets −1 if it is farther from that row than the longest
        edge inside the cluster.
        """
        check_is_fitted(self)
        table, points = self._validated(X, reset=False), self._cutter.points
        if (empty := np.flatnonzero(np.isnan(table).all(axis=1))).size:
            raise ValueError(f"row {empty[0]} of X has no value at all")
        if np.isnan(table).any():
            rows, distances = pairwise_distances_argmin_min(table, points, metric="nan_euclidean")
        else:
            distances, rows = (each[:, 0] for each in nearest(points, table, 1))
        labels: Indices = self.labels_[rows]
        if self.outliers == "label":
            i, j = self.labels_[self.graph_.edges.T]
            reach = np.zeros(self.n_clusters_ + 1)
            np.maximum.at(reach, i[i == j], edge_lengths(points, self.graph_.edges[i == j]))
            labels[distances > reach[labels]] = -1
        return labels

    def summary(self) -> Summary:
        """A table of the clusters: their rows, their stability, and the λ and gap of their cut."""
        check_is_fitted(self)
        k, (n_outliers, *sizes) = self.n_clusters_, np.bincount(self.labels_ + 1)
        title = f"{k} cluster{'s' * (k > 1)} of {len(self.labels_):,} rows"
        title += f", {n_outliers:,} of them outliers" if n_outliers else ""
        gaps = self.path_.relative_gaps[self.levels_]
        verdict = "is uncertified" if np.isnan(gaps).any() else "holds to its gap"
        title += f"; the cut {'is proved exact' if self.proved_ else verdict}"
        columns = {
            "cluster": np.arange(k),
            "size": np.array(sizes),
            "attached": np.bincount(self.labels_[self.attached_], minlength=k),
            "stability": self.stabilities_.round(3),
            "lam": self.path_.lambdas[self.levels_],
            "relative_gap": gaps,
        }
        return Summary(title, columns)

    def _validated(self, X: ArrayLike | Sparse, reset: bool) -> Floats:
        finite = "allow-nan" if self.allow_missing else True
        table = validate_data(
            self, X, reset=reset, accept_sparse="csr", dtype=np.float64, ensure_all_finite=finite
        )
        if (
            not isinstance(table, np.ndarray)
            and (cells := table.shape[0] * table.shape[1]) > _MOST_SPARSE_CELLS
        ):
            raise ValueError(
                f"the sparse X of shape {table.shape} has {cells:,} cells, over the limit of "
                f"{_MOST_SPARSE_CELLS:,}, and centroids are dense; reduce it with TruncatedSVD"
            )
        return np.ascontiguousarray(dense(table))

    def _counts(self, n: int) -> tuple[int | None, int | None]:
        """Check the parameters of the cut, and return ``n_clusters`` and ``min_cluster_size``."""
        require_choice(self.outliers, "outliers", ["attach", "label"])
        k, least = (
            None if (count := getattr(self, name)) is None else as_count(count, name)
            for name in ("n_clusters", "min_cluster_size")
        )
        if least and least * (k or 1) > n:
            raise ValueError(
                f"min_cluster_size={least} needs {least * (k or 1)} rows, but X has {n}"
            )
        return k, least

    def _cut(self) -> Self:
        cutter, points = self._cutter, self._cutter.points
        k, least = self._counts(len(points))
        if k:
            cut = cutter.with_count(k, least)
        else:
            # A user's graph need not follow the distances between rows.
            edges = self.graph_.edges
            density = None if self._own_graph else Density.of(points, edges, cutter.islands)
            cut = cutter.without_count(least, density)
        self.fused_labels_, self.n_clusters_ = cut.fused, len(cut.lambdas)
        self.labels_ = cut.labels if self.outliers == "attach" else cut.cores
        self.attached_ = (self.labels_ >= 0) & (cut.fused < 0)
        counted = (self.labels_ >= 0) & (cutter.masses > 0)
        self.cluster_centers_ = means(
            points[counted], cutter.masses[counted], self.labels_[counted]
        )

        self.path_ = path = cutter.path
        self.levels_ = np.searchsorted(path.lambdas, cut.lambdas)
        self.lam_, self.gap_ = float(cut.lambdas.max()), float(path.gaps[self.levels_.max()])
        self.proved_ = all(cutter.proved.get(lam) for lam in cut.lambdas)
        levels = nested(cutter.partitions())
        self.stabilities_ = stabilities(levels, path.lambdas, cut.cores)
        self.linkage_ = linkage(levels, path.lambdas)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan, tags.input_tags.sparse = self.allow_missing, True
        return tags
