"""Whole batches, in real sandboxes, with a stand-in for the model server."""

import json
import os
import pty
import signal
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

import pytest

from sandsmith.app.application import Runtime
from sandsmith.backends.subprocess.backend import SubprocessBackend
from sandsmith.core import ServiceError
from sandsmith.workflows.ask.answer import Answer
from tests.ask.test_commands import cli
from tests.ask.test_workflow import QUESTION
from tests.batch.support import answers, start, write_cases
from tests.plugins.conftest import install  # noqa: F401
from tests.sandboxes.support import eventually

pytestmark = pytest.mark.usefixtures("trees")

BATCH = ("batch", "cases.jsonl", "--out", "out.jsonl")
COLUMNS = ("height", "girth", "branches")
MEANS = [f"Mean {column}" for column in COLUMNS]
UNKNOWN = [f"Mean {word}" for word in ("width", "colour", "price", "speed", "depth", "wages")]
NESTING = """
class Nesting(Validator):
    async def check(self, candidate, context):
        async with context.open_sandbox(), context.open_sandbox():
            await context.trial.run(candidate.code, "df = df.copy()")
        return []

@hookimpl
def sandsmith_validators():
    return {"nesting": Factory("sandsmith_nesting:Nesting")}
"""


@pytest.fixture
def in_use(monkeypatch):
    """How many sandboxes were open, each time that one was opened."""
    boxes, counts, opening = [], [], SubprocessBackend.open

    async def counted(self, spec):
        boxes.append(await opening(self, spec))
        counts.append(sum(box._session.usable for box in boxes))
        return boxes[-1]

    monkeypatch.setattr(SubprocessBackend, "open", counted)
    return counts


def test_equal_questions_make_one_tool_within_the_bounds(model, trees, in_use):
    absent = {"id": "absent", "data": "absent.csv", "question": "Mean height"}
    write_cases(*[QUESTION] * 3, *MEANS, MEANS[0], "Mean width", absent)
    model.seconds = 0.1
    bounds = ("--jobs", "9", "--max-model-calls", "2", "--max-sandboxes", "2")
    done = cli(*BATCH, *bounds, *model.flags)
    assert (done.exit_code, done.stdout[:33]) == (1, "7 answered, 1 declined, 1 failed.")
    assert (model.most, max(in_use)) == (2, 2)
    found = answers()
    assert found[1].keys() > {field.name for field in fields(Answer)}
    for number, column in enumerate(COLUMNS, 4):
        assert found[number]["result"] == {f"mean_{column}": pytest.approx(trees[column].mean())}
    tools = json.loads(cli("tools", "list", "--all", "--json").stdout)
    made = [(tool["name"].partition("_")[0], tool["version"]) for tool in tools]
    assert made == [("mean", 1), ("my", 1)]
    assert sorted(found[n]["usage"]["model_calls"] for n in (1, 2, 3))[:2] == [0, 0]
    # One reading test, three calls for the question, and one for each other distinct question.
    assert len(model.requests) == 1 + 3 + len(MEANS) + 1
    assert sorted(found[n]["usage"]["model_calls"] for n in (4, 7)) == [0, 1]
    calls = len(model.requests)
    assert cli(*BATCH, *model.flags).exit_code == 1
    assert (answers(), len(model.requests)) == (found, calls)


@pytest.mark.slow
def test_an_outage_is_no_cases_outcome(model):
    write_cases(*UNKNOWN)
    model.refuses = lambda prompt: len(model.requests) > 2  # after the test and one case
    done = cli(*BATCH, "--jobs", "1", *model.flags)
    assert (done.exit_code, list(answers()), len(model.requests)) == (3, [1], 5)
    assert "overloaded" in done.stderr
    assert "5 of 6 cases are left" in done.stderr
    model.refuses = lambda prompt: "colour" in prompt  # one case does not hold up the rest
    assert cli(*BATCH, "--jobs", "1", *model.flags).exit_code == 3
    assert list(answers()) == [1, 3, 4, 5, 6]
    first = len(model.requests) + 1
    model.refuses = lambda prompt: len(model.requests) == first
    assert cli(*BATCH, *model.flags).exit_code == 1
    assert {found["status"] for found in answers().values()} == {"declined"}
    assert len(answers()) == 6


