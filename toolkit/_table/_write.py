"""Write a table with one more column."""

import csv
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from proxcert._table._numbers import is_number
from proxcert._table._read import Table


def write_table(path: Path, table: Table, name: str, values: Iterable[object]) -> None:
    """Write comma-separated UTF-8. If that fails, a file already at ``path`` stays whole."""
    names = [f"{old} (input)" if old.casefold() == name else old for old in table.names]
    rows = [[*names, name], *zip(*table.columns, map(str, values), strict=True)]
    if path.exists() and not path.is_file():  # a pipe or a terminal, which must not be replaced
        _write_rows(path, rows)
        return
    path = path.resolve()
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        draft = Path(folder, path.name)
        _write_rows(draft, rows)
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)


def _write_rows(path: Path, rows: Iterable[Iterable[str]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(map(_as_text, row) for row in rows)


def _as_text(cell: str) -> str:
    """Keep a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) and not is_number(cell) else cell
