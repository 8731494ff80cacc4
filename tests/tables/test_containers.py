"""Files that hold several tables, or hold them packed: workbooks, SQLite, gzip and zip."""

import gzip
import io
import json
import sqlite3
import zipfile
from contextlib import closing
from datetime import date, datetime

import openpyxl
import pytest
import xlwt

from sandsmith.core.config.data import DataConfig
from sandsmith.core.errors import InputError
from sandsmith.tables import sniff_all, whole_file
from sandsmith.tables.layout import reading
from sandsmith.tables.loader.load import load_table

SHEETS = {
    "Cover": [["Stock report"], [], ["Made for the board in March"]],
    "Jan": [["item", "n", "day"], ["tea", 3, date(2024, 1, 31)], ["jam", 4, date(2024, 1, 2)]],
    "Blank": [],
    "Secret": [["a", "b"], [1, 2]],
    "Towns": [["town"], ["Hull"], ["York"]],
}
JANUARY = {
    "item": ["tea", "jam"],
    "n": [3, 4],
    "day": [datetime(2024, 1, 31), datetime(2024, 1, 2)],
}
SHOP = """
CREATE TABLE people (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT);
CREATE TABLE "odd `"" name" (who REFERENCES PEOPLE, lost REFERENCES gone (id), " sum " REAL);
CREATE VIEW names AS SELECT name FROM people;
CREATE INDEX by_name ON people (name);
INSERT INTO people (name) VALUES ('Zoe'), ('Ann');
INSERT INTO "odd `"" name" VALUES (2, 1, 1.234);
"""
COUNTING = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 1e8)"


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def xlsx(sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "Secret" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


def xls(sheets):
    book, saved = xlwt.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.add_sheet(title)
        sheet.visibility = int(title == "Secret")
        for number, row in enumerate(rows):
            for index, value in enumerate(row):
                form = "yyyy-mm-dd" if isinstance(value, date) else "General"
                sheet.write(number, index, value, xlwt.easyxf(num_format_str=form))
    book.save(saved)
    return saved.getvalue()


def ods(sheets):
    def cell(value):
        kind, key = {int: ("float", "value"), date: ("date", "date-value")}.get(
            type(value), ("string", "string-value")
        )
        return f'<table:table-cell office:value-type="{kind}" office:{key}="{value}"/>'

    tables = "".join(
        f'<table:table table:name="{title}" table:style-name="{title}">'
        + "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
        + "</table:table>"
        for title, rows in sheets.items()
    )
    hidden = (
        '<style:style style:name="Secret" style:family="table">'
        '<style:table-properties table:display="false"/></style:style>'
    )
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest/>",
            "content.xml": f"<office:document-content>{hidden}{tables}</office:document-content>",
        }
    )


def database(script):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(script)
        return connection.serialize()


class Tables(dict):
    """Each table's values by name, with `layouts`, and the `warnings` of the first."""


@pytest.fixture
def read_all(tmp_path):
    """Sniff a file, and load its tables as a sandbox would: from a copy with no extension."""

    def read_all(content, name="data", **settings):
        (tmp_path / name).write_bytes(content)
        (copy := tmp_path / "copy").write_bytes(content)
        found = Tables()
        found.layouts = json.loads(json.dumps(sniff_all(tmp_path / name, DataConfig(**settings))))
        found.warnings = " ".join(next(iter(found.layouts.values()))["warnings"])
        for title, layout in found.layouts.items():
            with reading(copy):
                found[title] = load_table(copy, layout)[0].to_dict("list")
        return found

    return read_all


@pytest.mark.parametrize("save", [xlsx, xls, ods])
def test_every_visible_sheet_with_a_table(read_all, read, save):
    found = read_all(save(SHEETS))
    assert list(found.items()) == [("Jan", JANUARY), ("Towns", {"town": ["Hull", "York"]})]
    assert "Left out the sheet 'Cover'" in found.warnings
    assert "Left out the sheet 'Blank'" in found.warnings
    assert "and not" not in found.warnings
    assert read_all(save(SHEETS), sheet="secret") == {"Secret": {"a": [1], "b": [2]}}
    assert read(save(SHEETS)).values == JANUARY


@pytest.mark.parametrize(
    ("part", "old", "new"),
    [
        ("xl/styles.xml", "<fill>", "<fill/><fill>"),
        ("xl/styles.xml", '<family val="2"', '<family val="34"'),
        ("xl/styles.xml", '<color theme="1"', '<color rgb="red"'),
        ("xl/styles.xml", "<cellStyle ", '<cellStyle unknown="1" '),
        ("xl/worksheets/sheet1.xml", '<pageMargins left="0.75"', '<pageMargins left=""'),
        ("xl/worksheets/sheet1.xml", "<sheetView ", '<sheetView unknown="1" '),
        ("xl/worksheets/sheet1.xml", '<c r="B2"', '<c r="B2" s="99"'),
        ("docProps/core.xml", 'W3CDTF">', 'W3CDTF">last '),
    ],
)
def test_styling_never_blocks_the_data(read, part, old, new):
    archive = zipfile.ZipFile(io.BytesIO(xlsx({"Jan": SHEETS["Jan"]})))
    members = {name: archive.read(name).decode() for name in archive.namelist()}
    assert old in members[part]
    assert read(zipped(members | {part: members[part].replace(old, new)})).values == JANUARY


def test_a_plain_file_is_named_by_its_stem(read_all):
    text = b"a,b\n1,x\n"
    expected = {"may.sales": {"a": [1], "b": ["x"]}}
    assert read_all(text, "may.sales.csv") == expected
    assert read_all(gzip.compress(text), "may.sales.csv.gz") == expected


