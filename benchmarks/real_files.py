"""Run the command on a folder of CSV files whose first column is ``label`` or ``name``."""

import argparse
import contextlib
import csv
import io
import sys
import tempfile
from pathlib import Path

from common import report
from sklearn.metrics import adjusted_rand_score

from proxcert._cli import main


def columns(path):
    """A CSV file's columns, by name."""
    with path.open(encoding="utf-8", newline="") as file:
        return {name: cells for name, *cells in zip(*csv.reader(file), strict=True)}


def clusters(path, *options):
    """The command's labels for a file."""
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        output = Path(folder, "out.csv")
        if main(["cluster", str(path), "-o", str(output), *options]):
            sys.exit(f"the command failed on {path}")
        return columns(output)["cluster"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    given_k = {}
    print("file, clusters found, adjusted Rand index without k and given k")
    for path in sorted(parser.parse_args().folder.glob("*.csv")):
        first, truth = next(iter(columns(path).items()))
        found = clusters(path, "--ignore", first)
        scores = ""
        if first == "label":
            told = clusters(path, "--ignore", first, "--clusters", str(len(set(truth))))
            given_k[path.stem] = adjusted_rand_score(truth, told)
            scores = f"{adjusted_rand_score(truth, found):7.3f}{given_k[path.stem]:7.3f}"
        print(f"{path.stem:20}{len(set(found)):4}{scores}")
    if "authors" in given_k:
        sys.exit(not report("authors, 4 clusters", given_k["authors"], "", at_least=0.95))
