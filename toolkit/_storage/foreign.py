"""Other libraries' types that parameters and labels bring into a file, as plain data."""

import datetime
import inspect
from collections.abc import Callable
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import config_context, model_selection
from sklearn.utils.metadata_routing import MetadataRequest

State = dict[str, Any]

_SPLITTERS = (
    "GroupKFold",
    "GroupShuffleSplit",
    "KFold",
    "LeaveOneGroupOut",
    "LeaveOneOut",
    "LeavePGroupsOut",
    "LeavePOut",
    "PredefinedSplit",
    "RepeatedKFold",
    "RepeatedStratifiedKFold",
    "ShuffleSplit",
    "StratifiedGroupKFold",
    "StratifiedKFold",
    "StratifiedShuffleSplit",
    "TimeSeriesSplit",
)


class Foreign(NamedTuple):
    """Which values are of a kind, the arguments that describe one, and what makes it from them."""

    includes: Callable[[Any], bool]
    state: Callable[[Any], State]
    make: Callable[..., Any]

    def built(self, state: State) -> Any:
        """The inverse of `state`."""
        return self.make(**state)


def attributes(*names: str) -> Callable[[Any], State]:
    """A function that gives these attributes of a value."""
    return lambda value: {name: getattr(value, name) for name in names}


def metadata_requests(value: Any) -> dict[str, dict[str, Any]]:
    """What ``set_fit_request`` and its like were told, by method; nothing if none was called."""
    held = getattr(value, "__dict__", {}).values()
    if not any(isinstance(each, MetadataRequest) for each in held):
        return {}
    routing = value.get_metadata_routing()
    methods = [name for name in dir(type(value)) if hasattr(value, f"set_{name}_request")]
    return {method: dict(getattr(routing, method).requests) for method in methods}


def request_metadata(value: Any, requests: dict[str, dict[str, Any]]) -> None:
    """The inverse of `metadata_requests`."""
    for method, aliases in requests.items():
        with config_context(enable_metadata_routing=True):
            getattr(value, f"set_{method}_request")(**aliases)


def _instance_of(*types: type) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, types)


def _as_text(cls: type, parse: Callable[[str], Any], spell: Callable[[Any], str] = str) -> Foreign:
    return Foreign(
        _instance_of(cls), lambda value: {"text": spell(value)}, lambda text: parse(text)
    )


def _constant(constant: object) -> Foreign:
    return Foreign(lambda value: value is constant, lambda _: {}, lambda: constant)


def _sparse_state(matrix: Any) -> State:
    return attributes("data", "indices", "indptr", "shape")(matrix.tocsr())


def _sparse(data: Any, indices: Any, indptr: Any, shape: tuple[int, int]) -> Any:
    return sparse.csr_array((data, indices, indptr), shape)


def _random_state(state: Any) -> np.random.RandomState:
    generator = np.random.RandomState()
    generator.set_state(state)
    return generator


def _is_splitter(value: Any) -> bool:
    """A subclass may hold the user's own code."""
    name = type(value).__name__
    return name in _SPLITTERS and type(value) is getattr(model_selection, name)


def _splitter_state(splitter: Any) -> State:
    # The repeated splitters keep the arguments of the one that they repeat in ``cvargs``.
    held = getattr(splitter, "cvargs", {}) | vars(splitter)
    names = inspect.signature(type(splitter)).parameters
    return {"name": type(splitter).__name__, "arguments": {name: held[name] for name in names}}


def _splitter(name: str, arguments: State) -> Any:
    if name not in _SPLITTERS:
        raise ValueError(f"{name!r:.40} is no splitter")
    return getattr(model_selection, name)(**arguments)


def _column_state(column: Any) -> State:
    """Of a Series or an Index. pandas' own types are stored as objects, beside the type's name."""
    if isinstance(column.dtype, np.dtype):
        return {"values": column.to_numpy(), "dtype": None, "name": column.name}
    is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
    dtype = column.dtype if is_categorical else str(column.dtype)
    return {"values": column.to_numpy(object), "dtype": dtype, "name": column.name}


def _column_dtype(values: Any, dtype: Any) -> Any:
    """Text is "str" from pandas 3, and objects before."""
    named = pd.api.types.pandas_dtype(dtype or values.dtype)
    return values.dtype if isinstance(named, np.dtype) else named


