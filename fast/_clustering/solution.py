"""The fast layer's answers, on the user's problem."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from proxcert.fast._clustering.iterate import ClusterIterate
from proxcert.fast._clustering.presolve import Presolve
from proxcert.fast._run import Start, carried_over
from proxcert.fast._threads import together
from proxcert.model import Certificate, ClusteringProblem, ClusteringSolution
from proxcert.model.arrays import Floats, Immutable, Indices
from proxcert.model.graph import edge_lengths
from proxcert.model.partition import first_members, within
from proxcert.model.solution import Status


@dataclass(frozen=True, eq=False, repr=False)
class FastSolution(ClusteringSolution):
    """A `ClusteringSolution` that says how the problem was made smaller.

    For q = 1, an edge counts as screened only if it was in every column. The other two counts are
    means over the columns.

    Attributes
    ----------
    n_screened : int
        Edges contracted because a rule proved them fused.
    n_proposed : int
        Edges contracted on a guess, by the multilevel method or by Cigar.
    n_restored : int
        Those proposed edges that the full problem showed to be active.
    """

    n_screened: int
    n_proposed: int
    n_restored: int


Counts = tuple[int, int, int]  # of the edges screened, proposed and restored


@dataclass(frozen=True, eq=False)
class Level(Immutable):
    """What a path keeps of a solution: no flows, and one centroid a cluster."""

    lam: float
    certificate: Certificate
    status: Status
    n_iter: int
    labels: Indices
    centers: Floats
    counts: Counts = (0, 0, 0)

    objective = property(lambda self: self.certificate.objective)
    gap = property(lambda self: self.certificate.gap)
    n_clusters = property(lambda self: len(self.centers))
    centroids = property(lambda self: self.centers.take(self.labels, axis=0))


def compact(labels: Indices, centroids: Floats) -> tuple[Indices, Floats]:
    """The labels and centres of a `Level`."""
    return labels.astype(np.int32), centroids.take(first_members(labels), axis=0)


class Answer(NamedTuple):
    """The end of a run on the user's problem."""

    lam: float
    point: Start
    certificate: Certificate
    labels: Indices
    status: Status
    n_iter: int = 0
    counts: Counts = (0, 0, 0)

    @classmethod
    def judged(
        cls, problem: ClusteringProblem, lam: float, point: Start, tol: float, *statuses: Status
    ) -> Self:
        """The gap and labels of exactly what the user gets, after runs with these statuses."""
        certificate, labels = together(
            partial(problem._certify, problem.capacity(lam), *point),
            partial(problem.clusters, point.primal),
            point.dual.size,
        )
        return cls(lam, point, certificate, labels, carried_over(certificate, tol, *statuses))

    @classmethod
    def at_zero(cls, problem: ClusteringProblem) -> Self:
        """At λ = 0 the data themselves are the solution."""
        flows = np.zeros((problem.graph.n_edges, problem.X.shape[1]))
        return cls.judged(problem, 0.0, Start(problem.X.copy(), flows), 0.0)

    def inverted(self) -> Self:
        """Itself, as there is no presolve to undo."""
        return self

    def solution(self) -> FastSolution:
        """In its public form."""
        figures = (self.certificate.objective, self.certificate.gap, self.status, self.n_iter)
        return FastSolution(
            self.point.primal, self.point.dual, *figures, self.labels, self.lam, *self.counts
        )

    def level(self) -> Level:
        """Without its flows."""
        clusters = compact(self.labels, self.point.primal)
        return Level(self.lam, self.certificate, self.status, self.n_iter, *clusters, self.counts)


class PresolvedAnswer(NamedTuple):
    """The end of a run on the presolved network."""

    presolve: Presolve
    lam: float
    iterate: ClusterIterate
    status: Status
    tol: float

    def inverted(self) -> Answer:
        """The same, judged on the user's problem."""
        presolve, lam, iterate, status, tol = self
        answer = Answer.judged(
            presolve.problem, lam, presolve.invert(iterate.start, lam), tol, status
        )
        return answer._replace(n_iter=iterate.n_iter, counts=self._counts())

    def level(self) -> Level:
        """`Answer.level`, without carrying the flows out where the gap stays the same."""
        presolve, lam, iterate, status, _ = self
        if iterate.labels is None or not presolve.is_exact(lam):
            return self.inverted().level()
        centers = iterate.primal.take(first_members(iterate.labels), axis=0)
        clusters = presolve.clusters_out(iterate.labels, centers)
        return Level(lam, iterate.certificate, status, iterate.n_iter, *clusters, self._counts())

    def _counts(self) -> Counts:
        presolve, iterate, n_screened = self.presolve, self.iterate, 0
        if iterate.screened is not None:
            n_screened = int(np.count_nonzero(presolve.in_every_column(iterate.screened)))
        if iterate.proposed is None or not iterate.proposed.any():
            return n_screened, 0, 0
        if iterate.labels is None:
            fused = edge_lengths(iterate.primal, presolve.edges) == 0
        else:
            fused = within(presolve.edges, iterate.labels)
        return (
            n_screened,
            presolve.count(iterate.proposed),
            presolve.count(iterate.proposed & ~fused),
        )
