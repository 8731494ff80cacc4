"""Recipes on awkward tables. Readings are given directly, and run in a real sandbox."""

from pathlib import Path

import pytest

from sandsmith.core.reading import Derived, Filter, Metric, Reading
from sandsmith.workflows.ask.recipe_tool import compose

SHOPS = """shop,percent,sales,cost,open,day
a,x,10,5,true,2024-01-05
a,y,30,5,,2024-02-05
a,y,20,4,false,2024-02-06
b,x,7,1,true,2024-02-07
b,x,9,3,true,2024-02-08
c,y,,2,false,2024-03-09
"""
RATIO = Derived(function="/", of=("sales", "cost"))
OVER_TWO = (Filter(column=RATIO, test=">", value=2),)


@pytest.fixture
def answer(desk):
    def answer(operation, *metrics, table=SHOPS, **fields):
        path = Path("table.csv").absolute()
        path.write_text(table)
        measures = [Metric(function=function, column=column) for function, column in metrics]
        intent = Reading(operation=operation, metrics=measures, **fields)
        spec, code = compose(intent, desk.recipes[operation], lambda _: "any")
        tool = desk.registry.draft(spec, code, f"recipe:{operation}", "")
        return desk.run(desk.registry.move(tool, "active").name, path)

    return answer


def records(answer, key="groups"):
    assert answer.status == "answered", answer.errors
    return [tuple(record.values()) for record in answer.result[key]]


def test_a_derived_column_is_not_taken_for_one_of_the_tables(answer):
    names = SHOPS.partition("\n")[0].split(",")
    assert answer("shape", filters=OVER_TWO).result == {"columns": 6, "rows": 4, "names": names}
    assert [*answer("rows", columns={"columns": []}, filters=OVER_TWO).result["rows"][0]] == names
    ranked = {"columns": [], "order_by": RATIO}
    top = answer("rows", columns=ranked, filters=OVER_TWO, sort="descending", limit=1)
    assert top.result["rows"][0]["(sales / cost)"] == 7
    month = Derived(function="month", of=("day",))
    found = answer("missing", columns={"columns": []}, group_by=[month]).result["groups"]
    assert len(found[0]["columns"]) == 6


def test_places_are_counted_within_each_group(answer):
    by_shop = {"group_by": ["shop"], "columns": {"columns": ["sales"], "order_by": "sales"}}
    second = answer("rows", **by_shop, sort="descending", limit=2, settings={"last_only": True})
    assert records(second, "rows") == [("a", 20), ("b", 7)]
    assert "for each shop" in second.method
    first = answer("rows", group_by=["shop"], columns={"columns": ["cost"]}, limit=1)
    assert records(first, "rows") == [("a", 5), ("b", 1), ("c", 2)]


def test_a_group_with_no_values_counts_zero_or_is_named(answer):
    fewest = answer("aggregate", ("count", "sales"), group_by=["shop"], sort="ascending", limit=1)
    assert records(fewest) == [("c", 0)]
    means = answer("aggregate", ("mean", "sales"), group_by=["shop"])
    assert records(means) == [("a", 20), ("b", 8)]
    assert "These groups have no values, and are left out: c." in means.warnings


def test_a_group_may_be_named_like_a_figure(answer):
    split = answer("aggregate", ("sum", "cost"), group_by=["percent"], settings={"percent": True})
    assert records(split) == [("x", 9, 45, 0.45), ("y", 11, 55, 0.55)]
    cases = [Filter(column="shop", test="==", value="b")]
    top = answer("share", cases=cases, group_by=["percent"], sort="descending", limit=1)
    assert records(top)[0][:2] == ("x", pytest.approx(200 / 3))


def test_the_method_counts_every_row_that_was_left_out(answer):
    both = answer("aggregate", ("mean", "open"), ("mean", "cost"))
    assert both.result["mean_open"] == 0.6
    assert both.method.endswith("6 rows; 1 of them have missing values, which are left out.")
    pair = {"first": "sales", "second": "cost"}
    assert answer("correlation", columns=pair, group_by=["shop"]).method.endswith(
        "on 3 of 6 rows (1 dropped for missing values, 2 in groups that allow no result)."
    )


def test_whole_numbers_never_wrap(answer):
    table = f"n\n{2**62}\n{2**62}\n{-(2**62)}\n{2**62}\n"
    assert answer("aggregate", ("range", "n"), table=table).result == {"range_n": 2**63}
    cases = [Filter(column="n", test=">", value=0)]
    found = answer("share", columns={"weight": "n"}, cases=cases, table=table)
    assert found.result["fraction"] == 1.5


def test_infinity_is_never_passed_over(answer):
    table = "g,n\na,1.5\na,2\nb,3\nb,4\nb,inf\n"
    for found in (
        answer("outliers", columns={"column": "n"}, settings={"rule": "zscore"}, table=table),
        answer("normality", columns={"column": "n"}, table=table),
        answer("aggregate", ("mean", "n"), table=table),
    ):
        assert "infinite" in found.errors[0]
    assert "infinite" in answer("aggregate", ("max", "n"), group_by=["g"], table=table).warnings[0]


def test_senseless_arguments_are_refused(answer):
    pair = {"first": "sales", "second": "cost"}
    day = [Filter(column="day", test=">", value="01/02/2024")]
    for found, told in (
        (answer("correlation", columns=pair, settings={"alpha": 5}), "between 0 and 1"),
        (answer("rows", columns={"columns": []}, limit=-1), "1 or more"),
        (answer("aggregate", ("count", None), filters=day), "year first"),
    ):
        assert told in found.errors[0]
