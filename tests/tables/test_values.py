"""What the cells of one column become."""

from datetime import datetime

import pytest

DAYS = [datetime(2024, 1, 31), datetime(2024, 2, 3)]


@pytest.mark.parametrize(
    "cells",
    [
        ["1234.5", "-20"],
        ["1,234.50", "-20"],
        ["1.234,5", "\u221220"],
        ["1\xa0234,5", "20-"],
        ["1'234.5", "(20)"],
        ["$1,234.50", "-$20.00"],
        ["$1,234.50", "$(20.00)"],
        ["1.234,50 €", "-20 €"],
        ["EUR 1234.5", "EUR -20"],
        ["1234.5 kg", "-20kg"],
        ["+1.2345e3", "-2E1"],
    ],
)
def test_numbers(column, cells):
    found = column(cells)
    assert (found.values["v"], found.problems) == ([1234.5, -20], {})


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-31", "2024-02-03"],
        ["2024/1/31", "2024/2/3"],
        ["31/01/2024", "03/02/2024"],
        ["1/31/2024", "2/3/2024"],
        ["31.01.24", "03.02.24"],
        ["31 Jan 2024", "3-Feb-24"],
        ["January 31st, 2024", "Sat, Feb. 3 2024"],
        ["31. Januar 2024", "3 février 2024"],
        ["1/31/2024 12:00 AM", "2/3/2024 0:00"],
        ["2024-01-31T00:00:00+02:00", "2024-02-03T00:00:00+02:00"],
        ["2024-01-31T02:00:00+02:00", "2024-02-02T18:30:00-0530"],
    ],
)
def test_dates(column, cells):
    found = column(cells)
    assert (found.values["v"], found.problems) == (DAYS, {})
    assert found.table["v"].dtype == "datetime64[us]"


@pytest.mark.parametrize("cells", [[20240131, 20240203], [45322, 45325]])
def test_numbers_are_dates_only_under_such_a_name(column, cells):
    assert column(cells, "order_date").values["order_date"] == DAYS
    assert column(cells, "sales to date").values["sales to date"] == cells


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "12"],
        ["+4930123456", "+4930654321"],
        ["12345678901234567890123", "12345678901234567890124"],
        ["0x1F", "0x20"],
        ["1.2.10", "3.4.11"],
        ["5m", "12k"],
        ["08:30", "17:45"],
        ["yes", "no"],
        ["None", "Mild", "Nan", "-", "none"],
        ["NA", "EU", "APAC"],
        ["=1+1", "__import__('os')"],
    ],
)
def test_text_stays_as_written(column, cells):
    found = column(cells)
    assert (found.values["v"], found.problems) == (cells, {})


@pytest.mark.parametrize("columns", [None, ["v"]])
@pytest.mark.parametrize(
    ("usual", "late", "kind", "last"),
    [
        ("12", "007", "text", "007"),
        ("12", "0x1F", "text", "0x1F"),
        ("12", "0.5", "number", 0.5),
        ("12", "9" * 25, "text", "9" * 25),
        ("12", "n/a", "number", None),
        ("1.5", '"1,200.5"', "number", 1200.5),
        ("2024-01-31", "3 Feb 2024", "date", DAYS[1]),
    ],
)
def test_a_cell_far_below_the_sample_counts(read, usual, late, kind, last, columns):
    rows = f"x,{usual}\n" * 1234
    found = read(f"id,v\n{rows}x,{late}\n{rows}", columns)
    assert (found.types["v"], found.values["v"][1234]) == (kind, last)


def test_missing_words(column):
    found = column(["1", "NA", "-", "None", "#DIV/0!", "", "2"])
    assert found.values["v"] == [1, None, None, None, None, None, 2]
    assert "in 4 cells, read as missing" in found.warnings
    assert column(["male", "NA", "NULL"]).values["v"] == ["male", None, None]
    assert column(["1.5", "-999"], missing=[-999]).values["v"] == [1.5, None]
    assert column(["None", "Mild"], missing="None").values["v"] == [None, "Mild"]


def test_gaps_keep_booleans_and_long_integers_exact(column):
    found = column(["TRUE", "false", ""])
    assert (found.types["v"], found.values["v"]) == ("boolean", [True, False, None])
    assert column([2**53 + 1, ""]).values["v"] == [2**53 + 1, None]


@pytest.mark.parametrize(
    ("cells", "flag", "settings", "values"),
    [
        (["01/02/2024"], "--date-order", {"date_order": "dmy"}, [datetime(2024, 2, 1)]),
        (["01/02/2024"], "--date-order", {"date_order": "mdy"}, [datetime(2024, 1, 2)]),
        (["01/02/03"], "--date-order", {"date_order": "ymd"}, [datetime(2001, 2, 3)]),
        (["1.234", "7"], "--decimal", {"decimal": "comma"}, [1234, 7]),
        (["1.234", "7"], "--decimal", {"decimal": "point"}, [1.234, 7]),
        (["1,234", "7"], "--decimal", {"decimal": "comma"}, [1.234, 7]),
        (["1", "2", "pending", "4"], "--missing", {"missing": "pending"}, [1, 2, None, 4]),
    ],
)
def test_doubt_names_the_flag_that_settles_it(column, cells, flag, settings, values):
    found = column(cells, delimiter=";")
    assert list(found.problems) == ["v"]
    assert flag in found.problems["v"]
    assert found.values["v"] == cells
    settled = column(cells, delimiter=";", **settings)
    assert (settled.values["v"], settled.problems) == (values, {})


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["$5", "€6"], "mixes units"),
        (["5%", "0.06"], "with and without %"),
        (["1.5", "2.25", "3,5"], "'3,5'"),
        (["13/01/2024", "01/13/2024"], "both day-first and month-first"),
        (["2024-01-31", "2024-02-30", "2024-03-01"], "'2024-02-30'"),
    ],
)
def test_contradictions_make_a_column_unusable(column, cells, message):
    assert message in column(cells).problems["v"]


def test_a_wrong_date_order_is_noticed(column):
    assert "no date when read month first" in column(["31/01/2024"], date_order="mdy").problems["v"]


def test_other_columns_settle_doubt_even_when_not_loaded(read):
    found = read("a;b;c;d\n1.234;0,5;01/02/2024;31/01/2024\n", ["a", "c"])
    assert found.values == {"a": [1234], "c": [datetime(2024, 2, 1)]}
    assert "--decimal" in found.warnings
    assert "--date-order" in found.warnings


def test_categories_with_numbers_stay_usable(column):
    found = column(["0", "1", "2", "3+"] * 10)
    assert (found.types["v"], found.problems) == ("text", {})
    assert "'3+'" in found.warnings


def test_code_may_assign_to_cells(read):
    table = read("a,b,c,d\n1,1.5,2024-01-31,x\n2,2.5,2024-02-03,y\n").table
    table.loc[0, list("abcd")] = [9, 9.5, DAYS[1], "z"]
    assert table.loc[0].tolist() == [9, 9.5, DAYS[1], "z"]
