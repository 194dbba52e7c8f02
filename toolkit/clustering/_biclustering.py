"""Convex biclustering as a scikit-learn estimator."""

from typing import Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, BiclusterMixin
from sklearn.utils.validation import validate_data

from proxcert import fast
from proxcert.clustering._cutter import Cutter
from proxcert.formulations import biclustering
from proxcert.model.validation import as_count, as_points


class ConvexBiclustering(BiclusterMixin, BaseEstimator):  # type: ignore[misc]
    """A checkerboard of row and column clusters, from the certified biclustering path.

    Rows and columns are each cut from that path as in `ConvexClustering`.

    Parameters
    ----------
    n_clusters : int or (int, int), optional
        The numbers of row and column clusters. By default, the most stable ones.
    norm, tol, progress
        As in `ConvexClustering`.

    Attributes
    ----------
    row_labels_ : ndarray of shape (n,)
    column_labels_ : ndarray of shape (p,)
    rows_, columns_ : ndarray of bool, of shapes (n_biclusters, n) and (n_biclusters, p)
        One bicluster for each pair of a row cluster and a column cluster.
    path_ : SumOfNormsPath
    """

    def __init__(
        self,
        n_clusters: int | tuple[int, int] | None = None,
        *,
        norm: float = 2,
        tol: float = 1e-6,
        progress: bool = True,
    ) -> None:
        self.n_clusters = n_clusters
        self.norm = norm
        self.tol = tol
        self.progress = progress

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Cluster the rows and the columns of ``X``, of shape (n, p)."""
        table = as_points(validate_data(self, X, dtype=np.float64))
        counts = (
            self.n_clusters if isinstance(self.n_clusters, tuple | list) else [self.n_clusters] * 2
        )
        if len(counts) != 2:
            raise ValueError(f"n_clusters must be an integer or a pair, not {self.n_clusters!r}")
        sides = list(zip((table, table.T.copy()), counts, ("n_samples", "n_features"), strict=True))
        for points, k, name in sides:
            if k is not None and as_count(k, "n_clusters") > (
                most := len(np.unique(points, axis=0))
            ):
                raise ValueError(
                    f"n_clusters={k} is more than the {most} distinct of {name}={len(points)}"
                )

        self.path_ = fast.path(
            biclustering(table, norm=self.norm), tol=self.tol, progress=self.progress
        )
        labels = []
        for term, (points, k, _) in enumerate(sides):
            masses, islands = np.ones(len(points)), np.zeros(len(points), np.int64)
            cutter = Cutter(self.path_, points, masses, islands, self.progress, term)
            cut = cutter.with_count(k, None) if k else cutter.without_count(None, None)
            labels.append(cut.labels)
            self.path_ = cast(fast.SumOfNormsPath, cutter.path)
        self.row_labels_, self.column_labels_ = labels
        rows, columns = (np.equal.outer(np.unique(each), each) for each in labels)
        self.rows_, self.columns_ = (
            rows.repeat(len(columns), axis=0),
            np.tile(columns, (len(rows), 1)),
        )
        return self
