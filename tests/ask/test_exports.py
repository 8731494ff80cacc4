"""What can be done with an answer: its frame, its files, its page and its charts."""

import csv
import json
import warnings
from html.parser import HTMLParser
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from sandsmith import Answer, SandsmithError
from sandsmith.payloads.charts import save_charts
from sandsmith.workflows.ask.display import Grid
from sandsmith.workflows.ask.script_export import exported

TEXTS = ["=1+1", "@SUM(A1)", "<script>alert(1)</script>", "Zürich\x07"]
ROWS = [{"=name": text, "n": -n / 3, "day": f"2024-01-0{n + 1}"} for n, text in enumerate(TEXTS)]
ANSWER = Answer(
    status="answered", question="<b>Why?</b>", method="=m", result={"count": 4, "a/b": ROWS}
)


@pytest.mark.parametrize(
    ("result", "columns"),
    [
        ({"a": 1, "b": "x"}, {"a": [1], "b": ["x"]}),
        ({"count": 2, "names": ["x", "y"]}, {"names": ["x", "y"]}),
        ({"answer": {"x": 1, "y": 2}}, {"label": ["x", "y"], "value": [1, 2]}),
        ({"rows": [{"a": 1}, {"a": 2}]}, {"a": [1, 2]}),
        ({"names": []}, {"names": []}),
        ({"days": ["2024-02-29"]}, {"days": [pd.Timestamp("2024-02-29")]}),
        ({"codes": ["2024-13-45"]}, {"codes": ["2024-13-45"]}),
    ],
)
def test_the_frame_is_the_answers_table(result, columns):
    assert Answer(status="answered", result=result).frame.to_dict("list") == columns


def test_there_is_nothing_to_hand_on_without_a_result():
    declined = Answer(status="declined", errors=["No such column."])
    assert declined.frame is None
    assert "No such column." in declined._repr_html_()
    with pytest.raises(SandsmithError, match="no answer to save"):
        declined.save("a.csv")


@pytest.mark.parametrize("name", ["a.txt", "absent/a.csv"])
def test_a_place_that_cannot_be_written_is_named(name):
    with pytest.raises(SandsmithError, match=name):
        ANSWER.save(name)


def test_text_stays_text_in_every_format():
    for suffix in ("csv", "xlsx", "parquet", "json", "html"):
        ANSWER.save(f"a.{suffix}")
    header, *rows = csv.reader(Path("a.csv").read_text("utf-8-sig").splitlines())
    assert [header[0], *(row[0] for row in rows)] == ["'=name", "'=1+1", "'@SUM(A1)", *TEXTS[2:]]
    assert float(rows[1][1]) == -1 / 3

    table, figures, about = openpyxl.load_workbook("a.xlsx")
    assert (table["A2"].value, table["A2"].data_type, about["B3"].data_type) == ("=1+1", "s", "s")
    assert (table["B3"].value, table["C3"].is_date) == (pytest.approx(-1 / 3), True)
    assert list(figures.values) == [("count",), (4,)]

    pd.testing.assert_frame_equal(pd.read_parquet("a.parquet"), ANSWER.frame)
    assert json.loads(Path("a.json").read_text())["result"] == ANSWER.result

    page, tags, texts = HTMLParser(), [], []
    page.handle_starttag, page.handle_data = lambda tag, _: tags.append(tag), texts.append
    page.feed(Path("a.html").read_text())
    assert not {"script", "b", "link"} & set(tags)
    assert {*TEXTS, ANSWER.question} <= set(texts)


def test_an_export_has_every_group(desk):
    pd.DataFrame({"key": [f"k{n}" for n in range(3000)], "mass": 1.5}).to_csv("m.csv", index=False)
    answer = desk.ask("Total mass by key", data="m.csv")
    answer.save("a.html")
    assert (len(answer.frame), answer.warnings) == (3000, [])
    assert Path("a.html").read_text().count("<td") == 6000
    assert answer._repr_html_().count("<td") == 100


def test_a_page_holds_its_chart_and_code(desk):
    answer = desk.ask("Histogram of height")
    answer.save("a.html")
    assert 'src="data:image/png;base64,iVBOR' in Path("a.html").read_text()
    assert "def histogram(" in Path("a.html").read_text()
    assert "Data: orchard.csv." in Path("a.html").read_text()


def test_an_exported_tool_is_its_own_code_and_a_few_lines(desk):
    tool = desk.registry.get(desk.ask("Mean height").tool.name)
    script = exported(desk.registry, tool.name)
    assert script.startswith(tool.text().rstrip())
    assert script.count("\n") - tool.text().count("\n") < 40


@pytest.mark.parametrize(
    ("numbers", "texts"),
    [
        ([2024, 1999], ["2024", "1999"]),
        ([12345.678, 9.5, 3], ["12,345.68", "9.50", "3.00"]),
        ([2.0, 30.0, None], ["2", "30", ""]),
        ([0.5, 0.25], ["0.50", "0.25"]),
        ([120000.0, 0.0012], ["120,000.0000", "0.0012"]),
        ([0.5, 1e-30], ["5.000e-01", "1.000e-30"]),
    ],
)
def test_a_column_has_one_number_format(numbers, texts):
    assert [text for (text,) in Grid("", ["n"], [[n] for n in numbers]).spelled()] == texts


def finished_chart(monkeypatch, labels, kind="bar"):
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    table = pd.DataFrame({"this": 2e6, "that": 1e6}, index=labels)
    axes = table.plot(kind=kind)
    monkeypatch.setattr(pyplot, "close", lambda _: None)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        save_charts("Costs in $ and $", "chart")
    monkeypatch.undo()
    pyplot.close("all")
    axes.figure.draw_without_rendering()
    return axes, [str(warning.message) for warning in caught]


def test_a_chart_gets_a_title_level_labels_and_a_legend_beside_it(monkeypatch):
    axes, told = finished_chart(monkeypatch, ["north", "south"])
    assert (axes.get_title(), told) == ("Costs in $ and $", [])
    assert {label.get_rotation() for label in axes.get_xticklabels()} == {0}
    assert "1,000,000" in [label.get_text() for label in axes.get_yticklabels()]
    assert not axes.get_legend().get_window_extent().overlaps(axes.bbox)


@pytest.mark.parametrize(("places", "whole"), [([2023, 2024], True), ([0.5, 1.5], False)])
def test_no_tick_falls_between_whole_numbers(monkeypatch, places, whole):
    axes, _ = finished_chart(monkeypatch, places, "line")
    assert all(tick.is_integer() for tick in axes.get_xticks()) == whole


def test_a_chart_finds_a_font_for_its_labels_or_says_that_there_is_none(monkeypatch):
    # Of the fonts that come with matplotlib, only STIX has the first, and none has the second.
    crowded = [f"a rather long name {n}" for n in range(6)]
    axes, told = finished_chart(monkeypatch, ["\u24b6", "\U00016fe1", *crowded])
    label = axes.get_xticklabels()[0]
    assert (label.get_rotation(), len(label.get_fontfamily()) > 1) == (40, True)
    assert any(text.startswith("No font in the sandbox has \U00016fe1,") for text in told)
