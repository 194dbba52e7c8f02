"""The decorators of every compiled kernel."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile on first use and cache on disk.

    A kernel calls only kernels of its own file: numba's cache misses changes in other files.
    """
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def vector_kernel(function: _Function) -> _Function:
    """A `kernel` whose sums may be reordered to vectorise. Never for a gap or a proof."""
    compiler = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})
    return cast(_Function, compiler(function))


def inline_kernel(function: _Function) -> _Function:
    """A step of other kernels' inner loops, where a call's reference counting would be dear."""
    return cast(_Function, numba.njit(inline="always", error_model="numpy")(function))


def unroll(n_columns: int) -> tuple[int, ...]:
    """Selects a kernel that is compiled for this many columns, where that pays.

    A tuple's length is part of its type, so loops over ``range(len(unroll))`` are unrolled.
    """
    return (0,) * n_columns if n_columns <= 3 else ()


def n_threads() -> int:
    """The threads to use: one for each core, unless ``NUMBA_NUM_THREADS`` says otherwise."""
    return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
