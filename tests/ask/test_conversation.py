"""Follow-ups, the user's notes, and what is warned of. The replies are model-written."""

import json
from pathlib import Path

import pandas as pd
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from typer.testing import CliRunner

import sandsmith
from sandsmith.cli import build
from sandsmith.workflows.ask import graph
from sandsmith.workflows.ask.model_size import ANSWERS
from tests.ask.intents import plan

MEAN = {"operation": "aggregate", "metrics": [{"function": "mean", "column": "height"}]}
NORTH = {"recipe": MEAN | {"filters": [{"column": "plot", "test": "==", "value": "north"}]}}
CONFIRMED = {"operation": "aggregate", "metrics": ["mean of height"]}
WHOLE = {"question": "Mean height in the north plot"}
FRAGMENT = "and only in the north?"


@pytest.fixture
def north(trees):
    return {"mean_height": pytest.approx(trees["height"][trees["plot"] == "north"].mean())}


def cli(*arguments, replies=(), lines=None):
    Path("replies.json").write_text(json.dumps(replies))
    command = [*arguments, "--model", "scripted:replies.json", "--json"]
    return CliRunner().invoke(build(), command, input=lines, catch_exceptions=False)


def test_a_thread_reads_a_question_with_the_last_one_on_the_same_data(desk, trees, north):
    asking, thread = graph.build(desk, InMemorySaver()), {"configurable": {"thread_id": "1"}}
    asking.invoke({"user_query": "Mean height", "data_path": "orchard.csv"}, thread)
    desk.player.intents[:] = [WHOLE, NORTH]
    state = asking.invoke({"user_query": FRAGMENT}, thread)
    assert (state["result"], state["question"]) == (north, WHOLE["question"])
    assert "Mean of height, on all 120 rows" in desk.player.requests[-1].messages[-1].content

    again = asking.invoke({"user_query": "Mean height"}, thread)
    assert (again["reused"], again["usage"]["model_calls"]) == (True, 0)
    again = asking.invoke({"user_query": FRAGMENT}, thread)
    assert (again["result"], again["usage"]["model_calls"]) == (north, 0)

    trees.to_csv("other.csv", index=False)
    desk.player.intents[:] = [{"decline": "Nothing came before."}]
    elsewhere = asking.invoke({"user_query": FRAGMENT, "data_path": "other.csv"}, thread)
    assert elsewhere["status"] == "declined"


def test_after_takes_an_answer(trees, north):
    replies = [CONFIRMED, WHOLE, ANSWERS, NORTH]
    llm = {"models": {"reasoning": "scripted"}, "options": {"scripted": {"replies": replies}}}
    with sandsmith.Sandsmith({"llm": llm}) as app:
        first = app.ask("Mean height", trees)
        assert app.ask(FRAGMENT, trees, after=first).result == north
        with pytest.raises(sandsmith.SandsmithError, match="must be an Answer"):
            app.ask(FRAGMENT, trees, after="Mean height")


def test_continue_remembers_the_question_and_its_data(north):
    nothing = cli("ask", FRAGMENT, "--continue")
    assert (nothing.exit_code, "no earlier question" in nothing.stderr) == (2, True)
    cli("ask", "Mean height", "orchard.csv", replies=[CONFIRMED])
    done = cli("ask", FRAGMENT, "--continue", replies=[WHOLE, ANSWERS, NORTH])
    assert json.loads(done.stdout)["result"] == north


def test_chat_goes_on_after_a_mistake(north):
    lines = f"/save a.csv\nMean height\n\n/save orchard.csv\n{FRAGMENT}\n/save a.csv\n/quit\nmore\n"
    done = cli("chat", "orchard.csv", replies=[CONFIRMED, WHOLE, ANSWERS, NORTH], lines=lines)
    _, second = map(json.loads, done.stdout.splitlines())
    assert (done.exit_code, second["result"]) == (0, north)
    assert "no answer to save yet" in done.stderr
    assert "holds the data" in done.stderr
    assert pd.read_csv("a.csv").to_dict("records") == [north]


def test_a_method_that_may_quote_cells_is_kept_back(desk):
    desk.configure(data={"share_values": False})
    asking, thread = graph.build(desk, InMemorySaver()), {"configurable": {"thread_id": "1"}}
    desk.player.intents[:] = [NORTH, WHOLE, {"decline": "No."}]
    asking.invoke({"user_query": "Stature up top", "data_path": "orchard.csv"}, thread)
    asking.invoke({"user_query": "and again?"}, thread)
    assert "'north'" not in desk.prompts_sent()


def test_notes_are_followed_named_and_part_of_a_tool(desk, north):
    desk.configure(ask={"notes": "Yield is in kg."})
    notes = "Height means that of the north plot.\n\n"
    answer = desk.ask("Mean height", NORTH | {"notes": [3]}, NORTH | {"notes": [2]}, notes=notes)
    assert (answer.result, answer.notes_used) == (north, [notes.strip()])
    assert answer.method.endswith("Notes used: Height means that of the north plot.")
    assert "1. Yield is in kg.\n2. Height means" in desk.prompts_sent()
    again = desk.ask("Mean height", notes=notes)
    assert (again.reused, again.notes_used) == (True, answer.notes_used)
    assert desk.run(answer.tool.name).notes_used == answer.notes_used
    other = desk.ask("Mean height", NORTH | {"notes": [2]}, notes="North only.")
    assert not other.reused


def test_a_program_made_under_other_notes_is_not_offered(desk):
    programs = [f"def run(df):\n    return {{'g': {f}(df['height'])}}" for f in ("max", "min")]
    codes = programs[0], programs[0].replace("max(", "-min(-")
    desk.ask("The extreme", plan("height") | {"notes": [1]}, *codes, notes="Extreme is highest.")
    assert "Defined: Extreme is highest." in desk.prompts_sent()
    assert desk.ask("The extreme", {"decline": "No."}, notes="It is lowest.").status == "declined"
    assert "Stored tools" not in desk.prompts_sent()


def test_dirt_is_warned_of_once_and_an_assumption_is_not(desk):
    Path("sales.csv").write_text("land,mood,sum\nGermany,ok,1\ngermany,OK,2\nDE,ok,4\nPeru,ok,8\n")
    spellings = {"column": "land", "test": "in", "value": ["Germany", "germany", "DE"]}
    intent = {
        "assumptions": ["Takings means sum"],
        "dirt": [{"column": "land", "note": "Germany is also written germany and DE."}],
        "recipe": {
            "operation": "aggregate",
            "metrics": [{"function": "sum", "column": "sum"}],
            "filters": [spellings],
        },
    }
    for replies in ([intent], []):
        answer = desk.ask("German takings", *replies, data="sales.csv")
        assert answer.warnings == ["Column 'land': Germany is also written germany and DE."]
        assert "Takings means sum" in answer.method
