"""Kernel ridge regression, with its leave-one-out predictions in closed form."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from sklearn.utils import gen_batches

from proxcert.model.arrays import Floats
from proxcert.pml._features import Rows

_MOST_EXACT_ROWS = 3_000
_LANDMARKS = 1_500
_BATCH = 2_000
_PENALTIES = np.geomspace(0.01, 30, 15)


@dataclass(frozen=True)
class Predictor:
    """``mean + K(x, landmarks) @ coefficients``."""

    similarity: Callable[[Rows, Rows], Floats]
    landmarks: Rows
    coefficients: Floats
    mean: Floats

    def __call__(self, X: Rows) -> Floats:
        parts = [
            self.similarity(X[batch], self.landmarks) @ self.coefficients
            for batch in gen_batches(X.shape[0], _BATCH)
        ]
        return self.mean + np.concatenate(parts)


class Ridge:
    """``K ≈ U diag(e) Uᵀ`` on the training rows: exact, or from Nyström features for many."""

    def __init__(
        self, similarity: Callable[[Rows, Rows], Floats], X: Rows, rng: np.random.RandomState
    ) -> None:
        n = X.shape[0]
        self._similarity = similarity
        self._landmarks = X if n <= _MOST_EXACT_ROWS else X[rng.permutation(n)[:_LANDMARKS]]
        values, vectors = _spectrum(similarity(self._landmarks, self._landmarks))
        self._values, self._vectors, self._lift = values, vectors, vectors
        if n > _MOST_EXACT_ROWS:
            whitening = vectors / np.sqrt(values)
            features = np.empty((n, len(values)))
            for batch in gen_batches(n, _BATCH):
                features[batch] = similarity(X[batch], self._landmarks) @ whitening
            self._values, rotation = _spectrum(features.T @ features)
            rank, roots = len(self._values), np.sqrt(self._values)
            for batch in gen_batches(n, _BATCH):  # in place, as this is the one large array
                features[batch, :rank] = features[batch] @ (rotation / roots)
            self._vectors, self._lift = features[:, :rank], whitening @ rotation * roots

    def best_penalty(self, targets: Floats) -> float:
        """The penalty of least leave-one-out squared error."""
        errors = [((self.leave_one_out(targets, a) - targets) ** 2).sum() for a in _PENALTIES]
        return float(_PENALTIES[np.argmin(errors)])

    def leave_one_out(self, targets: Floats, penalty: float) -> Floats:
        """Each row's prediction by the fit to all other rows: ``y − (y − ŷ)/(1 − H_ii)``."""
        vectors, shrink = self._vectors, self._values / (self._values + penalty)
        centered = targets - targets.mean(axis=0)
        residual = centered - vectors @ (shrink[:, None] * (vectors.T @ centered))
        leverage = np.einsum("ik,ik,k->i", vectors, vectors, shrink)
        predicted: Floats = targets - residual / (1 - leverage)[:, None]
        return predicted

    def fit(self, targets: Floats, penalty: float) -> Predictor:
        """The fit to all rows."""
        mean = targets.mean(axis=0)
        weights = self._vectors.T @ (targets - mean) / (self._values + penalty)[:, None]
        return Predictor(self._similarity, self._landmarks, self._lift @ weights, mean)


def _spectrum(matrix: Floats) -> tuple[Floats, Floats]:
    values, vectors = np.linalg.eigh(matrix)
    kept = values > 1e-10 * values[-1]
    return values[kept], vectors[:, kept]
