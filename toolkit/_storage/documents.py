"""Objects as JSON. A value is a JSON scalar, or a pair of a tag and its content."""

from typing import Any

import numpy as np

from proxcert._storage.kinds import KINDS, kind_of


class Writer:
    """Gathers ``objects`` and ``arrays``: each once, and after all that it holds."""

    def __init__(self) -> None:
        self.objects: list[tuple[str, dict[str, Any]]] = []
        self.arrays: list[Any] = []
        self._known: dict[int, tuple[object, Any]] = {}  # holds each, so that no id is used again

    def node(self, value: Any) -> Any:
        """What stands for the value in the document."""
        if value is None or type(value) in (bool, int, float, str):
            return value
        if isinstance(value, np.bool_ | np.number | np.str_):
            return "scalar", (value.dtype.str, value.item())
        if type(value) in (list, tuple, range):
            return "tuple" if type(value) is tuple else "list", list(map(self.node, value))
        if type(value) is dict:
            return "dict", list(map(self.node, value.items()))
        if id(value) not in self._known:
            self._known[id(value)] = value, self._stored(value)
        return self._known[id(value)][1]

    def _stored(self, value: Any) -> Any:
        if type(value) is np.ndarray and value.dtype == object:
            return "names", (value.shape, list(map(self.node, value.ravel())))
        if type(value) is np.ndarray:
            self.arrays.append(value)
            return "array", len(self.arrays) - 1
        state = KINDS[name := kind_of(value)].state(value)
        self.objects.append((name, {key: self.node(each) for key, each in state.items()}))
        return "object", len(self.objects) - 1


def restored(document: dict[str, Any], arrays: list[Any]) -> Any:
    """The document's root. Only the types of `KINDS` are ever made."""
    objects: list[object] = []

    def value(node: Any) -> Any:
        match node:
            case None | bool() | int() | float() | str():
                return node
            case "scalar", (dtype, number):
                return np.array(number, dtype)[()]
            case "list" | "tuple" | "dict" as tag, items:
                return {"list": list, "tuple": tuple, "dict": dict}[tag](map(value, items))
            case "names", (shape, items):
                return np.fromiter(map(value, items), object).reshape(shape)
            case "array", int(number):
                return arrays[number]
            case "object", int(number):
                return objects[number]
        raise ValueError(f"{node!r:.40} is no value")

    for name, state in document["objects"]:
        objects.append(KINDS[name].built({key: value(node) for key, node in state.items()}))
    return value(document["root"])
