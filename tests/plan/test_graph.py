"""The plan graph, with a scripted model and real sandboxes."""

import asyncio
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import nbformat
import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.graph import StateGraph
from langgraph.types import Command

from sandsmith import Sandsmith
from sandsmith.core.errors import ConfigError, InputError, SandsmithError, UnsupportedError
from sandsmith.core.events import StepStarted, listening
from sandsmith.workflows.plan import graph as plan
from sandsmith.workflows.plan.job import Job
from sandsmith.workflows.plan.reporting import _deliver
from tests.workflow_support import Objecting, prompts

THREAD = {"configurable": {"thread_id": "one"}}
TASK = {"task": "Do the job.", "output_dir": "out"}


def steps(*descriptions):
    return {"steps": descriptions}


def fates(end):
    return [(step["description"], step["status"], step["attempts"]) for step in end["steps"]]


@pytest.fixture(autouse=True)
def _nothing_is_left_open(rig):
    yield
    assert rig.open == 0


@pytest.fixture
def plain(rig, monkeypatch):
    """The sandboxes have no snapshots."""
    monkeypatch.setattr(rig, "features", frozenset())


def test_the_planner_is_told_the_tables_of_a_file_that_is_not_text(rig):
    with closing(sqlite3.connect("lakes.db")) as database:
        database.execute("create table lakes (name, depth)")
    Path("photo.bin").write_bytes(bytes(range(256)))
    graph = rig.graph(plan, [steps("Count."), "print(0)", "None."])
    with prompts() as sent:
        graph.invoke({**TASK, "files": ["lakes.db", "photo.bin"]})
    assert sent[0].count("It has the table") == 1
    assert "'lakes', with ['name', 'depth']" in sent[0]


def test_a_number_of_the_task_is_supported_only_if_the_code_used_it(rig):
    replies = [steps("Add."), "print(sum(range(90)[-5:]) + 7)", "The top five of 90 and 7 are 500."]
    task = {**TASK, "task": "Do the top five of 90 come to 500?"}
    assert rig.graph(plan, replies).invoke(task)["unsupported_numbers"] == ["7", "500"]


def test_steps_share_an_interpreter_and_see_bounded_history(rig):
    Path("in.csv").write_text("a,b\n20,22\n")
    first = "stats = open('in.csv').read().split()[1]\nprint('x ' * 10**5, 'the end')"
    second = "total = math.fsum(map(int, stats.split(',')))\nprint(total)"
    graph = rig.graph(plan, [steps("Read.", "Add."), first, second, "It is 42, up 17%."])
    with prompts() as sent:
        end = asyncio.run(graph.ainvoke({**TASK, "files": ["in.csv"]}))
    for seen in ("Do the job.", "a,b", "2. Add.", first, "the end", "stats (str)"):
        assert seen in sent[2]
    assert max(map(len, sent)) < 8000
    assert fates(end) == [("Read.", "done", 1), ("Add.", "done", 1)]
    assert (end["status"], end["unsupported_numbers"], end["artifacts"]) == ("done", ["17%"], [])


def test_three_attempts_then_one_new_plan_then_an_honest_report(rig):
    replies = [steps("A", "B", "C"), "open('a.txt', 'w').write('kept')", *["1 / 0"] * 3]
    replies += [steps("D", "E"), "import subprocess\nsubprocess.PIPE", "", "unknown"]
    with prompts() as sent:
        end = rig.graph(plan, replies).invoke(TASK)
    assert "1 / 0" in sent[3]
    assert "Traceback" in sent[3]
    assert all(seen in sent[5] for seen in ("Done: A", "ZeroDivisionError", "Not started: C"))
    assert "does not allow importing subprocess" in sent[7]
    expected = [("A", "done", 1), ("B", "failed", 3), ("D", "failed", 3), ("E", "pending", 0)]
    assert (fates(end), end["status"], end["summary"]) == (expected, "failed", None)
    assert Path("out/a.txt").read_text() == "kept"
    nbformat.validate(nbformat.read(end["notebook"], 4))


def test_a_new_plan_can_finish_and_a_failed_attempt_supports_no_number(rig):
    replies = [steps("A"), "print(99); 1 / 0", steps("B"), "6 * 7", "42, or 99."]
    end = rig.graph(plan, replies, plan={"attempts": 1}).invoke(TASK)
    assert (end["status"], end["unsupported_numbers"]) == ("done", ["99"])


def test_no_usable_plan_is_a_failure(rig):
    end = rig.graph(plan, ["Sure!", steps()]).invoke(TASK)
    assert (end["status"], "no usable plan" in end["errors"][0]) == ("failed", True)


