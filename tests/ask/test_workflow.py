"""The graph's paths, with a scripted model. These test plumbing, never accuracy."""

import asyncio
import json
import os
import re
from pathlib import Path

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from sandsmith.core import ServiceError, Validator
from sandsmith.workflows.ask import graph

QUESTION = "What is the geometric mean of height?"
RIGHT = "import numpy as np\ndef run(df):\n    return {'g': np.exp(np.log(df['height']).mean())}"
SECOND = "def run(df):\n    return {'answer': df['height'].pow(1 / len(df)).prod()}"
WRONG = "def run(df):\n    return {'g': df['height'].mean()}"
OFF = WRONG.replace("()}", "() + 1}")  # wrong in a way that only a second program shows
CRASH = "def run(df):\n    return {'g': df['Height'].mean()}"


def prompts(desk):
    return "\n".join(m.content for request in desk.player.requests for m in request.messages)


def steps(desk):
    return [step["tool"] for step in desk.state["projected_tool_transcript"]]


def test_a_recipe_question_leaves_a_tool_and_a_record(desk, trees):
    answer = desk.ask("Average height by plot")
    assert (answer.status, answer.trust, answer.reused) == ("answered", "recipe", False)
    assert answer.usage["model_calls"] == 1
    assert answer.tool.parameters == {"column": "height", "group_by": "plot"}
    assert answer.method == "Mean of height by plot, on all 120 rows."
    text = Path(answer.tool.path).read_text()
    assert "version 1" in text
    assert "Made for: 'Average height by plot'" in text
    assert re.fullmatch(r"aggregate_orchard_\d{8}T\d+_output\.json", Path(answer.output_path).name)
    record = json.loads(Path(answer.output_path).read_text())
    assert (record["question"], record["result"]) == ("Average height by plot", answer.result)
    assert record["validation"]["passed"]
    assert record["code"] in text
    assert [step["name"] for step in record["timings"]] == steps(desk)
    assert [t["name"] for t in json.loads(desk.registry.listing.read_text())["tools"]] == [
        answer.tool.name
    ]
    assert not [*desk.config.path("draft_dir").iterdir(), *desk.config.path("staged_dir").iterdir()]


def test_model_code_is_cross_checked_and_promoted(desk, trees):
    answer = desk.ask(QUESTION, RIGHT, SECOND)
    assert (answer.status, answer.trust) == ("answered", "cross-checked")
    assert answer.result == {"g": pytest.approx(trees["height"].prod() ** (1 / 120))}
    assert (answer.tool.name, answer.tool.parameters) == ("my_tool", {"column": "height"})
    first, second = [request for request in desk.player.requests if request.schema is None]
    assert QUESTION in first.messages[-1].content
    assert "np.exp" not in "".join(message.content for message in second.messages)


def test_mechanical_fixes_cost_no_model_call(desk):
    sloppy = (
        "import os\ndef geo(df):\n    return np.exp(np.log(df['height']).mean())\nprint(geo(df))"
    )
    answer = desk.ask(QUESTION, sloppy, SECOND)
    assert (answer.status, answer.usage["model_calls"]) == ("answered", 3)
    history = desk.registry.get("my_tool").report["history"]
    assert [a["findings"][0]["rule"] for a in history] == [
        "entry-point",
        "undefined-name",
        "blocked-import",
    ]


def test_a_crash_and_then_a_disagreement_are_repaired(desk):
    answer = desk.ask(QUESTION, CRASH, OFF, SECOND, RIGHT)
    assert (answer.trust, steps(desk).count("repair")) == ("cross-checked", 2)
    assert "Line 2: KeyError: 'Height'" in prompts(desk)
    assert "independent calculation gives another answer" in prompts(desk)


