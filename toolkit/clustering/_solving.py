"""The path that an estimator cuts."""

import numpy as np

from proxcert import fast
from proxcert.formulations import clustering_with_missing
from proxcert.model import ClusteringProblem, Graph
from proxcert.model.arrays import Floats
from proxcert.model.losses import Loss, Squared

_MOST_CERTIFIED_ROWS = 50_000


def solved_path(
    table: Floats,
    graph: Graph,
    masses: Floats,
    *,
    loss: Loss,
    norm: float,
    tol: float,
    certify: bool | None,
    n_jobs: int | None,
    progress: bool,
) -> fast.ClusteringPath | fast.SumOfNormsPath:
    """For a table that may hold NaN. The options are those of `ConvexClustering`."""
    if np.isnan(table).any() or loss != Squared():
        problem = clustering_with_missing(table, graph, norm, masses, loss=loss)
        return fast.path(problem, tol=tol, progress=progress)
    return fast.path(
        ClusteringProblem(table, graph, norm, masses),
        tol=tol,
        certify=len(table) <= _MOST_CERTIFIED_ROWS if certify is None else certify,
        n_jobs=n_jobs,
        progress=progress,
    )
