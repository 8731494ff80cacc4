"""Cells and rows that mean something other than they seem to. The files are model-written."""

import re
import zipfile
from datetime import time, timedelta

import openpyxl
import pyarrow as pa
import pyarrow.parquet as parquet
import pytest

from sandsmith.core.config.data import DataConfig
from sandsmith.tables import profile, sniff


@pytest.fixture
def described(tmp_path):
    def described(text):
        path = tmp_path / "table.csv"
        path.write_text(text)
        return profile(path, sniff(path, DataConfig()))

    return described


def workbook(tmp_path, values, number_format):
    book = openpyxl.Workbook()
    book.active.append(["id", "v"])
    for number, value in enumerate(values, 2):
        book.active.append([f"r{number}", value])
        book.active.cell(number, 2).number_format = number_format
    book.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"


@pytest.mark.parametrize(
    ("cells", "values", "unit"),
    [
        (["9:30:00", "100:15:00", "-0:45:00"], [9.5, 100.25, -0.75], "hours"),
        (["1 day, 6:00:00", "0:30:00"], [30, 0.5], "hours"),
        (["0 days 12:00:00", "2 days 00:15:00"], [12, 48.25], "hours"),
        (["1.06:00:00", "02:30:00"], [30, 2.5], "hours"),
        (["1h 30m", "45m", "2h"], [1.5, 0.75, 2], "hours"),
        (["2 hours", "30 minutes", "1 day"], [2, 0.5, 24], "hours"),
        (["PT1H30M", "PT45M", "P1DT12H"], [1.5, 0.75, 36], "hours"),
        (["2 weeks", "3 days"], [14, 3], "days"),
        (["1:36.5", "58.25", "2:00.0"], [96.5, 58.25, 120], "seconds"),
        (["3m 20s", "45s"], [200, 45], "seconds"),
        (["59:30", "1:30:00"], [59.5 / 60, 1.5], "hours"),
        (["37:30", "8:15", "120:00"], [37.5, 8.25, 120], "the unit before the colon"),
        (["3:30", "2:45", "4:15"], [3.5, 2.75, 4.25], "the unit before the colon"),
    ],
)
def test_durations_are_numbers_in_a_named_unit(column, cells, values, unit):
    found = column([*cells, "", "N/A"])
    assert found.values["v"][:-2] == pytest.approx(values)
    assert found.values["v"][-2:] == [None, None]
    assert f"durations, read as numbers in {unit}" in found.warnings


@pytest.mark.parametrize("number_format", ["[h]:mm", "[hh]:mm:ss", "[mm]:ss"])
@pytest.mark.parametrize("hours", [[9.5, 100.25, 26], [8, 7.5, 9]])
def test_a_workbooks_durations_are_hours(read, tmp_path, number_format, hours):
    path = workbook(tmp_path, [timedelta(hours=n) for n in hours], number_format)
    assert read(path).values["v"] == hours


def test_a_clock_format_that_holds_more_than_a_day_loses_nothing(read, tmp_path):
    assert read(workbook(tmp_path, [0.25, 1.25, 0.5], "h:mm")).values["v"] == [6, 30, 12]


def test_parquet_durations_are_hours(read, tmp_path):
    spans = [timedelta(hours=9), None, timedelta(hours=30), timedelta(hours=-1.5)]
    parquet.write_table(pa.table({"v": spans}), tmp_path / "spans")
    assert read(tmp_path / "spans").values["v"] == [9, None, 30, -1.5]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["9:05", "17:30", "10:00"], ["09:05", "17:30", "10:00"]),
        (["9:05 PM", "12:15 am", "12pm"], ["21:05", "00:15", "12:00"]),
        (["08:00:00", "23:59:59"], ["08:00:00", "23:59:59"]),
    ],
)
def test_times_of_day_are_text_that_sorts(column, cells, values):
    assert column(cells).values["v"] == values


def test_times_that_a_source_stores_as_times_of_day_stay_so(read, tmp_path):
    times = [time(1, 30), time(2), time(4, 15)]
    spelled = ["01:30:00", "02:00:00", "04:15:00"]
    assert read(workbook(tmp_path, times, "h:mm AM/PM")).values["v"] == spelled
    parquet.write_table(pa.table({"v": times}), tmp_path / "times")
    assert read(tmp_path / "times").values["v"] == spelled


def test_the_user_settles_whether_a_time_is_a_duration(column):
    assert "--type 'v=number'" in column(["7:30", "8:15"]).warnings
    assert column(["7:30", "8:15"], types={"v": "number"}).values["v"] == [7.5, 8.25]
    assert "--type 'v=text'" in column(["3:30", "2:45"]).warnings
    assert column(["3:30", "2:45"], types={"v": "text"}).values["v"] == ["3:30", "2:45"]


