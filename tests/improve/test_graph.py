"""The improve graph, with a scripted model and real sandboxes."""

import ast
import asyncio
import stat
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from sandsmith.core.errors import InputError
from sandsmith.workflows.improve import graph as improve
from sandsmith.workflows.improve.review import read_answer
from tests.workflow_support import Objecting, command, prompts, script

THREAD = {"configurable": {"thread_id": "one"}}


def version(number):
    return f"def solve_problem():\n    return {number}\n"


def test_a_review_from_start_to_end(rig):
    graph = rig.graph(improve, [version(n) for n in range(5)], InMemorySaver())
    given = {"problem_description": "A number.", "improvement_prompt": "make it bigger"}

    def answer(text):
        state = graph.invoke(Command(resume=text), THREAD)
        assert rig.open == 0
        return state

    with prompts() as sent:
        shown = graph.invoke(given, THREAD)["__interrupt__"][0].value
        assert rig.open == 0
        assert "-    return 0\n+    return 1" in shown["diff"]
        opened = rig.opened
        for nonsense in ("yes please", "feedback", 7, "accept it"):
            again = answer(nonsense)["__interrupt__"][0].value
            assert (again["iteration"], again["misunderstood"]) == (1, True)
        assert (rig.opened, len(sent)) == (opened, 2)
        assert answer("reject")["code"] == version(0)
        assert answer("accept")["code"] == version(2)
        assert answer("feedback: prefer four")["code"] == version(2)
        end = answer("stop")
    assert "make it bigger" in sent[1]
    assert "solve_problem() returned 0 before, and returned 1 after" in sent[2]
    assert "prefer four" in sent[4]
    assert [r["decision"] for r in end["history"]] == [
        "rejected",
        "accepted",
        "feedback",
        "stopped",
    ]
    assert (end["status"], end["code"], end["usage"]["model_calls"]) == ("improved", version(2), 5)


def test_the_first_version_is_repaired_until_it_passes(rig):
    blocked = "import socket\ndef solve_problem():\n    return socket.AF_INET"
    misnamed = "def answer():\n    return math.floor(2.5)"
    graph = rig.graph(improve, [blocked, version(1), misnamed])
    given = {
        "problem_description": "Two.",
        "max_iterations": 0,
        "tests": "assert solve_problem()==2",
    }
    with prompts() as sent:
        end = asyncio.run(graph.ainvoke(given))
    assert "does not allow importing socket" in sent[1]
    assert "solve_problem() returned 1" in sent[2]
    assert (end["status"], end["test_results"]["failed"]) == ("unchanged", 0)


def test_no_first_version_is_a_failure_and_writes_nothing(rig):
    graph = rig.graph(improve, [version("1 / 0")] * 2)
    end = graph.invoke({"problem_description": "One.", "output_path": "out.py"})
    assert (end["status"], end["code"]) == ("failed", None)
    assert "ZeroDivisionError" in end["errors"][0]
    assert not Path("out.py").exists()


def test_proposals_that_break_the_rules_or_change_nothing_reach_no_reviewer(rig):
    own = version(1) + "def other():\n    pass\n"
    blocked = own + "import os\nos.sep"
    graph = rig.graph(
        improve,
        [blocked, version(2), own.replace("\ndef", "\n\ndef")],
        validation={"max_repair_attempts": 0},
    )
    end = graph.invoke({"initial_code": own})
    assert [each["decision"] for each in end["history"]] == ["broken", "broken", "unchanged"]
    assert "importing os" in end["history"][0]["objections"][0]
    assert "missing: other" in end["history"][1]["objections"][0]
    assert end["code"] == own


def test_a_file_edited_during_the_pause_is_left_alone(rig):
    Path("mine.py").write_text(version(0))
    graph = rig.graph(improve, [version(1)], InMemorySaver())
    graph.invoke(
        {"initial_code": version(0), "max_iterations": 1, "output_path": "mine.py"}, THREAD
    )
    Path("mine.py").write_text("edited")
    end = graph.invoke(Command(resume="a"), THREAD)
    assert (Path("mine.py").read_text(), Path("mine-2.py").read_text()) == ("edited", version(1))
    assert "left alone" in end["warnings"][0]


