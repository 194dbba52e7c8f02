"""Pictures in matplotlib, and a page to explore. Most draw on ``ax``, and return the Axes."""

from proxcert.plot._clustermap import clustermap
from proxcert.plot._heat_maps import biclusters, confidences
from proxcert.plot._paths import clusterpath, dendrogram
from proxcert.plot._report import Report, report
from proxcert.plot._solves import gap, graph, rejection

__all__ = [
    "Report",
    "biclusters",
    "clustermap",
    "clusterpath",
    "confidences",
    "dendrogram",
    "gap",
    "graph",
    "rejection",
    "report",
]
