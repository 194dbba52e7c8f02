"""Cluster the rows of a table."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from proxcert._table import Table, kept_columns, read_table, require_writable, write_table

if TYPE_CHECKING:
    from proxcert.clustering import ConvexClustering

_EXAMPLES = ("wine", "iris", "breast_cancer")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("file", nargs="?", type=Path, metavar="FILE.csv", help="one point a row")
    source.add_argument(
        "--example", choices=_EXAMPLES, help="use data that scikit-learn ships, standardised"
    )
    parser.add_argument(
        "--clusters", type=int, metavar="K", help="how many (default: the most stable ones)"
    )
    parser.add_argument(
        "--ignore",
        action="append",
        default=[],
        metavar="COLUMN",
        help="a column that is not a feature; may be repeated",
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="OUT.csv", help="write the table with a cluster column"
    )
    parser.add_argument(
        "--allow-missing",
        action="store_true",
        help="treat empty, NA, N/A, NaN, null and ? cells as missing values, not as errors",
    )
    parser.add_argument(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether the first row names the columns (default: detected)",
    )
    parser.add_argument(
        "--decimal", choices=".,", metavar="MARK", help="'.' or ',' (default: detected)"
    )


def run(arguments: argparse.Namespace) -> None:
    """Run the command."""
    from proxcert.clustering import ConvexClustering  # a second's import, which --help is spared

    table, output = _read(arguments), arguments.output
    if output:
        require_writable(output, [arguments.file] if arguments.file else [])
    for note in table.notes:
        print(note)
    print("Columns used:", ", ".join(table.names[k] for k in table.features))
    model = ConvexClustering(arguments.clusters, allow_missing=arguments.allow_missing).fit(table.X)
    _report(model)
    if output:
        write_table(output, table, "cluster", model.labels_)
    print(f"Wrote {output}" if output else "Pass -o OUT.csv to save each row's cluster.")


def _read(arguments: argparse.Namespace) -> Table:
    if arguments.example:
        return _example(arguments.example, arguments.ignore)
    try:
        return read_table(
            arguments.file,
            arguments.ignore,
            arguments.header,
            arguments.decimal,
            arguments.allow_missing,
        )
    except ValueError as error:
        raise ValueError(f"{arguments.file}: {error}") from None


def _example(name: str, ignore: list[str]) -> Table:
    from sklearn import datasets, preprocessing

    data = getattr(datasets, f"load_{name}")()
    names = [str(feature) for feature in data.feature_names]
    features = kept_columns(names, ignore)
    columns = data.data.T.astype(str).tolist()
    return Table(names, columns, features, preprocessing.scale(data.data[:, features]), [])


def _report(model: "ConvexClustering") -> None:
    path, levels = model.path_, np.unique(model.levels_)
    print(f"Rows: {len(model.labels_)} ({model.attached_.sum()} joined their nearest cluster)")
    print(f"Clusters: {model.n_clusters_}")
    print("Cluster sizes:", ", ".join(np.bincount(model.labels_).astype(str)))
    for level in levels:
        gap, objective = path.gaps[level], path.objectives[level]
        which = ", ".join(np.flatnonzero(model.levels_ == level).astype(str))
        print(
            f"λ (lambda) {path.lambdas[level]:.6g}, duality gap {gap:.2g} "
            f"(relative {gap / objective if objective else 0:.2g})"
            + (f": cluster {which}" if len(levels) > 1 else "")
        )
    verdict = "proved exact" if model.proved_ else "not proved; it holds to the gap"
    print(f"Partition that was cut: {verdict}")
