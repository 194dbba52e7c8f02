"""Problems, graphs, solutions and the duality gap: what both solver layers share."""

from proxcert.model._builders import complete_graph, knn_graph, mst_graph
from proxcert.model._graph import Graph
from proxcert.model._solution import Certificate, ConvergenceWarning, Solution
from proxcert.model.clustering._gap import certify
from proxcert.model.clustering._problem import ClusteringProblem, ClusteringSolution
from proxcert.model.general._norms import Norm
from proxcert.model.general._problem import SumOfNorms, SumOfNormsSolution
from proxcert.model.general._term import Term
from proxcert.model.pml._denoising import DenoisingProblem
from proxcert.model.pml._kernel import Kernel
from proxcert.model.pml._low_rank import LowRankSolution

__all__ = [
    "Certificate",
    "ClusteringProblem",
    "ClusteringSolution",
    "ConvergenceWarning",
    "DenoisingProblem",
    "Graph",
    "Kernel",
    "LowRankSolution",
    "Norm",
    "Solution",
    "SumOfNorms",
    "SumOfNormsSolution",
    "Term",
    "certify",
    "complete_graph",
    "knn_graph",
    "mst_graph",
]
