"""The certified path: on the whole graph at first, and then on what lasting proofs leave of it.

1. **Step** from one λ to the next, while clusters are many.
2. **Leap** over most λ once they are few; see `leaps`.
3. **Contract for good** once they are also weakly joined. Some proofs that an edge is fused hold
   at every larger λ too; see `screening.lasting`. What they leave, the `Remainder`, only shrinks,
   and the path never needs the whole graph again.
"""

from collections.abc import Iterator

from proxcert._numerics.arrays import Floats
from proxcert.fast._clustering.methods.admm import Admm
from proxcert.fast._clustering.methods.multilevel.method import multilevel
from proxcert.fast._clustering.methods.tree_dp import TreeDP
from proxcert.fast._clustering.paths.leaps import Leaps, has_few_clusters
from proxcert.fast._clustering.screening.lasting import is_forest
from proxcert.fast._clustering.screening.remainder import Remainder
from proxcert.fast._clustering.solver import (
    ClusteringSolver,
    NetworkMethod,
    Request,
    rule_for_admm,
)
from proxcert.fast._core.level import EdgeCounts, Level
from proxcert.fast._core.run import Monitor
from proxcert.fast._core.warm_start import WarmStart
from proxcert.fast._network.contracted import Contracted
from proxcert.model.graphs.partition import first_members

# Leaps spare about this share of the solves on a fine grid. The first contraction ends them, so it
# must remove as large a share of the nodes.
_SHARE_OF_LEAPS = 0.8


def certified_levels(solver: ClusteringSolver, grid: Floats, monitor: Monitor) -> Iterator[Level]:
    """A certified level for each λ of a rising grid."""
    leaps = Leaps(solver, grid, monitor)
    remainder = Remainder(solver.presolve) if _allows_proofs(solver, grid) else None
    last: Level | None = None
    n_done = 0
    while n_done < len(grid):
        lam = float(grid[n_done])
        warm = remainder and _first_contraction(solver, remainder, lam, last)
        if remainder and warm:
            levels = _on_remainder(solver, remainder, warm, grid[n_done:], monitor)
            remainder = None  # if those levels end early, the whole graph takes over again
        else:
            levels = leaps.advance(n_done)
        for last in levels:
            yield last
            n_done += 1


def _allows_proofs(solver: ClusteringSolver, grid: Floats) -> bool:
    """Whether the settings leave screening to us, and no exact method makes it needless."""
    settings = solver.settings
    is_default = settings.method == "auto" and not TreeDP.supports(solver.problem)
    may_screen = settings.screening == "auto" and (is_default or settings.method == "admm")
    return may_screen and Contracted.supports(solver.problem, grid)


def _first_contraction(
    solver: ClusteringSolver, remainder: Remainder, lam: float, last: Level | None
) -> WarmStart | None:
    """Contract the whole graph if a proof pays at this λ, and return a start on what is left."""
    warm = solver.warm or solver.presolve.apply(None)
    if solver.settings.method == "admm":  # a try costs little beside its steps, and it never leaps
        return remainder.screen(lam, warm)
    has_many_clusters = last is not None and last.lam > 0 and not has_few_clusters(last)
    if has_many_clusters:
        return None
    # In a forest, later proofs follow the clusters closely. With cycles, there may be no later one.
    return remainder.screen(lam, warm, 0.0 if is_forest(remainder.unit) else _SHARE_OF_LEAPS)


def _on_remainder(
    solver: ClusteringSolver, remainder: Remainder, warm: WarmStart, grid: Floats, monitor: Monitor
) -> Iterator[Level]:
    """These end early if the contraction's rounding, or anything else, keeps one unsolved."""
    method = _method_for(solver, remainder)
    for lam in grid.tolist():
        carried = remainder.screen(lam, warm)
        if carried:
            warm = carried
            method = _method_for(solver, remainder)

        request = Request(lam=lam, settings=solver.settings, monitor=monitor)
        last, status, warm = solver.run_on(remainder.unit.scaled(lam), method, warm, request)
        if status != "solved" or last.labels is None:
            return
        centers = last.primal.take(first_members(last.labels), axis=0)
        labels, centers = remainder.clusters_out(last.labels, centers)
        counts = EdgeCounts(screened=remainder.n_screened)
        if last.screened is not None or last.proposed is not None:
            counts = solver.edge_counts(remainder.marks_out(last, last.labels))
        yield Level(
            lam=lam,
            certificate=last.certificate,
            status=status,
            n_iter=last.n_iter,
            method=method.name,
            counts=counts,
            centers=centers,
            blocks=(labels,),
        )


def _method_for(solver: ClusteringSolver, remainder: Remainder) -> NetworkMethod:
    """On a small network, ADMM takes less of Python's time than the multilevel method."""
    if solver.settings.method == "admm" or remainder.is_small:
        admm = Admm()
        return NetworkMethod("admm", admm, rule_for_admm(admm, remainder.unit))
    return NetworkMethod("multilevel", multilevel)
