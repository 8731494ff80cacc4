"""Questions about several tables, from every kind of source. The replies are model-written."""

import json
import re
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandsmith.core import DataSource, InputError, PluginOptions
from sandsmith.tables.binding import Unbound, bind
from sandsmith.tables.join_faults import join_faults
from sandsmith.workflows.ask.script_export import exported
from tests.ask.intents import joined, table

SALES = pd.DataFrame({"sale": [1, 2, 3, 4], "shop_id": [7, 7, 8, 9], "amount": [10, 20, 5, 1]})
SHOPS = pd.DataFrame({"id": [7, 8, 9], "town": ["Hull", "York", "Hull"]})
QUESTION = "Takings in each town"
BY_TOWN = joined(
    {"sales": ["amount"], "shops": ["town"]},
    ("sales", ["shop_id"], "shops", ["id"]),
    answer={"towns": table("town", town="text", amount="number")},
)
PROGRAMS = (
    "def run(tables):\n"
    "    both = tables['sales'].merge(tables['shops'], left_on='shop_id', right_on='id')\n"
    "    return {'towns': both.groupby('town', as_index=False)['amount'].sum()}",
    "def run(tables):\n"
    "    both = tables['shops'].set_index('id').join(tables['sales'].set_index('shop_id'))\n"
    "    return {'towns': both.groupby('town')['amount'].sum().reset_index()}",
)
TOWNS = {"towns": [{"town": "Hull", "amount": 31}, {"town": "York", "amount": 5}]}
TOTAL = {"operation": "aggregate", "metrics": [{"function": "sum", "column": "amount"}]}


def as_files(sales=SALES, shops=SHOPS, suffix=""):
    sales.to_csv(f"sales{suffix}.csv", index=False)
    shops.to_csv(f"shops{suffix}.csv.gz", index=False)
    return [f"sales{suffix}.csv", f"shops{suffix}.csv.gz"]


def as_workbook(**sheets):
    with pd.ExcelWriter("book.xlsx") as book:
        for name, frame in (sheets or {"sales": SALES, "shops": SHOPS}).items():
            frame.to_excel(book, sheet_name=name, index=False)
    return "book.xlsx"


def as_database():
    with closing(sqlite3.connect("shop.db")) as database:
        SALES.to_sql("sales", database, index=False)
        SHOPS.to_sql("shops", database, index=False)
    return Path("shop.db")


def as_objects():
    return {"sales": pa.Table.from_pandas(SALES), "shops": SHOPS.set_index("id")}


@pytest.mark.parametrize("data", [as_files, as_workbook, as_database, as_objects])
def test_a_join_is_answered_from_any_source(desk, data):
    answer = desk.ask(QUESTION, BY_TOWN, *PROGRAMS, data=data())
    assert (answer.result, answer.trust, answer.warnings) == (TOWNS, "cross-checked", [])
    assert "from the tables 'sales', 'shops'" in answer.method
    assert "'shop_id' of 'sales' to 'id' of 'shops': each row matches exactly one" in (
        desk.prompts_sent()
    )


