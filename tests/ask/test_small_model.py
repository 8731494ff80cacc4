"""What a small model is shown, and which of its expressions get a vote. The model is scripted."""

from pathlib import Path

import pytest
from langchain_core.runnables import RunnableLambda

from sandsmith.tables.search import likeliest_names
from tests.ask.intents import ask_small

QUESTION = "Wie hoch sind die Bäume im Schnitt?"


@pytest.fixture(autouse=True)
def _no_readers(desk):
    desk.configure(generation="model")


def test_a_small_model_writes_expressions_and_needs_more_votes(desk, trees):
    mean, other = "df['height'].mean()", "df['height'].sum() / len(df)"
    state = ask_small(desk, QUESTION, "number", mean, "df['plot'].max()", mean, other)
    assert not desk.player.replies
    assert state["result"] == {"answer": pytest.approx(trees["height"].mean())}
    assert state["method"].startswith(f'The answer to "{QUESTION}", computed as {mean}')
    assert (state["trust"], "The model is small" in state["warnings"][0]) == ("checked", True)
    assert "calculation" not in desk.prompts_sent()  # as the prompt for a full spec has


def test_a_column_that_a_small_model_keeps_looking_for_declines_the_question(desk):
    state = ask_small(desk, "Mean width", "number", *["df['width'].mean()"] * 3)
    assert (state["status"], "'width'" in state["errors"][0]) == ("declined", True)


def test_a_try_that_found_a_column_missing_counts_against_a_substitute(desk):
    tries = ["df['height'].mean()", "df['width'].mean()"] * 5
    assert ask_small(desk, "Mittlere Breite?", "number", *tries)["status"] == "failed"


def test_a_lone_substitute_is_not_accepted_as_the_best_that_was_possible(desk):
    desk.configure(validation={"cross_check": "if_possible"})
    tries = ["df['height'].mean()", *["df['width'].mean()"] * 4]
    assert ask_small(desk, "Mittlere Breite?", "number", *tries)["status"] == "declined"


@pytest.mark.parametrize(
    ("question", "kind", "doubtful", "sound"),
    [
        ("How many are over 4,5 m?", "number", "len(df)", "(df['height'] > 4.5).sum()"),
        ("The widest girth?", "number", "df['height'].max()", "df['girth'].max()"),
        ("How many on the ridge?", "number", "len(df)", "(df['plot'] == 'ridge').sum()"),
        ("How many up top?", "number", "sum(df['plot'] == 'hill')", "sum(df['plot'] == 'ridge')"),
        ("Count on Ridge", "number", "sum(df['plot'] == 'Ridge')", "sum(df['plot'] == 'ridge')"),
        ("Tallest?", "number", "df.loc[df.height > 0, 'height'].iloc[0]", "df['height'].max()"),
        ("Tallest two?", "list", "df.height.head(2).tolist()", "df.height.nlargest(2).tolist()"),
        ("Tall ones?", "list", "df.height[df.height > 99].tolist()", "[df['height'].max()]"),
    ],
)
def test_three_expressions_that_agree_on_a_doubtful_calculation_are_outvoted(
    desk, question, kind, doubtful, sound
):
    state = ask_small(desk, question, kind, *[doubtful] * 3, *[sound] * 4)
    assert not desk.player.replies
    assert "4 of 7 programs gave this result." in state["warnings"]


def test_a_doubtful_calculation_that_nearly_every_try_gives_is_the_answer_with_its_doubt(desk):
    state = ask_small(desk, "Tallest of the 120?", "number", *["df['height'].max()"] * 9)
    assert not desk.player.replies
    assert "The question has the number 120, and the code does not." in state["warnings"]


def test_two_stray_results_are_outvoted_by_four(desk):
    strays = ["df['height'].min()", "df['height'].max()"]
    state = ask_small(desk, QUESTION, "number", *strays, *["df['height'].mean()"] * 4)
    assert "4 of 6 programs gave this result." in state["warnings"]


def test_tries_that_fail_count_against_those_that_agree(desk):
    tries = ["df['height'].nope", "df['height'].mean()"] * 5
    assert ask_small(desk, QUESTION, "number", *tries)["status"] == "failed"


def test_every_try_can_be_made_inside_a_langchain_tool(desk):
    tries = ["df['height'].nope"] * 4 + ["df['height'].mean()"] * 6
    tool = RunnableLambda(lambda question: ask_small(desk, question, "number", *tries))
    assert tool.invoke(QUESTION)["status"] == "answered"


def test_a_lookalike_of_the_cell_that_is_named_need_not_be_used(desk):
    rows = "".join(f"ORD-2024-00{n},{n % 7}\n" for n in range(100, 130))
    Path("tips.csv").write_text(f"order,tip\n{rows}")
    tries = ["df.loc[df['order'] == 'ORD-2024-00113', 'tip'].sum()"] * 3
    state = ask_small(desk, "The tip of ORD-2024-00113?", "number", *tries, data="tips.csv")
    assert state["result"] == {"answer": 1}
    assert desk.prompts_sent().count("ORD-2024-00") == 4 + 3  # in the question, and in one hint