@pytest.mark.parametrize(
    "cells", [["1980s", "1990s"], ["2:1", "0:3"], ["P1D", "P2D"], ["16:9", "4:3"], ["4d", "12d"]]
)
def test_other_texts_are_not_durations(column, cells):
    assert "durations" not in column(cells).warnings


@pytest.mark.parametrize(
    "cells",
    [
        ["3.1", "3.10", "3.2"],
        ["3.9", "3.10", "3.11"],
        ["12.4", "12.4.1", "13"],
        [*["2.1", "2.2"] * 400, "2.10"],
    ],
)
def test_versions_stay_text(read, cells):
    found = read("n,v\n" + "".join(f"{n % 7},{cell}\n" for n, cell in enumerate(cells)))
    assert found.values["v"] == cells
    assert "holds versions" in found.warnings


@pytest.mark.parametrize(
    "cells", [["17.10", "3.20", "5.00"], ["17.1", "3.25", "5"], ["1.5", "1.50", "2.99"]]
)
def test_prices_stay_numbers(column, cells):
    assert column(cells).values["v"] == list(map(float, cells))


@pytest.mark.parametrize("cells", [["5.4.2023", "17.4.2023"], ["05.04.23", "17.04.23"]])
def test_dates_with_dots_are_not_versions(column, cells):
    assert [str(day.date()) for day in column(cells).values["v"]] == ["2023-04-05", "2023-04-17"]


def test_the_user_settles_a_columns_type(column):
    assert column(["3.1", "3.10"], types={"v": "number"}).values["v"] == [3.1, 3.1]
    assert column(["007", "12"], types={"v": "number"}).values["v"] == [7, 12]
    assert column(["1.20", "7"], types={"v": "text"}).values["v"] == ["1.20", "7"]
    assert "'w', which is not a column" in column(["1", "2"], types={"w": "text"}).warnings


@pytest.mark.parametrize(
    ("cells", "delimiter"),
    [(["2", "1,4", "3,4", "1"], ","), (["1,2,5", "3"], ";"), (["1,2", "2", "2,3", "3"], ";")],
)
def test_ticked_choices_stay_text(column, cells, delimiter):
    found = column(cells, delimiter=delimiter)
    assert found.values["v"] == cells
    assert "lists of choices" in found.warnings


def test_decimal_commas_are_not_choices(column):
    assert column(["1,5", "2,5", "3"]).values["v"] == [1.5, 2.5, 3]
    assert column(["1,7", "2,3", "4,0"], delimiter=";").values["v"] == [1.7, 2.3, 4]


@pytest.mark.parametrize(
    ("cells", "separator", "items"),
    [
        (["[oak, ash]", "[oak]", "[]"], ",", ["oak", "ash"]),
        (["['oak', 'ash, black']", "['oak']"], ",", ["oak", "ash, black"]),
        (["{oak,ash}", "{oak}"], ",", ["oak", "ash"]),
        (["oak; ash", "ash; oak", "oak"], ";", ["oak", "ash"]),
        (["oak|ash", "ash|oak", "oak"], "|", ["oak", "ash"]),
        (["oak, ash", "ash, oak", "oak"], ",", ["oak", "ash"]),
        (["1,2", "1", "1,3", "2,3", "1,2"], ",", ["1", "2", "3"]),
    ],
)
def test_lists_are_described_by_their_items(described, cells, separator, items):
    table = described("id,v\n" + "".join(f'r{n},"{cell}"\n' for n, cell in enumerate(cells)))
    found = table.column("v")
    assert (found.holds_lists, found.separator, found.items) == (True, separator, items)
    assert sum("lists" in warning for warning in table.warnings) == 1


def test_lists_in_json_are_described_by_their_items(described):
    table = described('[{"id": 1, "v": ["oak", "ash"]}, {"id": 2, "v": ["oak"]}]')
    assert table.column("v").items == ["oak", "ash"]


def test_places_and_names_are_not_lists(described):
    table = described('id,v\n1,"Lyon, France"\n2,"Turin, Italy"\n3,"Nice, France"\n')
    assert (table.column("v").holds_lists, table.warnings) == (False, [])


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (rb"<fill>.*?</fill>", b"<fill/>"),
        (rb'<family val="2"', b'<family val="34"'),
        (rb'<color theme="1"', b'<color rgb="red"'),
        (rb"<pageMargins [^>]*>", b'<pageMargins left=""/>'),
    ],
)
def test_styling_does_not_block_a_workbooks_data(read, tmp_path, pattern, replacement):
    changes = 0
    with (
        zipfile.ZipFile(workbook(tmp_path, [4, 9], "0")) as sound,
        zipfile.ZipFile(tmp_path / "styled.xlsx", "w") as styled,
    ):
        for name in sound.namelist():
            content, count = re.subn(pattern, replacement, sound.read(name))
            styled.writestr(name, content)
            changes += count
    assert changes
    assert read(tmp_path / "styled.xlsx").values["v"] == [4, 9]


