"""Step 3: solve the path that an estimator cuts.

Unless every level is to be certified, it is an *outline*: a rough path on which clusters only
merge. Its levels have no gap, until `tightening` solves the few that are cut. A loss with a
kink, a user's loss, or another norm beside any loss but the squared has no outline.
"""

import numpy as np

from proxcert import fast
from proxcert._numerics.arrays import Floats
from proxcert.fast._clustering.paths.outline import outline
from proxcert.fast._general.paths.outline import outline as general_outline
from proxcert.formulations import clustering_with_missing
from proxcert.model import ClusteringProblem, Graph
from proxcert.model.general.losses import Loss, Squared

AnyPath = fast.ClusteringPath | fast.SumOfNormsPath


def solved_path(
    table: Floats,
    graph: Graph,
    masses: Floats,
    *,
    loss: Loss,
    norm: float,
    tol: float,
    certify: bool,
    n_jobs: int | None,
    progress: bool,
) -> AnyPath:
    """Solve the path of a table that may hold NaN. The options are those of `ConvexClustering`."""
    if np.isnan(table).any() or loss != Squared():
        general_problem = clustering_with_missing(table, graph, norm, masses, loss=loss)
        outlined = None if certify else general_outline(general_problem, tol, progress)
        if outlined is not None:
            return outlined
        return fast.path(general_problem, tol=tol, progress=progress)
    problem = ClusteringProblem(table, graph, norm, masses)
    if not certify:
        return outline(problem, tol, n_jobs, progress)
    return fast.path(problem, tol=tol, n_jobs=n_jobs, progress=progress)
