"""A notation for the types and shapes of an object's arrays, and its check.

A declaration maps a place to a pattern, as in ``{"graph.edges": "index[m, 2] < n"}``.

A *place* is an attribute, or a path of attributes and positions. ``*`` stands for each item of a
sequence, and ``?`` marks a step that may be None or absent.

A *pattern* is one of:

- ``n``: a count.
- ``type[n, 2]``: an array of that shape, whose type is a key of `_TYPES`. A name has one value
  throughout a declaration, and ``_`` is any length. Once ``n`` is known, ``n-1``, ``n+1`` and
  ``2*n`` may follow.
- ``type[m] < n``: the same, with every entry under ``n``.
- several of these between ``|``, of which one must hold.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse

Declaration = Mapping[str, str]
_Sizes = dict[str, int]

_ARRAY = re.compile(r"(?P<type>\w+)\[(?P<lengths>.*)\](?: < (?P<bound>\w+))?")
_DERIVED = re.compile(r"(?:(?P<factor>\d+)\*)?(?P<name>[a-z_]+)(?P<shift>[+-]\d+)?")


def _is_sparse(value: object) -> bool:
    return sparse.issparse(value)


def _is_array(value: object) -> bool:
    return isinstance(value, np.ndarray | np.generic) or _is_sparse(value)


def _is_float(array: Any) -> bool:
    return not _is_sparse(array) and array.dtype == np.float64


def _is_finite(array: Any) -> bool:
    return _is_float(array) and bool(np.isfinite(array).all())


_TYPES: dict[str, Callable[[Any], bool]] = {
    "any": lambda _: True,
    "bool": lambda array: array.dtype == np.bool_,
    "float": _is_float,
    "finite": _is_finite,
    "points": lambda array: _is_finite(array) and array.size > 0,
    "weight": lambda array: _is_finite(array) and array.min(initial=0) >= 0,
    "index": lambda array: array.dtype.kind in "iu" and array.min(initial=0) >= 0,
    "label": lambda array: array.dtype.kind == "i" and array.min(initial=0) >= -1,
    "sparse": lambda array: _is_sparse(array) and _is_finite(array.data),
}


def require_shapes(holder: object, declaration: Declaration) -> None:
    """Raise a ValueError that names the first place that does not fit its pattern."""
    sizes: _Sizes = {}
    for place, pattern in declaration.items():
        for value in _values_at(holder, place.split(".")):
            for choice in pattern.split(" | "):
                extended = dict(sizes)
                if _fits(value, choice, extended):
                    sizes = extended
                    break
            else:
                raise ValueError(_complaint(place, value, pattern, sizes))


def _values_at(holder: Any, steps: list[str]) -> Iterator[Any]:
    if not steps:
        yield holder
        return
    step = steps[0].removesuffix("?")
    is_optional = steps[0].endswith("?")
    if step == "*":
        found = list(holder)
    elif step.lstrip("-").isdigit():
        found = [holder[int(step)]]
    elif is_optional and getattr(holder, step, None) is None:
        found = []
    else:
        found = [getattr(holder, step)]
    for each in found:
        yield from _values_at(each, steps[1:])


def _fits(value: Any, pattern: str, sizes: _Sizes) -> bool:
    """Adds to ``sizes`` the names that it meets first."""
    array = _ARRAY.fullmatch(pattern)
    if array is None:
        return isinstance(value, Integral) and _has_length(int(value), pattern, sizes)
    if not _is_array(value):
        return False
    lengths = array["lengths"].replace(",", " ").split()
    if len(lengths) != value.ndim:
        return False
    if not all(_has_length(*pair, sizes) for pair in zip(value.shape, lengths, strict=True)):
        return False
    if not _TYPES[array["type"]](value):
        return False
    return not (array["bound"] and value.size and value.max() >= sizes[array["bound"]])


def _has_length(length: int, wanted: str, sizes: _Sizes) -> bool:
    if wanted == "_":
        return True
    derived = _DERIVED.fullmatch(wanted)
    if derived is None:
        return length == int(wanted)
    if wanted == derived["name"]:
        return length >= 0 and length == sizes.setdefault(wanted, length)
    factor = int(derived["factor"] or 1)
    shift = int(derived["shift"] or 0)
    return length == factor * sizes[derived["name"]] + shift


def _complaint(place: str, value: Any, pattern: str, sizes: _Sizes) -> str:
    found = f"{value.dtype} of shape {value.shape}" if _is_array(value) else f"{value!r:.40}"
    known = [f"{name} = {sizes[name]}" for name in re.findall(r"\w+", pattern) if name in sizes]
    where = f", where {', '.join(dict.fromkeys(known))}" if known else ""
    return f"{place.replace('?', '')}, which is {found}, does not fit {pattern}{where}"
