"""Array types."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from proxcert.model.jit import kernel

Floats = NDArray[np.float64]
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

EPS = float(np.finfo(np.float64).eps)

_Array = TypeVar("_Array", bound=NDArray[Any])


def frozen(array: _Array) -> _Array:
    """Make an array that we own read-only."""
    array.flags.writeable = False
    return array


@kernel
def put_rows(table: Floats, places: Indices, rows: Floats) -> None:
    """``table[places] = rows``, several times faster for short rows."""
    for t in range(len(places)):
        place = np.uint64(places[t])
        for k in range(rows.shape[1]):
            table[place, k] = rows[t, k]
