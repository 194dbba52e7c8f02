"""The cleaned copy of a text file is, byte for byte, the file that the new tags would have made."""

import bz2
import codecs
import csv
import gzip
import json
import lzma
import zipfile
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from retagging import NAMES, NEW, OLD, N, X, copied, listed
from xopen import xopen

from proxcert.pml import read_multilabel


def marked(tags, no="0", yes="1", decimal="."):
    numbers = [[f"{x:.3f}0".replace(".", decimal) for x in row] for row in X]
    marks = np.where(tags, yes, no).tolist()
    rows = [[f"{i:05}", *numbers[i], *marks[i]] for i in range(N)]
    return [["id", "x", "y", *NAMES], *rows]


def with_lists(tags, join):
    rows = [[join(row), *map(str, x)] for row, x in zip(listed(tags), X, strict=True)]
    return [["tags", "x", "y"], *rows]


def joined(rows, separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


def quoted(rows, **style):
    text = StringIO()
    csv.writer(text, **style).writerows(rows)
    return text.getvalue()


def with_remarks(rows):
    remarks = ["remark", 'two\r\nlines, "quoted"', *(f"Zoë {i}" for i in range(N - 1))]
    return [[remark, *row] for remark, row in zip(remarks, rows, strict=True)]


def european(tags):
    table = joined(marked(tags, "no", "yes", decimal=","), ";", "\r\n")
    return f"Erhebung für 2024;;;;;\r\n\r\n{table}\r\nQuelle: Büro;;;;;"


TEXTS = {
    "plain": lambda tags: joined(marked(tags)),
    "signs": lambda tags: joined(marked(tags, "-1", "+1")),
    "crosses": lambda tags: joined(marked(tags, "", "x")),
    "titles and decimal commas": european,
    "old Mac line ends": lambda tags: joined(marked(tags), end="\r"),
    "no last line end": lambda tags: joined(marked(tags)).rstrip(),
    "empty lines and margins": lambda tags: joined([["", *r] for r in marked(tags)], end="\n\n"),
    "padding": lambda tags: joined(marked(tags), " , "),
    "all quoted": lambda tags: quoted(marked(tags), quoting=csv.QUOTE_ALL),
    "a cell of two lines": lambda tags: quoted(with_remarks(marked(tags))),
    "runs of spaces": lambda tags: "  " + joined(marked(tags), "   ", " \n  "),
    "lists": lambda tags: joined(with_lists(tags, ";".join)),
    "lists with spaces": lambda tags: joined(with_lists(tags, " | ".join), "\t"),
    "quoted lists": lambda tags: quoted(with_lists(tags, ", ".join), quoting=csv.QUOTE_ALL),
    "printed lists": lambda tags: joined(with_lists(tags, str), "\t"),
    "printed arrays": lambda tags: joined(with_lists(tags, lambda row: str(np.array(row))), "\t"),
    "JSON lists": lambda tags: quoted(with_lists(tags, json.dumps), quoting=csv.QUOTE_ALL),
}


def arff(tags, row, values="{0,1}"):
    labels = "".join(f"@attribute {name} {values}\r\n" for name in NAMES)
    header = f"% Zoë's\r\n@relation 'r: -C 3'\r\n{labels}@attribute x real\r\n@attribute y real\r\n"
    rows = [row([*map(str, t.astype(int)), *map(str, x)]) for t, x in zip(tags, X, strict=True)]
    return header + "@data\r\n" + "\r\n\r\n".join(rows)


def sparse_row(cells, default="0"):
    return "{" + ", ".join(f"{k} {cell}" for k, cell in enumerate(cells) if cell != default) + "}"


def svmlight(tags):
    rows = zip(listed(tags, ["1", "2", "10"]), X, strict=True)
    return "# Zoë\x0c\r\n" + "".join(f"{','.join(t)}  1:{x} 2:{y} # a\r\n" for t, (x, y) in rows)


OTHERS = {
    "dense.arff": lambda tags: arff(tags, lambda row: ", ".join(row) + ", {1.50}  % remark"),
    "quoted.arff": lambda tags: arff(tags, lambda row: "\t".join(f"'{cell}'" for cell in row)),
    "sparse.arff": lambda tags: arff(tags, sparse_row),
    "numeric.arff": lambda tags: arff(tags, sparse_row, "numeric"),
    "reversed.arff": lambda tags: arff(tags, lambda row: sparse_row(row, "1"), "{1,0}"),
    "in.svm": svmlight,
}
FILES = {f"{name}.csv": text for name, text in TEXTS.items()} | OTHERS
SAMPLES = ["titles and decimal commas.csv", "dense.arff", "in.svm"]


def saved(folder, name, content):
    file = folder / name
    file.write_bytes(content.encode() if isinstance(content, str) else content)
    return file


@pytest.mark.parametrize("name", FILES)
def test_only_the_tags_differ(tmp_path, name):
    file = saved(tmp_path, name, FILES[name](OLD))
    assert copied(file).read_bytes().decode() == FILES[name](NEW)


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize(
    ("mark", "codec", "asked"),
    [
        (codecs.BOM_UTF8, "utf-8", None),
        (codecs.BOM_UTF8, "utf-8", "utf-8-sig"),
        (codecs.BOM_UTF16_BE, "utf-16-be", None),
        (codecs.BOM_UTF16_LE, "utf-16-le", None),
        (b"", "utf-16-be", "utf-16-be"),
        (b"", "cp1252", None),
        (b"", "cp852", "cp852"),
    ],
)
def test_the_encoding_is_kept(tmp_path, name, mark, codec, asked):
    file = saved(tmp_path, name, mark + FILES[name](OLD).encode(codec))
    assert copied(file, encoding=asked).read_bytes() == mark + FILES[name](NEW).encode(codec)


def test_a_stray_byte_is_kept(tmp_path):
    file = saved(tmp_path, "in.csv", b"\x81" + european(OLD).encode())
    assert copied(file).read_bytes() == b"\x81" + european(NEW).encode()


@pytest.mark.parametrize("name", SAMPLES)
@pytest.mark.parametrize(("ending", "module"), [(".gz", gzip), (".bz2", bz2), (".xz", lzma)])
def test_the_compression_is_kept_unless_the_name_drops_it(tmp_path, name, ending, module):
    file = saved(tmp_path, name + ending, module.compress(FILES[name](OLD).encode()))
    assert module.decompress(copied(file).read_bytes()).decode() == FILES[name](NEW)
    assert copied(file, name).read_bytes().decode() == FILES[name](NEW)


def test_zstandard_and_zip_are_kept(tmp_path):
    with xopen(tmp_path / "in.csv.zst", "wb", threads=0) as file:
        file.write(european(OLD).encode())
    with xopen(copied(tmp_path / "in.csv.zst"), "rb", threads=0) as file:
        assert file.read().decode() == european(NEW)

    with zipfile.ZipFile(tmp_path / "in.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.mkdir("data")
        archive.writestr("data/in.svm", svmlight(OLD))
    with zipfile.ZipFile(copied(tmp_path / "in.zip")) as archive:
        assert archive.namelist() == ["data/", "data/in.svm"]
        assert archive.read("data/in.svm").decode() == svmlight(NEW)


def test_a_transposed_table(tmp_path):
    def text(tags):
        return joined(zip(*[[f"r{row[0]}", *row[1:]] for row in marked(tags)], strict=True))

    file = saved(tmp_path, "in.csv", text(OLD))
    assert copied(file, transpose=True).read_text() == text(NEW)


def test_a_cell_gets_quotes_when_it_needs_them(tmp_path):
    file = saved(tmp_path, "in.csv", quoted(with_lists(OLD, ";".join), delimiter=";"))
    with copied(file).open(newline="") as copy:
        assert list(csv.reader(copy, delimiter=";")) == with_lists(NEW, ";".join)


def test_tags_that_stay_keep_their_spelling(tmp_path):
    old = np.array([[1, 1, 0], [1, 0, 0], [1, 0, 1]], bool)
    new = np.array([[1, 0, 1], [1, 0, 0], [1, 0, 1]], bool)
    table = saved(tmp_path, "in.csv", "x,tags\n1.5,b;A\n2.5,a\n0.5,c;a\n")
    assert copied(table, old=old, new=new).read_text() == "x,tags\n1.5,A;c\n2.5,a\n0.5,c;a\n"
    pairs = saved(tmp_path, "in.svm", "2,+1 1:1\n1 2:1\n1,3 2:2")
    assert copied(pairs, old=old, new=new).read_text() == "+1,3 1:1\n1 2:1\n1,3 2:2"


def test_sparse_rows_of_arff_may_be_or_become_empty(tmp_path):
    header = "@relation '-C 2'\n@attribute a {0,1}\n@attribute b {0,1}\n@attribute x real\n@data\n"
    file = saved(tmp_path, "in.arff", header + "{0 1},{2} % {1 1}\n{}\n{2 5,0 0,1 '1'}")
    old = np.array([[1, 0], [0, 0], [0, 1]], bool)
    new = np.array([[0, 0], [1, 1], [1, 0]], bool)
    copy = copied(file, old=old, new=new)
    assert copy.read_text() == header + "{},{2} % {1 1}\n{0 1,1 1}\n{2 5,0 1}"


def test_a_row_of_svmlight_that_loses_all_stays_a_row(tmp_path):
    file = saved(tmp_path, "in.svm", "1\n1 1:5\n2 2:7\n")
    old = np.array([[1, 0], [1, 0], [0, 1]], bool)
    data = read_multilabel(copied(file, old=old, new=old & [[False], [True], [True]]))
    assert data.X.toarray().tolist() == [[0, 0], [5, 0], [0, 7]]
    assert data.labels.tolist() == [[0, 0], [1, 0], [0, 1]]


@pytest.mark.parametrize(
    ("other", "expected"), [("a", "'=b"), ("'=b;a", "'=b"), ("=b;a", "=b")], ids=str
)
def test_cleaning_puts_no_formula_into_a_file_that_had_none(tmp_path, other, expected):
    file = saved(tmp_path, "in.csv", f"x,tags\n1.5,a;=b\n2.5,{other}\n")
    old = np.array([[True, True], ["b" in other, True]])
    copy = copied(file, old=old, new=old & [[True, False], [True, True]], tags=["tags"])
    assert copy.read_text() == f"x,tags\n1.5,{expected}\n2.5,{other}\n"


def test_a_column_without_a_mark_borrows_its_spelling(tmp_path):
    old = OLD & [True, True, False]
    file = saved(tmp_path, "in.csv", joined(marked(old, "No", "Yes")))
    assert copied(file, old=old).read_text() == joined(marked(NEW, "No", "Yes"))


def test_fields_that_cannot_be_located_are_refused(tmp_path):
    lines = [f"Ann Lee {i}\t{' '.join(row[1:])}\n" for i, row in enumerate(marked(OLD)[1:])]
    file = saved(tmp_path, "in.txt", "".join(lines))
    with pytest.raises(ValueError, match=r"cannot copy .* faithfully: row 1 is laid out too irreg"):
        copied(file, labels=-3, header=False)


def test_the_name_of_another_format_asks_for_the_table_alone(tmp_path):
    file = saved(tmp_path, "in.csv", european(OLD))
    table = pd.read_parquet(copied(file, "copy.parquet"))
    np.testing.assert_array_equal(table[NAMES] == "yes", NEW)
    np.testing.assert_array_equal(table[["x", "y"]], X)