def test_the_members_of_a_zip(read_all, read):
    members = {
        "2023/sales.csv": "a,b\n1,2\n",
        "2024/sales.csv.gz": gzip.compress(b"a,b\n3,4\n"),
        "__MACOSX/2023/._sales.csv": "\0\5",
        "README.txt": "These files hold sales, by year.\n\nAsk Ann, or Bob, for more.\nThanks\n",
        "stops.txt": "id,name\n1,Hull\n2,York\n",
        "logo.pdf": "%PDF-1.4",
        "stock.xlsx": xlsx(SHEETS),
        "shop.db": database(SHOP),
    }
    found = read_all(zipped(members))
    assert list(found)[:5] == ["2023_sales", "2024_sales", "stops", "stock_Jan", "stock_Towns"]
    assert (found["2024_sales"], found["stock_Jan"]) == ({"a": [3], "b": [4]}, JANUARY)
    assert found.layouts['shop_odd `" name']["foreign_keys"] == [["who", "shop_people", "id"]]
    assert "'README'" in found.warnings
    assert "'logo'. It is a PDF" in found.warnings
    assert read(zipped(members), sheet="stops").values["name"] == ["Hull", "York"]
    assert "and not '2024_sales'" in read(zipped(members)).warnings


@pytest.mark.parametrize(
    "pack",
    [
        gzip.compress,
        lambda text: gzip.compress(text) + gzip.compress(b"1\n"),
        lambda text: zipped({"a.csv": text[:700_000], "b.csv": text[:700_000]}),
        lambda text: zipped({"a.csv": "a,b\n1,2\n", "b.gz": gzip.compress(text)}),
    ],
)
def test_the_size_limit_is_on_all_that_is_unpacked(read_all, pack):
    with pytest.raises(InputError, match=r"data\.max_file_mb"):
        read_all(pack(b"a\n" + b"1\n" * 1_000_000), max_file_mb=1)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (gzip.compress(b"a,b\n1,2\n" * 99)[:-12], "damaged"),
        (gzip.compress(b""), "empty"),
        (gzip.compress(gzip.compress(gzip.compress(b"a\n1\n"))), "archives within archives"),
        (gzip.compress(b"a.csv".ljust(257, b"\0") + b"ustar\0"), "Unpack it first"),
        (zipped({}), "no table"),
        (zipped({"a.pdf": "%PDF-"}), "'a' cannot be used. It is a PDF"),
        (zipped({f"{n}.csv": "a\n1\n" for n in range(4)}), r"data\.max_tables"),
        (database(SHOP)[:200], "SQLite cannot read it"),
        (database("CREATE TABLE a (b); DROP TABLE a"), "no table"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(read_all, content, message):
    with pytest.raises(InputError, match=message):
        read_all(content, max_tables=3)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_tables_views_and_keys(read_all, read, pack):
    found = read_all(pack(database(SHOP)), "a #1?.db")
    assert list(found) == ["people", 'odd `" name', "names"]
    assert found["people"] == {"id": [1, 2], "name": ["Zoe", "Ann"]}
    assert found['odd `" name'] == {"who": [2], "lost": [1], "sum": [1.234]}
    assert found.layouts['odd `" name']["foreign_keys"] == [["who", "people", "id"]]
    assert found.layouts["people"]["primary_key"] == ["id"]
    assert read(pack(database(SHOP)), ["name"]).values == {"name": ["Zoe", "Ann"]}


def test_a_database_column_may_hold_any_types(read):
    found = read(
        database(
            "CREATE TABLE t (n, day, mixed, picture, nothing_yet, twice AS (n * 2));"
            "INSERT INTO t VALUES (1, '2024-01-31', 1.234, x'00ff', NULL),"
            "(2.5, '', '7', zeroblob(99), NULL)"
        )
    )
    assert found.values == {
        "n": [1, 2.5],
        "day": [datetime(2024, 1, 31), None],
        "mixed": [1.234, 7],
        "picture": ["0x00ff", "<99 bytes>"],
        "nothing_yet": [None, None],
        "twice": [2, 5],
    }


@pytest.mark.parametrize(
    ("query", "reason"),
    [
        (f"{COUNTING} SELECT n FROM c", "data.max_rows"),
        (f"{COUNTING} SELECT max(n) FROM c", "data.view_seconds"),
        ("SELECT zeroblob(600000) FROM people", "data.max_file_mb"),
        ("SELECT zeroblob(2000000)", "too big"),
        ("SELECT * FROM gone", "no such table"),
    ],
)
def test_a_view_that_cannot_be_read_is_left_out(read_all, query, reason):
    content = database(f"{SHOP} CREATE VIEW bad AS {query}")
    found = read_all(content, max_rows=100, max_file_mb=1, view_seconds=0.05)
    assert len(found) == 3
    assert "'bad'" in found.warnings
    assert reason in found.warnings


def test_a_database_in_use_is_read_whole_and_left_alone(tmp_path):
    def files():
        return {file.name: file.read_bytes() for file in path.parent.iterdir()}

    def names():
        before = files()
        with whole_file(path, DataConfig()) as whole:
            table, _ = load_table(whole, sniff_all(whole, DataConfig())["people"])
        assert files() == before
        return table["name"].tolist()

    path = tmp_path / "live" / "shop.db"
    path.parent.mkdir()
    with closing(sqlite3.connect(path)) as writer:
        writer.executescript(f"PRAGMA journal_mode = WAL; {SHOP}")
        writer.execute("INSERT INTO people (name) VALUES ('not committed')")
        assert names() == ["Zoe", "Ann"]
        with pytest.raises(InputError, match="-wal file"):
            sniff_all(path, DataConfig())
    assert names() == ["Zoe", "Ann"]
    assert list(files()) == ["shop.db"]
