"""The ``proxcert`` command."""

import argparse
import io
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from proxcert._table import Table, kept_columns, read_table, write_table

if TYPE_CHECKING:
    from proxcert.clustering import ConvexClustering

_EXAMPLES = ("wine", "iris", "breast_cancer")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # some consoles cannot show λ, or a column's name
    arguments = _parser().parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: _complain(f"warning: {message}")
            _cluster(arguments)
    except (ValueError, OSError) as error:
        _complain(f"error: {error}")
        return 1
    except KeyboardInterrupt:
        _complain("interrupted")
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("proxcert", description="Certified convex clustering.")
    parser.add_argument("--version", action="version", version=version("proxcert"))
    commands = parser.add_subparsers(required=True, dest="command")
    summary = "cluster the rows of a table"
    cluster = commands.add_parser("cluster", help=summary, description=summary)
    source = cluster.add_mutually_exclusive_group(required=True)
    source.add_argument("file", nargs="?", type=Path, metavar="FILE.csv", help="one point a row")
    source.add_argument(
        "--example", choices=_EXAMPLES, help="use data that scikit-learn ships, standardised"
    )
    cluster.add_argument(
        "--clusters", type=int, metavar="K", help="how many (default: the most stable ones)"
    )
    cluster.add_argument(
        "--ignore",
        action="append",
        default=[],
        metavar="COLUMN",
        help="a column that is not a feature; may be repeated",
    )
    cluster.add_argument(
        "-o", "--output", type=Path, metavar="OUT.csv", help="write the table with a cluster column"
    )
    cluster.add_argument(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether the first row names the columns (default: detected)",
    )
    cluster.add_argument(
        "--decimal", choices=".,", metavar="MARK", help="'.' or ',' (default: detected)"
    )
    return parser


def _cluster(arguments: argparse.Namespace) -> None:
    from proxcert.clustering import ConvexClustering  # a second's import, which --help is spared

    table, output = _read(arguments), arguments.output
    if output and not output.resolve().parent.is_dir():
        raise ValueError(f"cannot write {output}: there is no folder {output.parent}")
    if output and arguments.file and output.exists() and output.samefile(arguments.file):
        raise ValueError(f"the output {output} is the input file; choose another name")
    for note in table.notes:
        print(note)
    print("Columns used:", ", ".join(table.names[k] for k in table.features))
    model = ConvexClustering(arguments.clusters).fit(table.X)
    _report(model)
    if output:
        write_table(output, table, "cluster", model.labels_)
    print(f"Wrote {output}" if output else "Pass -o OUT.csv to save each row's cluster.")


def _read(arguments: argparse.Namespace) -> Table:
    if arguments.example:
        return _example(arguments.example, arguments.ignore)
    try:
        return read_table(arguments.file, arguments.ignore, arguments.header, arguments.decimal)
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
    print(f"Partition: {'proved exact' if model.proved_ else 'not proved; it holds to the gap'}")


def _complain(message: str) -> None:
    print(f"proxcert: {message}", file=sys.stderr)
