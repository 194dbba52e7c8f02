"""What a path keeps of each solution."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from proxcert.fast.clustering._iterate import Iterate
from proxcert.fast.clustering._layout import Layout
from proxcert.fast.clustering._solution import FastSolution, counts, solution_of
from proxcert.model.arrays import Floats, Indices
from proxcert.model.partition import first_members
from proxcert.model.solution import Immutable


@dataclass(frozen=True, eq=False)
class Level(Immutable):
    """A solution without its flows, and with one centroid a cluster."""

    lam: float
    objective: float
    gap: float
    converged: bool
    labels: Indices
    centers: Floats
    n_iter: int
    n_screened: int = 0
    n_proposed: int = 0
    n_restored: int = 0

    @classmethod
    def of(cls, solution: FastSolution) -> Self:
        """Drop the flows."""
        shared = {name: v for name, v in vars(solution).items() if not isinstance(v, np.ndarray)}
        centers = solution.centroids.take(first_members(solution.labels), axis=0)
        return cls(**shared, labels=solution.labels.astype(np.int32), centers=centers)

    @classmethod
    def reached(cls, layout: Layout, lam: float, iterate: Iterate, tol: float) -> Self:
        """`of` the iterate's solution, without carrying flows out where the gap stays the same."""
        certificate, labels = iterate.certificate, iterate.labels
        if labels is None or not layout.is_exact(lam):
            return cls.of(solution_of(layout, lam, iterate, certificate.meets(tol)))
        return cls(
            lam,
            certificate.objective,
            certificate.gap,
            certificate.meets(tol),
            *layout.clusters_out(labels, iterate.centroids.take(first_members(labels), axis=0)),
            iterate.n_iter,
            *counts(layout, iterate),
        )
