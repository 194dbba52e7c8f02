"""Scale raw features, and turn them into a kernel."""

from typing import TypeAlias

import numpy as np
from scipy import sparse
from sklearn.metrics.pairwise import euclidean_distances, manhattan_distances
from sklearn.preprocessing import MaxAbsScaler, StandardScaler, normalize, scale

from proxcert.model.arrays import Floats, Matrix
from proxcert.model.validation import dense

Rows: TypeAlias = "Floats | Matrix"  # (n, p)

_SPARSE = 0.2  # the share of non-zero entries under which rows are counts, not measurements
_WIDTHS = (0.5, 1, 2, 4, 8)  # of the Gaussians, in inverse mean squared distances
_SAMPLE = 1_000


class Scaling:
    """Standardises the columns or, where most entries are zero, gives each row length 1.

    The choice rests on the values, so dense and sparse storage give the same result.
    """

    def __init__(self, X: Rows) -> None:
        n_nonzero = np.sum(X != 0)
        self._sparse = n_nonzero < _SPARSE * X.shape[0] * X.shape[1]
        scaler = MaxAbsScaler() if self._sparse else StandardScaler()
        self._scaler = scaler.set_output(transform="default").fit(self._stored(X))

    def __call__(self, X: Rows) -> Rows:
        scaled: Rows = self._scaler.transform(self._stored(X))
        return normalize(scaled) if self._sparse else scaled

    def _stored(self, X: Rows) -> Rows:
        if not self._sparse:
            return np.asarray(dense(X))
        rows = sparse.csr_array(X)
        rows.indices, rows.indptr = sparse.safely_cast_index_arrays(rows)  # scikit-learn's int32
        return rows


def relevance(X: Rows, candidates: Floats) -> Floats:
    """A factor for each feature, which grows with how far above chance it tracks the candidates."""
    n = len(candidates)
    spread = StandardScaler(with_mean=False).fit(X).scale_
    correlation = (X.T @ scale(candidates)) / (n * spread[:, None])
    varying = max(np.count_nonzero(candidates.std(axis=0)), 1)
    signal = np.maximum((correlation**2).sum(axis=1) / varying - 1 / n, 0)
    factors: Floats = np.sqrt(signal / (signal.mean() or 1) + 0.2)
    return factors


class Similarity:
    """Half a Laplacian kernel, and half a mixture of Gaussians, so that no width needs tuning."""

    def __init__(self, X: Rows, rng: np.random.RandomState) -> None:
        sample = X[rng.permutation(X.shape[0])[:_SAMPLE]]
        self._l1 = manhattan_distances(sample).mean() or 1.0
        self._l2 = euclidean_distances(sample, squared=True).mean() or 1.0

    def __call__(self, left: Rows, right: Rows) -> Floats:
        squares = euclidean_distances(left, right, squared=True) / self._l2
        gaussian = sum(np.exp(-width * squares) for width in _WIDTHS) / len(_WIDTHS)
        similarity: Floats = (gaussian + np.exp(-manhattan_distances(left, right) / self._l1)) / 2
        return similarity