def test_a_lost_interpreter_is_restored(rig):
    first = "import os\nos.mkdir('once')\nx = 41"
    replies = [steps("A", "B"), first, "os._exit(3)", "print(x + 1)", "42"]
    assert rig.graph(plan, replies).invoke(TASK)["steps"][1]["output"] == "42"


@pytest.mark.slow
def test_a_step_that_takes_too_long_is_told_so(rig):
    replies = [steps("A"), "import time\ntime.sleep(30)", "1", "1"]
    with prompts() as sent:
        rig.graph(plan, replies, sandbox={"timeout_seconds": 1}).invoke(TASK)
    assert "sandbox.timeout_seconds" in sent[2]


def test_files_are_copied_out_without_overwriting(rig):
    Path("out").mkdir()
    Path("out/a.txt").write_text("mine")
    Path("same.txt").write_text("same")
    Path("changed.txt").write_text("old")
    code = """
        import os, pathlib
        os.mkdir('sub'); os.symlink('a.txt', 'link')
        for name in ('a.txt', 'sub/b é.txt', 'changed.txt', '.hidden', 'sandsmith.yaml'):
            pathlib.Path(name).write_text('new')
        os.chdir('sub')
        class Picture:
            def _repr_png_(self): return b'picture'
        display(Picture())
    """
    graph = rig.graph(plan, [steps("<img src=x> ![a](b)"), code, "Done."])
    end = graph.invoke({**TASK, "files": ["same.txt", "changed.txt"]})
    made = {str(Path(file).relative_to(Path("out").absolute())) for file in end["artifacts"]}
    assert made == {"a-2.txt", "sub/b é.txt", "changed.txt", "step-1-figure-1.png"}
    assert (Path("out/a.txt").read_text(), Path("changed.txt").read_text()) == ("mine", "old")
    book = nbformat.read(end["notebook"], 4)
    nbformat.validate(book)
    assert book.cells[1].source.endswith(r"&lt;img src=x> !\[a\](b)")
    assert "image/png" in book.cells[2].outputs[0].data


def test_a_notebook_holds_no_live_markup_from_a_model_or_a_step(rig):
    page = "class Page:\n    def _repr_html_(self): return '<img' + ' src=x>'\ndisplay(Page())"
    replies = [steps("A"), "import os\nos._exit(0)  # <script>", page, "See http://localhost/a."]
    book = nbformat.read(rig.graph(plan, replies).invoke(TASK)["notebook"], 4)
    nbformat.validate(book)
    ended, shown, summary = book.cells[2:]
    assert ended.metadata == {"raw_mimetype": "text/plain"}
    assert list(shown.outputs[0].data) == ["text/plain"]
    assert "http://" not in summary.source


def test_a_pip_line_inside_a_string_is_only_text(rig):
    code = '```python\nprint("""Run:\npip install tiny\n""")\n```'
    end = rig.graph(plan, [steps("A"), code, "Done."]).invoke(TASK)
    assert end["steps"][0]["output"] == "Run:\npip install tiny"


@pytest.mark.parametrize("name", ["../x", "{}/x", "link/x", "a\nb", ""])
def test_no_name_from_a_sandbox_leads_out_of_the_folder(tmp_path, name):
    Path("out").mkdir()
    Path("out/link").symlink_to(tmp_path)
    job = Job(request={}, folder=str(tmp_path / "out"))
    _deliver(job, name.format(tmp_path), b"")
    assert (job.made, Path("x").exists()) == ([], False)


def test_the_users_own_policy_stands(rig):
    for policy in ({"blocked_imports": ["sqlite3"]}, {"allowed_libraries": ["json"]}):
        replies = [steps("A"), "import sqlite3\nsqlite3.version"]
        graph = rig.graph(plan, replies, policy=policy, plan={"attempts": 1, "replans": 0})
        assert "importing sqlite3" in graph.invoke(TASK)["steps"][0]["error"]


def test_a_secret_reaches_no_prompt_checkpoint_or_notebook(rig):
    saver, secret = InMemorySaver(), "s3cret-value"
    attempts = ["import os\nint(os.environ['TOKEN'])", "import os\nos.environ['TOKEN']"]
    replies = [steps("A"), *attempts, "Done."]
    with prompts() as sent:
        end = rig.graph(plan, replies, saver, sandbox={"env": {"TOKEN": secret}}).invoke(
            TASK, THREAD
        )
    assert end["steps"][0]["output"] == "'$TOKEN'"
    assert secret not in repr([sent, list(saver.list(THREAD)), Path(end["notebook"]).read_text()])


