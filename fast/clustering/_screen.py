"""Prove edges fused before solving."""

import numpy as np

from proxcert.fast._grids import MAX_ITER
from proxcert.fast.clustering._iterate import Start, converge, judged, settled
from proxcert.fast.clustering._layout import Layout
from proxcert.fast.clustering._multilevel import multilevel
from proxcert.fast.clustering._solver import RULES, require_applicable
from proxcert.fast.clustering.screening._cigar import Cigar
from proxcert.fast.clustering.screening._proof import Proof
from proxcert.fast.clustering.screening._reduce import Reduction
from proxcert.model.arrays import Mask
from proxcert.model.clustering import ClusteringProblem, ClusteringSolution
from proxcert.model.validation import as_lam, require_choice

_CIGAR_TOL = 1e-10


def screen(
    problem: ClusteringProblem,
    lam: float,
    start: ClusteringSolution | None = None,
    rule: str = "gap",
) -> Mask:
    """The edges that are proved fused at ``lam``.

    Parameters
    ----------
    problem : ClusteringProblem
    lam : float
    start : ClusteringSolution, optional
        Any solution on the same graph, however inexact, at a larger or smaller λ. The closer it
        is, the more is proved. Without one, Eater starts from λ_max, and the others from λ = 0.
    rule : {"gap", "eater", "cigar"}
        "gap" applies the bridge, level-set and cluster rules, on any graph. "eater" needs a
        forest. "cigar" solves at ``lam``, and returns the part of `cigar_proposal` that the gap
        rules then prove.

    Returns
    -------
    ndarray of bool, of shape (m,)
        False for edges of weight 0.
    """
    lam, layout = as_lam(lam), Layout(problem)
    require_choice(rule, "rule", [*RULES, "cigar"])
    require_applicable(rule, problem)
    network, point, known_lam = layout.network(lam), layout.cold_start(), 0.0
    if start is not None:
        point, known_lam = layout.start_from(start), start.lam
    if not len(network.edges):
        return np.zeros(problem.graph.n_edges, bool)

    # Scaled flows suit a near λ. Past λ_max, or far above the start, they are better left alone.
    flows = [point.flows * (lam / known_lam), point.flows] if known_lam else [point.flows]
    if rule == "eater":
        reduction = Reduction(network)
        iterate = judged(network, [point.centroids], network.clipped(flows[0]))
        reduction.apply(RULES[rule](network, iterate), iterate)
        return layout.in_every_column(reduction.contracted)

    starts = [settled(network, Start(point.centroids, each)) for each in flows]
    iterate = min(starts, key=lambda each: each.certificate.gap)
    if rule == "gap":
        return layout.in_every_column(Proof(network, iterate).fused)
    proposal = Cigar(layout, None).propose(lam, known_lam)
    iterates = multilevel(network, iterate.start, _CIGAR_TOL, MAX_ITER)
    iterate = converge(iterates, network, _CIGAR_TOL, lambda _: None)
    return layout.in_every_column(proposal & Proof(network, iterate).fused)
