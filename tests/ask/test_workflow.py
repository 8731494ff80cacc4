"""The graph's paths, with a scripted model. These test plumbing, never accuracy."""

import asyncio
import json
import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from langgraph.checkpoint.memory import InMemorySaver

from sandsmith.core import ServiceError, Validator
from sandsmith.workflows.ask import graph
from tests.ask.intents import plan, table

QUESTION = "What is the geometric mean of height?"
PLAN = plan("height")
RIGHT = "import numpy as np\ndef run(df):\n    return {'g': np.exp(np.log(df['height']).mean())}"
SECOND = "def run(df):\n    return {'g': df['height'].pow(1 / len(df)).prod()}"
WRONG = "def run(df):\n    'The plain mean.'\n    return {'g': df['height'].mean()}"
CRASH = "def run(df):\n    return {'g': df['height'].meen()}"


def test_a_recipe_question_leaves_a_tool_and_a_record(desk, trees):
    answer = desk.ask("Average height by plot")
    assert (answer.status, answer.trust, answer.reused) == ("answered", "recipe", False)
    assert answer.usage["model_calls"] == 1
    assert answer.tool.parameters == {"column": "height", "group_by": "plot"}
    assert answer.tool.name == "mean_height_by_plot"
    assert answer.method == "Mean of height by plot, on all 120 rows."
    text = Path(answer.tool.path).read_text()
    assert "version 1" in text
    assert "Made for: 'Average height by plot'" in text
    assert re.fullmatch(r"aggregate_orchard_\d{8}T\d+_output\.json", Path(answer.output_path).name)
    record = json.loads(Path(answer.output_path).read_text())
    assert (record["question"], record["result"]) == ("Average height by plot", answer.result)
    assert record["validation"]["passed"]
    assert record["code"] in text
    assert [step["name"] for step in record["timings"] if step["note"]] == desk.steps()
    assert [t["name"] for t in json.loads(desk.registry.listing.read_text())["tools"]] == [
        answer.tool.name
    ]
    assert not [*desk.config.path("draft_dir").iterdir(), *desk.config.path("staged_dir").iterdir()]


def test_programs_are_written_apart_and_cross_checked(desk, trees):
    intent = plan(
        "height",
        answer={"g": {"type": "number", "unit": "metres"}},
        description="Geometric mean of height",
        assumptions=["Every tree counts."],
    )
    answer = desk.ask(QUESTION, intent, RIGHT, SECOND)
    assert (answer.status, answer.trust) == ("answered", "cross-checked")
    assert answer.result == {"g": pytest.approx(trees["height"].prod() ** (1 / 120))}
    assert answer.method == (
        "Geometric mean of height, from a table of 120 rows. Units: g is in metres. "
        "Assumed: Every tree counts."
    )
    first, second = [request for request in desk.player.requests if request.schema is None]
    assert QUESTION in first.messages[-1].content
    assert (first.seed, first.messages[-1]) != (second.seed, second.messages[-1])
    assert first.messages[:-1] == second.messages[:-1]
    assert "np.exp" not in desk.prompts_sent()


def test_a_new_question_takes_three_calls_once_the_model_is_known(desk):
    assert desk.ask(QUESTION, PLAN, RIGHT, SECOND).usage["model_calls"] == 4
    assert desk.ask("Geometrisches Mittel der Höhe", PLAN, RIGHT, SECOND).usage["model_calls"] == 3


def test_code_is_stored_and_run_as_it_was_written(desk, trees):
    scaled = "SCALE = 5000\nSCALE /= 1000\n\ndef run(df):\n    return {'g': len(df) * SCALE}"
    answer = desk.ask(QUESTION, plan(), scaled, "def run(df):\n    return {'g': 5 * len(df)}")
    assert answer.result == {"g": 600}
    assert scaled in Path(answer.tool.path).read_text()


def test_mechanical_fixes_cost_no_model_call(desk):
    sloppy = "import os\ndef geo(df):\n    return {'g': np.exp(np.log(df['height']).mean())}"
    assert desk.ask(QUESTION, PLAN, sloppy, SECOND).status == "answered"
    history = desk.registry.get("my_tool").report["history"]
    rules = [attempt["findings"][0]["rule"] for attempt in history]
    assert rules == ["entry-point", "undefined-name", "blocked-import"]


def test_a_crash_is_repaired(desk):
    assert desk.ask(QUESTION, PLAN, CRASH, SECOND, RIGHT).trust == "cross-checked"
    assert "Line 2: AttributeError" in desk.prompts_sent()


def test_a_disagreement_is_settled_by_a_third_program(desk, trees):
    answer = desk.ask(QUESTION, PLAN, WRONG, SECOND, RIGHT)
    assert answer.result == {"g": pytest.approx(trees["height"].prod() ** (1 / 120))}
    assert (answer.trust, answer.warnings) == (
        "cross-checked",
        ["2 of 3 programs gave this result."],
    )
    assert "plain mean" not in Path(answer.tool.path).read_text()


