"""The decorators of every compiled kernel."""

import pickle
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, TypeVar, cast, get_origin

import numba
from numba.core import caching, registry, serialize
from numba.extending import is_jitted

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function, fastmath: bool | set[str] = False) -> _Function:
    """Compile on first use, and cache on disk if there is a place to write."""
    compiled: Any = numba.njit(function, nogil=True, error_model="numpy", fastmath=fastmath)
    if compiled is not function:  # as it is under NUMBA_DISABLE_JIT
        compiled.compile = interrupt_deferred()(compiled.compile)
        if get_origin(function.__annotations__.get("return")) is tuple:
            compiled.__class__ = _TupleKernel
        with suppress(RuntimeError, OSError):  # no folder is writable
            compiled._cache = _Cache(function)
    return cast(_Function, compiled)


def vector_kernel(function: _Function) -> _Function:
    """A `kernel` whose sums may be reordered to vectorise. Never for a gap or a proof."""
    return kernel(function, fastmath={"reassoc"})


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


@contextmanager
def interrupt_deferred() -> Iterator[None]:
    """Hold Ctrl-C until the block ends, for native code that would lose it or crash on it."""
    if threading.current_thread() is not threading.main_thread() or not callable(
        handler := signal.getsignal(signal.SIGINT)
    ):
        yield
        return
    held = []
    signal.signal(signal.SIGINT, lambda *arguments: held.append(arguments))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            handler(*held[0])


class _TupleKernel(registry.CPUDispatcher):
    """Unwraps Ctrl-C, which numba reports as a `SystemError` while it builds a tuple of arrays."""

    def __call__(self, *arguments: object) -> object:
        try:
            return super().__call__(*arguments)
        except SystemError as error:
            cause: BaseException = error
            while cause.__cause__:
                cause = cause.__cause__
            raise cause from None


class _Cache(caching.FunctionCache):  # type: ignore[misc]
    """One file for each signature, behind a checksum. Any failure means compiling again.

    numba's own files have none, so it would run damaged machine code. Nor does it notice changes
    to the constants and kernels that a file imports, which this checksum covers.
    """

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        names = function.__globals__.values()
        files = {each.py_func.__code__.co_filename for each in names if is_jitted(each)}
        if {
            "Tile",
            "SCALAR",
        } & function.__globals__.keys():  # its steps are built there, and are not kernels
            files |= set(map(str, Path(__file__).parent.glob("*lanes*.py")))
        sources = [
            Path(file).read_bytes() for file in sorted({function.__code__.co_filename, *files})
        ]
        constants = [each for each in names if isinstance(each, int | float)]
        versions = repr((numba.__version__, constants)).encode()
        self._versions = sha256(b"".join([versions, *sources])).digest()

    def load_overload(self, sig: object, target_context: Any) -> object:
        target_context.refresh()
        with suppress(Exception):
            stored = self._file(sig, target_context.codegen()).read_bytes()
            if stored == self._sealed(code := stored[32:]):
                return self._impl.rebuild(target_context, pickle.loads(code))
        return None

    def save_overload(self, sig: object, data: Any) -> None:
        if self._impl.check_cachable(data):
            code = serialize.dumps(self._impl.reduce(data))
            with suppress(OSError):
                self._file(sig, data.codegen).write_bytes(self._sealed(code))

    def _file(self, sig: object, codegen: object) -> Path:
        key = sha256(repr(self._index_key(sig, codegen)).encode()).hexdigest()[:16]
        return Path(self.cache_path, f"{self._impl.filename_base}.{key}.nbc")

    def _sealed(self, code: bytes) -> bytes:
        return sha256(self._versions + code).digest() + code
