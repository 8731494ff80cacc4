"""Workbooks, Parquet and JSON, and the files that are refused."""

import bz2
import json
import os
import zipfile
from datetime import UTC, date, datetime
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sandsmith.core.errors import InputError

TABLE = {
    "day": [datetime(2024, 1, 31), datetime(2024, 2, 3, 8, 30)],
    "zip": ["01234", "90210"],
    "units": [3, 12],
    "amount": [1.234, None],
    "paid": [True, False],
}
ISO = {"date_format": "iso"}
WRITERS = {
    "xlsx": lambda table, file: table.to_excel(file, index=False, engine="openpyxl"),
    "parquet": lambda table, file: table.to_parquet(file),
    "json records": lambda table, file: table.to_json(file, orient="records", indent=2, **ISO),
    "json columns": lambda table, file: table.to_json(file, **ISO),
    "json split": lambda table, file: table.to_json(file, orient="split", **ISO),
    "json lines": lambda table, file: table.to_json(file, orient="records", lines=True, **ISO),
    "csv": lambda table, file: table.to_csv(file, index=False),
}


@pytest.fixture(params=WRITERS)
def saved(request, tmp_path):
    path = tmp_path / "saved"
    with path.open("wb") as file:
        WRITERS[request.param](pd.DataFrame(TABLE), file)
    return path


@pytest.fixture
def workbook(tmp_path):
    def workbook(change=None, **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        if change:
            change(sheet)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return workbook


def test_every_format_gives_the_same_table(read, saved):
    found = read(saved)
    assert found.values == TABLE
    assert list(found.types.values()) == ["date", "text", "integer", "number", "boolean"]
    assert (found.warnings, found.problems) == ("", {})
    assert read(saved, ["units"]).values == {"units": [3, 12]}
    assert read(saved, []).table.shape == (2, 0)


@pytest.mark.parametrize(("key", "limit"), [("max_rows", 2), ("max_columns", 5)])
def test_limits_name_their_setting(read, saved, key, limit):
    assert read(saved, **{key: limit}).values == TABLE
    with pytest.raises(InputError, match=f"Raise data.{key}"):
        read(saved, **{key: limit - 1})


def test_size_is_limited_before_and_after_unpacking(read, workbook):
    with pytest.raises(InputError, match=r"data\.max_file_mb"):
        read(b"a\n" * 600_000, max_file_mb=1)
    path = workbook(Data=[["a"], [1]])
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", " " * 2_000_000)
    with pytest.raises(InputError, match=r"data\.max_file_mb"):
        read(path, max_file_mb=1)


def test_sheets(read, workbook):
    path = workbook(Cover=[["Report"]], Sales=[["a", "b"], [1, 2]], Costs=[["c", "d"], [3, 4]])
    found = read(path)
    assert found.values == {"a": [1], "b": [2]}
    assert "'Costs'. --sheet" in found.warnings
    assert read(path, sheet="costs").values == read(path, sheet=3).values == {"c": [3], "d": [4]}
    with pytest.raises(InputError, match=r"no sheet 'Tax'\. It has 'Cover', 'Sales', 'Costs'"):
        read(path, sheet="Tax")


def test_a_sheet_laid_out_for_people(read, workbook):
    def dress(sheet):
        sheet.merge_cells("B4:B5")
        sheet["C4"].number_format = "00000"

    rows = [["Stock"], [], [None, "land", "zip", "n"], [None, "US", 501, 1], [None, None, 90210, 2]]
    found = read(workbook(dress, Data=[*rows, [], [None, "Total", None, 3]]))
    assert found.values == {"land": ["US", "US"], "zip": ["00501", "90210"], "n": [1, 2]}


def test_a_decimal_flag_leaves_real_numbers_alone(read, workbook):
    path = workbook(Data=[["k", "v"], ["a", 1.234], ["b", "2,5"]])
    assert read(path, decimal="comma").values["v"] == [1.234, 2.5]


def test_a_value_beside_the_table_is_not_lost(read, workbook):
    with pytest.raises(InputError, match="Row 602 has a value to the right"):
        read(workbook(Data=[["a", "b"], *[[1, 2]] * 600, [1, 2, 3]]))


def test_formulas_that_were_never_computed(read, workbook):
    found = read(workbook(Data=[["a", "b"], [1, "=A2*2"], [2, 4]]))
    assert list(found.problems) == ["b"]
    assert "never computed" in found.problems["b"]


def test_parquet_types(read, tmp_path):
    columns = {
        "day": [date(2024, 1, 31)],
        "at": pa.array([datetime(2024, 1, 31, tzinfo=UTC)], pa.timestamp("ns", "+02:00")),
        "price": [Decimal("1.10")],
        "small": pa.array([100], pa.int8()),
        "kind": pa.array(["a"]).dictionary_encode(),
        "tags": [["x"]],
        "nothing": [None],
    }
    pq.write_table(pa.table(columns), tmp_path / "p")
    found = read(tmp_path / "p")
    assert [cells[0] for cells in found.values.values()] == [
        *(datetime(2024, 1, 31), datetime(2024, 1, 31, 2), 1.1, 100, "a", '["x"]', None)
    ]
    assert found.table["small"].dtype == "int64"


def test_half_a_surrogate_pair_in_json(read):
    assert read('[{"\\ud800": "\\udc00"}]').values == {"\\ud800": ["\\udc00"]}


def test_nested_json(read):
    people = [{"id": 1, "home": {"city": "Oslo"}, "tags": ["a"]}, {"id": 2, "home": None, "x": 5}]
    text = json.dumps({"count": 2, "data": {"people": people, "errors": [{"code": 1}]}})
    found = read(text)
    assert found.values == {
        "id": [1, 2],
        "home.city": ["Oslo", None],
        "tags": ['["a"]', None],
        "x": [None, 5],
    }
    assert "'data.errors'" in found.warnings
    assert read(text, sheet="data.errors").values == {"code": [1]}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"\n \n", "no rows"),
        (bytes(range(256)) * 4, "not text"),
        (bz2.compress(b"a,b\n1,2\n"), "Unpack"),
        (b"\xd0\xcf\x11\xe0" + bytes(64), "with no password"),
        (b"PK\x03\x04 cut short", "damaged"),
        (b"PAR1\x15 cut short", "not a readable Parquet"),
        (b"<!DOCTYPE html><p>Sign in", "HTML"),
        (b'{"a": 1}\n{"a": 2}\n{"a": \n', "JSON at line 3"),
        (b'// saved today\n{"a": 1}\n{"a": 2}\n', "JSON at line 1"),
        (b'{"a": [1, 2], "b": [1]}', "differ in length"),
        (b"[]", "no records"),
        (b"[" * 100_000, "nested too deeply"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_paths_that_are_no_file(read, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, message in [("absent", "no such file"), (".", "folder"), ("pipe", "pipe")]:
        with pytest.raises(InputError, match=message):
            read(tmp_path / name)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"encoding": "klingon"}, "not an encoding"),
        ({"encoding": "hex"}, "not an encoding"),
        ({"delimiter": "::"}, "one character"),
        ({"skip_rows": 9}, "no rows below"),
    ],
)
def test_bad_flags(read, settings, message):
    with pytest.raises(InputError, match=message):
        read("a,b\n1,2\n", **settings)
