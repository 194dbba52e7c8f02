"""Array types, and the decorator of every compiled kernel."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]

EPS = float(np.finfo(np.float64).eps)

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Array = TypeVar("_Array", bound=NDArray[Any])


def kernel(function: _Function) -> _Function:
    """Compile on first use and cache on disk.

    A kernel calls only kernels of its own file: numba's cache misses changes in other files.
    """
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def vector_kernel(function: _Function) -> _Function:
    """A `kernel` whose sums may be reordered to vectorise. Never for a gap or a proof."""
    compiler = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})
    return cast(_Function, compiler(function))


def frozen(array: _Array) -> _Array:
    """Make an array that we own read-only."""
    array.flags.writeable = False
    return array
