"""Objects as JSON. A value is a JSON scalar, or a pair of a tag and its content."""

from typing import Any

import numpy as np

from proxcert._storage import migrations
from proxcert._storage.consistency import require_consistent
from proxcert._storage.foreign import State, metadata_requests, request_metadata
from proxcert._storage.kinds import KINDS, kind_of
from proxcert._storage.memory import Account

_REQUESTS = "metadata_requests"  # stored beside the attributes of an object that has any


class Writer:
    """Gathers ``objects`` and ``arrays``: each once, and after all that it holds."""

    def __init__(self) -> None:
        self.objects: list[tuple[str, dict[str, Any]]] = []
        self.arrays: list[Any] = []
        self.account = Account()
        self._known: dict[int, tuple[object, Any]] = {}  # holds each, so that no id is used again

    def node(self, value: Any) -> Any:
        """What stands for the value in the document."""
        if value is None or type(value) in (bool, int, float, str):
            return value
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            self.account.add_array((), value.dtype)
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
            self.account.add_array(value.shape, value.dtype)
            self.arrays.append(value)
            return "array", len(self.arrays) - 1
        name = kind_of(value)
        state = KINDS[name].state(value)
        requests = metadata_requests(value)
        if requests:
            state[_REQUESTS] = requests
        nodes = {key: self.node(each) for key, each in state.items()}
        require_consistent(name, state)  # or the user would learn of it only on loading
        self.account.add_object(name, state)
        self.objects.append((name, nodes))
        return "object", len(self.objects) - 1


def restored(document: dict[str, Any], arrays: list[Any], account: Account) -> Any:
    """The document's root. Only the types of `KINDS` are ever made."""
    objects: list[object] = []

    def value(node: Any) -> Any:
        match node:
            case None | bool() | int() | float() | str():
                return node
            case "scalar", (str(dtype), bool() | int() | float() | str() as number):
                account.add_array((), np.dtype(dtype))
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

    for name, nodes in document["objects"]:
        state = {key: value(node) for key, node in nodes.items()}
        objects.append(_built(name, state, document["format"], account))
    return value(document["root"])


def _built(kind: str, state: State, from_format: int, account: Account) -> Any:
    requests = state.pop(_REQUESTS, {})
    state = migrations.upgraded_state(kind, state, from_format)
    require_consistent(kind, state)
    account.add_object(kind, state)
    built = KINDS[kind].built(state)
    request_metadata(built, requests)
    return built
