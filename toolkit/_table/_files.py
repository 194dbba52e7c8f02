"""Keep the user's files whole, and report those that are damaged."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

_TABLES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet", "")


def require_writable(path: Path, inputs: Iterable[Path], suffixes: Sequence[str] = _TABLES) -> None:
    """Refuse, before any work is done, an output that cannot be written or is an input."""
    folder = Path(os.path.realpath(path)).parent
    if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        raise ValueError(f"the output {path} is the input file; choose another name")
    if path.is_dir():
        raise ValueError(f"cannot write {path}: it is a folder")
    if path.suffix.lower() not in suffixes:
        endings = ", ".join(filter(None, suffixes))
        raise ValueError(f"cannot write {path}: the name must end in one of {endings}")
    if _is_stream(path):
        return
    if not folder.is_dir():
        raise ValueError(f"cannot write {path}: there is no folder {path.parent}")
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise ValueError(f"cannot write {path}: it or its folder is read-only")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a draft to write, which takes the place of ``path`` only if all goes well."""
    if _is_stream(path):
        yield path
        return
    target = Path(os.path.realpath(path))
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def _is_stream(path: Path) -> bool:
    """Whether this is a pipe or a terminal, which must not be replaced."""
    return path.exists() and not path.is_file()


@contextmanager
def decoding(kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into one kind of error."""
    try:
        yield
    except Exception as error:
        raise ValueError(f"cannot read this as {kind}; it may be damaged ({error})") from None
