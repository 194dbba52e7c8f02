"""The two coordinates in which points are drawn."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from sklearn.utils.extmath import randomized_svd

from proxcert.clustering._strays import strays
from proxcert.model.arrays import Floats


class Plane:
    """The features themselves if there are at most two, or else two principal components.

    Only the rows marked ``near`` count: a far outlier would squeeze all others into one dot.
    """

    def __init__(self, X: Floats, features: Sequence[str] | None = None) -> None:
        p = X.shape[1]
        self.near = ~strays(X)
        self._center, self._basis = np.zeros(p), np.eye(p, 2)
        self._names = [f"feature {k}" for k in range(p)] if features is None else list(features)
        if p > 2:
            self._center = X[self.near].mean(axis=0)
            centered = X[self.near] - self._center
            centered /= np.linalg.norm(centered) or 1
            # A single row has a single component.
            self._basis[:, : min(len(centered), 2)] = randomized_svd(centered, 2, random_state=0)[
                2
            ].T
            self._names = [
                f"PC {k} ({variance:.0%} of variance)"
                for k, variance in enumerate(((centered @ self._basis) ** 2).sum(axis=0), 1)
            ]

    def __call__(self, points: Floats) -> Floats:
        """Coordinates of shape (n, 2). With one feature, the second is 0."""
        return (points - self._center) @ self._basis

    def label(self, ax: Axes, notes: Sequence[str] = ()) -> None:
        """Name the axes, and say beneath them what was left out."""
        if n_far := int(np.sum(~self.near)):
            notes = [*notes, f"{n_far} far outlier{'s' * (n_far > 1)} not shown"]
        ax.set_xlabel("\n".join([self._names[0], *notes]), parse_math=False)
        if len(self._names) > 1:
            ax.set_ylabel(self._names[1], parse_math=False)
            ax.set_aspect("equal", adjustable="datalim")
        ax.autoscale_view()
