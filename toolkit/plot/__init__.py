"""Pictures in matplotlib. Each draws on ``ax``, or on a new figure, and returns the Axes."""

from proxcert.plot._heat_maps import biclusters, confidences
from proxcert.plot._paths import clusterpath, dendrogram
from proxcert.plot._solves import gap, graph, rejection

__all__ = ["biclusters", "clusterpath", "confidences", "dendrogram", "gap", "graph", "rejection"]
