"""The time and memory in which the command refuses a small file that would expand to gigabytes."""

import importlib.util
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from common import finish, report, row

sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
import expanding

FILES = {
    "`.csv.gz` of one line, repeated": expanding.csv_gz,
    "CSV with many empty lines under wide ones": expanding.csv_of_empty_lines,
    "ods of repeated cells": expanding.ods_of_repeated_cells,
    "ods of repeated spaces": expanding.ods_of_repeated_spaces,
    "xlsx of repeated cells": expanding.xlsx_of_repeated_cells,
    "xlsx of one long text, repeated": expanding.xlsx_of_one_long_text,
    "xlsx of cells in the last column": expanding.xlsx_of_far_cells,
    "Parquet of zeros": expanding.parquet_of_zeros,
    "Parquet of one long text, repeated": expanding.parquet_of_one_long_text,
    "Matrix Market with 300,000,000 columns": expanding.mtx,
    "sparse ARFF": expanding.sparse_arff,
}
if importlib.util.find_spec("anndata"):
    FILES["h5ad of values that were never written"] = expanding.h5ad_of_unwritten_values
    FILES["h5ad with 300,000,000 columns"] = expanding.h5ad_of_empty_columns


def refusal(path):
    """The seconds, CPU seconds and peak gigabytes of the whole command, in a process of its own."""
    command = [Path(sys.executable).with_name("proxcert"), "cluster", path]
    start = time.perf_counter()
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        error = process.stderr.read()
        _, _, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    assert "the limit for a file" in error, error
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    return seconds, usage.ru_utime + usage.ru_stime, peak


if __name__ == "__main__":
    row("File", "Bytes", "Refused in", "CPU time", "Peak memory")
    times, peaks = [], []
    # A child inherits its parent's peak of memory, so the files are made in another process.
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, get_context("spawn")) as maker,
    ):
        path = Path(folder, "in")
        for name, make in FILES.items():
            size = path.write_bytes(maker.submit(make).result())
            seconds, cpu_seconds, peak = refusal(path)
            row(name, f"{size:,}", f"{seconds:.1f} s", f"{cpu_seconds:.1f} s", f"{peak:.2f} GB")
            times.append(seconds)
            peaks.append(peak)
    finish(
        [
            report("The slowest refusal", max(times), " s", at_most=5),
            report("The most memory", max(peaks), " GB", at_most=1),
        ]
    )
