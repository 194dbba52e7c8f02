"""Which rows are alike, and which labels."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.preprocessing import KernelCenterer
from sklearn.utils.extmath import randomized_svd

from proxcert import fast
from proxcert.model import Graph, Kernel
from proxcert.model.arrays import Floats, Indices
from proxcert.pml._features import Rows

_KNN_BLOCK, _LOW_RANK_BLOCK = 4_000, 400  # rows compared at once, to keep the time near linear
_LOW_RANK_LAM, _LOW_RANK_TOL = 0.3, 1e-3


def knn_affinity(X: Rows, n_neighbors: int) -> Graph:
    """Each row is tied equally to its nearest neighbours."""

    def closeness(rows: Indices) -> Floats:
        closeness: Floats = -euclidean_distances(X[rows], squared=True)
        return closeness

    return _strongest(X, _KNN_BLOCK, closeness, n_neighbors, weighted=False)


def low_rank_affinity(
    X: Rows, similarity: Callable[[Rows, Rows], Floats], weights: Floats, n_neighbors: int
) -> Graph:
    """Each row is tied to those that do most to represent it, by `fast.kernel_low_rank`.

    A row of greater weight is represented more closely.
    """

    def closeness(rows: Indices) -> Floats:
        centerer = KernelCenterer().set_output(transform="default")
        K = centerer.fit_transform(similarity(X[rows], X[rows]))
        size = K.diagonal().mean()
        if size < 1e-6:  # the rows are all but equal
            return np.ones((len(rows), len(rows)))
        kernel = Kernel(K / size)
        Z = fast.kernel_low_rank(
            kernel, _LOW_RANK_LAM, weights[rows], _LOW_RANK_TOL, progress=False
        ).primal
        mutual: Floats = np.maximum(Z + Z.T, 0)
        return mutual

    return _strongest(X, _LOW_RANK_BLOCK, closeness, n_neighbors, weighted=True)


def jaccard_affinity(confidence: Floats) -> Graph:
    """The weighted Jaccard index ``Σ_i min / Σ_i max`` of each two labels, with mean degree 1."""
    totals, apart = confidence.sum(axis=0), pdist(confidence.T, "cityblock")
    pairs = np.column_stack(np.triu_indices(len(totals), 1))
    both = totals[pairs].sum(axis=1)  # min + max, as ``apart`` is max − min
    index = np.maximum(both - apart, 0) / np.maximum(both + apart, 1e-300)
    return Graph(len(totals), pairs, index * len(totals) / (2 * index.sum() or 1))


def _strongest(
    X: Rows, block: int, closeness: Callable[[Indices], Floats], count: int, weighted: bool
) -> Graph:
    """Keep each row's strongest ties in its block, scaled so that degrees are near 1."""
    n = X.shape[0]
    heads, tails, strengths = [], [], []
    for rows in _blocks(X, np.arange(n), block):
        table, k = closeness(rows), min(count, len(rows) - 1)
        np.fill_diagonal(table, -np.inf)
        best = np.argpartition(-table, k, axis=1)[:, :k]
        heads.append(np.repeat(rows, k))
        tails.append(rows[best].ravel())
        kept = np.take_along_axis(table, best, 1) if weighted else np.ones(best.shape)
        strengths.append(kept.ravel())
    ties = (np.concatenate(strengths), (np.concatenate(heads), np.concatenate(tails)))
    half = sparse.csr_array(ties, shape=(n, n))
    graph = Graph.from_sparse(half + half.T)
    return Graph(n, graph.edges, graph.weights / np.sqrt(graph.degrees[graph.edges].prod(axis=1)))


def _blocks(X: Rows, rows: Indices, size: int) -> Iterator[Indices]:
    """Halve the rows along their main direction of spread until each part is small enough."""
    if len(rows) <= size:
        yield rows
        return
    # Without centring, which would fill a sparse X, that direction may be the second.
    vectors, values, _ = randomized_svd(X[rows], min(2, X.shape[1]), n_iter=2, random_state=0)
    along = vectors[:, (vectors.std(axis=0) * values).argmax()]
    for half in np.array_split(rows[np.argsort(along, kind="stable")], 2):
        yield from _blocks(X, half, size)
