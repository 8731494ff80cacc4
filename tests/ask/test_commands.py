"""The commands and the Python calls as a user makes them, with the scripted provider."""

import json
import socket
from pathlib import Path

import pytest
from typer.testing import CliRunner

import sandsmith
from sandsmith.app.evaluation import verdict
from sandsmith.cli import build
from sandsmith.cli.answers import show_result
from sandsmith.workflows.ask.answer import Answer
from sandsmith.workflows.ask.model_size import ANSWERS

PLAN = {"operation": "aggregate", "metrics": ["mean of height"], "group_by": ["plot"]}
ASK = ("ask", "Mean height by plot", "orchard.csv")

pytestmark = pytest.mark.usefixtures("trees")


def cli(*arguments):
    return CliRunner().invoke(build(), list(arguments), catch_exceptions=False)


def script(*replies):
    Path("replies.json").write_text(json.dumps(replies))
    return ("--model", "scripted:replies.json")


def test_ask_and_the_tool_commands(trees):
    first = cli(*ASK, *script(PLAN), "-v")
    assert first.exit_code == 0
    assert f"{trees.groupby('plot')['height'].mean()['ridge']:.6g}" in first.stdout
    assert "Mean of height by plot, on all 120 rows." in first.stdout
    assert "tokens in" in first.stderr
    assert "intent" in Path(".sandsmith/logs/sandsmith.log").read_text()

    (tool,) = json.loads(cli("tools", "list", "--json").stdout)
    name = tool["name"]
    assert "def run(" in cli("tools", "show", name).stdout
    ran = json.loads(
        cli("tools", "run", name, "orchard.csv", "--set", "group_by=pruned", "--json").stdout
    )
    assert [group["pruned"] for group in ran["result"]["groups"]] == ["no", "yes"]
    assert cli("tools", "export", name, "-o", "orchard.csv").exit_code == 2
    assert cli("tools", "export", name, "-o", "tool.py").exit_code == 0
    assert cli("tools", "retire", name).exit_code == 0
    assert cli("tools", "run", name, "orchard.csv").exit_code == 2
    assert "Did you mean" in cli("tools", "show", name[:-1]).stderr


def test_python_calls_and_the_documented_paths(trees):
    paths = {"active_dir": "tools/active", "registry": "registry/tools.json"}
    llm = {"models": {"reasoning": "scripted"}, "options": {"scripted": {"replies": [PLAN]}}}
    logging = {"level": "debug", "file": "logs/pipeline.log"}
    with sandsmith.Sandsmith({"llm": llm, "paths": paths, "logging": logging}) as app:
        answer = app.ask(ASK[1], Path("orchard.csv"))
        state = app.build_graph().invoke({"user_query": ASK[1], "data_path": "orchard.csv"})
        with pytest.raises(sandsmith.SandsmithError, match=r"absent\.csv"):
            app.ask(ASK[1], "absent.csv")
    assert Path(answer.tool.path).parent == Path("tools/active").absolute()
    assert (state["result"], state["reused"]) == (answer.result, True)
    assert Path("registry/tools.json").exists()
    assert "prompt to" in Path("logs/pipeline.log").read_text()


@pytest.mark.parametrize(
    ("arguments", "code", "told"),
    [
        (("ask", "Mean height", "absent.csv"), 2, "absent.csv"),
        (("ask", "Mean height", "empty.csv"), 2, "empty"),
        (("ask", "Mean height", "header.csv"), 2, "no rows"),
        (("ask", "Mean height", "."), 2, "folder"),
        (("ask", "x" * 5000, "orchard.csv"), 2, "Shorten"),
        (("ask", "Mean wid\x1b[31mth", "orchard.csv"), 1, "no wid"),
        ((*ASK, "--config", "bad.yaml"), 2, "Did you mean 'temperature'"),
        (("graph", "asc"), 2, "Did you mean 'ask'"),
    ],
)
def test_bad_input_gets_one_message(arguments, code, told):
    Path("empty.csv").touch()
    Path("header.csv").write_text("height,plot\n")
    Path("bad.yaml").write_text("llm: {temprature: 1}")
    quiet = (
        (*script(ANSWERS, {"decline": "There is no wid\x1b[31mth."}), "-q")
        if arguments[0] == "ask"
        else ()
    )
    done = cli(*arguments, *quiet)
    assert (done.exit_code, done.stdout) == (code, "")
    assert told in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert "\x1b" not in done.stderr


