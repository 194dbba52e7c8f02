"""Save and load results: a zip archive of one JSON document and its arrays."""

import json
import os
import zipfile
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from proxcert._files import require_writable, write_all
from proxcert._storage.documents import Writer, restored

VERSION = 1
_DOCUMENT, _ARRAYS = "proxcert.json", "arrays"  # the second is npy files, end to end


def save(model: object, file: str | os.PathLike[str]) -> None:
    """Keep a fitted estimator, a path, a solution or a problem, for `load` in any later release.

    Several may go in a list or a dict. The file holds the data that were fitted. An existing one is
    replaced only by a whole new one.

    Raises
    ------
    TypeError
        If the object holds code of your own, such as a loss, a norm or an ``estimator``.
    """
    if isinstance(model, BaseEstimator):
        check_is_fitted(model)
    require_writable({"file": (path := Path(file), ())})
    root = (writer := Writer()).node(model)
    document = {"format": VERSION, "release": version("proxcert"), "root": root}
    document |= {"objects": writer.objects, "n_arrays": len(writer.arrays)}
    write_all({path: partial(_write, document, writer.arrays)})


def _write(document: dict[str, Any], arrays: list[Any], path: Path) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_DOCUMENT, json.dumps(document))
        with archive.open(_ARRAYS, "w", force_zip64=True) as member:
            for array in arrays:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load(file: str | os.PathLike[str]) -> Any:
    """What `save`, or the command's ``--save``, stored. No code in the file is run.

    Raises
    ------
    ValueError
        If the file is damaged, is of another kind, or is in a newer format.
    """
    with Path(file).open("rb") as stream:
        try:
            archive = zipfile.ZipFile(stream)
            document = json.loads(archive.read(_DOCUMENT))
            if document["format"] <= VERSION:
                return restored(document, _arrays(archive, document["n_arrays"]))
        except MemoryError:
            raise
        except Exception as error:  # damage can show in any layer
            raise ValueError(f"{file} is damaged, or was not saved by proxcert ({error})") from None
    raise ValueError(
        f"{file} is in format {document['format']}, but this release reads up to {VERSION}; "
        f"upgrade proxcert to {document.get('release', 'a newer one')}"
    )


def _arrays(archive: zipfile.ZipFile, count: int) -> list[Any]:
    if damaged := archive.testzip():  # before a damaged shape can claim any memory
        raise ValueError(f"the checksum of {damaged} is wrong")
    with archive.open(_ARRAYS) as member:
        return [np.lib.format.read_array(member, allow_pickle=False) for _ in range(count)]