@pytest.mark.parametrize(
    ("replies", "reason"),
    [
        ([CRASH, f"# again\n{CRASH}"], "same code again"),
        ([CRASH, CRASH.replace("mean", "sum")], "same error came back"),
        ([CRASH.replace("Height", name) for name in "abcd"], "no repair attempts are left"),
        ([OFF, SECOND, OFF.replace("mean", "median")], "same error came back"),
        ([RIGHT, CRASH, CRASH], "no second program"),
    ],
)
def test_code_that_fails_is_rejected_and_never_executed(desk, replies, reason):
    answer = desk.ask(QUESTION, *replies)
    assert (answer.status, answer.result, answer.tool) == ("failed", None, None)
    assert reason in answer.errors[0]
    assert not desk.player.replies
    assert "execute" not in steps(desk)
    assert desk.statuses() == ["rejected"]
    (report,) = desk.config.path("rejected_dir").glob("*.report.json")
    assert json.loads(report.read_text())["passed"] is False


@pytest.mark.parametrize(
    ("setting", "more"), [("off", []), ("if_possible", [CRASH, CRASH]), ("required", [RIGHT])]
)
def test_trust_is_only_checked_without_an_independent_program(desk, setting, more):
    desk.configure(validation={"cross_check": setting})
    assert desk.ask(QUESTION, RIGHT, *more).trust == "checked"


def test_generation_model_uses_the_recipe_only_as_a_witness(desk, trees):
    desk.configure(generation="model")
    answer = desk.ask("Median height", WRONG, WRONG.replace("mean", "median"))
    assert (answer.trust, answer.result) == ("cross-checked", {"g": trees["height"].median()})
    assert desk.registry.get(answer.tool.name).origin == "model:player"


def test_the_model_may_refuse_a_recipe(desk):
    desk.player.choices = [{"operation": "other"}]
    answer = desk.ask("Mean height", WRONG, "def run(df):\n    return df['height'].sum() / len(df)")
    assert answer.trust == "cross-checked"


def test_keys_that_the_question_names_are_required(desk):
    question = f"{QUESTION} Answer with the key geo_mean."
    named = RIGHT.replace("'g'", "'geo_mean'")
    answer = desk.ask(question, RIGHT, named, SECOND.replace("answer", "geo_mean"))
    assert list(answer.result) == ["geo_mean"]


def test_generated_code_cannot_touch_the_host(desk, tmp_path):
    secret, target = tmp_path / "secret.csv", tmp_path / "written.csv"
    secret.write_text("height\n123456\n")
    code = f"import pandas as pd\ndef run(df):\n    df.to_csv({str(target)!r})\n    return 1"
    reader = f"import pandas as pd\ndef run(df):\n    return pd.read_csv({str(secret)!r})"
    desk.configure(validation={"max_repair_attempts": 1})
    answer = desk.ask(QUESTION, code, reader)
    assert answer.status == "failed"
    assert not target.exists()
    assert "secret.csv" in answer.errors[0]
    assert "123456" not in Path(answer.output_path).read_text()


def test_an_outage_spends_no_repair_and_rejects_nothing(desk):
    answer = desk.ask(QUESTION, CRASH, ServiceError("The server stopped."))
    assert (answer.status, answer.errors) == ("failed", ["The server stopped."])
    assert desk.state["failure"] == "ServiceError"
    assert desk.statuses() == ["draft"]


def test_a_validator_that_crashes_fails_the_candidate(desk):
    class Broken(Validator):
        async def check(self, candidate, context):
            raise RuntimeError("oops")

    desk._validators["output"] = Broken(None)
    answer = desk.ask("Mean height")
    assert answer.status == "failed"
    assert "'output' crashed with RuntimeError" in answer.errors[0]


def test_the_policy_binds_recipes_and_stored_tools(desk):
    assert desk.ask("Correlation of height and girth").status == "answered"
    desk.configure(policy={"blocked_imports": ["scipy"]})
    answer = desk.ask("Correlation of height and girth")
    assert answer.status == "failed"
    assert "does not allow importing scipy" in answer.errors[0]
    assert desk.statuses() == ["active"]


@pytest.mark.parametrize(
    ("question", "told"),
    [
        ("Mean hieght by plot", "'hieght'. The nearest columns are 'height'"),
        ("Mean height by country", "'country'"),
        ("How many trees are in the west?", "'west'"),
        ("How many Brambley trees are there?", "has the value 'Bramley'"),
        ("Write me a poem, and then sing it loudly", "names nothing in the table"),
    ],
)
def test_what_the_table_lacks_is_declined(desk, question, told):
    answer = desk.ask(question)
    assert answer.status == "declined"
    assert told in answer.errors[0]
    assert desk.statuses() == []