def test_a_stopped_server_exits_with_3(monkeypatch):
    monkeypatch.setenv("SANDSMITH_LLM__MAX_RETRIES", "0")
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        server = ("--model", "m", "--base-url", f"http://127.0.0.1:{held.getsockname()[1]}/v1")
        done, doctor = cli(*ASK, *server, "--json"), cli("doctor", *server, "--json")
    assert (done.exit_code, json.loads(done.stdout)["status"]) == (3, "failed")
    failed = [check["name"] for check in json.loads(doctor.stdout)["checks"] if not check["ok"]]
    assert (doctor.exit_code, failed) == (3, ["model m"])


@pytest.mark.slow
def test_running_out_of_memory_names_the_setting(desk, monkeypatch):
    name = desk.ask("Mean height").tool.name
    Path("tall.csv").write_text("height\n" + "1.5\n" * 12_000_000)
    monkeypatch.setenv("SANDSMITH_HOME", str(desk.home))
    monkeypatch.setenv("SANDSMITH_SANDBOX__MEMORY_LIMIT_MB", "128")
    monkeypatch.setenv("SANDSMITH_DATA__MAX_ROWS", "20000000")
    done = cli("tools", "run", name, "tall.csv")
    assert done.exit_code == 1
    assert "sandbox.memory_limit_mb" in done.stderr


def test_graph_prints_every_step():
    drawn = cli("graph").stdout
    assert "agree -.-> generate" in drawn
    assert "project -.-> __end__" in drawn


def test_eval_scores_and_resumes(trees):
    ridge = trees.groupby("plot")["height"].mean()["ridge"]
    cases = [
        {"id": "a", "data": "orchard.csv", "question": ASK[1], "expect": ["Ridge", ridge]},
        {"id": "b", "data": "orchard.csv", "question": ASK[1], "expect": [ridge + 1]},
        {"id": "c", "data": "absent.csv", "question": ASK[1], "expect": [1]},
        {"id": "d", "data": "orchard.csv", "question": "Mean width", "expect": None},
    ]
    Path("cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
    command = ("eval", "cases.jsonl", "--out", "answers.jsonl", "--json")
    assert cli(*command, *script(PLAN)).exit_code == 2  # the script runs out at the last case
    with open("answers.jsonl", "a") as file:
        file.write('{"id": "d", "quest')
    score = json.loads(cli(*command, *script(ANSWERS, {"decline": "No width."})).stdout)
    assert score["verdicts"] == {"a": "right", "b": "wrong", "c": "unanswered", "d": "right"}
    assert (score["right"], score["model_calls"]) == (2, 3)
    assert json.loads(cli("tools", "list", "--json").stdout) == []
    assert "another model" in cli(*command, "--model", "scripted:other.json").stderr
    before = Path("cases.jsonl").read_text()
    assert cli("eval", "cases.jsonl", "--out", "cases.jsonl", "--fresh").exit_code == 2
    assert Path("cases.jsonl").read_text() == before


@pytest.mark.parametrize(
    ("expect", "result", "expected"),
    [
        ([1000], {"n": 1000.5}, "wrong"),
        ([1000.0], {"n": 1000.5}, "right"),
        ([1], {"flag": True}, "wrong"),
        (["A", 2], {"groups": [{"a": 2}]}, "right"),
        ({"m": 1.5}, {"m": 1.5000001}, "right"),
        ({"m": 1.5}, {"mean": 1.5}, "wrong"),
        (None, {"m": 1}, "wrong"),
    ],
)
def test_verdicts(expect, result, expected):
    assert verdict(expect, {"status": "answered", "result": result}) == expected


def test_a_table_under_the_key_value_keeps_its_labels(capsys):
    show_result(Answer(status="answered", result={"value": {"north": 3}}))
    assert "north" in capsys.readouterr().out
