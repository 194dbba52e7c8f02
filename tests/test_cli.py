import csv
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import blobs, same_partition
from sklearn.datasets import load_wine
from sklearn.metrics import adjusted_rand_score

from proxcert._cli import main
from proxcert._table import _write, read_table

CLEAN = "name,x,y\nAnn,1.5,-2\nZoë,3.25,4e2\nCy,0,7\n"
VALUES = [[1.5, -2], [3.25, 400], [0, 7]]
SEMICOLONS = CLEAN.replace(",", ";")


@pytest.fixture
def save(tmp_path):
    def save(content):
        path = tmp_path / "in.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_the_installed_command_clusters_the_example(tmp_path):
    command = [Path(sys.executable).with_name("proxcert"), "cluster", "--example", "wine"]
    printed = subprocess.check_output([*command, "-o", "out.csv"], cwd=tmp_path).decode("latin-1")
    for fact in (
        "Columns used: alcohol, malic_acid",
        "Cluster sizes:",
        "lambda",
        "duality gap",
        "proved exact",
    ):
        assert fact in printed
    labels = [row["cluster"] for row in rows_of(tmp_path / "out.csv")]
    assert adjusted_rand_score(load_wine().target, labels) > 0.75


def test_a_file_gets_its_clusters_in_row_order(save, tmp_path, capsys):
    X, truth = blobs()
    lines = [f"{i},{label},{x},{y}" for i, (label, (x, y)) in enumerate(zip(truth, X, strict=True))]
    source, out = save("\n".join(["id,Label,x,y", *lines])), tmp_path / "out.csv"
    assert (
        main(["cluster", str(source), "--clusters", "3", "--ignore", "label", "-o", str(out)]) == 0
    )
    assert "Columns used: x, y\n" in capsys.readouterr().out
    rows = rows_of(out)
    assert [float(row["x"]) for row in rows] == X[:, 0].tolist()
    assert same_partition([row["cluster"] for row in rows], truth)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        SEMICOLONS,
        SEMICOLONS.replace(".", ","),
        "sep=;\n" + SEMICOLONS,
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("cp1252"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("-", "−"),
        "Survey of 2020\n\n" + CLEAN,
        "Survey of 2020,,\n,,\n" + CLEAN,
        CLEAN + "Total,4.75,405\n",
        CLEAN.partition("\n")[2],
    ],
)
def test_files_as_people_save_them(save, content):
    table = read_table(save(content))
    assert table.X.tolist() == VALUES
    assert table.columns[0] == ["Ann", "Zoë", "Cy"]


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", [], "empty"),
        ("x,y\n", [], "no rows"),
        ("a,b\nc,d\n", [], "no column of numbers"),
        ("x,y\n1,2\n3,\n", [], "line 3, column 'y': the cell is empty"),
        ("x,y\n1,2\n\n3,NaN\n", [], "line 4, column 'y': 'NaN'"),
        ("x,y\n1,inf\n3,4\n", [], "line 2, column 'y': 'inf'"),
        ("x,y\n1,5%\n3,4%\n", [], "'5%'"),
        ("x,y\n1,2\n3,4,5\n6,7\n", [], "line 3 has 3 cells"),
        ('x,y\n"1,234",2\n5,6\n', [], "thousands"),
        ("x;y\n1.234;2\n5;6\n", [], "thousands"),
        ("x;y\n1.5;2,5\n5;6\n", [], "'2,5'"),
        ("land,2019,2020\nA,5,3\nB,1,9\n", [], "--header"),
        ("x\n1,5\n2,7\n3,1\n", [], "--header"),
        (CLEAN, ["--ignore", "z"], "no column 'z'"),
        (CLEAN, ["--clusters", "9"], "n_clusters=9"),
        (CLEAN, ["-o", "no/such/folder.csv"], "no folder"),
        (bytes(range(256)), [], "not a text file"),
    ],
)
def test_a_bad_file_gets_one_line_with_the_cause(save, capsys, content, options, cause):
    assert main(["cluster", str(save(content)), *options]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_options_settle_what_is_ambiguous(save):
    table = read_table(save("2019;2020\n1.234;7\n5;3\n"), header=True, decimal=".")
    np.testing.assert_array_equal(table.X, [[1.234, 7], [5, 3]])


def test_text_stays_text_and_an_old_cluster_column_is_kept(save, tmp_path):
    source, out = save("name,x,cluster\n=A1,-1,a\n@b,5,b\n"), tmp_path / "out.csv"
    assert main(["cluster", str(source), "-o", str(out)]) == 0
    assert rows_of(out)[0] == {"name": "'=A1", "x": "-1", "cluster (input)": "a", "cluster": "0"}


def test_no_file_is_lost(save, tmp_path, monkeypatch):
    source, out = save(CLEAN), tmp_path / "out.csv"
    assert main(["cluster", str(source), "-o", str(source)]) == 1
    assert source.read_text("utf-8") == CLEAN

    def full_disk(cell):
        raise OSError("no space left")

    out.write_text("earlier")
    monkeypatch.setattr(_write, "_as_text", full_disk)
    assert main(["cluster", str(source), "-o", str(out)]) == 1
    assert out.read_text() == "earlier"
    assert sorted(tmp_path.iterdir()) == [source, out]
