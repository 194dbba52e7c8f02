"""Problems, graphs, solutions and the duality gap: what both solver layers share."""

from proxcert.model._builders import complete_graph, knn_graph, mst_graph
from proxcert.model._graph import Graph
from proxcert.model._solution import Certificate, ConvergenceWarning, Solution
from proxcert.model.clustering._gap import certify
from proxcert.model.clustering._problem import ClusteringProblem, ClusteringSolution

__all__ = [
    "Certificate",
    "ClusteringProblem",
    "ClusteringSolution",
    "ConvergenceWarning",
    "Graph",
    "Solution",
    "certify",
    "complete_graph",
    "knn_graph",
    "mst_graph",
]
