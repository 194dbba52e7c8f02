"""Convex denoising of labels within their candidate sets, and its gap."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from proxcert.model.arrays import EPS, Floats, Mask
from proxcert.model.graph import Graph
from proxcert.model.solution import Certificate, Immutable
from proxcert.model.validation import as_labels, as_shaped


@dataclass(frozen=True, eq=False, init=False, repr=False)
class DenoisingProblem(Immutable):
    """Share one unit among each row's candidates, smoothly over similar rows and similar labels.

    ``min ½‖P − P₀‖² + ½ Σ_(i,j) w_ij ‖P_i − P_j‖² + ½ Σ_(k,l) v_kl ‖P^k − P^l‖²``

    Each row ``P_i`` is non-negative, zero outside its candidates, and sums to 1 if it has any.

    Parameters
    ----------
    prior : array_like of shape (n, n_labels)
        P₀.
    candidates : array_like of shape (n, n_labels)
        Coded 0/1 or −1/+1.
    instance_graph, label_graph : Graph
        The affinities w between rows, and v between columns.
    """

    prior: Floats
    candidates: Mask
    instance_graph: Graph
    label_graph: Graph
    _laplacians: tuple[Any, Any]

    def __init__(
        self, prior: ArrayLike, candidates: ArrayLike, instance_graph: Graph, label_graph: Graph
    ) -> None:
        candidates = as_labels(candidates, "candidates")
        graphs = (instance_graph, label_graph)
        if (sizes := tuple(graph.n_nodes for graph in graphs)) != candidates.shape:
            raise ValueError(f"the graphs have {sizes} nodes, but candidates is {candidates.shape}")
        self.__setstate__(
            {
                "prior": as_shaped(prior, "prior", candidates.shape),
                "candidates": candidates,
                "instance_graph": instance_graph,
                "label_graph": label_graph,
                "_laplacians": tuple(sparse.diags_array(g.degrees) - g.to_sparse() for g in graphs),
            }
        )

    def pull(self, shares: Floats) -> Floats:
        """``U = L_w P + P L_v``, the gradient of the two smoothing terms."""
        rows, columns = self._laplacians
        pull: Floats = rows @ shares + shares @ columns
        return pull

    def project(self, table: Floats) -> Floats:
        """The nearest feasible P: each row on the simplex of its candidates."""
        table = np.where(self.candidates, table, -np.inf)
        falling = -np.sort(-table, axis=1)
        level = ((np.cumsum(falling, axis=1) - 1) / np.arange(1, table.shape[1] + 1)).max(axis=1)
        projected: Floats = np.maximum(table - np.nan_to_num(level, neginf=0)[:, None], 0)
        return projected

    def certify(self, shares: Floats) -> Certificate:
        """The gap of a feasible P, with its own `pull` U as the dual point.

        The smoothing terms lie above their tangent at P. With that in their place, the optimum
        is ``Q = project(P₀ − U)``, and its value is a lower bound.
        """
        pull = self.pull(shares)
        best = self.project(self.prior - pull)
        objective = float(((shares - self.prior) ** 2).sum() + np.vdot(shares, pull)) / 2
        gap = max(float(np.vdot(shares - best, (shares + best) / 2 - self.prior + pull)), 0.0)
        rounding = 8 * EPS * float(np.vdot(shares + best, 1 + np.abs(self.prior - pull)))
        return Certificate(objective, gap + rounding, max(gap - rounding, 0.0), objective)