def test_with_no_majority_each_program_is_shown_with_its_reading(desk, trees):
    desk.configure(ask={"max_programs": 4})
    median = WRONG.replace("mean", "median")
    answer = desk.ask(QUESTION, PLAN, WRONG, RIGHT, median, SECOND)
    assert (answer.status, answer.result, answer.tool) == ("failed", None, None)
    assert "disagree" in answer.errors[0]
    assert f'Program 1 (The plain mean.) gave {{"g": {trees["height"].mean()}}}' in answer.errors
    assert "execute" not in desk.steps()
    assert desk.statuses() == ["rejected"]
    (report,) = desk.config.path("rejected_dir").glob("*.report.json")
    assert json.loads(report.read_text())["passed"] is False


@pytest.mark.parametrize(
    ("setting", "programs", "trust"),
    [
        ("off", [RIGHT], "checked"),
        ("if_possible", [RIGHT, CRASH], "checked"),
        ("if_possible", [RIGHT, WRONG], None),
        ("required", [RIGHT, CRASH], None),
        ("required", [RIGHT, f"# again\n{RIGHT}"], "checked"),
        ("required", [WRONG, WRONG.replace("The plain", "The")], "checked"),
    ],
)
def test_trust_without_a_different_program_that_agrees(desk, setting, programs, trust):
    validation = {"cross_check": setting, "max_repair_attempts": 0}
    desk.configure(validation=validation, ask={"max_programs": 2})
    assert desk.ask(QUESTION, PLAN, *programs).trust == trust


def test_with_no_cross_check_a_refused_program_is_followed_by_another(desk):
    desk.configure(validation={"cross_check": "off", "max_repair_attempts": 0})
    assert desk.ask(QUESTION, PLAN, CRASH, RIGHT).trust == "checked"


def test_a_chart_must_be_drawn_and_is_never_cross_checked(desk):
    undrawn = "def run(df):\n    return {'g': len(df)}"
    drawn = (
        "import matplotlib.pyplot as plt\n"
        "def run(df):\n    plt.scatter(df['height'], df['girth'])\n    return {'g': len(df)}"
    )
    other = drawn.replace("scatter", "plot")
    answer = desk.ask("Draw the trees", plan(chart=True), undrawn, other, drawn)
    assert (answer.trust, len(answer.artifacts)) == ("checked", 1)
    assert "No chart was left open" in desk.prompts_sent()


def test_generated_code_cannot_touch_the_host(desk, tmp_path):
    secret, target = tmp_path / "secret.csv", tmp_path / "written.csv"
    secret.write_text("height\n123456\n")
    code = f"import pandas as pd\ndef run(df):\n    df.to_csv({str(target)!r})\n    return 1"
    reader = f"import pandas as pd\ndef run(df):\n    return pd.read_csv({str(secret)!r})"
    desk.configure(validation={"max_repair_attempts": 0}, ask={"max_programs": 2})
    answer = desk.ask(QUESTION, PLAN, code, reader)
    assert answer.status == "failed"
    assert not target.exists()
    assert "secret.csv" in answer.errors[2]
    assert "123456" not in Path(answer.output_path).read_text()


def test_an_outage_spends_no_repair_and_rejects_nothing(desk):
    answer = desk.ask(QUESTION, PLAN, CRASH, RIGHT, ServiceError("The server stopped."))
    assert (answer.status, answer.errors) == ("failed", ["The server stopped."])
    assert desk.state["failure"] == "ServiceError"
    assert desk.statuses() == ["draft"]


def test_a_validator_that_crashes_stops_the_run(desk):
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


def test_the_answer_comes_from_the_bytes_that_were_profiled(desk, trees, monkeypatch):
    complete = desk.player.complete

    async def swapping(request):
        swapped = trees.assign(height=trees["girth"], girth=trees["height"])
        swapped.rename(columns={"height": "girth", "girth": "height"}).to_csv(
            "orchard.csv", index=False
        )
        return await complete(request)

    monkeypatch.setattr(desk.player, "complete", swapping)
    assert desk.ask("Mean height").result == {"mean_height": pytest.approx(trees["height"].mean())}


def test_a_run_that_resumes_elsewhere_refuses_a_changed_file(desk, trees):
    saver, thread = InMemorySaver(), {"configurable": {"thread_id": "1"}}
    given = {"user_query": "Mean height", "data_path": "orchard.csv"}
    graph.build(desk, saver).invoke(given, thread, interrupt_before=["validate"])
    trees[:60].to_csv("orchard.csv", index=False)
    assert "changed while" in graph.build(desk, saver).invoke(None, thread)["errors"][0]


@pytest.fixture
def small_samples(monkeypatch):
    monkeypatch.setattr("sandsmith.workflows.ask.table_runner.SAMPLE_ROWS", 20)
    monkeypatch.setattr("sandsmith.workflows.ask.table_runner.SAMPLE_CELLS", 100)


