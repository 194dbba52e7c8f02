"""Cross-validate on candidate labels, or list the candidates most likely to be false."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from proxcert._table import require_writable, write_rows
from proxcert.model.arrays import Indices

if TYPE_CHECKING:
    from proxcert.pml import MultiLabelData


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    parser.add_argument(
        "files", nargs="+", type=Path, metavar="FILE", help=".arff or .mat; several are stacked"
    )
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="OUT.csv",
        help="write every candidate, least trusted first, in place of cross-validating",
    )
    parser.add_argument(
        "--false-labels",
        type=int,
        default=0,
        metavar="N",
        help="add N false candidates to each row",
    )
    parser.add_argument("--folds", type=int, default=5, metavar="K", help="default: 5")
    parser.add_argument("--jobs", type=int, metavar="N", help="folds at a time; -1 for all cores")
    parser.add_argument("--seed", type=int, default=0, help="of the folds and the false candidates")
    parser.add_argument(
        "--labels",
        type=lambda text: int(text) if text.lstrip("-").isdigit() else Path(text),
        metavar="XML|N",
        help="for ARFF: MULAN's XML file, or N for the first N attributes, or -N for the last",
    )
    parser.add_argument(
        "--sample-axes",
        type=int,
        nargs=2,
        choices=(0, 1),
        metavar="AXIS",
        help="for an ambiguous .mat: the axis of the samples in the features, and in the labels",
    )


def run(arguments: argparse.Namespace) -> None:
    """Run the command."""
    from proxcert import pml  # a second's import, which --help is spared

    if arguments.output:
        require_writable(arguments.output, arguments.files)
    data = pml.read_multilabel(
        *arguments.files, labels=arguments.labels, sample_axes=arguments.sample_axes
    )
    given = data.labels if data.candidates is None else data.candidates
    candidates = pml.add_false_candidates(given, arguments.false_labels, arguments.seed)
    print(f"{len(given)} rows, {data.X.shape[1]} features, {given.shape[1]} labels")
    print(f"{candidates.sum(axis=1).mean():.2f} candidates a row")
    if arguments.output:
        _write_suspects(data, candidates, arguments.output)
    else:
        _cross_validate(data, candidates, arguments)


def _write_suspects(data: "MultiLabelData", candidates: Indices, output: Path) -> None:
    from proxcert.pml import PartialMultiLabelClassifier

    confidence = PartialMultiLabelClassifier().fit(data.X, candidates).confidence_
    places = np.argwhere(candidates)[np.argsort(confidence[candidates > 0], kind="stable")]
    rows = [(int(i) + 1, data.label_names[k], round(float(confidence[i, k]), 4)) for i, k in places]
    write_rows(output, [("row", "label", "confidence"), *rows])
    print(f"Wrote {output}")


def _cross_validate(data: "MultiLabelData", candidates: Indices, asked: argparse.Namespace) -> None:
    from proxcert.pml import cross_validate

    results = cross_validate(
        data.X, candidates, data.labels, n_folds=asked.folds, seed=asked.seed, n_jobs=asked.jobs
    )
    clean = (candidates == data.labels).all()
    against = "the labels that it trained on" if clean else "the true labels"
    print(f"Mean ± standard deviation over {asked.folds} folds, against {against}:")
    for name, values in results.items():
        print(f"  {name.replace('_', ' '):18} {np.mean(values):.3f} ± {np.std(values):.3f}")
