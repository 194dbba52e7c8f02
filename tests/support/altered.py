"""Saved files whose checksums are right, but whose contents were changed."""

import json
import zipfile

import numpy as np


def contents_of(file):
    """The document and the arrays."""
    with zipfile.ZipFile(file) as archive:
        document = json.loads(archive.read("proxcert.json"))
        with archive.open("arrays") as member:
            arrays = [np.lib.format.read_array(member) for _ in range(document["n_arrays"])]
    return document, arrays


def write(file, document, arrays, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file, "w", method) as archive:
        archive.writestr("proxcert.json", json.dumps(document))
        with archive.open("arrays", "w") as member:
            for array in arrays:
                np.lib.format.write_array(member, array)


def places_of_arrays(document):
    """For each attribute, as in "Graph.edges", the number of the first array that it holds."""
    places = {}

    def visit(node, place):
        match node:
            case "array", number:
                places.setdefault(place, number)
            case "tuple" | "list", items:
                for position, item in enumerate(items):
                    visit(item, f"{place}.{position}")

    for kind, state in document["objects"]:
        for name, node in state.items():
            visit(node, f"{kind}.{name}")
    return places


def alterations(array):
    """Other shapes, types and indices, by name."""
    found = {"rank": array[..., None]}
    if array.dtype.kind in "biuf":
        found["type"] = array.astype(np.int64 if array.dtype.kind == "f" else np.float64)
    for axis, length in enumerate(array.shape):
        if length:
            found[f"shorter {axis}"] = array.take(range(length - 1), axis)
            found[f"longer {axis}"] = array.take([*range(length), length - 1], axis)
    if array.dtype.kind in "iu" and array.size:
        for name, index in (("too high", 10**9), ("negative", -(10**9))):
            found[name] = array.astype(np.int64)
            found[name].flat[-1] = index
    return found


def altered_files(file, target, skipped=()):
    """Write one alteration after another to ``target``, and yield its place and its name."""
    document, arrays = contents_of(file)
    for place, number in places_of_arrays(document).items():
        with np.errstate(invalid="ignore"):
            changes = alterations(arrays[number])
        for name, array in changes.items():
            if (place, name) in skipped:
                continue
            write(target, document, [*arrays[:number], array, *arrays[number + 1 :]])
            yield place, name
