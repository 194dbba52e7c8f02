"""Tables as people save them: read the numbers, and write the table back with new columns.

The libraries for each format are imported on first use, which keeps ``--help`` quick.
"""

from proxcert._table._read import Options, Table, kept_columns, read_table
from proxcert._table._write import (
    TABLES,
    replacing,
    require_distinct,
    require_fit,
    require_writable,
    unguarded,
    write_columns,
    write_table,
)

__all__ = [
    "TABLES",
    "Options",
    "Table",
    "kept_columns",
    "read_table",
    "replacing",
    "require_distinct",
    "require_fit",
    "require_writable",
    "unguarded",
    "write_columns",
    "write_table",
]
