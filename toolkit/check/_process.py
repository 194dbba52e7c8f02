"""The settings of the whole process that a check changes for a while.

Threads take turns, as changes that overlap would each restore what the other had set.
"""

import io
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from unittest import mock

_DRAW_CONSTANT = "hypothesis.internal.conjecture.providers.HypothesisProvider._maybe_draw_constant"

_drawing = threading.RLock()
_printing = threading.RLock()


@contextmanager
def seeded_draws() -> Iterator[None]:
    """Keep Hypothesis from mixing in the literals of imported modules, and storing them on disk.

    That takes a private name. Without it, the checks still work, on less repeatable instances.
    """
    with _drawing, ExitStack() as patches:
        with suppress(ImportError, AttributeError):
            patches.enter_context(mock.patch(_DRAW_CONSTANT, return_value=None))
        yield


@contextmanager
def without_output() -> Iterator[None]:
    """Discard what is printed."""
    with _printing, redirect_stdout(io.StringIO()):
        yield
