"""Cross-validate on candidate labels, or list the candidates most likely to be false."""

import argparse
from pathlib import Path

import numpy as np

import proxcert as pc  # lazy, so that --help is spared a second's import
from proxcert._table import require_writable, write_rows
from proxcert.model.arrays import Indices


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the options."""
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help=".arff or .mat; several are stacked")
    add(
        "-o",
        "--output",
        type=Path,
        metavar="OUT.csv",
        help="write every candidate, least trusted first, in place of cross-validating",
    )
    add(
        "--false-labels",
        type=int,
        default=0,
        metavar="N",
        help="add N false candidates to each row",
    )
    add("--folds", type=int, default=5, metavar="K", help="default: 5")
    add("--jobs", type=int, metavar="N", help="folds at a time; -1 for all cores")
    add("--seed", type=int, default=0, help="of the folds and the false candidates")
    add(
        "--labels",
        type=lambda text: int(text) if text.lstrip("-").isdigit() else Path(text),
        metavar="XML|N",
        help="for ARFF: MULAN's XML file, or N for the first N attributes, or -N for the last",
    )
    add(
        "--sample-axes",
        type=int,
        nargs=2,
        choices=(0, 1),
        metavar="AXIS",
        help="for an ambiguous .mat: the axis of the samples in the features, and in the labels",
    )


def run(arguments: argparse.Namespace) -> None:
    """Run the command."""
    if arguments.output:
        require_writable(arguments.output, arguments.files)
    data = pc.pml.read_multilabel(
        *arguments.files, labels=arguments.labels, sample_axes=arguments.sample_axes
    )
    given = data.labels if data.candidates is None else data.candidates
    candidates = pc.pml.add_false_candidates(given, arguments.false_labels, arguments.seed)
    print(f"{len(given)} rows, {data.X.shape[1]} features, {given.shape[1]} labels")
    print(f"{candidates.sum(axis=1).mean():.2f} candidates a row")
    if arguments.output:
        _write_suspects(data, candidates, arguments.output)
    else:
        _cross_validate(data, candidates, arguments)


def _write_suspects(data: "pc.pml.MultiLabelData", candidates: Indices, output: Path) -> None:
    confidence = pc.PartialMultiLabelClassifier().fit(data.X, candidates).confidence_
    places = np.argwhere(candidates)[np.argsort(confidence[candidates > 0], kind="stable")]
    rows = [(int(i) + 1, data.label_names[k], round(float(confidence[i, k]), 4)) for i, k in places]
    write_rows(output, [("row", "label", "confidence"), *rows])
    print(f"Wrote {output}")


def _cross_validate(
    data: "pc.pml.MultiLabelData", candidates: Indices, asked: argparse.Namespace
) -> None:
    results = pc.pml.cross_validate(
        data.X, candidates, data.labels, n_folds=asked.folds, seed=asked.seed, n_jobs=asked.jobs
    )
    clean = (candidates == data.labels).all()
    against = "the labels that it trained on" if clean else "the true labels"
    print(f"Mean ± standard deviation over {asked.folds} folds, against {against}:")
    for name, values in results.items():
        print(f"  {name.replace('_', ' '):18} {np.mean(values):.3f} ± {np.std(values):.3f}")
