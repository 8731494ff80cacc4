import json
import subprocess
import sys
from pathlib import Path

import pytest

from sandsmith.core import InputError, Recipe
from sandsmith.workflows.ask.script_export import exported
from tests.ask.intents import plan

RMS = """def run(df, column='height', least=50):
    h = df.loc[df['girth'] > least, column]
    return {'rms': h.pow(2).mean() ** 0.5}"""
NORM = """import numpy as np
def run(df, column='height', least=50):
    h = df[column][df['girth'] > least].to_numpy()
    return {'rms': np.linalg.norm(h) / np.sqrt(len(h))}"""
RMS_QUESTION = "Quadratic mean of height where girth is over 50"
RMS_PLAN = plan(
    "girth",
    answer={"rms": "number"},
    parameters={"column": "height", "least": 50},
    description="Quadratic mean of {column}",
)


def only(answer):
    (value,) = answer.result.values()
    return value


def test_the_same_question_needs_no_model_and_is_recomputed(desk, trees):
    first = desk.ask("Mean height")
    trees.assign(height=trees["height"] + 1).to_csv("orchard.csv", index=False)
    again = desk.ask("Mean  height")
    assert (again.reused, again.usage["model_calls"], again.tool) == (True, 0, first.tool)
    assert only(again) == pytest.approx(only(first) + 1)
    assert desk.state["projected_capability_gap"] is None


def test_one_tool_serves_other_columns_values_and_files(desk):
    first = desk.ask("Mean height of trees with girth over 50")
    Path("lakes.csv").write_text("depth,area\n1,5\n2,20\n4,30\n")
    other = desk.ask("Average depth where area is above 10", data="lakes.csv")
    assert (other.reused, other.tool.name, other.result) == (
        True,
        first.tool.name,
        {"mean_depth": 3},
    )
    assert other.method.startswith("Mean of depth, for the rows where area is > 10, on 2 of 3 rows")


def test_near_misses_never_get_each_others_answer(desk, trees):
    girth, height = trees["girth"], trees["height"]
    cases = {
        "Mean height where girth is over 50": height[girth > 50].mean(),
        "Median height where girth is over 50": height[girth > 50].median(),
        "Mean height where girth is under 50": height[girth < 50].mean(),
        "Mean height where girth is over 60": height[girth > 60].mean(),
        "Mean girth where height is over 5": girth[height > 5].mean(),
        "Mean height where girth is not over 60": height[girth <= 60].mean(),
        "Mean height where branches are over 3": height[trees["branches"] > 3].mean(),
        "Mean height where branches are at least 3": height[trees["branches"] >= 3].mean(),
        "Mean height of pruned trees": height[trees["pruned"] == "yes"].mean(),
        "Mean height of trees that are not pruned": height[trees["pruned"] == "no"].mean(),
        "Highest height": height.max(),
        "Lowest height": height.min(),
    }
    assert len(set(cases.values())) == len(cases)
    assert {q: only(desk.ask(q)) for q in cases} == pytest.approx(cases)


def test_the_threshold_and_fresh_turn_reuse_off(desk):
    desk.ask("Mean height")
    fresh = desk.ask("Mean height", fresh=True)
    assert (fresh.reused, fresh.usage["model_calls"], desk.statuses()) == (False, 1, ["active"])
    desk.configure(tools={"reuse_threshold": 0.99})
    assert not desk.ask("Mean girth").reused
    assert desk.ask("Mean height").reused


def test_model_code_is_reused_and_cross_checked_again(desk, trees):
    first = desk.ask(RMS_QUESTION, RMS_PLAN, RMS, NORM)
    again = desk.ask(RMS_QUESTION)
    assert (again.usage["model_calls"], again.trust) == (0, "cross-checked")
    assert (again.method, again.result) == (first.method, first.result)

    call = {"name": first.tool.name, "arguments": {"column": "branches", "least": 60}}
    other = desk.ask("Quadratic mean of branches where girth is over 60", {"tool": call})
    expected = (trees["branches"][trees["girth"] > 60] ** 2).mean() ** 0.5
    assert (other.reused, other.trust, other.usage["model_calls"]) == (True, "cross-checked", 1)
    assert other.result == {"rms": pytest.approx(expected)}
    assert other.method.startswith("Quadratic mean of branches (least: 60)")


