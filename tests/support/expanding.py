"""Small files that expand to far more than any table that they could really hold."""

import gzip
import io
import re
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
from pyarrow import parquet

ONE = '<table:table-cell office:value-type="float" office:value="1" {}/>'


def zipped(parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def ods(rows):
    """A workbook with one sheet, from the XML of its rows."""
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    sheet = f'<table:table table:name="data">{rows}</table:table>'
    body = f"<office:body><office:spreadsheet>{sheet}</office:spreadsheet></office:body>"
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest/>",
            "content.xml": f"<office:document-content {spaces}>{body}</office:document-content>",
        }
    )


def ods_row(cells, repeats=1):
    return f'<table:table-row table:number-rows-repeated="{repeats}">{cells}</table:table-row>'


def xlsx(rows, shared_text=None):
    """A workbook with one sheet, from the XML of its rows. Its ``dimension`` is false."""
    openpyxl.Workbook().save(file := io.BytesIO())
    archive = zipfile.ZipFile(file)
    parts = {name: archive.read(name).decode() for name in archive.namelist()}
    name = "xl/worksheets/sheet1.xml"
    before, after = re.split("<sheetData ?/>|<sheetData></sheetData>", parts[name])
    parts[name] = f"{before}<sheetData>{rows}</sheetData>{after}"
    if shared_text:
        parts["xl/sharedStrings.xml"] = f"<sst><si><t>{shared_text}</t></si></sst>"
    return zipped(parts)


def csv_gz(megabytes=10_000):
    return gzip.compress(b"1,2\n" * 250_000) * megabytes


def ods_of_repeated_cells():
    return ods(ods_row(ONE.format('table:number-columns-repeated="16384"'), 2**20))


def ods_of_repeated_spaces():
    text = '<text:p><text:s text:c="2000000000"/></text:p>'
    return ods(
        ods_row(f'<table:table-cell office:value-type="string">{text}</table:table-cell>', 9)
    )


def xlsx_of_repeated_cells():
    return xlsx(f"<row>{'<c><v>1</v></c>' * 1000}</row>" * 10_000)


def xlsx_of_one_long_text():
    cell = '<c t="s"><v>0</v></c>'
    return xlsx(f"<row>{cell * 100}</row>" * 2000, "a" * 32_000)


def xlsx_of_far_cells():
    rows = (f'<row r="{i}"><c r="XFD{i}"><v>1</v></c></row>' for i in range(1, 50_000))
    return xlsx("".join(rows))


def parquet_of(cells, n_groups):
    table, file = pa.table({"x": cells}), io.BytesIO()
    with parquet.ParquetWriter(file, table.schema, store_schema=False) as writer:
        for _ in range(n_groups):
            writer.write_table(table)
    return file.getvalue()


def parquet_of_zeros(millions=500):
    return parquet_of(np.zeros(10**6, np.int32), millions)


def parquet_of_one_long_text():
    return parquet_of(pa.DictionaryArray.from_arrays(np.zeros(10**5, np.int32), ["a" * 10**5]), 1)


def mtx(n_rows=3, n_columns=300_000_000, n_entries=1):
    banner = "%%MatrixMarket matrix coordinate real general"
    return f"{banner}\n{n_rows} {n_columns} {n_entries}\n1 1 1\n".encode()


def sparse_arff():
    attributes = "".join(f"@attribute a{k} real\n" for k in range(10_000))
    return (f"@relation r\n{attributes}@data\n" + "{0 1}\n" * 50_000).encode()


def csv_of_empty_lines():
    return (b"1," * 5000 + b"1\n") * 20 + b"\n" * 200_000


def csv_of_one_long_line():
    return b"1,2,3\n" * 20_000 + b"1\n" * 10_000 + b"," * 200_000 + b"\n"


def h5ad_of_unwritten_values():
    import h5py

    with h5py.File(file := io.BytesIO(), "w") as root:
        root.create_dataset("X", (100_000, 30_000), "f4", chunks=True)
    return file.getvalue()


def h5ad_of_empty_columns():
    import h5py

    with h5py.File(file := io.BytesIO(), "w") as root:
        root.update({"X/data": [1.0], "X/indices": [0], "X/indptr": [0, 1]})
        encoding = {"encoding-type": "csr_matrix", "encoding-version": "0.1.0"}
        root["X"].attrs.update(encoding, shape=(1, 300_000_000))
    return file.getvalue()
