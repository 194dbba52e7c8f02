"""Clusters from a table: the scikit-learn estimator on top of the certified path."""

from proxcert.clustering._biclustering import ConvexBiclustering
from proxcert.clustering._estimator import ConvexClustering

__all__ = ["ConvexBiclustering", "ConvexClustering"]
