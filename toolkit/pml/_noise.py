"""From a regression on candidates to the probability that a label is true.

A true label is always a candidate, and any other becomes one at some rate ρ. A label with
probability p is thus a candidate with probability ``ρ + (1 − ρ)p``, which never falls below ρ.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from proxcert.model.arrays import Floats

_SHRINKAGE = 0.1  # keeps the fit finite where the scores separate a label perfectly


class NoiseModel:
    """``p = expit(slope · score + intercept_label)``, and the rate ρ of false candidates."""

    def __init__(self, scores: Floats, candidates: Floats) -> None:
        """The most likely model, given leave-one-out ``scores``."""
        mean = candidates.mean(axis=0)
        spread = max(float((scores - mean).std()), 1e-9)
        standard = (scores - mean) / spread

        def loss(parameters: Floats) -> tuple[float, Floats]:
            slope, rate, intercepts = parameters[0], expit(parameters[1]), parameters[2:]
            true = expit(slope * standard + intercepts)
            listed = np.clip(rate + (1 - rate) * true, 1e-12, 1 - 1e-12)
            likelihood = np.where(candidates, listed, 1 - listed)
            change = (1 - 2 * candidates) / likelihood * (1 - rate) * (1 - true)
            shrunk = np.concatenate([[slope, 0], intercepts - intercepts.mean()])
            by_logit = change * true
            gradient = np.r_[np.vdot(by_logit, standard), rate * change.sum(), by_logit.sum(axis=0)]
            value = _SHRINKAGE * shrunk @ shrunk / 2 - np.log(likelihood).sum()
            return float(value), gradient + _SHRINKAGE * shrunk

        # A score cannot count against its label, and most labels are not false candidates.
        bounds = [(0, None), (-8, 1), *[(-20, 20)] * len(mean)]
        start = np.concatenate([[1, -2], np.full(len(mean), -1.0)])
        best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
        self.slope, self.intercepts = best[0] / spread, best[2:] - best[0] * mean / spread
        self.rate = float(expit(best[1]))

    def probability(self, scores: Floats) -> Floats:
        """That each label is true, before its row's candidates are seen."""
        probability: Floats = expit(self.slope * scores + self.intercepts)
        return probability

    def posterior(self, scores: Floats, candidates: Floats) -> Floats:
        """That each label is true, once they are."""
        true = self.probability(scores)
        return candidates * true / (true + (1 - true) * self.rate)
