"""The rules that step through a table's rows and columns, a tile at a time."""

# mypy: disable-error-code="import-untyped, no-untyped-call, untyped-decorator, type-var"
from functools import reduce
from typing import Any

from numba import types

from proxcert._numerics.compiled.lanes_llvm.lowering import Emitter, Lowering
from proxcert._numerics.compiled.lanes_llvm.tile_types import INT64, RowsType, TileShape


def starts(_first_type: Any, _last_type: Any, tile_type: Any) -> Lowering:
    """Compile `lanes.starts` to a range that steps by the tile's height."""
    shape = TileShape.of(tile_type)

    def emit(emitter: Emitter, first: Any, last: Any, _tile: Any) -> Any:
        first = emitter.cast(first, position=0, to=types.intp)
        last = emitter.cast(last, position=1, to=types.intp)
        return _range(emitter, first, last, step=shape.height)

    return Lowering(types.range_state64_type, emit)


def columns(_table_type: Any, tile_type: Any) -> Lowering:
    """Compile `lanes.columns` to a range that steps by the tile's width."""
    shape = TileShape.of(tile_type)

    def emit(emitter: Emitter, table: Any, _tile: Any) -> Any:
        n_columns = emitter.n_columns(emitter.array(table), shape)
        return _range(emitter, INT64(0), n_columns, step=shape.width)

    return Lowering(types.range_state64_type, emit)


def block(_start_type: Any, _last_type: Any, tile_type: Any) -> Lowering:
    """Compile `lanes.block`. Spare lanes repeat the first row, so that every address is valid."""
    shape = TileShape.of(tile_type)

    def emit(emitter: Emitter, start: Any, last: Any, _tile: Any) -> Any:
        builder = emitter.builder
        start = emitter.cast(start, position=0, to=types.intp)
        last = emitter.cast(last, position=1, to=types.intp)
        n_left = builder.sub(last, start)
        numbers = [start]
        for offset in range(1, shape.height):
            row = builder.add(start, INT64(offset))
            exists = builder.icmp_signed(">", n_left, INT64(offset))
            numbers.append(builder.select(exists, row, start))
        return emitter.pack_rows(numbers, n_left)

    return Lowering(RowsType(shape, is_consecutive=True), emit)


def differ(_s_type: RowsType, _t_type: RowsType) -> Lowering:
    """Compile `lanes.differ` to a comparison of each lane's two row numbers."""

    def emit(emitter: Emitter, s: Any, t: Any) -> Any:
        builder = emitter.builder
        s_rows = emitter.unpack_rows(s).numbers
        t_rows = emitter.unpack_rows(t).numbers
        unequal = (builder.icmp_signed("!=", a, b) for a, b in zip(s_rows, t_rows, strict=True))
        return reduce(builder.or_, unequal)

    return Lowering(types.boolean, emit)


def _range(emitter: Emitter, first: Any, last: Any, step: int) -> Any:
    """Emit numba's own ``range(first, last, step)``."""
    signature = types.range_state64_type(types.intp, types.intp, types.intp)
    make_range = emitter.context.get_function(range, signature)
    return make_range(emitter.builder, [first, last, INT64(step)])