@pytest.mark.slow
def test_pip_installs_into_the_sandbox_only_with_the_network(rig):
    with zipfile.ZipFile("tiny_thing-1-py3-none-any.whl", "w") as wheel:
        info = "tiny_thing-1.dist-info"
        wheel.writestr("tiny.py", "ANSWER = 42")
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: tiny-thing\nVersion: 1")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr(f"{info}/RECORD", "tiny.py,,")
    code = "```python\n%pip install tiny-thing\nimport tiny\nprint(tiny.ANSWER)\n```"
    settings = {
        "sandbox": {"env": {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "."}},
        "plan": {"attempts": 2, "replans": 0},
    }
    given = {**TASK, "files": [wheel.filename]}
    end = rig.graph(plan, [steps("A"), code, code], **settings).invoke(given)
    assert "no network" in end["steps"][0]["error"]
    flagged = code.replace("install", "install --target=x")
    graph = rig.graph(plan, [steps("A"), flagged, code, "42"], **settings)
    end = graph.invoke({**given, "network": "all"})
    assert (end["steps"][0]["output"], end["steps"][0]["attempts"]) == ("42", 2)
    assert end["artifacts"] == []


def test_the_sandbox_goes_however_the_call_ends(rig):
    def graph():
        return rig.graph(plan, [steps("A", "B"), "1"])

    with pytest.raises(ConfigError, match="run out"):
        graph().invoke(TASK)
    assert rig.open == 0
    with pytest.raises(GraphRecursionError):
        asyncio.run(graph().ainvoke(TASK, {"recursion_limit": 3}))
    assert rig.open == 0
    stream = graph().with_config(tags=["copied"]).stream(TASK)
    next(stream)
    assert rig.open == 1
    stream.close()
    assert rig.open == 0
    parent = StateGraph(plan.PlanState).add_node("child", graph()).set_entry_point("child")
    with pytest.raises(ConfigError, match="run out"):
        parent.compile().invoke(TASK)


def test_cancelling_destroys_the_sandbox(rig):
    async def cancelled():
        graph = rig.graph(plan, [steps("A"), "import time\ntime.sleep(30)"])
        running, loop = asyncio.Event(), asyncio.get_running_loop()

        def hear(event):
            if event == StepStarted("execute"):
                loop.call_soon_threadsafe(running.set)

        with listening(hear):
            task = asyncio.create_task(graph.ainvoke(TASK))
        await running.wait()
        assert rig.open == 1
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(cancelled())


def stopped_before_step_two(rig, *first, **given):
    saver = InMemorySaver()
    with pytest.raises(ConfigError, match="run out"):
        rig.graph(plan, [steps("A", "B"), *first], saver).invoke({**TASK, **given}, THREAD)
    return rig.graph(plan, ["print(x + 1)", "42"], saver)


def test_resuming_replays_without_the_model_failed_attempts_included(rig, plain):
    graph = stopped_before_step_two(rig, "y = 40; 1 / 0", "x = globals()['y'] + 1")
    with prompts() as sent:
        end = graph.invoke(None, THREAD)
    assert (end["steps"][1]["output"], len(sent)) == ("42", 2)


@pytest.mark.parametrize(("answer", "status"), [(True, "done"), (False, "failed")])
def test_resuming_asks_before_repeating_steps_that_had_the_network(rig, answer, status):
    graph = stopped_before_step_two(rig, "x = 41", network="all")
    opened = rig.opened
    assert graph.invoke(None, THREAD)["__interrupt__"][0].value["steps"] == ["1. A"]
    assert "__interrupt__" in graph.invoke(Command(resume="no"), THREAD)
    assert rig.opened == opened
    assert graph.invoke(Command(resume=answer), THREAD)["status"] == status
    assert rig.opened == opened + answer


def test_resuming_does_not_replay_an_attempt_that_was_undone(rig):
    graph = stopped_before_step_two(rig, "y = 0; 1 / 0", "x = globals().get('y', 41)")
    assert graph.invoke(None, THREAD)["steps"][1]["output"] == "42"


def test_resuming_refuses_a_changed_file_until_it_is_restored(rig):
    Path("in.txt").write_text("41")
    graph = stopped_before_step_two(rig, "x = int(open('in.txt').read())", files="in.txt")
    Path("in.txt").write_text("0")
    with pytest.raises(InputError, match="has changed"):
        graph.invoke(None, THREAD)
    Path("in.txt").write_text("41")
    assert graph.invoke(None, THREAD)["status"] == "done"


def test_a_replay_that_gives_other_output_is_reported(rig):
    graph = stopped_before_step_two(rig, "import uuid\nx = 41\nprint(uuid.uuid4())")
    assert "other output" in graph.invoke(None, THREAD)["warnings"][0]