def test_a_named_output_keeps_its_link_and_mode_and_a_thread_can_be_reused(rig):
    Path("real.py").touch(0o700)
    Path("link.py").symlink_to("real.py")
    graph = rig.graph(improve, [version(5)], InMemorySaver())
    graph.invoke(
        {"initial_code": version(0), "max_iterations": 0, "output_path": "link.py"}, THREAD
    )
    end = graph.invoke({"problem_description": "Five.", "max_iterations": 0}, THREAD)
    assert (end["code"], Path("real.py").read_text()) == (version(5), version(0))
    assert stat.S_IMODE(Path("real.py").stat().st_mode) == 0o700


@pytest.mark.parametrize("letter", ["é", "中"])
def test_a_file_in_a_declared_encoding_keeps_its_meaning(rig, letter):
    code = "# coding: latin-1\n" + version(repr(letter))
    given = {"initial_code": code, "max_iterations": 0, "output_path": "out.py"}
    rig.graph(improve, []).invoke(given)
    assert ast.parse(Path("out.py").read_bytes()).body[0].body[0].value.value == letter


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"], ids=["plain", "with a mark"])
def test_a_file_keeps_its_line_ends(start):
    Path("f.py").write_bytes(start + b"def f(n: bool):\r\n    return not not n\r\n")
    flags = script(["def f(n: bool):\n    return n\n"])
    command("improve", "--from", "f.py", "--out", "f.py", "--iterations", 1, *flags)
    (run,) = Path(".sandsmith/runs/improve").glob("*.sqlite")
    assert command("improve", "--resume", run.stem, "--answer", "accept").exit_code == 0
    assert Path("f.py").read_bytes() == start + b"def f(n: bool):\r\n    return n\r\n"


def test_an_ordinary_module_may_keep_its_imports_unless_the_user_blocks_them(rig):
    old = "import csv, io, logging, os, pathlib\ndef f():\n    return csv, io, logging, os, pathlib"
    given = {"initial_code": old, "max_iterations": 0}
    assert rig.graph(improve, []).invoke(given)["status"] == "unchanged"
    with pytest.raises(InputError, match="importing os"):
        rig.graph(improve, [], policy={"blocked_imports": ["os"]}).invoke(given)


def test_the_configured_validators_check_each_version_and_their_warnings_are_reported(rig):
    given = {"problem_description": "Any.", "max_iterations": 0}
    replies = [f"def solve_problem():\n    return {n}\n" for n in (99, 42)]
    assert (
        rig.graph(improve, replies, validator=Objecting("99")).invoke(given)["code"] == replies[1]
    )
    end = rig.graph(improve, replies, validator=Objecting("99", "warning")).invoke(given)
    assert (end["code"], end["warnings"]) == (replies[0], ["The first version: No 99."])


def test_a_secret_that_needs_escaping_is_hidden_too(rig):
    tests = "import os\nassert solve_problem() == 1, [os.environ['TOKEN']]"
    graph = rig.graph(improve, [], sandbox={"env": {"TOKEN": 's3cret"\\\nvalue'}})
    end = graph.invoke({"initial_code": version(0), "tests": tests, "max_iterations": 0})
    assert "['$TOKEN']" in end["test_results"]["failures"][0]["message"]


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"problem_description": " "}, "nothing to improve"),
        ({"problem_description": "x", "max_iterations": -1}, "max_iterations"),
        ({"problem_description": "x", "entry_point": "a b"}, "Python name"),
        ({"problem_description": "x", "output_path": "."}, "not a file"),
        ({"initial_code": "def (:"}, "not valid Python"),
        ({"initial_code": "def a(): pass\ndef b(): pass"}, "--entry"),
        ({"initial_code": "def a(): pass\n1 / 0"}, "ZeroDivisionError"),
    ],
)
def test_bad_input_is_refused_before_any_model_is_asked(rig, given, said):
    with pytest.raises(InputError, match=said):
        rig.graph(improve, []).invoke(given)


@given(st.text())
def test_any_words_survive_as_feedback_and_none_is_taken_for_consent(words):
    assert read_answer(f"feedback: x{words}") == ("feedback", f"x{words}".rstrip())
    assert read_answer(f"accept x{words}") is None
