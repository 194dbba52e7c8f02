"""Tables as people save them: read the numbers, and write the table back with a new column."""

from proxcert._table._read import Table, kept_columns, read_table
from proxcert._table._write import require_writable, write_rows, write_table

__all__ = ["Table", "kept_columns", "read_table", "require_writable", "write_rows", "write_table"]
