"""ARFF as MULAN and MEKA lay it out."""

import re
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from scipy import sparse

from proxcert._table import columns_named
from proxcert._table._arff import Arff, Attribute, parse, with_values
from proxcert._table._text import decode
from proxcert.model.arrays import Floats, Mask, Matrix
from proxcert.model.rows import owners
from proxcert.model.validation import as_labels
from proxcert.pml._files.part import Part, Request

_HOW = (
    "pass labels= (--labels): MULAN's XML file, or N for the first N attributes, or -N for the last"
)
_NUMBER = re.compile(r"[-+−]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)([eE][-+]?[0-9]+)?")
_WORDS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


def read_arff(path: Path, request: Request) -> Part:
    """Nominal features of over two words become a column a word, and strings are left out."""
    lines = decode(path.read_bytes()).split("\n")
    file = parse(lines)
    attributes, names = file.attributes, [attribute.name for attribute in file.attributes]
    chosen = request.chosen(names) or _listed(path, file.relation, names, request)
    wanted = set(range(len(names))) - columns_named(request.options.ignore, names) - set(chosen)
    if not (rest := [k for k in sorted(wanted) if attributes[k].kind != "string"]):
        raise ValueError("no attribute is left as a feature")
    if not len(file.lines):
        raise ValueError("the file has no rows")
    _require_finite(file, chosen if request.options.allow_missing else [*rest, *chosen])
    columns, blocks = file.values.tocsc(), []
    for is_plain, run in groupby(rest, lambda k: _is_plain(attributes[k])):
        if is_plain:
            blocks.append(columns[:, list(run)].tocsr())
        else:
            blocks += (_coded(columns[:, [k]].toarray(), attributes[k]) for k in run)
    X = sparse.hstack(blocks, "csr")
    labels = np.hstack([_marks(columns[:, [k]].toarray(), attributes[k]) for k in chosen])
    return Part(
        X.toarray() if X.nnz > 0.2 * X.shape[0] * X.shape[1] else X,
        labels,
        [names[k] for k in chosen],
        partial(_rewrite, lines, file, chosen, labels),
        [".arff"],
        weights=file.weights if (file.weights != 1).any() else None,
    )


def _listed(path: Path, relation: str, names: list[str], request: Request) -> list[int]:
    """The labels that MULAN's XML file lists, or MEKA's option counts."""
    xml = request.labels
    if xml is None:
        stems = (path.stem, re.sub(r"[-_](train|test)$", "", path.stem, flags=re.IGNORECASE))
        beside = (path.with_name(stem + suffix) for stem in stems for suffix in (".xml", ".XML"))
        xml = next((file for file in beside if file.is_file()), None)
    if xml is None or isinstance(xml, int):
        if not (option := re.search(r"-C\s+(-?\d+)", relation)):
            raise ValueError(f"nothing says which attributes are labels; {_HOW}")
        if re.search(r"attribute\.(Remove-|Reorder)", relation[option.end() :]):
            raise ValueError(
                f"a filter has moved attributes since {option[0]!r} was written; {_HOW}"
            )
        return replace(request, labels=int(option[1])).chosen(names)
    try:
        listed = {tag.get("name", "") for tag in ElementTree.parse(xml).iterfind(".//{*}label")}
    except ElementTree.ParseError as error:
        raise ValueError(f"{xml} is not valid XML: {error}") from None
    if not listed:
        raise ValueError(f"{xml} lists no labels")
    if missing := listed - set(names):
        raise ValueError(f"{xml} lists the label {min(missing)!r}, which is not an attribute")
    return [k for k, name in enumerate(names) if name in listed]


def _require_finite(file: Arff, used: list[int]) -> None:
    values = file.values
    if (bad := np.flatnonzero(~np.isfinite(values.data) & np.isin(values.indices, used))).size:
        row, name = owners(values)[bad[0]], file.attributes[values.indices[bad[0]]].name
        raise ValueError(
            f"line {file.lines[row]}: data row {row + 1} has no finite value for {name!r}; "
            "for a feature, pass allow_missing=True (--allow-missing)"
        )


def _numbers(values: tuple[str, ...]) -> Floats | None:
    if not all(map(_NUMBER.fullmatch, values)):
        return None
    return np.array([value.replace(",", ".").replace("−", "-") for value in values], np.float64)


def _is_plain(attribute: Attribute) -> bool:
    """Whether the numbers that Weka stores serve as they are."""
    if attribute.kind != "nominal":
        return True
    numbers, count = _numbers(attribute.values), len(attribute.values)
    return count <= 2 if numbers is None else np.array_equal(numbers, range(count))


def _coded(places: Floats, attribute: Attribute) -> Matrix:
    """A nominal column as its numbers, or as a column a word."""
    rows, at = np.flatnonzero(is_known := ~np.isnan(places)), places[is_known].astype(np.int64)
    if (numbers := _numbers(attribute.values)) is None:
        return sparse.csr_array(
            (np.ones(len(at)), (rows, at)), (len(places), len(attribute.values))
        )
    places[is_known] = numbers[at]
    return sparse.csr_array(places)


def _codes(attribute: Attribute) -> Floats:
    """The number that each of a nominal label's values stands for."""
    numbers = _numbers(tuple(_WORDS.get(value.casefold(), value) for value in attribute.values))
    if numbers is None or attribute.kind == "string":
        values = f"{{{', '.join(attribute.values)}}}" if attribute.values else "text"
        raise ValueError(f"the label {attribute.name!r} must be coded 0/1, not {values}")
    return numbers


def _marks(column: Floats, attribute: Attribute) -> Mask:
    numbers = column if attribute.kind == "numeric" else _codes(attribute)[column.astype(np.int64)]
    return as_labels(numbers, f"the label {attribute.name!r}")


def _rewrite(
    lines: list[str], file: Arff, chosen: list[int], old: Mask, path: Path, new: Mask
) -> None:
    """Only the rows that change are written anew."""
    lines, spellings = list(lines), []
    for k in chosen:
        if (attribute := file.attributes[k]).kind == "numeric":
            spellings.append(("-1" if file.values[:, [k]].min() < 0 else "0", "1"))
        else:
            spellings.append(tuple(np.take(attribute.values, _codes(attribute).argsort()[[0, -1]])))
    for i in np.flatnonzero((old != new).any(axis=1)):
        changes = {
            chosen[j]: spellings[j][int(new[i, j])] for j in np.flatnonzero(old[i] != new[i])
        }
        lines[file.lines[i] - 1] = with_values(lines[file.lines[i] - 1], file.attributes, changes)
    path.write_text("\n".join(lines), "utf-8")