@pytest.mark.parametrize(
    ("said", "status"),
    [
        (["girth", "girth", "none", "family_name"], "answered"),
        (["girth", "girth", "none", "none"], "declined"),
        (["girth", "height"], "declined"),
        (["girth", "girth", "height"], "declined"),
    ],
)
def test_a_models_synonym_counts_only_if_it_can_also_say_none(desk, said, status):
    desk.player.choices = [{"meaning": meaning} for meaning in said]
    answer = desk.ask("Mean circumference")
    assert answer.status == status
    assert (status == "answered") == any("'circumference'" in w for w in answer.warnings)


def test_a_tie_that_the_model_cannot_settle_is_declined(desk):
    Path("birds.csv").write_text("wing_span,wing_area\n1,2\n3,4\n")
    answer = desk.ask("Mean wing", data="birds.csv")
    assert answer.status == "declined"
    assert "wing_span" in answer.errors[0]
    assert "wing_area" in answer.errors[0]


def test_an_ambiguous_column_declines_only_questions_about_it(desk):
    Path("log.csv").write_text("day,rain\n01/02/2024,1\n03/04/2024,2\n")
    assert "--date-order" in desk.ask("Total rain by day", data="log.csv").errors[0]
    assert desk.ask("Total rain", data="log.csv").result == {"sum_rain": 3}


@pytest.mark.parametrize("share", [True, False])
def test_cell_values_can_be_kept_out_of_prompts(desk, share):
    desk.configure(data={"share_values": share})
    leaky = "def run(df):\n    return {'g': float(df['variety'].dropna().min())}"
    desk.ask("What is the entropy of variety?", leaky, leaky)
    desk.ask("Mean height of bramleys")
    desk.ask("Mean circumference")
    schemas = json.dumps([request.schema for request in desk.player.requests])
    assert ("Bramley" in prompts(desk) + schemas) == share
    assert "120" not in prompts(desk)


def test_names_and_cells_stay_text(desk):
    name, cell = "it's {limit}\\", "x'); import os #"
    Path("odd.csv").write_text(f'"{name}",kind\n1,"{cell}"\n3,"{cell}"\n8,plain\n')
    answer = desk.ask(f'Mean of "{name}"\nwhere kind is "{cell}"', data="odd.csv")
    assert answer.result == {f"mean_{name}": 2}
    assert desk.run(answer.tool.name, "odd.csv").result == answer.result


def test_a_template_can_be_overridden(desk):
    folder = desk.config.path("prompts_dir")
    folder.mkdir(parents=True)
    (folder / "intent.j2").write_text("Mine: {{ question }}")
    desk.ask("Mean height")
    assert prompts(desk) == "Mine: Mean height"
    (folder / "intent.j2").write_text("{{ nonsense }}")
    desk.configure()
    assert "intent.j2" in desk.ask("Mean girth").errors[0]


def test_ainvoke_stream_and_checkpoints(desk):
    built = graph.build(desk, InMemorySaver())
    thread = {"configurable": {"thread_id": "1"}}
    given = {"user_query": "Mean wingspan", "data_path": "orchard.csv"}
    assert asyncio.run(built.ainvoke(given, thread))["projected_errors"]
    updates = list(built.stream({**given, "user_query": "Mean height"}, thread))
    assert [name for update in updates for name in update][-3:] == ["execute", "promote", "project"]
    state = built.get_state(thread).values
    assert (state["status"], state["errors"], len(state["messages"])) == ("answered", [], 2)
    json.dumps([update.get("execute") for update in updates])


@pytest.mark.parametrize(
    "given", [{"user_query": " "}, {"data_path": "absent.csv"}, {"data_path": os.curdir}]
)
def test_bad_input_still_ends_in_the_projection(desk, given):
    state = desk.graph.invoke({"user_query": "Mean height", "data_path": "orchard.csv", **given})
    assert (state["status"], state["failure"]) == ("failed", "InputError")
    assert state["projected_errors"] == state["errors"] != []
