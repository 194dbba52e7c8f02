"""Read Parquet and npy files, whose columns come with types."""

import io
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from proxcert._table._files import decoding
from proxcert._table._kinds import BOOLEAN, MISSING, NEARLY, STORED, TEXT, Column, Frame, classify


def read_parquet(data: bytes) -> Frame:
    """The columns of a Parquet file. The fields of a struct become columns."""
    from pyarrow import parquet

    with decoding("Parquet"):
        table = parquet.ParquetFile(pa.BufferReader(data)).read()
        table.validate(full=True)
        pandas = table.schema.pandas_metadata or {}
        fields = pandas.get("columns", [])
        roles = {f["field_name"]: "categories" for f in fields if f["pandas_type"] == "categorical"}
        index = [name for name in pandas.get("index_columns", []) if isinstance(name, str)]
        roles |= dict.fromkeys(index, "the index")
        while any(map(pa.types.is_struct, table.schema.types)):
            table = table.flatten()
        named = zip(table.column_names, table.columns, strict=True)
    columns = [replace(arrow_column(n, cells), role=roles.get(n, "")) for n, cells in named]
    return Frame(columns, np.arange(len(table)) + 1)


def read_npy(data: bytes) -> Frame:
    """The columns of a matrix, the fields of a structured array, or a vector as one column."""
    with decoding("an array of numbers"):
        array = np.load(io.BytesIO(data), allow_pickle=False)
    if array.ndim not in ((1,) if array.dtype.names else (1, 2)):
        raise ValueError(f"the array has shape {array.shape}; save it with one point a row")
    if array.dtype.names:
        named = [(name, array[name]) for name in array.dtype.names]
    else:
        named = [("", column) for column in (array.T if array.ndim == 2 else [array])]
    columns = [arrow_column(name, _arrow(values)) for name, values in named]
    return Frame(columns, np.arange(len(array)) + 1)


def _arrow(values: NDArray[Any]) -> Any:
    kind = values.dtype.kind
    if kind == "c":
        raise ValueError("the array is complex; save its real and imaginary parts as columns")
    if values.ndim > 1 or kind == "V":
        return pa.array(values.tolist())
    if kind in "biuf":
        native = values.dtype.newbyteorder("=")
        return pa.array(values.astype(float if kind == "f" and native != np.float32 else native))
    return pa.array(values.astype(str).tolist(), pa.string())


def arrow_column(name: str, cells: Any) -> Column:
    """A column from an Arrow array of any type."""
    types = pa.types
    if types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    kind = cells.type
    if types.is_string(kind) or types.is_large_string(kind) or types.is_string_view(kind):
        cells = pc.utf8_trim_whitespace(cells.cast(pa.large_string())).fill_null("")
        return Column(name, cells, classify(cells))
    if types.is_integer(kind) or types.is_floating(kind) or types.is_decimal(kind):
        # Arrow's own cast from decimals can be off in the last bit.
        exact = cells.cast(pa.string()) if types.is_decimal(kind) else cells
        stored = np.asarray(exact.cast(pa.float64(), safe=False))
        kinds = np.where(np.isnan(stored), np.int8(MISSING), np.int8(STORED))
        return Column(name, cells, kinds, stored)
    present = BOOLEAN if types.is_boolean(kind) else NEARLY if _holds_numbers(kind) else TEXT
    return Column(name, cells, np.where(cells.is_null(), np.int8(MISSING), np.int8(present)))


def _holds_numbers(kind: Any) -> bool:
    """Whether a list, a tensor or the like has numbers inside."""
    kind = getattr(kind, "storage_type", kind)
    inner = (kind.field(k).type for k in range(kind.num_fields))
    return any(
        pa.types.is_integer(t) or pa.types.is_floating(t) or _holds_numbers(t) for t in inner
    )
