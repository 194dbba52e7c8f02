"""Cluster the rows of a table."""

import argparse
from contextlib import ExitStack
from pathlib import Path

import proxcert as pc  # lazy, so that --help is spared a second's import
from proxcert import _table
from proxcert._cli import _reading, _report, _units
from proxcert.model.arrays import Floats

_EXAMPLES = ("wine", "iris", "breast_cancer")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add = parser.add_mutually_exclusive_group(required=True).add_argument
    formats = "CSV, TSV, xlsx, xls, ods, Parquet or npy"
    add("file", nargs="?", type=Path, metavar="FILE", help=f"{formats}, with one point a row")
    add("--example", choices=_EXAMPLES, help="use data that scikit-learn ships, standardised")

    add = parser.add_argument
    add(
        "-o",
        "--output",
        type=Path,
        metavar="OUT",
        help="write the table with each row's cluster, as .csv, .tsv, .xlsx or .parquet",
    )
    add(
        "--plot",
        type=Path,
        metavar="PICTURE",
        help="draw the path and the dendrogram, as .png, .pdf or .svg",
    )

    add = parser.add_argument_group("clustering").add_argument
    add("--clusters", type=int, metavar="K", help="how many (default: those that stand out)")
    add("--min-cluster-size", type=int, metavar="N", help="the fewest rows that make a cluster")
    add(
        "--outliers",
        choices=("attach", "label"),
        default="attach",
        help="attach rows outside every cluster to the nearest (default), or label them -1",
    )
    add(
        "--metric",
        choices=("euclidean", "cosine"),
        default="euclidean",
        help="cosine compares the rows' directions, as for text and embeddings",
    )
    add(
        "--components",
        type=_components,
        default="auto",
        metavar="N",
        help="solve on N leading components, or on all columns with 'all' (default: 'auto', "
        "which reduces only large, wide tables)",
    )
    add(
        "--standardize",
        action=argparse.BooleanOptionalAction,
        help="scale each feature to mean 0 and variance 1 (default: where their units differ)",
    )
    add("--agreement", action="store_true", help="score each cluster by 20 refits on resamples")

    _reading.add_arguments(parser.add_argument_group("reading the file"))


def _components(text: str) -> int | str | None:
    if text not in ("all", "auto") and not text.isdecimal():
        raise argparse.ArgumentTypeError(f"must be a number, all or auto, not {text!r}")
    return {"all": None, "auto": "auto"}[text] if text.isalpha() else int(text)


def run(arguments: argparse.Namespace) -> None:
    """Run the command."""
    output, picture = arguments.output, arguments.plot
    _check_outputs(output, picture, [arguments.file] if arguments.file else [])
    table = _read(arguments)
    if output:
        _table.require_fit(output, len(table.X), len(table.names) + 2)
    for note in table.notes:
        print(note)
    names = [table.names[k] for k in table.features]
    print("Columns used:", ", ".join(names))

    model = pc.ConvexClustering(
        arguments.clusters,
        min_cluster_size=arguments.min_cluster_size,
        metric=arguments.metric,
        outliers=arguments.outliers,
        n_components=arguments.components,
        allow_missing=arguments.allow_missing,
    ).fit(_scaled(table.X, names, arguments))
    _report.clusters(model, arguments.agreement)
    _report.categories(table.X, names, model.labels_)
    _report.optimisation(model)
    with ExitStack() as drafts:  # if either file fails, neither is replaced
        if picture:
            _draw(model, drafts.enter_context(_table.replacing(picture)))
        if output:
            _table.write_table(
                output, table, {"cluster": model.labels_, "attached": model.attached_}
            )
    if picture:
        print(f"Wrote {picture}")
    print(f"Wrote {output}" if output else "Pass -o OUT.csv to save each row's cluster.")


def _check_outputs(output: Path | None, picture: Path | None, inputs: list[Path]) -> None:
    _table.require_distinct({"-o": output, "--plot": picture})
    if output:
        _table.require_writable(output, inputs)
    if picture:
        _table.require_writable(picture, inputs, (".png", ".pdf", ".svg"))


def _read(arguments: argparse.Namespace) -> _table.Table:
    if arguments.example:
        return _example(arguments.example, arguments.ignore)
    try:
        return _table.read_table(arguments.file, _reading.options(arguments))
    except ValueError as error:
        raise ValueError(f"{arguments.file}: {error}") from None
    except OSError as error:
        raise ValueError(f"cannot read {arguments.file}: {error.strerror}") from None


def _example(name: str, ignore: list[str]) -> _table.Table:
    from sklearn import datasets

    data = getattr(datasets, f"load_{name}")()
    names = [str(feature) for feature in data.feature_names]
    features = _table.kept_columns(names, ignore)
    return _table.Table(names, list(data.data.T), features, data.data[:, features], [])


def _scaled(X: Floats, names: list[str], arguments: argparse.Namespace) -> Floats:
    if arguments.standardize is not None:
        return _units.standardized(X) if arguments.standardize else X
    if arguments.example:
        reason = ""
    elif arguments.metric == "euclidean" and (found := _units.mismatch(X)):
        wide, narrow, ratio = found
        reason = f", as {names[wide]!r} spreads {ratio:.3g} times as far as {names[narrow]!r}"
    else:
        return X
    print(f"Standardised the columns{reason}; --no-standardize would keep their units.")
    return _units.standardized(X, robust=True)


def _draw(model: "pc.ConvexClustering", path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 5), layout="constrained")
    left, right = figure.subplots(1, 2)
    pc.plot.clusterpath(model, ax=left)
    pc.plot.dendrogram(model, ax=right)
    figure.savefig(path, dpi=150)
