"""A multi-label classifier that learns from candidate labels."""

from typing import Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from proxcert import fast
from proxcert.model import DenoisingProblem, Graph
from proxcert.model.arrays import Floats, Sparse
from proxcert.model.validation import as_count, as_labels, as_nonnegative, dense, require_choice
from proxcert.pml._affinity import jaccard_affinity, knn_affinity, low_rank_affinity
from proxcert.pml._features import Rows, Scaling, Similarity, relevance
from proxcert.pml._noise import NoiseModel
from proxcert.pml._ridge import Ridge


class PartialMultiLabelClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Learn from rows whose candidate labels include the true ones and some false ones.

    It follows the outline of LCND (Song et al., DOI 10.20517/ir.2026.19): affinity between rows,
    affinity between labels, convex denoising within the candidates, and a kernel predictor. It is
    not a reproduction. Features are scaled here, and all tuning uses the candidates alone.

    Parameters
    ----------
    affinity : {"knn", "low_rank", None}
        How rows are tied: by nearest neighbours, by label-weighted kernel low-rank representation,
        or not at all.
    prior : {"ridge", "uniform"}
        The confidence that denoising starts from: by leave-one-out kernel ridge, or equal.
    smoothing : float
        The strength of the ties between rows.
    label_smoothing : float
        The strength of the weighted Jaccard ties between labels.
    n_neighbors : int
        The ties that each row chooses.
    random_state : int, RandomState or None
        Picks the Nyström landmarks past 3,000 rows, and the rows that set the kernel's width.

    Attributes
    ----------
    confidence_ : ndarray of shape (n, n_labels)
        From 0 to 1: how likely each training candidate is to be true. Zero outside the candidates.
    false_rate_ : float
        The estimated chance that a label which is not true is a candidate, at random.
    threshold_ : float
        The score above which a label is predicted; `decision_function` has it subtracted.
    gap_ : float
        The duality gap of the denoising problem.
    classes_ : ndarray of shape (n_labels,)
    """

    def __init__(
        self,
        *,
        affinity: str | None = "knn",
        prior: str = "ridge",
        smoothing: float = 16.0,
        label_smoothing: float = 0.5,
        n_neighbors: int = 10,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.affinity = affinity
        self.prior = prior
        self.smoothing = smoothing
        self.label_smoothing = label_smoothing
        self.n_neighbors = n_neighbors
        self.random_state = random_state

    def fit(self, X: ArrayLike | Sparse, y: ArrayLike | Sparse) -> Self:
        """Fit to features ``X`` (n, p) and candidates ``y`` (n, n_labels), coded 0/1 or −1/+1.

        A 1-D ``y`` is taken as ordinary classes: one candidate a row.
        """
        require_choice(self.affinity, "affinity", ["knn", "low_rank", None])
        require_choice(self.prior, "prior", ["ridge", "uniform"])
        as_count(self.n_neighbors, "n_neighbors")
        for name in ("smoothing", "label_smoothing"):
            as_nonnegative(getattr(self, name), name, ())
        raw, y = validate_data(self, X, y, accept_sparse="csr", dtype=np.float64, multi_output=True)
        candidates, rng = self._encode(np.asarray(dense(y))), check_random_state(self.random_state)

        self._scaling = Scaling(raw)
        self._relevance = relevance(self._scaling(raw), candidates)
        rows = self._features(raw)
        similarity = Similarity(rows, rng)
        ridge = Ridge(similarity, rows, rng)
        penalty = ridge.best_penalty(candidates)
        held_out = ridge.leave_one_out(candidates, penalty)
        self._noise = NoiseModel(held_out, candidates)
        self.false_rate_ = self._noise.rate
        prior = self._noise.posterior(held_out, candidates) if self.prior == "ridge" else candidates

        # The noise model sees false candidates that fall at random. Denoising, in which a row's
        # candidates compete, sees those that follow the features. Each counts half.
        denoised = self._denoise(rows, similarity, candidates, prior)
        self.confidence_ = (prior + denoised) / 2
        targets = np.hstack([candidates, denoised])
        self._predictor = ridge.fit(targets, penalty)
        self._ever = candidates.any(axis=0)
        scores = self._scores(ridge.leave_one_out(targets, penalty))
        self.threshold_ = _best_threshold(scores, self.confidence_)
        return self

    def decision_function(self, X: ArrayLike | Sparse) -> Floats:
        """A score for each label, of shape (n, n_labels), positive where it is predicted."""
        check_is_fitted(self)
        raw = validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=False)
        scores = self._scores(self._predictor(self._features(raw))) - self.threshold_
        return scores[:, 1] - scores[:, 0] if self._codes is None and len(scores.T) == 2 else scores

    def predict(self, X: ArrayLike | Sparse) -> NDArray[np.generic]:
        """The predicted labels, of shape (n, n_labels), in the coding that `fit` was given."""
        scores = self.decision_function(X)
        if self._codes is not None:
            return self._codes.take(scores > 0)
        return self.classes_.take(scores > 0 if scores.ndim == 1 else scores.argmax(axis=1))

    def _encode(self, y: NDArray[np.generic]) -> Floats:
        self._codes: NDArray[np.generic] | None = None
        if y.ndim == 2 and y.shape[1] > 1:
            candidates = as_labels(y, "y")
            self.classes_: NDArray[np.generic] = np.arange(y.shape[1])
            self._codes = np.array([min(y.min(), 0), 1], y.dtype)
            return candidates.astype(np.float64)
        y = column_or_1d(y, warn=True)
        check_classification_targets(y)
        self.classes_, index = np.unique(y, return_inverse=True)
        return np.eye(len(self.classes_))[index]

    def _features(self, raw: Rows) -> Rows:
        return cast(Rows, self._scaling(raw) @ sparse.diags_array(self._relevance, format="csr"))

    def _denoise(
        self, rows: Rows, similarity: Similarity, candidates: Floats, prior: Floats
    ) -> Floats:
        if self.affinity == "low_rank":
            trust = (prior.sum(axis=1) + 1) / (candidates.sum(axis=1) + 1)
            ties = low_rank_affinity(rows, similarity, trust / trust.mean(), self.n_neighbors)
        else:
            ties = knn_affinity(rows, self.n_neighbors) if self.affinity else Graph(len(prior), [])
        labels = jaccard_affinity(prior)
        problem = DenoisingProblem(
            _divided(prior, prior.sum(axis=1)),
            candidates,
            Graph(ties.n_nodes, ties.edges, self.smoothing * ties.weights),
            Graph(labels.n_nodes, labels.edges, self.label_smoothing * labels.weights),
        )
        solution = fast.denoise(problem)
        self.gap_ = solution.gap
        # A row's leading candidate is as sure as the prior's was; the others fall behind it.
        sure: Floats = prior.max(axis=1, keepdims=True)
        return sure * _divided(solution.primal, solution.primal.max(axis=1))

    def _scores(self, predictions: Floats) -> Floats:
        listed, denoised = np.hsplit(predictions, 2)
        return np.where(self._ever, (self._noise.probability(listed) + denoised) / 2, -1.0)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.classifier_tags.multi_label = True
        return tags


def _divided(table: Floats, by: Floats) -> Floats:
    return table / np.where(by > 0, by, 1)[:, None]


def _best_threshold(scores: Floats, confidence: Floats) -> float:
    """The cut of held-out scores with the best micro-F1, counting a candidate by its confidence."""
    order = np.argsort(-scores, axis=None)
    ranked, hits = scores.ravel()[order], np.cumsum(confidence.ravel()[order])
    last = np.argmax(hits / (hits[-1] + np.arange(1, len(hits) + 1)))
    below = ranked[ranked < ranked[last]]
    return max(float(ranked[last] + (below[0] if below.size else 0)) / 2, 0.0)
