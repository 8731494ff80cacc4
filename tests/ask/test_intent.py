"""How a question is read: by a reader, a capable model or a small one. The model is scripted."""

import json
from pathlib import Path

import pytest

import sandsmith
from sandsmith.core import Filter, Metric, Reader, Reading, Recipe, Role
from tests.ask.intents import ask_small, plan

QUESTION = "Wie hoch sind die Bäume im Schnitt?"
MEAN = {"operation": "aggregate", "metrics": [{"function": "mean", "column": "height"}]}
FIRST = "def run(df):\n    return {'g': df['height'].mean()}"
SECOND = "def run(df):\n    return {'g': df['height'].sum() / len(df)}"


def test_the_model_chooses_a_recipe_in_any_language(desk, trees):
    south = [{"column": "plot", "test": "in", "value": ["south", "ridge"]}]
    year = [{"function": "year", "of": ["planted"]}]
    answer = desk.ask(QUESTION, {"recipe": {**MEAN, "filters": south, "group_by": year}})
    picked = trees[trees["plot"] != "north"]
    expected = picked.groupby(picked["planted"].dt.year)["height"].mean().tolist()
    assert answer.trust == "recipe"
    assert [group["mean_height"] for group in answer.result["groups"]] == pytest.approx(expected)


def test_the_model_is_offered_a_plugins_recipe(desk, trees):
    code = "def spread(df, column):\n    return {'spread': df[column].max() - df[column].min()}"
    spread = Recipe(code=code, method="spread of {column}", roles=(Role("column"),))
    desk.recipes = {**desk.recipes, "spread": spread}
    answer = desk.ask(QUESTION, {"recipe": {"operation": "spread", "columns": {"column": "girth"}}})
    assert answer.result == {"spread": trees["girth"].max() - trees["girth"].min()}
    assert "spread: spread of {column}; columns: column (numbers)" in desk.prompts_sent()


@pytest.mark.parametrize(
    ("intent", "told"),
    [
        ({}, "exactly one"),
        (plan("hieght"), "no column 'hieght'. Did you mean 'height'"),
        (plan(parameters={"class": 1}), "cannot be the name"),
        (plan(answer={"t": "table"}), "needs its columns"),
        ({"tool": {"name": "absent", "arguments": {}}}, "No tool named"),
        ({"recipe": {"operation": "aggregate"}}, "needs metrics"),
        ({"recipe": {**MEAN, "limit": 3}}, "only groups"),
        ({"recipe": {**MEAN, "settings": {"x=1)#": 1}}}, "has no setting"),
        ({"recipe": {**MEAN, "metrics": [{"function": "sum", "column": "plot"}]}}, "has no sum"),
        ({"recipe": {**MEAN, "group_by": [{"function": "year", "of": ["girth"]}]}}, "cannot be"),
        ({"recipe": {**MEAN, "filters": [{"column": "girth", "test": ">", "value": "5"}]}}, "'5'"),
        ({"recipe": {**MEAN, "settings": {"within": "plot"}}}, "such as 0"),
        ({"recipe": {**MEAN, "settings": {"percent": "false"}}}, "such as False"),
        ({"recipe": {**MEAN, "operation": "shape"}}, "does not take metrics"),
        ({"recipe": {"operation": "outliers", "columns": {"column": "plot"}}}, "must hold numbers"),
    ],
)
def test_a_mistake_is_sent_back(desk, intent, told):
    assert desk.ask(QUESTION, intent, {"decline": "No."}).errors == ["No."]
    assert told in desk.player.requests[-1].messages[-1].content


def test_a_model_that_keeps_making_mistakes_fails_the_question(desk):
    answer = desk.ask(QUESTION, *[plan("width")] * 3)
    assert (answer.status, desk.state["failure"], desk.statuses()) == ("failed", None, [])
    assert "'width'" in answer.errors[0]


def test_a_recipe_that_gives_no_answer_does_not_limit_the_model(desk):
    anova = {"operation": "anova", "columns": {"column": "height", "factor": "tree_id"}}
    answer = desk.ask(QUESTION, {"recipe": anova}, plan("height"), FIRST, SECOND)
    assert answer.trust == "cross-checked"
    assert "The recipe anova gave no answer" in desk.prompts_sent()
    assert desk.statuses() == ["rejected", "active"]


def test_the_same_holds_when_that_recipes_tool_is_already_stored(desk):
    def taller(least):
        return {"recipe": {**MEAN, "filters": [{"column": "height", "test": ">", "value": least}]}}

    assert desk.ask("Große?", taller(5)).trust == "recipe"
    assert desk.ask("Riesen?", taller(99), {"decline": "None is."}).errors == ["None is."]
    assert desk.statuses() == ["active", "rejected"]


def test_a_row_that_a_program_returns_is_not_quoted_to_the_model(desk, trees):
    slip = "def run(df):\n    return {'g': df.loc[df['height'].idxmax()]}"
    assert desk.ask(QUESTION, plan("height"), slip, SECOND, FIRST).status == "answered"
    told = desk.player.requests[-1].messages[-1].content
    assert "is of type dict" in told
    assert str(trees.loc[trees["height"].idxmax(), "girth"]) not in told


