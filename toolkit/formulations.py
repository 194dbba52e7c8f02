"""Known problems, each stated as a `SumOfNorms`."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from proxcert.model import ClusteringProblem, Graph, Kernel, SumOfNorms, Term, knn_graph
from proxcert.model.arrays import Floats
from proxcert.model.kernel_prox import as_prox_inputs
from proxcert.model.validation import as_nonnegative, as_points, as_points_with_missing

__all__ = [
    "biclustering",
    "clustering",
    "clustering_with_missing",
    "kernel_prox",
    "sparse_clustering",
    "trend_filtering",
]


def biclustering(
    X: ArrayLike, row_graph: Graph | None = None, column_graph: Graph | None = None, norm: float = 2
) -> SumOfNorms:
    """Convex biclustering: term 0 fuses rows, and term 1 columns.

    The default graphs are `knn_graph`'s, with weights that sum to ``n/√p`` over the rows and to
    ``p/√n`` over the columns, so that both fuse at about the same λ.
    """
    X = as_points(X)
    rows, columns = row_graph or _balanced_graph(X), column_graph or _balanced_graph(X.T)
    return SumOfNorms(X, [Term(rows, norm=norm), Term(columns, norm=norm, on="columns")])


def sparse_clustering(
    X: ArrayLike, graph: Graph | None = None, sparsity: ArrayLike = 1.0, norm: float = 2
) -> SumOfNorms:
    """Clustering of the centred X, plus ``λ Σ_k sparsity_k ‖column k‖₂``, which drops features.

    A solution's ``zeros[1]`` marks the dropped ones.
    """
    X = as_points(X)
    features = Term(sparse.eye_array(X.shape[1]), sparsity, on="columns")
    return SumOfNorms(X - X.mean(axis=0), [Term(graph or knn_graph(X), norm=norm), features])


def clustering_with_missing(
    X: ArrayLike,
    graph: Graph | None = None,
    norm: float = 2,
    sample_weight: ArrayLike | None = None,
) -> SumOfNorms:
    """Clustering whose loss skips the NaN entries of X. The centroids fill them in.

    The default graph is `knn_graph` on `imputed` rows. ``sample_weight`` scales each row's loss.
    """
    table = as_points_with_missing(X)
    graph, seen = graph or knn_graph(imputed(table)), ~np.isnan(table)
    masses = np.ones(len(table)) if sample_weight is None else sample_weight
    weights = seen * as_nonnegative(masses, "sample_weight", (len(table),))[:, None]
    problem = SumOfNorms(table, [Term(graph, norm=norm)], weights)
    # Rows without an edge move nothing, and a far one would only widen the bounds and the gap.
    linked = table[graph.degrees > 0]
    if seen.all() or np.isnan(linked).all(axis=0).any():
        return problem
    bounds = (np.nanmin(linked, axis=0), np.nanmax(linked, axis=0))
    return SumOfNorms(table, problem.terms, weights, bounds)


def trend_filtering(X: ArrayLike, graph: Graph, order: int = 1, norm: float = 1) -> SumOfNorms:
    """Graph trend filtering: piecewise constant for order 0, linear for 1, quadratic for 2, ….

    With D the incidence matrix scaled by the weights, the operator is D, DᵀD, DDᵀD, and so on.
    """
    if as_nonnegative(order, "order", ()) % 1:
        raise ValueError(f"order must be an integer, not {order}")
    if order == 0:
        return SumOfNorms(X, [Term(graph, norm=norm)])
    operator = D = sparse.diags_array(graph.weights) @ graph.incidence()
    for step in range(int(order)):
        operator = (D if step % 2 else D.T) @ operator
    return SumOfNorms(X, [Term(operator, norm=norm)])


def clustering(problem: ClusteringProblem) -> SumOfNorms:
    """A `ClusteringProblem`, to which further terms can be added."""
    return SumOfNorms(problem.X, [Term(problem.graph, norm=problem.norm)], problem.sample_weight)


def kernel_prox(K: Kernel | ArrayLike, C: ArrayLike, tau: ArrayLike) -> SumOfNorms:
    """The problem of `fast.kernel_prox`, at λ = 1."""
    kernel, C, tau = as_prox_inputs(K, C, tau)
    terms = [Term(kernel.root, across=True)] if kernel.rank else []
    return SumOfNorms(C, terms, np.broadcast_to(tau, C.shape))


def imputed(table: Floats) -> Floats:
    """Each NaN as the mean of the five nearest rows that have a value there; O(n²) time."""
    if not np.isnan(table).any():
        return table
    from sklearn.impute import KNNImputer  # a second's import

    center = np.nanmedian(table, axis=0)  # distances come from inner products, which a shift spoils
    filled = KNNImputer().set_output(transform="default").fit_transform(table - center)
    return np.where(np.isnan(table), filled + center, table)


def _balanced_graph(X: Floats) -> Graph:
    graph, (n, p) = knn_graph(X), X.shape
    return Graph(n, graph.edges, graph.weights * n / np.sqrt(p) / (graph.weights.sum() or 1))