@pytest.mark.parametrize(
    ("given", "settings", "said"),
    [
        ({"task": " "}, {}, "no task"),
        ({"network": "some"}, {}, "Bad network"),
        ({"files": ["absent"]}, {}, "Cannot read"),
        ({"files": ["."]}, {}, "not a regular file"),
        ({"files": ["a/x", "b/x"]}, {}, "same name"),
        ({"output_dir": __file__}, {}, "not a folder"),
        ({}, {"data": {"share_values": False}}, "share_values"),
    ],
)
def test_bad_input_is_refused_before_any_model_is_asked(rig, given, settings, said):
    with pytest.raises(SandsmithError, match=said):
        rig.graph(plan, [], **settings).invoke({**TASK, **given})


def test_the_configured_validators_check_each_step_and_their_warnings_are_reported(rig):
    replies = [steps("A"), "print(99)", "print(42)", "42"]
    end = rig.graph(plan, replies, validator=Objecting("99")).invoke(TASK)
    assert (end["steps"][0]["output"], end["warnings"]) == ("42", [])
    end = rig.graph(plan, replies, validator=Objecting("99", "warning")).invoke(TASK)
    assert (end["steps"][0]["output"], end["warnings"][0]) == ("99", "Step 1: No 99.")


@pytest.mark.parametrize(
    ("sandbox", "network"), [({}, "all"), ({"network": "none"}, None)], ids=["waived", "asked"]
)
def test_a_sandbox_that_cannot_deny_the_network_runs_only_if_that_is_not_asked(sandbox, network):
    replies = [steps("A"), "1", "1"]
    config = {
        "sandbox": {"mode": "subprocess", "options": {"isolation": "none"}, **sandbox},
        "llm": {"models": {"reasoning": "scripted"}, "options": {"scripted": {"replies": replies}}},
    }
    with Sandsmith(config) as app, prompts() as sent:
        if network:
            assert app.build_graph("plan").invoke(TASK)["status"] == "done"
            assert "The network can be used." in sent[0]
        else:
            with pytest.raises(UnsupportedError):
                app.build_graph("plan").invoke(TASK)


FIRST_TRY = """
    import sqlite3
    prices = [1, 2]
    shop = sqlite3.connect('shop.db')
    shop.execute('create table sales (price)')
"""
HALF_DONE = """
    prices.append(3)
    shop.execute('insert into sales values (3)')
    shop.commit()
    open('half.txt', 'w').close()
    1 / 0
"""
SECOND_TRY = """
    shop.execute('insert into sales values (4)')
    shop.commit()
    print(prices, shop.execute('select * from sales').fetchall())
"""


def test_a_failed_attempt_is_undone(rig):
    replies = [steps("A", "B"), FIRST_TRY, HALF_DONE, SECOND_TRY, "Done."]
    opened = rig.opened
    with prompts() as sent:
        end = rig.graph(plan, replies).invoke(TASK)
    assert (end["steps"][1]["output"], rig.opened) == ("[1, 2] [(4,)]", opened + 1)
    assert "was undone" in sent[3]
    assert [Path(file).name for file in end["artifacts"]] == ["shop.db"]
    with closing(sqlite3.connect("out/shop.db")) as shop:
        assert shop.execute("select * from sales").fetchall() == [(4,)]
    cells = nbformat.read(end["notebook"], 4).cells
    assert [cell.cell_type for cell in cells if "1 / 0" in cell.source] == ["raw"]


def test_without_snapshots_a_failed_attempt_stays_and_a_lost_interpreter_is_rebuilt(rig, plain):
    replies = [steps("A", "B"), FIRST_TRY, HALF_DONE, "import os\nos._exit(3)", SECOND_TRY, "Done."]
    with prompts() as sent:
        end = rig.graph(plan, replies).invoke(TASK)
    assert end["steps"][1]["output"] == "[1, 2, 3] [(3,), (4,)]"
    assert "was undone" not in sent[3]


@pytest.mark.parametrize(
    ("context", "most", "setting"),
    [(100_000, 40_000, None), (100_000, 2000, "plan.output_characters"), (4096, 40_000, "llm")],
)
def test_output_is_shown_as_far_as_the_context_and_the_setting_allow(rig, context, most, setting):
    replies = [steps("A", "B", "C"), "print('short')", "print(*range(1000, 3000))", "1", "Done."]
    settings = {"llm": {"context_tokens": context}, "plan": {"output_characters": most}}
    with prompts() as sent:
        end = rig.graph(plan, replies, **settings).invoke(TASK)
    for prompt in sent[3:]:
        assert all(seen in prompt for seen in ("short", " 1150 ", " 2850 "))
        assert (" 2000 " in prompt) == (setting is None)
    assert [f"({setting}" in warning for warning in end["warnings"]] == [True] * bool(setting)
