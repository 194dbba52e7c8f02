"""Write files so that a failure loses nothing."""

import os
import shutil
import tempfile
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

Writers = Mapping[Path, Callable[[Path], object]]


def require_writable(
    outputs: Mapping[str, tuple[Path | None, Sequence[str]]], inputs: Collection[Path] = ()
) -> None:
    """Refuse, before any work is done, an output that cannot be written, or is another file here.

    Each option has its path, and the endings that it may have; with none, any will do.
    """
    asked = {option: (path, suffixes) for option, (path, suffixes) in outputs.items() if path}
    targets: dict[Path, str] = {}
    for option, (path, _) in asked.items():
        if (first := targets.setdefault(Path(os.path.realpath(path)), option)) != option:
            raise ValueError(f"{first} and {option} both name {path}; choose two files")
    for target, (path, suffixes) in zip(targets, asked.values(), strict=True):
        if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
            raise ValueError(f"the output {path} is the input file; choose another name")
        if path.is_dir():
            raise ValueError(f"cannot write {path}: it is a folder")
        if suffixes and path.suffix.lower() not in suffixes:
            endings = ", ".join(filter(None, suffixes))
            raise ValueError(f"cannot write {path}: the name must end in one of {endings}")
        if _is_stream(path):
            continue
        if not target.parent.is_dir():
            raise ValueError(f"cannot write {path}: there is no folder {path.parent}")
        if not all(os.access(each, os.W_OK) for each in (target.parent, path) if each.exists()):
            raise ValueError(f"cannot write {path}: it or its folder is read-only")


def write_all(writers: Writers) -> None:
    """Have each writer make a draft. The drafts replace the files only if all succeed."""
    with ExitStack() as folders:
        drafts: dict[Path, Path] = {}
        for path, write in writers.items():
            try:
                if _is_stream(path):
                    write(path)
                    continue
                target = Path(os.path.realpath(path))
                folder = folders.enter_context(tempfile.TemporaryDirectory(dir=target.parent))
                write(drafts.setdefault(target, Path(folder, path.name)))
                with drafts[target].open("rb+") as draft:
                    os.fsync(draft.fileno())  # or a power cut could leave neither version
                if target.exists():
                    shutil.copymode(target, drafts[target])
            except OSError as error:
                reason = os.strerror(error.errno) if error.errno else error
                failure = type(error)(f"cannot write {path}: {reason}")
                failure.errno = error.errno
                raise failure from None
        for target, made in drafts.items():
            made.replace(target)


def _is_stream(path: Path) -> bool:
    """Whether this is a pipe or a terminal, which must not be replaced."""
    return path.exists() and not path.is_file()
