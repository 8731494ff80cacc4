"""What a model is shown of a table."""

import pandas as pd
import pytest

from sandsmith.core.config.data import DataConfig
from sandsmith.tables import profile, sniff
from sandsmith.tables.search import matching_cells, matching_names
from sandsmith.workflows.ask.description import in_brief, in_full, near_question
from sandsmith.workflows.ask.job import Job, Table


@pytest.fixture
def profiled(tmp_path):
    def profiled(table):
        table.to_csv(path := tmp_path / "t.csv", index=False)
        return profile(path, sniff(path, DataConfig()))

    return profiled


def test_columns_are_described_by_what_sets_them_apart(profiled):
    table = pd.DataFrame(
        {
            "order": range(300),
            "buyer": [n % 50 for n in range(300)],
            "score": [f"{n}-{n % 3}" if n != 170 else "0-0 (abandoned)" for n in range(300)],
            "tags": ["[a, b]", "[b]", "[c]"] * 100,
            "day": ["4 March 2008", "20 February 2008", None] * 100,
        }
    )
    order, buyer, score, tags, day = in_full(profiled(table), True).splitlines()[1:6]
    assert "different in every row; the rows are in ascending order of it" in order
    assert "50 distinct; from 0 to 49" in buyer
    assert "'0-0 (abandoned)'" in score
    assert "hold lists" in tags
    assert "100 missing" in day
    assert "'4 March 2008'" in day


def test_the_values_of_columns_do_not_line_up_as_rows(profiled):
    table = pd.DataFrame({"name": ["Zed", "Amy", "Max"], "town": ["Bath", "York", "Ayr"]})
    text = in_full(profiled(table), True)
    assert "'Amy', 'Max', 'Zed'" in text
    assert "'Ayr', 'Bath', 'York'" in text
    one_row = profiled(table.assign(n=1)[:1])
    assert "Zed" not in in_full(one_row, True) + in_brief(one_row, True)


@pytest.mark.slow
def test_a_wide_table_is_bounded_and_a_named_column_is_still_described(profiled):
    wide = {f"reading_{n}": [f"value {n} {row}" for row in range(30)] for n in range(900)}
    table = profiled(pd.DataFrame({**wide, "salinity": range(30)}))
    assert len(in_full(table, True)) < 35_000
    names = matching_names([column.name for column in table.columns], "Mean Salinity?")
    job = Job(tables={"t": Table(file=0, layout={}, profile=table, names=names)})
    assert "'salinity': integer" in near_question(job, ["t"], True)


def test_a_rare_cell_is_found_among_many_and_despite_a_slip():
    names = [f"customer {n}" for n in range(30_000)]
    table = pd.DataFrame({"name": [*names, "Ottoline Morrell"], "kind": ["Bramley"] * 30_001})
    found = matching_cells(table, "Did ottoline morell buy brambleys?")
    assert {(cell.value, cell.rows) for cell in found} == {
        ("Ottoline Morrell", 1),
        ("Bramley", 30_001),
    }


def test_a_small_model_is_shown_values_only_where_a_column_has_few(profiled):
    table = pd.DataFrame({"town": [f"Town{n}" for n in range(20)], "coast": ["east", "west"] * 10})
    assert in_brief(profiled(table), True) == "'town': str\n'coast': str ('east', 'west')"
