"""One sum of norms in a penalty."""

from dataclasses import dataclass
from typing import cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from proxcert.model.arrays import Floats, Immutable, Indices, Mask, Matrix, SameTable, Sparse, Table
from proxcert.model.graph import Graph
from proxcert.model.norms import Norm, as_norm
from proxcert.model.partition import components
from proxcert.model.rounding import accurate_product, gamma
from proxcert.model.validation import as_finite, as_nonnegative, require_choice

_SIDES = ["rows", "columns"]


@dataclass(frozen=True, eq=False, init=False, repr=False)
class Term(Immutable):
    """``Σ_g w_g ‖z_g‖``, over the rows of ``Z = LA`` or the columns of ``Z = ALᵀ``.

    Parameters
    ----------
    operator : Graph, array_like or sparse matrix
        L. A graph stands for its incidence matrix, with its weights as the default weights.
    weights : float or array_like, optional
        Non-negative, one for each group g; 1 by default.
    norm : {1, 2, np.inf} or Norm
    on : {"rows", "columns"}
        Whether L combines the rows of A, or its columns.
    across : bool
        Take the groups the other way: the columns of ``LA``, or the rows of ``ALᵀ``.

    Attributes
    ----------
    norm : Norm
    """

    operator: Matrix
    weights: Floats
    norm: Norm
    on: str
    across: bool
    graph: Graph | None
    _transposed: Matrix
    _absolute: Matrix
    _absolute_transposed: Matrix

    def __init__(
        self,
        operator: Graph | ArrayLike | Sparse,
        weights: ArrayLike | None = None,
        norm: float | Norm = 2,
        *,
        on: str = "rows",
        across: bool = False,
    ) -> None:
        require_choice(on, "on", _SIDES)
        graph = None
        if isinstance(operator, Graph):
            if not across:
                given = operator.weights if weights is None else as_finite(weights, "weights")
                spread = given if given.ndim else np.full(operator.n_edges, given)
                graph = Graph(operator.n_nodes, operator.edges, spread)
                weights = graph.weights
            operator = operator.incidence()
        if not isinstance(operator, Sparse):
            operator = as_finite(operator, "operator")
        if len(shape := np.shape(cast(Floats, operator))) != 2:
            raise ValueError(f"operator must be a matrix, not of shape {shape}")
        matrix = sparse.csr_array(cast(Matrix, operator), copy=True)
        matrix.data = as_finite(matrix.data, "operator")
        weights = as_finite(1 if weights is None else weights, "weights")
        self.__setstate__(
            {
                "operator": matrix,
                "weights": as_nonnegative(weights, "weights", weights.shape),
                "norm": as_norm(norm),
                "on": on,
                "across": across,
                "graph": graph,
                "_transposed": sparse.csr_array(matrix.T),
                "_absolute": abs(matrix),
                "_absolute_transposed": abs(matrix).T,
            }
        )

    def apply(self, A: SameTable) -> SameTable:
        """Z with one group a row, for an array or a CVXPY expression."""
        Z = self.operator @ self._oriented(A)
        return cast(SameTable, Z.T if self.across else Z)

    def adjoint(self, flows: SameTable) -> SameTable:
        """The transpose of `apply`."""
        F = cast(Floats, flows)
        return cast(SameTable, self._oriented(self._transposed @ (F.T if self.across else F)))

    def _oriented(self, table: Table) -> Floats:
        """With the side that L combines as its rows. An expression acts here as an array does."""
        return cast(Floats, table) if self.on == "rows" else cast(Floats, table).T

    def _image(self, A: Floats) -> tuple[Floats, Floats]:
        """`apply` without the cancellation that λ would magnify, and what error is left."""
        L, table = self.operator, np.array(self._oriented(A), order="C")
        Z, error = accurate_product((L.indptr, L.indices, L.data), table)
        return (Z.T, error.T) if self.across else (Z, error)

    def _adjoint_error(self, flows: Floats, n_roundings: int) -> Floats:
        """A bound on the error of `adjoint`, if each product has been rounded so often before."""
        depths = np.diff(self._transposed.indptr)[:, None]
        traffic = self._absolute_transposed @ np.abs(flows.T if self.across else flows)
        return self._oriented(gamma(1) * (depths + n_roundings) * traffic)

    def magnitudes(self, A: Floats) -> Floats:
        """For each group, the sum of the absolute products that `apply` adds up."""
        products = self._absolute @ np.abs(self._oriented(A))
        total: Floats = products.sum(axis=0 if self.across else 1)
        return total

    def clusters(self, zeros: Mask) -> Indices:
        """Label the components of the graph's edges whose group is zero."""
        if self.graph is None:
            raise ValueError("only a term that was given a Graph has clusters")
        return components(self.graph.n_nodes, self.graph.edges, zeros & (self.graph.weights > 0))

    def __repr__(self) -> str:
        return f"Term(operator of shape {self.operator.shape}, on={self.on!r})"