def test_the_tool_runs_on_next_months_files_and_reports_a_bad_join(desk):
    name = desk.ask(QUESTION, BY_TOWN, *PROGRAMS, data=as_files()).tool.name
    shops = pd.DataFrame({"id": [7, 7, 8], "town": ["Hull", "Hull", "York"]})
    files = as_files(shops=shops, suffix="_may")[::-1]
    again = desk.ask(QUESTION, data=as_files(SALES * [1, 1, 2], suffix="_june"))
    assert (again.reused, again.result["towns"][0]["amount"]) == (True, 62)
    repeats, warning = desk.run(name, files).warnings
    assert repeats == "In 'shops_may': The table has 1 exact repeat of other rows."
    assert "no row of 'shops' matches 1 row of 'sales'" in warning
    assert "several rows of 'shops' match 2 rows of 'sales'" in warning
    with pytest.raises(InputError, match="needs the table 'shops' with the columns"):
        desk.run(name, "sales.csv")

    Path("tool.py").write_text(exported(desk.registry, name))
    command = [sys.executable, "tool.py", "sales=sales_june.csv", "shops.csv.gz"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout) == again.result

    Path("plain.py").write_text(exported(desk.registry, name, plain=True))
    command = [sys.executable, "plain.py", "sales_june.csv", "shops.csv.gz"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert re.findall(r"(Hull|York) +(\d+)", done.stdout) == [("Hull", "62"), ("York", "10")]
    assert len(Path("plain.py").read_text()) < 2000


def test_a_frame_that_cannot_be_read_is_called_by_its_name(desk):
    (error,) = desk.ask(QUESTION, data={"sales": pd.DataFrame()}).errors
    assert error == "Cannot read the DataFrame 'sales'. It has no columns."


def test_a_wrong_table_or_column_is_sent_back(desk):
    wrong = joined({"sale": ["amount"], "shops": ["city"]})
    assert desk.ask(QUESTION, wrong, {"decline": "No."}, data=as_files()).status == "declined"
    told = desk.player.requests[-1].messages[-1].content
    assert "Did you mean 'sales'" in told
    assert "In 'shops': The table has no column 'city'" in told


def test_a_recipe_runs_on_the_sheet_that_the_model_chose(desk):
    book = as_workbook(January=SALES, February=SALES * 10)
    for month, total in (("February", 360), ("January", 36)):
        intent = {"table": month, "recipe": TOTAL}
        answer = desk.ask(f"Takings in {month}", intent, data=book)
        assert (answer.result, answer.warnings) == ({"sum_amount": total}, [])
        assert f"in the table {month!r}" in answer.method
    assert desk.ask("Takings in February", data=book).result == {"sum_amount": 360}


def test_a_small_model_gets_one_table_and_declines_a_join(desk):
    desk.configure(ask={"model_size": "small"})
    book = as_workbook(January=SALES, February=SALES * 10, shops=SHOPS)
    expressions = ["df['amount'].sum()"] * 3
    desk.player.intents[:] = ["number"]
    desk.player.replies[:] = expressions
    state = desk.graph.invoke({"user_query": "Total amount in February", "data_path": book})
    assert state["result"] == {"answer": 360}
    unsaid = desk.ask("Total amount", data=book)
    assert unsaid.result == {"sum_amount": 36}
    assert "Only the table 'January' was used, and not 'February'" in unsaid.warnings[0]
    assert "too small to join" in desk.ask("Total amount by town", data=book).errors[0]


def test_a_tool_for_one_table_says_which_sheet_it_took(desk):
    name = desk.ask("Total amount", data=SALES).tool.name
    answer = desk.run(name, as_workbook(shops=SHOPS, sales=SALES))
    assert answer.result == {"sum_amount": 36}
    assert answer.warnings == ["Only the table 'sales' was used, and not 'shops'."]


def test_a_frame_of_awkward_types_is_read(desk):
    frame = pd.DataFrame(
        {
            ("net", "amount"): [1.5, 2.5],
            ("mixed", ""): [1, "two"],
            ("month", ""): pd.period_range("2024-01", periods=2, freq="M"),
            ("band", ""): pd.cut([1, 9], 2),
        },
        index=pd.Index(["a", "b"], name="key"),
    )
    before = frame.copy()
    rows = desk.ask("All of it", {"recipe": {"operation": "rows"}}, data=frame).result["rows"]
    band = str(frame["band"].iloc[1])
    assert rows[1] == {
        "key": "b",
        "net amount": 2.5,
        "mixed": "two",
        "month": "2024-02-01",
        "band": band,
    }
    assert frame.equals(before)


@pytest.mark.parametrize(
    ("data", "told"),
    [
        (42, "Data of type int cannot be read"),
        ({"a": [1, 2]}, "Data of type list cannot be read"),
        ({1: "orchard.csv"}, "each key must be a table's name"),
        ([], "No data file was given"),
        (pd.DataFrame({"a": []}), "no rows"),
        ("depot://ann:hunter2@localhost/sales", "No data source reads depot:// addresses"),
    ],
)
def test_data_that_cannot_be_read_are_explained(desk, data, told):
    (error,) = desk.ask("Total amount", data=data).errors
    assert told in error
    assert "hunter2" not in error


def test_an_outside_source_supplies_tables(desk):
    class Depot(DataSource):
        def accepts(self, data):
            return isinstance(data, str) and data == "depot://shop"

        def fetch(self, data, folder):
            self.folder = folder
            SALES.to_parquet(folder / "1")
            SHOPS.to_parquet(folder / "2")
            return {"sales": folder / "1", "shops": folder / "2"}

    depot = Depot(PluginOptions())
    desk.sources = {**desk.sources, "depot": depot}
    assert desk.ask(QUESTION, BY_TOWN, *PROGRAMS, data="depot://shop").result == TOWNS
    assert not depot.folder.exists()


def test_tables_are_bound_by_name_and_then_by_their_columns():
    wanted = {"sales": ["id"], "shops": ["id", "town"]}
    assert bind(wanted, {"b": ["id", "town"], "a": ["id"]}) == ["a", "b"]
    assert bind(wanted, {"x": ["id", "town"], "Sales": ["id", "town"]}) == ["Sales", "x"]
    with pytest.raises(Unbound, match="sales=FILE"):
        bind(wanted, {"a": ["id", "town"], "b": ["id", "town"]})


keys = st.lists(st.none() | st.integers(0, 5), min_size=1, max_size=12)


@given(keys, keys)
def test_join_faults_are_counted_as_a_merge_would_have_them(own, other):
    matches = [0 if key is None else other.count(key) for key in own]
    counts = [pd.Series(side, dtype=float).value_counts() for side in (own, other)]
    told = " ".join(join_faults("a", counts[0], len(own), "b", counts[1]))
    keyless = own.count(None)
    lost, repeated = matches.count(0) - keyless, sum(found > 1 for found in matches)
    assert (f"missing in {keyless} row" in told) == bool(keyless) == ("missing" in told)
    assert (f"matches {lost} row" in told) == bool(lost) == ("no row" in told)
    assert (f"match {repeated} row" in told) == bool(repeated) == ("several" in told)
