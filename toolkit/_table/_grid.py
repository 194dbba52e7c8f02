"""The rectangle of cells in a text file or a sheet, before its header is known."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proxcert._table._kinds import EMPTY, STORED, Column, Kinds, classify
from proxcert.model.arrays import Floats, Indices

_BATCH = 200  # rows held as Python objects at a time; many more keep the garbage collector busy


@dataclass(frozen=True)
class Grid:
    """The rows that are not empty.

    Attributes
    ----------
    cells : pyarrow.Array
        Trimmed text, row after row.
    starts, widths : ndarray of shape (n,)
        Where each row begins in ``cells``, and its length.
    places : ndarray of shape (n,)
        Each row's number in the file.
    kinds : ndarray of shape (n, max(widths))
    stored : ndarray, optional
        Beside ``cells``, the numbers that a sheet holds as such.
    """

    cells: pa.Array
    starts: Indices
    widths: Indices
    places: Indices
    kinds: Kinds
    stored: Floats | None

    def row(self, i: int) -> list[str]:
        """The text of one row."""
        return list(self.cells.slice(self.starts[i], self.widths[i]).to_pylist())

    def column(self, k: int, rows: slice, name: str = "") -> Column:
        """Part of a column, which all of these rows must reach."""
        at = self.starts[rows] + k
        stored = None if self.stored is None else self.stored[at]
        return Column(name, self.cells.take(at), self.kinds[rows, k].copy(), stored)


def text_grid(rows: Iterable[tuple[int, list[str]]]) -> Grid:
    """Gather numbered rows of text."""
    rows, chunks = iter(rows), []
    places: list[int] = []
    widths: list[int] = []
    while batch := list(islice(rows, _BATCH)):
        places += (place for place, _ in batch)
        widths += (len(row) for _, row in batch)
        chunks.append(pa.array(chain.from_iterable(row for _, row in batch), pa.large_string()))
    cells = pa.chunked_array(chunks, pa.large_string()).combine_chunks()
    chunks.clear()
    return make_grid(cells, np.array(widths, int), np.array(places, int))


def make_grid(
    cells: pa.Array, widths: Indices, places: Indices, stored: Floats | None = None
) -> Grid:
    """Classify the cells, and leave out the empty rows."""
    cells = pc.utf8_trim(cells, " \t\r\n\u00a0\u200b\ufeff\x1a")
    flat = classify(cells)
    if stored is not None:
        flat[~np.isnan(stored)] = STORED
    kinds = np.full((len(widths), widths.max(initial=0)), EMPTY, np.int8)
    kinds[np.arange(kinds.shape[1]) < widths[:, None]] = flat
    kept = (kinds != EMPTY).any(axis=1)
    if not kept.any():
        raise ValueError("the file is empty")
    starts = np.cumsum(widths) - widths
    return Grid(cells, starts[kept], widths[kept], places[kept], kinds[kept], stored)
