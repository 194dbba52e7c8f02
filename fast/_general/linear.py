"""Solve ADMM's system ``D ∘ A + Σ Lᵀ diag(ρ) L A = B``, by whichever way its structure allows."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from proxcert.fast._linalg import Inverse, conjugate_gradients, factored
from proxcert.model.arrays import Floats, Matrix
from proxcert.model.term import Term

_MOST_DENSE = 1_000  # rows or columns that are diagonalised
_MOST_COUPLED = 10_000  # entries of A in one sparse factor that couples rows and columns


def inverse(diagonal: Floats, terms: Sequence[Term], penalties: Sequence[Floats]) -> Inverse:
    """A solver for right-hand sides shaped like A."""
    n, p = diagonal.shape
    grams = {"rows": sparse.csr_array((n, n)), "columns": sparse.csr_array((p, p))}
    crosswise = []
    for term, rho in zip(terms, penalties, strict=True):
        L = term.operator
        if term.across:
            gram, spread = L.T @ L, sparse.diags_array(rho)
            crosswise.append(
                sparse.kron(gram, spread) if term.on == "rows" else sparse.kron(spread, gram)
            )
        else:
            grams[term.on] = sparse.csr_array(grams[term.on] + (L.T * rho) @ L)
    rows, columns = grams["rows"], grams["columns"]
    couples = [each.count_nonzero() > np.count_nonzero(each.diagonal()) for each in (rows, columns)]

    if not crosswise and not couples[1]:
        return _by_column(rows, diagonal + columns.diagonal())
    if not crosswise and not couples[0]:
        transposed = _by_column(columns, diagonal.T + rows.diagonal())
        return lambda right: transposed(right.T).T
    if not crosswise and np.ptp(diagonal) == 0 and max(n, p) <= _MOST_DENSE:
        return _sylvester(rows, columns, diagonal[0, 0])

    whole = sum(crosswise, sparse.kronsum(columns, rows) + sparse.diags_array(diagonal.ravel()))
    if n * p > _MOST_COUPLED:
        whole = sparse.csr_array(whole)
        return conjugate_gradients(
            lambda A: (whole @ A.ravel()).reshape(n, p), whole.diagonal().reshape(n, p), rtol=0.03
        )
    solve = factored(whole)
    return lambda right: solve(right.ravel()).reshape(n, p)


def _by_column(gram: Matrix, diagonal: Floats) -> Inverse:
    """Columns are independent, and those with the same diagonal share a factor."""
    distinct, kinds = np.unique(diagonal, axis=1, return_inverse=True)
    factors = [factored(gram + sparse.diags_array(column)) for column in distinct.T]
    members = [np.flatnonzero(kinds == kind) for kind in range(len(factors))]

    def solve(right: Floats) -> Floats:
        solution = np.empty(right.shape)
        for factor, chosen in zip(factors, members, strict=True):
            solution[:, chosen] = factor(right[:, chosen])
        return solution

    return solve


def _sylvester(rows: Matrix, columns: Matrix, shift: float) -> Inverse:
    """``sA + RA + AC = B`` is diagonal in the eigenvectors of R and of C."""
    (r, U), (c, V) = np.linalg.eigh(rows.toarray()), np.linalg.eigh(columns.toarray())
    divisor = shift + np.maximum(r, 0)[:, None] + np.maximum(c, 0)
    return lambda right: U @ (U.T @ right @ V / divisor) @ V.T