@pytest.mark.parametrize("pick", [0, 2, 3])
def test_a_capable_model_that_does_not_confirm_a_proposal_reads_for_itself(desk, pick):
    desk.player.pick = pick
    assert desk.ask("Mean height", plan("height"), FIRST, SECOND).trust == "cross-checked"


def test_a_proposal_shows_which_column_has_which_role(desk):
    assert desk.ask("Linear regression of height on girth").trust == "recipe"
    assert '{"outcome": ["height"], "predictors": ["girth"]}' in desk.prompts_sent()


def test_a_proposal_leaves_out_a_role_that_no_column_has(desk):
    assert desk.ask("The 2 rows with the highest height").trust == "recipe"
    assert '"columns": {"order_by": ["height"]}' in desk.prompts_sent()


def test_a_proposal_that_a_small_model_does_not_confirm_is_only_checked(desk, trees):
    desk.player.pick, desk.player.capable = 0, False
    for answer in (desk.ask("Mean height"), desk.ask("Mean height")):
        assert answer.result == {"mean_height": pytest.approx(trees["height"].mean())}
        assert answer.trust == "checked"
        assert "did not confirm" in answer.warnings[0]


@pytest.mark.parametrize(
    "settings", [{"generation": "model"}, {"plugins": {"disabled": ["rules"]}}]
)
def test_everything_works_without_the_rules(tmp_path, trees, settings):
    replies = [plan("height"), FIRST, SECOND]
    llm = {"models": {"reasoning": "scripted"}, "options": {"scripted": {"replies": replies}}}
    with sandsmith.Sandsmith({"llm": llm, "ask": {"model_size": "capable"}, **settings}) as app:
        answer = app.ask("Mean height", "orchard.csv")
    assert answer.result == {"g": pytest.approx(trees["height"].mean())}


class Proposing(Reader):
    def __init__(self, reading):
        self.reading = reading

    def read(self, question, tables, recipes):
        return self.reading()


def test_a_plugins_reader_proposes_and_a_faulty_one_is_passed_over(desk):
    count = {"operation": "aggregate", "metrics": [Metric(function="count")]}
    tall = [Filter(column="height", test=">", value=100)]
    desk.readers = {
        "crashing": Proposing(lambda: 1 / 0),
        "mistaken": Proposing(lambda: Reading(**count, group_by=["width"])),
        "silent": Proposing(lambda: None),
        "sound": Proposing(lambda: Reading(**count, filters=tall)),
    }
    answer = desk.ask("Giants?")
    assert (answer.trust, answer.result) == ("recipe", {"count": 0})
    assert ["crashing" in answer.warnings[0], "'width'" in answer.warnings[1]] == [True, True]


def test_a_dirty_column_is_described_and_may_be_cleaned(desk):
    Path("log.csv").write_text("rain\n" + "".join(f"{n}\n" for n in range(40)) + "about 7\n")
    intent = plan("rain", assumptions=["'about 7' is 7."])
    first = "def run(df):\n    return {'g': df['rain'].str.split().str[-1].astype(int).sum()}"
    second = "def run(df):\n    return {'g': sum(int(text[-2:]) for text in df['rain'])}"
    answer = desk.ask("Total rain", intent, first, second, data="log.csv")
    assert answer.result == {"g": 787}
    assert answer.method.endswith("Assumed: 'about 7' is 7.")
    assert "'about 7'" in answer.warnings[0]
    assert "DIRTY" in desk.prompts_sent()
    assert "'about 7'" in desk.player.requests[1].messages[1].content


def test_an_ambiguous_column_declines_only_questions_about_it(desk):
    Path("log.csv").write_text("day,rain\n01/02/2024,1\n03/04/2024,2\n")
    answer = desk.ask("Total rain by day", plan("day", "rain"), data="log.csv")
    assert (answer.status, "--date-order" in answer.errors[0]) == ("declined", True)
    assert desk.ask("Total rain", data="log.csv").result == {"sum_rain": 3}


def test_repeated_rows_are_warned_of_where_a_column_would_identify_them(desk):
    Path("sales.csv").write_text("sale,price\n1,5\n2,5\n2,5\n3,7\n")
    assert desk.ask("Total price", data="sales.csv").warnings == [
        "The table has 1 exact repeat of other rows."
    ]


@pytest.mark.parametrize("capable", [True, False])
@pytest.mark.parametrize("share", [True, False])
def test_cell_values_can_be_kept_out_of_prompts(desk, trees, share, capable):
    desk.configure(data={"share_values": share}, ask={"max_programs": 3, "max_small_programs": 3})
    desk.player.capable = capable
    leaky = "float(df['variety'].dropna().min())"
    if capable:
        desk.ask("Entropy of bramleys?", plan("variety"), *[f"def run(df): return {leaky}"] * 6)
    else:
        ask_small(desk, "Entropy of bramleys?", "number", *[leaky] * 3)
    desk.ask("Mean height of bramleys")
    sent = desk.prompts_sent() + json.dumps([request.schema for request in desk.player.requests])
    assert ("Bramley" in sent) == share
    assert share or str(trees["girth"].max()) not in sent


def test_a_small_model_is_offered_no_recipe(desk):
    state = ask_small(desk, QUESTION, "number", *["df['height'].mean()"] * 3)
    assert state["status"] == "answered"
    assert "recipe" not in desk.prompts_sent()