ENTRIES = "02.05.2024;Miete;-700,00\n06.05.2024;Lohn;2.100,50\n21.05.2024;Strom;-80,25\n"


@pytest.mark.parametrize(
    ("above", "below"),
    [
        ("", "Endsaldo;;3.320,25\n"),
        ("", "Saldo;31.05.2024;3.320,25\n"),
        ("", "Saldo am Ende;3.320,25\n"),
        ("", ";Alle Buchungen;1.320,25\n"),
        ("Anfangssaldo;;2.000,00\n", "Endsaldo;;3.320,25\nVerfügbar;;3.820,25\n"),
    ],
)
@pytest.mark.parametrize("columns", [None, ["Betrag"]])
def test_balances_are_left_out(read, above, below, columns):
    found = read(f"Tag;Text;Betrag\n{above}{ENTRIES}{below}", columns)
    assert found.values["Betrag"] == [-700, 2100.5, -80.25]
    assert "Left out" in found.warnings


def test_a_balance_is_left_out_of_a_long_file(read):
    found = read(f"Tag;Text;Betrag\n{ENTRIES * 200}Endsaldo;;3.320,25\n", ["Betrag"])
    assert len(found.table) == 600


def test_a_total_is_left_out_under_any_label(read):
    found = read("zone,cars,vans\nA,120,14\nB,85,22\nC,40,9\nKaikki,245,45\n")
    assert found.values["zone"] == ["A", "B", "C"]


def test_an_entry_without_a_rank_is_kept(read):
    found = read("rank,lane,name,points\n1,4,Ade,30\n2,6,Bo,25\n3,2,Cy,21\nDSQ,5,Di,DSQ\n")
    assert found.values["name"] == ["Ade", "Bo", "Cy", "Di"]


def test_a_doubtful_last_row_is_kept_and_pointed_out(read):
    text = f"Tag;Text;Betrag\n{ENTRIES};Vorgemerkt;-12,00\n"
    assert len(read(text).table) == 4
    assert "--footer-rows 1" in read(text).warnings
    assert len(read(text, footer_rows=1).table) == 3
    dated = read(f"Tag;Text;Betrag\n{ENTRIES}31.05.2024;Saldo;1.320,25\n")
    assert "sum of the values above it" in dated.warnings


def test_no_footer_rows_keeps_a_balance(read):
    assert len(read(f"Tag;Text;Betrag\n{ENTRIES}Endsaldo;;3,25\n", footer_rows=0).table) == 4


METADATA = '"{""ImportId"":""id""}","{""ImportId"":""QID1""}"\n'


@pytest.mark.parametrize(
    ("metadata", "answers"),
    [(METADATA, (31, 44, 27)), (METADATA, ("Agree", "Disagree", "Agree")), ("", (31, 44, 27))],
)
def test_a_surveys_questions_describe_its_columns(described, metadata, answers):
    header = f"Who,Q1\nRespondent,What would you say to this?\n{metadata}"
    table = described(header + "".join(f"R_{n},{a}\n" for n, a in enumerate(answers)))
    assert (table.rows, [column.name for column in table.columns]) == (3, ["Who", "Q1"])
    assert table.column("Q1").description == "What would you say to this?"


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["7.5 e", ":", "8.25", ": c", "6 bp"], [7.5, None, 8.25, None, 6]),
        (["7.5 p", "8.25", "6.5"], [7.5, 8.25, 6.5]),
        (["7.5*", "8.25", "6†", "[x]"], [7.5, 8.25, 6, None]),
        (["1,204 [r]", "(D)", "1,310.5", "(NA)"], [1204, None, 1310.5, None]),
        ([":", ":", ":", "2.5"], [None, None, None, 2.5]),
    ],
)
def test_statistical_marks(column, cells, values):
    found = column(cells)
    assert (found.values["v"], found.problems) == (values, {})
    assert "read as missing" in found.warnings or "without their flags" in found.warnings


@pytest.mark.parametrize("cells", [["12", "12 a", "14"], ["850.5", "1.2 k", "640"]])
def test_other_letters_after_a_number_are_not_dropped(column, cells):
    assert column(cells).values["v"] == cells