def test_a_plugins_own_kind_of_outage_is_an_outage(model, monkeypatch):
    class Evicted(ServiceError):
        pass

    async def evicted(self, spec):
        raise Evicted("The pod was evicted.")

    monkeypatch.setattr(SubprocessBackend, "open", evicted)
    write_cases(MEANS[0])
    assert (cli(*BATCH, *model.flags).exit_code, answers()) == (3, {})


def test_a_bug_in_one_case_is_that_cases_outcome(model, monkeypatch):
    async def ask(self, question, data):
        return Answer(status="answered", result={"n": 1 / int(question)})

    monkeypatch.setattr(Runtime, "ask", ask)
    write_cases("0", "2")
    assert cli(*BATCH, *model.flags).exit_code == 1
    assert "ZeroDivisionError" in answers()[1]["errors"][0]
    assert answers()[2]["result"] == {"n": 0.5}


@pytest.mark.slow
def test_eval_takes_jobs(model):
    cases = [{"id": q, "data": "orchard.csv", "question": q, "expect": None} for q in UNKNOWN]
    write_cases(*cases)
    model.seconds = 0.2
    done = cli("eval", "cases.jsonl", "--jobs", "6", "--json", *model.flags)
    assert (json.loads(done.stdout)["right"], model.most > 1) == (6, True)
    again = cli("eval", "cases.jsonl", "--jobs", "6", "--fresh", "--json", *model.flags)
    assert (json.loads(again.stdout)["right"], len(model.requests)) == (6, 14)


@pytest.mark.slow
def test_a_validator_that_holds_three_sandboxes_runs_under_a_bound_of_one(
    model,
    install,  # noqa: F811
    monkeypatch,
    in_use,
):
    install("nesting", NESTING)
    monkeypatch.setenv("SANDSMITH_VALIDATION__EXTRA_VALIDATORS", "nesting")
    write_cases("Mean height", "Median height", "Total height")
    assert cli(*BATCH, "--max-sandboxes", "1", *model.flags).exit_code == 0
    assert max(in_use) == 3


@pytest.mark.slow
@pytest.mark.parametrize(("sent", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_stopped_batch_does_only_what_is_missing(model, sent, code):
    write_cases(*MEANS * 4)
    out, flags = Path("out.jsonl"), ("--out", "out.jsonl", "--jobs", "2", *model.flags)
    with start(*flags, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as first:
        eventually(lambda: out.exists() and out.read_text().count("\n") >= 2, 120)
        first.send_signal(sent)
        told = first.communicate(timeout=30)[1]
    assert (first.returncode, "Traceback" in told) == (code, False)
    before = out.read_text().rpartition("\n")[0]
    summary = json.loads(cli("batch", "cases.jsonl", *flags, "--json").stdout)
    assert summary["skipped"] == before.count("\n") + 1 < summary["answered"] == 12
    assert out.read_text().startswith(before)
    assert len(answers()) == 12


@pytest.mark.slow
def test_a_terminal_gets_a_bar(model):
    write_cases(*UNKNOWN)
    near, far = pty.openpty()
    with start(*model.flags, stderr=far, env={**os.environ, "TERM": "xterm"}) as batch:
        os.close(far)
        shown = b""
        with suppress(OSError):  # how a terminal ends
            while data := os.read(near, 4096):
                shown += data
        assert len(batch.communicate(timeout=60)[0].splitlines()) == 6
    os.close(near)
    assert "━" in shown.decode()
    assert "6/6 declined" in shown.decode()


@pytest.mark.docker
def test_only_the_config_changes_for_docker(model, trees):
    options = json.loads(os.environ["SANDSMITH_TEST_DOCKER_OPTIONS"])
    sandbox = {"mode": "docker", "options": {**options, "pool_size": 0}}
    Path("sandsmith.yaml").write_text(json.dumps({"sandbox": sandbox}))
    write_cases(*MEANS[:2])
    assert cli(*BATCH, *model.flags).exit_code == 0
    for found, column in zip(map(answers().get, (1, 2)), COLUMNS, strict=False):
        assert found["result"] == {f"mean_{column}": pytest.approx(trees[column].mean())}
    assert sorted(found["reused"] for found in answers().values()) == [False, True]
    assert Path(".sandsmith/sandboxes/docker").is_dir()