@pytest.mark.parametrize(
    ("question", "expression"),
    [
        ("How tall is number 3 by size?", "sorted(df['height'])[2]"),
        ("高さが\N{FULLWIDTH DIGIT FIVE}より大きい木は何本", "(df['height'] > 5).sum()"),
        ("Wie viele nach dem 15.03.2020?", "(df['planted'] > '2020-03-15').sum()"),
        ("How tall are the lowest 25% at most?", "df['height'].quantile(0.25)"),
        ("How many are under 1,000 cm?", "(df['height'] * 100 < 1e3).sum()"),
        ("How many trees are on a moor?", "(df['plot'] == 'moor').sum()"),
    ],
)
def test_a_question_is_not_held_to_one_spelling_of_its_numbers(desk, question, expression):
    assert ask_small(desk, question, "number", *[expression] * 3)["status"] == "answered"


def test_a_yes_or_no_needs_votes_that_test_the_same_thing(desk):
    guesses = [f"df.{name}.hasnans" for name in ("height", "girth", "pruned", "branches")]
    same = ["df['height'].isna().sum() > 0", "df['height'].isna().any()"]
    state = ask_small(desk, "Any unmeasured?", "yes or no", *guesses, *same)
    assert not desk.player.replies
    assert state["result"] == {"answer": False}
    assert "height" in state["method"]


def test_so_does_a_count_of_zero(desk):
    guesses = [f"(df.{name} < 0).sum()" for name in ("height", "girth", "branches")]
    state = ask_small(desk, "How many are sunken?", "number", *guesses, *guesses[:1] * 2)
    assert not desk.player.replies
    assert state["result"] == {"answer": 0}


def test_only_every_other_try_is_given_a_column_that_is_named_in_part(desk):
    ask_small(desk, "Best yield?", "number", *["df['yield_kg'].max()"] * 3)
    asked = {request.seed: request.messages[-1].content for request in desk.player.requests[-3:]}
    assert [asked[seed].endswith("Use df['yield_kg'].") for seed in range(3)] == [True, False, True]


@pytest.fixture
def log():
    Path("log.csv").write_text("rain\n" + "".join(f"{n}\n" for n in range(40)) + "about 7\n")
    return "log.csv"


@pytest.mark.parametrize(
    "expression",
    [
        "df['rain'].max()",
        "df['rain'].mean()",
        "df['rain'].sum()",
        "df['rain'].sort_values().iloc[-2]",
        "(df['rain'] == 7).sum()",
        "(df['rain'] != 0).sum()",
        "df['rain'].isin([3, 4]).sum()",
        "df['rain'].str.replace('about ', '').max()",
        "df['rain'].count() + len(df.rain.max())",
    ],
)
def test_a_small_model_may_not_take_a_dirty_column_for_numbers(desk, log, expression):
    state = ask_small(desk, "Wettest?", "name", *[expression] * 3, data=log)
    assert (state["status"], "--missing" in state["errors"][0]) == ("declined", True)


def test_it_may_count_the_cells_of_one_with_a_warning(desk, log):
    state = ask_small(desk, "Distinct readings?", "number", *["df['rain'].nunique()"] * 3, data=log)
    assert state["result"] == {"answer": 41}
    assert "about 7" in " ".join(state["warnings"])


def test_it_is_shown_only_examples_of_the_kind_of_answer_that_is_wanted(desk):
    ask_small(desk, "Any gaps in girth?", "yes or no", *["df['girth'].hasnans"] * 3)
    *examples, asked = desk.player.requests[-1].messages
    assert asked.content.endswith("Any gaps in girth?\nUse df['girth'].")
    assert "tolist" not in " ".join(message.content for message in examples)


@pytest.mark.parametrize(
    ("question", "expected"),
    [
        ("Highest salary?", ["YearlySalary"]),
        ("What is the rent per room of flats?", ["rent per room"]),
        ("What are the ages of those that are here?", ["age"]),
        ("Which order was late?", []),
        ("Which order id was late?", ["order_id"]),
        ("What is the typical price?", []),
        ("What is the mean height?", ["height_cm"]),
        ("Which country is it?", ["country"]),
        ("What is the typical sale price?", ["sale_price"]),
    ],
)
def test_the_columns_that_a_question_points_to(question, expected):
    names = ["YearlySalary", "rent", "rent per room", "age", "fare", "order_id"]
    names += ["sale_price", "list_price", "height_cm", "weight", "count", "country"]
    assert likeliest_names(names, question, only_in_full=["order_id"]) == expected
