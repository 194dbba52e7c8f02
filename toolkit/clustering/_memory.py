"""Refuse a fit that memory cannot hold, before it takes any."""

import psutil

from proxcert.clustering._sample import NEIGHBORS
from proxcert.model.rows import Rows, entries

_MANY_COLUMNS = 16


def needed_bytes(table: Rows, width: int, n_neighbors: int, is_general: bool) -> float:
    """About the most that a fit holds at once, beside its input."""
    n: int = table.shape[0]
    edges = 0.6 * n * min(n_neighbors, n / 2)
    rows = 8 * entries(table).size
    graph = 3 * rows + 30 * n * min(max(n_neighbors, NEIGHBORS), n)
    return rows + max(graph, edges * (100 + 60 * width) + 60 * n * width)


def require_memory(table: Rows, width: int, n_neighbors: int, is_general: bool) -> None:
    """For a path on ``width`` columns, by the general solver or the clustering one."""
    needed = needed_bytes(table, width, n_neighbors, is_general)
    if needed > (available := psutil.virtual_memory().available):
        advice = "fit a sample of the rows, and predict the rest"
        if width > _MANY_COLUMNS:
            advice = "solve fewer columns, as n_components does under the squared loss and norm=2"
        raise MemoryError(
            f"a path on {table.shape[0]:,} rows and {width:,} columns needs about "
            f"{needed / 1e9:,.1f} GB, but {available / 1e9:,.1f} GB is available; {advice}"
        )
