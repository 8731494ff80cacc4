"""Sniffing, loading and profiling a data file. The only allowed failure is an `InputError`.

An input that starts with `<sheetData` is packed as a workbook's sheet, or checksums would stop it.
"""

import contextlib
import io
import json
import tempfile
import zipfile
from functools import cache
from pathlib import Path

import openpyxl
import pandas as pd

import sandsmith.tables.loader.load
import sandsmith.tables.sniffer.sniff  # noqa: F401  (now, so that both are instrumented)
from benchmarks.soak.targets import LOOP, looped
from sandsmith.core.config.data import DataConfig
from sandsmith.core.errors import InputError
from sandsmith.tables import profile, sniff

WORDS = [
    *(LOOP, b"\n", b"\r", b",", b";", b"\t", b"|", b'"', b'""', b"#", b"sep=", b"\0", b" "),
    *(b"\xef\xbb\xbf", b"\xff\xfe", "€".encode(), "−".encode(), "²".encode(), "٣".encode(), b"%"),
    *(b"Total", b"N/A", b"inf", b"1e999", b"1,234.5", b"1.234,5", b"(12)", b"9" * 20, b"true"),
    *(b"2024-02-30", b"01/02/03", b"T24:00:00", b"+25:00", b"Z", b"0000", b"1 Jan 9999", b" PM"),
    *(b"{", b"}", b"[", b"]", b'"a":', b"null", b"NaN", b"\\ud800", b'"data":', b'"columns":'),
]
_CONFIG = DataConfig(max_file_mb=20, max_rows=100_000)
_SHEET = "xl/worksheets/sheet1.xml"


def seeds():
    table = pd.DataFrame({"a": [1, 2], "b": ["x", None], "c": pd.to_datetime(["2020", "2021"])})
    return [
        b"id,when,amount,ok\n1,2024-01-02T10:00:00Z,$1.50,yes\n2,2024-01-03 11:00+01:00,(2),no\n",
        'Report\n\nOrt;Tag;Preis\n;;€\nKöln;01.02.2024;1.234,5\n"a\nb";13.02.2024;-\nTotal;;9\n'.encode(),
        "a\tb\tc\n5%\t1 Jan 2020\t3 kg\n6%\tFeb 3, 2021\t4 kg\n".encode("utf-16"),
        b"| a | b |\n|---|---|\n| 1 | 1/2/20 |\n",
        b'{"data": [{"a": 1, "b": {"c": [1]}}, {"a": null, "d": "2020-01-01"}]}',
        b'{"a": 1.5}\n{"a": 2, "b": true}\n',
        b'{"columns": ["a"], "data": [[1], [2]]}',
        table.to_parquet(compression=None, store_schema=False),
        b'<sheetData><row r="1"><c r="A1" t="str"><v>a</v></c><c r="B1" t="str"><v>b</v></c></row>'
        b'<row r="2"><c r="A2"><v>1.5</v></c><c r="B2"><f>A2</f><v/></c></row>'
        b'<row r="3"><c r="B3" t="b"><v>1</v></c></row></sheetData>'
        b'<mergeCells><mergeCell ref="A2:A3"/></mergeCells>',
    ]


def check(data):
    data = looped(data)
    with tempfile.NamedTemporaryFile() as file, contextlib.suppress(InputError):
        file.write(_workbook(data) if data.startswith(b"<sheetData") else data)
        file.flush()
        layout = json.loads(json.dumps(sniff(Path(file.name), _CONFIG)))  # as sandboxes get it
        json.dumps(profile(Path(file.name), layout).model_dump(), allow_nan=False)


@cache
def _parts():
    openpyxl.Workbook().save(empty := io.BytesIO())
    with zipfile.ZipFile(empty) as book:
        return {name: book.read(name) for name in book.namelist()}


def _workbook(cells):
    start = b'<worksheet xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main">'
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as book:
        for name, content in {**_parts(), _SHEET: start + cells + b"</worksheet>"}.items():
            book.writestr(name, content)
    return packed.getvalue()
