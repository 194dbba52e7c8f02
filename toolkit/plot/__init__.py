"""Pictures in matplotlib. Each draws on ``ax``, or on a new figure, and returns the Axes."""

from proxcert.plot._clusterpath import clusterpath
from proxcert.plot._curves import gap, rejection
from proxcert.plot._dendrogram import dendrogram
from proxcert.plot._graph import graph
from proxcert.plot._heat_maps import biclusters, confidences

__all__ = ["biclusters", "clusterpath", "confidences", "dendrogram", "gap", "graph", "rejection"]