def test_a_question_is_read_again_when_a_row_is_no_longer_what_it_was(desk):
    count = {"recipe": {"operation": "aggregate", "metrics": [{"function": "count"}]}}
    for rows, status in (("1\n2\n", "answered"), ("1\n2\n1\n", "declined")):
        lines = (f"{buyer},{n}.5\n" for n, buyer in enumerate(rows.split()))
        Path("sales.csv").write_text("buyer,price\n" + "".join(lines))
        intent = count if status == "answered" else {"decline": "Read again."}
        assert desk.ask("Wie viele Käufer?", intent, data="sales.csv").status == status


def test_an_answer_that_was_only_checked_is_not_recalled_under_stricter_settings(desk):
    desk.configure(validation={"cross_check": "off"})
    assert desk.ask(RMS_QUESTION, RMS_PLAN, RMS).trust == "checked"
    assert desk.ask(RMS_QUESTION).reused
    desk.configure()
    assert desk.ask(RMS_QUESTION, RMS_PLAN, RMS, NORM).trust == "cross-checked"


def test_a_corrected_recipe_replaces_the_remembered_one(desk):
    for figure in (1, 2):
        code = f"def size(df):\n    return {{'n': len(df) * {figure}}}"
        desk.recipes = {"size": Recipe(code=code, method="size")}
        assert desk.ask("Wie groß?", {"recipe": {"operation": "size"}}).result == {
            "n": 120 * figure
        }


def test_an_altered_tool_keeps_its_second_program_and_its_assumptions(desk):
    first = desk.ask(RMS_QUESTION, {**RMS_PLAN, "assumptions": ["Over {least}."]}, RMS, NORM)
    path = Path(first.tool.path)
    path.write_text(path.read_text() + "\n# read by me\n")
    call = {"name": first.tool.name, "arguments": {"column": "height", "least": 60}}
    again = desk.ask(RMS_QUESTION.replace("50", "60"), {"tool": call})
    assert (again.tool.version, again.method.endswith("Assumed: Over 60.")) == (2, True)
    assert desk.registry.get(first.tool.name).report["second_program"].strip() == NORM


def test_a_near_tool_is_offered_but_never_served_unasked(desk):
    desk.ask(RMS_QUESTION, RMS_PLAN, RMS, NORM)
    answer = desk.ask(RMS_QUESTION.replace("over", "under"), {"decline": "No."})
    assert (answer.status, answer.reused) == ("declined", False)
    assert '"name": "my_tool"' in desk.player.requests[-1].messages[-1].content


def test_programs_that_part_on_another_file_are_not_called_cross_checked(desk, trees):
    name = desk.ask(RMS_QUESTION, RMS_PLAN, RMS, NORM).tool.name
    trees.assign(height=trees["height"].mask(trees.index < 30)).to_csv("orchard.csv", index=False)
    ran = desk.run(name)
    assert (ran.trust, "not confirmed" in ran.warnings[0]) == ("checked", True)
    again = desk.ask(RMS_QUESTION, RMS_PLAN, RMS, NORM.replace(".to_numpy()", ".dropna()"))
    assert (again.reused, again.trust, again.tool.version) == (False, "cross-checked", 2)


def test_a_chosen_tool_that_fails_gives_way_to_programs(desk):
    name = desk.ask(RMS_QUESTION, RMS_PLAN, RMS, NORM).tool.name
    call = {"tool": {"name": name, "arguments": {"column": "yield_kg", "least": 50}}}
    other = [code.replace(".to_numpy()", ".dropna()") for code in (RMS, NORM)]
    intent = plan("girth", answer={"rms": "number"}, parameters={"column": "yield_kg", "least": 50})
    answer = desk.ask(RMS_QUESTION.replace("height", "yield"), call, intent, *other)
    assert (answer.reused, answer.trust) == (False, "cross-checked")


