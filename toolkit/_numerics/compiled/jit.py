"""The decorators that compile every kernel, and the number of threads that may run kernels.

All kernels release the GIL, and divide as NumPy does: a division by zero gives inf or NaN, and
raises nothing.
"""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, TypeVar, cast, get_origin

import numba
from numba.extending import is_jitted

from proxcert._numerics.compiled.disk_cache import cache_on_disk

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Each width up to this one compiles a kernel anew, which repays its time only for short rows.
_MOST_UNROLLED_COLUMNS = 3


def kernel(function: _Function, fastmath: bool | set[str] = False) -> _Function:
    """Compile a function on first use, and cache it on disk if there is a place to write."""
    compiled: Any = numba.njit(function, nogil=True, error_model="numpy", fastmath=fastmath)
    if compiled is function:  # NUMBA_DISABLE_JIT is set
        return function
    with suppress(AttributeError):  # numba does not promise the name `compile`
        compiled.compile = interrupt_deferred()(compiled.compile)
    returns_tuple = get_origin(function.__annotations__.get("return")) is tuple
    if returns_tuple:
        compiled.__class__ = _TupleKernel
    cache_on_disk(compiled)
    return cast(_Function, compiled)


def vector_kernel(function: _Function) -> _Function:
    """Compile a `kernel` whose sums the compiler may reorder, so that it can vectorise them.

    Never use it for a gap or a proof, whose rounding bounds assume the order that is written.
    """
    return kernel(function, fastmath={"reassoc"})


def inline_kernel(function: _Function) -> _Function:
    """Compile a function into each kernel that calls it.

    This is for steps of inner loops, where a call would spend its time on counting references
    to the arrays that it is passed.
    """
    return cast(_Function, numba.njit(inline="always", error_model="numpy")(function))


def specialized_kernel(function: _Function) -> _Function:
    """Compile a function once, and let LLVM copy it into each call, where it folds the constants.

    Pass a constant flag as a `numpy.bool_`, as numba would compile anew for each plain literal.
    """
    return cast(_Function, numba.njit(forceinline=True, error_model="numpy")(function))


def unroll(n_columns: int) -> tuple[int, ...]:
    """An argument that makes a kernel compile for exactly this many columns, if they are few.

    A tuple's length is part of its numba type, so the compiler knows ``len(unroll)`` and unrolls
    a loop of that length. For more columns the tuple is empty, and the kernel must read the
    width from its arrays.
    """
    if n_columns <= _MOST_UNROLLED_COLUMNS:
        return (0,) * n_columns
    return ()


def n_threads() -> int:
    """The number of threads to use: ``NUMBA_NUM_THREADS``, or else one for each allowed core."""
    config: Any = numba.config
    count: int = config.NUMBA_NUM_THREADS
    is_users_choice = "NUMBA_NUM_THREADS" in os.environ or count != config.NUMBA_DEFAULT_NUM_THREADS
    if is_users_choice:
        return count
    return min(count, _allowed_cores())


@cache
def _allowed_cores() -> int:
    """The cores that this process may use. Unlike numba, joblib counts a container's quota."""
    try:
        import joblib
    except RuntimeError:  # once the main thread has ended, pools neither load nor take work
        return 1
    return int(joblib.cpu_count())


@contextmanager
def interrupt_deferred() -> Iterator[None]:
    """Hold Ctrl-C until the block ends, for native code that would lose it or crash on it."""
    handler = signal.getsignal(signal.SIGINT)
    receives_signals = threading.current_thread() is threading.main_thread()
    if not receives_signals or not callable(handler):
        yield
        return
    held = []
    signal.signal(signal.SIGINT, lambda number, frame: held.append((number, frame)))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            number, frame = held[0]
            handler(number, frame)


def _dispatcher_class() -> type:
    """The class of numba's compiled functions. Its name is private, so we ask an example."""
    example = numba.njit(lambda: None)
    return type(example) if is_jitted(example) else object


class _TupleKernel(_dispatcher_class()):  # type: ignore[misc]
    """A kernel that returns a tuple, and still raises `KeyboardInterrupt` on Ctrl-C.

    If the signal is handled while numba builds a tuple of arrays, numba wraps it in a
    `SystemError`.
    """

    def __call__(self, *arguments: object, **keywords: object) -> object:
        try:
            return super().__call__(*arguments, **keywords)
        except SystemError as error:
            cause: BaseException = error
            while cause.__cause__:
                cause = cause.__cause__
            raise cause from None