def _index(values: Any, dtype: Any, name: Any) -> Any:
    return pd.Index(values, _column_dtype(values, dtype), name=name, tupleize_cols=False)


def _series(values: Any, dtype: Any, name: Any, index: Any) -> Any:
    return pd.Series(values, index, _column_dtype(values, dtype), name)


def _frame_state(frame: Any) -> State:
    columns = [_column_state(column) for _, column in frame.items()]
    return {"columns": columns, "labels": frame.columns, "index": frame.index}


def _frame(columns: list[State], labels: Any, index: Any) -> Any:
    by_place = {place: _series(**state, index=None) for place, state in enumerate(columns)}
    frame = pd.DataFrame(by_place, index=pd.RangeIndex(len(index)), copy=False)
    return frame.set_axis(labels, axis="columns").set_axis(index)


def _timestamp_state(moment: Any) -> State:
    # The text has the offset. The zone's name is ``key`` in zoneinfo, and ``zone`` in pytz.
    zone = getattr(moment.tz, "key", None) or getattr(moment.tz, "zone", None)
    return {"text": moment.isoformat(), "unit": moment.unit, "zone": zone}


def _timestamp(text: str, unit: str, zone: str | None) -> Any:
    moment = pd.Timestamp(text).as_unit(unit)
    return moment.tz_convert(zone) if zone else moment


# The first kind that includes a value is its kind, so subclasses come before their bases.
FOREIGN = {
    "Sparse": Foreign(sparse.issparse, _sparse_state, _sparse),
    "RandomState": Foreign(
        _instance_of(np.random.RandomState), lambda rng: {"state": rng.get_state()}, _random_state
    ),
    "Splitter": Foreign(_is_splitter, _splitter_state, _splitter),
    "DataFrame": Foreign(_instance_of(pd.DataFrame), _frame_state, _frame),
    "Series": Foreign(
        _instance_of(pd.Series),
        lambda series: _column_state(series) | {"index": series.index},
        _series,
    ),
    "MultiIndex": Foreign(
        _instance_of(pd.MultiIndex),
        lambda index: {"arrays": list(map(index.get_level_values, range(index.nlevels)))},
        pd.MultiIndex.from_arrays,
    ),
    "Index": Foreign(_instance_of(pd.Index), _column_state, _index),
    "Categories": Foreign(
        _instance_of(pd.CategoricalDtype), attributes("categories", "ordered"), pd.CategoricalDtype
    ),
    "NA": _constant(pd.NA),
    "NaT": _constant(pd.NaT),
    "Timestamp": Foreign(_instance_of(pd.Timestamp), _timestamp_state, _timestamp),
    "Timedelta": Foreign(
        _instance_of(pd.Timedelta), lambda span: {"value": span.to_timedelta64()}, pd.Timedelta
    ),
    "Period": Foreign(
        _instance_of(pd.Period),
        lambda period: {"ordinal": period.ordinal, "freq": period.freqstr},
        pd.Period,
    ),
    "Interval": Foreign(
        _instance_of(pd.Interval), attributes("left", "right", "closed"), pd.Interval
    ),
    "datetime": _as_text(datetime.datetime, datetime.datetime.fromisoformat),
    "date": _as_text(datetime.date, datetime.date.fromisoformat),
    "time": _as_text(datetime.time, datetime.time.fromisoformat),
    "timedelta": Foreign(
        _instance_of(datetime.timedelta),
        attributes("days", "seconds", "microseconds"),
        datetime.timedelta,
    ),
    "Decimal": _as_text(Decimal, Decimal),
    "bytes": _as_text(bytes, bytes.fromhex, bytes.hex),
    "NumpyScalar": Foreign(
        _instance_of(np.generic),
        lambda scalar: {"array": np.asarray(scalar)},
        lambda array: array[()],
    ),
    "MaskedArray": Foreign(
        _instance_of(np.ma.MaskedArray),
        lambda array: {"data": np.asarray(array), "mask": np.ma.getmaskarray(array)},
        np.ma.MaskedArray,
    ),
    # Any other array, such as Arrow's, comes back as NumPy's.
    "ArrayLike": Foreign(
        lambda value: hasattr(type(value), "__array__") or hasattr(value, "typecode"),
        lambda array: {"array": np.asarray(array)},
        lambda array: array,
    ),
}
