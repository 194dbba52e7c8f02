"""Find the few rows that lie far outside all the others."""

import numpy as np

from proxcert.model.arrays import Floats, Mask

_MOST_STRAYS = 5
_FACTOR = 5.0
_LEAST_ROWS = 8  # fewer give no sense of scale


def strays(X: Floats) -> Mask:
    """Up to five rows, too few for a cluster, over five times as far from the median as the rest.

    Even the weakest edge to such a row pulls on its neighbours, and so moves their merges.
    """
    distances: Floats = np.linalg.norm(X - np.median(X, axis=0), axis=1)
    ranked = np.sort(distances)
    for count in range(_MOST_STRAYS, 0, -1):
        rest = len(X) - count
        if (
            rest >= _LEAST_ROWS
            and count**2 < rest
            and ranked[rest] > _FACTOR * ranked[rest - 1] > 0
        ):
            return distances >= float(ranked[rest])
    return np.zeros(len(X), bool)
