"""Write CSV files safely."""

import csv
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from proxcert._table._numbers import is_number
from proxcert._table._read import Table


def require_writable(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse, before any work is done, an output that has no folder or would replace an input."""
    if not path.resolve().parent.is_dir():
        raise ValueError(f"cannot write {path}: there is no folder {path.parent}")
    if path.exists() and any(map(path.samefile, inputs)):
        raise ValueError(f"the output {path} is the input file; choose another name")


def write_table(path: Path, table: Table, name: str, values: Iterable[object]) -> None:
    """Write a table with one more column."""
    names = [f"{old} (input)" if old.casefold() == name else old for old in table.names]
    write_rows(path, [[*names, name], *zip(*table.columns, map(str, values), strict=True)])


def write_rows(path: Path, rows: Iterable[Iterable[str]]) -> None:
    """Write comma-separated UTF-8. If that fails, a file already at ``path`` stays whole."""
    if path.exists() and not path.is_file():  # a pipe or a terminal, which must not be replaced
        _write(path, rows)
        return
    path = path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        _write(draft, rows)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)


def _write(path: Path, rows: Iterable[Iterable[str]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(map(_as_text, row) for row in rows)


def _as_text(cell: str) -> str:
    """Keep a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) and not is_number(cell) else cell