@pytest.mark.usefixtures("small_samples")
def test_programs_that_agree_only_on_the_sample_do_not_agree(desk):
    desk.configure(ask={"max_programs": 2})
    whole = "def run(df):\n    return {'g': df['height'].mean()}"
    assert desk.ask(QUESTION, PLAN, whole, whole.replace("']", "'][:50]")).status == "failed"


@pytest.mark.usefixtures("small_samples")
@pytest.mark.parametrize("parameters", [{"least": 400}, {"least": 399.5}])
def test_a_rare_row_is_found_in_a_large_table(desk, trees, parameters):
    intent = plan("yield_kg", "height", parameters=parameters)
    first = "def run(df, least):\n    return {'g': df['height'][df['yield_kg'] >= least].mean()}"
    answer = desk.ask(QUESTION, intent, first, first.replace("mean", "max"))
    assert (answer.trust, answer.result) == ("cross-checked", {"g": trees["height"][3]})


@pytest.mark.usefixtures("small_samples")
def test_a_sample_has_the_needed_columns_and_the_named_values(desk):
    seen = []

    class Peek(Validator):
        async def check(self, candidate, context):
            code = "def run(df, tree):\n    return {'ids': df['tree_id'].tolist(), 'of': [*df]}"
            seen.append((await context.trial.run(code, "")).value)
            return []

    desk._validators["stability"] = Peek(None)
    desk.configure(validation={"cross_check": "off"})
    code = "def run(df, tree):\n    return {'g': df['height'][df['tree_id'] != tree].max()}"
    desk.ask(QUESTION, plan("tree_id", "height", parameters={"tree": 77}), code)
    assert seen[0]["of"] == ["tree_id", "height"]
    assert 77 in seen[0]["ids"]
    assert len(seen[0]["ids"]) <= 21


def test_the_order_of_groups_counts_only_where_the_spec_says_so(desk):
    desk.configure(ask={"max_programs": 2})
    rising = "def run(df):\n    return {'t': df.groupby('plot')['height'].max().reset_index()}"
    falling = rising.replace("()}", "()[::-1]}")
    for ordered, status in ((False, "answered"), (True, "failed")):
        shape = {"t": table("plot", ordered=ordered, plot="text", height="number")}
        intent = plan("plot", "height", answer=shape)
        assert desk.ask(QUESTION, intent, rising, falling, fresh=True).status == status


def test_names_and_cells_stay_text(desk):
    name, cell = "it's {limit}\\", "x'); import os #"
    Path("odd.csv").write_text(f'"{name}",kind\n1,"{cell}"\n3,"{cell}"\n8,plain\n')
    recipe = {
        "operation": "aggregate",
        "metrics": [{"function": "mean", "column": name}],
        "filters": [{"column": "kind", "test": "==", "value": cell}],
    }
    question = f'Mean of "{name}"\nwhere kind is "{cell}"'
    answer = desk.ask(question, {"recipe": recipe}, data="odd.csv")
    assert answer.result == {f"mean_{name}": 2}
    assert desk.run(answer.tool.name, "odd.csv").result == answer.result


def test_a_template_can_be_overridden_and_an_unused_one_is_reported(desk):
    folder = desk.config.path("prompts_dir")
    folder.mkdir(parents=True)
    (folder / "ask_confirm.j2").write_text("Mine: {{ question }}")
    (folder / "intent.j2").write_text("Older: {{ question }}")
    assert "intent.j2 is no longer used" in desk.ask("Mean height").warnings[0]
    assert desk.prompts_sent() == "Mine: Mean height"
    (folder / "ask_confirm.j2").write_text("{{ nonsense }}")
    desk.configure()
    assert "ask_confirm.j2" in desk.ask("Mean girth").errors[0]


def test_ainvoke_stream_and_checkpoints(desk):
    built = graph.build(desk, InMemorySaver())
    thread = {"configurable": {"thread_id": "1"}}
    given = {"user_query": "Mean wingspan", "data_path": "orchard.csv"}
    desk.player.intents = [{"decline": "Trees have no wings."}]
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


@pytest.mark.slow
@pytest.mark.parametrize(("rows", "columns"), [(100_000, 350), (500_000, 2)])
def test_three_rows_are_found_in_a_table_of_real_size(desk, rows, columns):
    numbers = np.random.default_rng(1).integers(0, 100, (rows, columns), dtype="int8")
    table = pd.DataFrame(numbers, columns=[f"c{n}" for n in range(columns)]).assign(kind="usual")
    table.loc[[7, rows // 2, rows - 9], "kind"] = "rare"
    table.to_parquet("large.parquet")
    first = "def run(df, kind):\n    return {'g': df.loc[df['kind'] == kind, 'c1'].mean()}"
    second = "def run(df, kind):\n    return {'g': df.groupby('kind')['c1'].mean()[kind]}"
    intent = plan("kind", "c1", parameters={"kind": "rare"})
    answer = desk.ask("Wie groß sind die seltenen?", intent, first, second, data="large.parquet")
    expected = table.loc[table["kind"] == "rare", "c1"].mean()
    assert (answer.result, answer.trust) == ({"g": pytest.approx(expected)}, "cross-checked")