def test_a_harmless_edit_is_validated_and_becomes_a_version(desk):
    first = desk.ask("Mean height")
    path = Path(first.tool.path)
    path.write_text(path.read_text() + "# read by me\n")
    again = desk.ask("Mean height")
    assert (again.tool.version, again.trust, again.result) == (2, "cross-checked", first.result)
    assert "read by me" in Path(again.tool.path).read_text()
    assert desk.statuses() == ["retired", "active"]
    assert not any("altered" in warning for warning in desk.ask("Mean height").warnings)


@pytest.mark.parametrize("edit", ["values.median()", "__import__('os').getpid()", "1 +"])
def test_a_harmful_edit_is_never_served_and_never_lost(desk, edit):
    first = desk.ask("Mean height")
    path = Path(first.tool.path)
    path.write_text(path.read_text().replace("values.mean()", edit))
    refused = desk.run(first.tool.name)
    assert (refused.status, refused.result) == ("failed", None)
    with pytest.raises(InputError, match="altered"):
        exported(desk.registry, first.tool.name)
    again = desk.ask("Mean height")
    assert (again.reused, again.result, again.tool.version) == (False, first.result, 2)
    assert edit in (desk.config.path("retired_dir") / path.name).read_text()


def test_a_deleted_file_is_restored(desk):
    path = Path(desk.ask("Mean height").tool.path)
    text = path.read_text()
    path.unlink()
    assert desk.ask("Mean height").reused
    assert path.read_text() == text


def test_a_retired_tool_is_not_served(desk):
    name = desk.ask("Mean height").tool.name
    desk.registry.move(desk.registry.get(name), "retired")
    with pytest.raises(InputError, match="retired"):
        desk.run(name)
    again = desk.ask("Mean height")
    assert (again.reused, again.tool.version) == (False, 2)


def test_approval(desk):
    desk.configure(tools={"require_approval": True})
    name = desk.ask("Mean height").tool.name
    assert not desk.ask("Mean height").reused
    assert desk.statuses() == ["staged"]
    with pytest.raises(InputError, match="tools approve"):
        desk.run(name)
    desk.registry.approve(name)
    assert desk.ask("Mean height").reused


def test_running_a_tool_checks_its_arguments(desk, trees):
    name = desk.ask("Mean height of trees with girth over 50").tool.name
    answer = desk.run(name, column="branches", filter_value="60.5")
    assert only(answer) == pytest.approx(trees["branches"][trees["girth"] > 60.5].mean())
    for arguments, told in (
        ({"colum": "girth"}, "Did you mean 'column'"),
        ({"filter_value": "tall"}, "type number"),
        ({"filter_value": "NaN"}, "type number"),
        ({"column": "plot"}, "must hold number"),
        ({"column": "width"}, "no column 'width'"),
    ):
        with pytest.raises(InputError, match=told):
            desk.run(name, **arguments)


def test_a_tool_warns_of_the_dirt_in_a_new_file_as_a_question_would(desk):
    name = desk.ask("Mean height by plot").tool.name
    rows = ["1,east,2,a", "2,East,3,A", "3,east,4,N/A", "3,east,4,N/A", "4,west,2,b"]
    Path("next.csv").write_text("\n".join(["tree,plot,height,unused", *rows]))
    assert desk.run(name, "next.csv").warnings == [
        "Column 'plot' has both 'east' and 'East', counted separately.",
        "The table has 1 exact repeat of other rows.",
    ]


def test_an_exported_recipe_runs_without_sandsmith(desk, trees):
    script = exported(desk.registry, desk.ask("Mean height by plot").tool.name)
    Path("tool.py").write_text("import sys; sys.modules['sandsmith'] = None\n" + script)
    trees.to_csv("other.csv", sep=";", decimal=",", index=False)
    command = [sys.executable, "tool.py", "other.csv", "--set", "column=girth"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    found = {group["plot"]: group["mean_girth"] for group in json.loads(done.stdout)["groups"]}
    assert found == pytest.approx(trees.groupby("plot")["girth"].mean().to_dict())
