"""`sandsmith improve`, as a user meets it, and the saved runs behind it."""

import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from sandsmith.workflows.checkpoints import FORMAT, Checkpoints
from tests.workflow_support import EXAMPLES, Terminal, command, script, stored_run

QUESTION = "[s]top? "
WRONG, RIGHT = yaml.safe_load((EXAMPLES / "improve" / "replies.yaml").read_text())
EXAMPLE = ["improve", "--from", "runs.py", "--tests", "checks.py", "--out", "better.py"]


@pytest.fixture
def original():
    shutil.copytree(EXAMPLES / "improve", ".", dirs_exist_ok=True)
    return Path("runs.py").read_text()


@pytest.fixture
def runs():
    return Checkpoints(Path(".sandsmith").absolute(), "improve")


@pytest.mark.slow
def test_a_review_in_a_terminal_survives_being_killed(original):
    third = RIGHT + "# \x1b]0;title\x07 [bold]\n"
    with Terminal(*EXAMPLE, *script([WRONG, RIGHT, third])) as terminal:
        shown = terminal.until(QUESTION)
        run = re.search(r"run +([0-9a-f]{8})", shown)[1]
        assert "\x1b[32m+    best = length = 1" in shown
        for evidence in ("longest_run([])", "2 of 2 passed", "peak memory"):
            assert evidence in shown
        terminal.type("perhaps")
        assert "Answer accept" in terminal.until(QUESTION)
        terminal.type("reject")
        assert "-        rest = values[start:]" in terminal.until(QUESTION)
        terminal.type("accept")
        last = terminal.until(QUESTION).partition("Version 3 of 3")[2]
        assert r"\x1b]0;title\x07 [bold]" in last
        assert "open in another process" in command("improve", "--resume", run).stderr
    with Terminal("improve", "--resume", run) as terminal:
        assert terminal.until(QUESTION).partition("Version 3 of 3")[2] == last
        terminal.type("r")
        terminal.until("Accepted 1 of 3")
        assert terminal.process.wait(60) == 0
    assert (Path("better.py").read_text(), Path("runs.py").read_text()) == (RIGHT, original)


def test_auto_refuses_a_quicker_version_that_is_wrong_on_an_edge_case(original):
    result = command(*EXAMPLE, "--auto", "--iterations", 1, "--json", *script([WRONG]))
    (proposal,) = json.loads(result.stdout)["history"]
    assert proposal["tests"]["after"]["failed"] == 0
    assert "longest_run([]) returned 0 before, and returned 1 after" in result.stderr
    assert (result.exit_code, Path("better.py").read_text()) == (0, original)


@pytest.mark.slow
def test_without_a_terminal_it_pauses_and_can_be_answered(original):
    paused = command(*EXAMPLE, "--iterations", 2, *script([WRONG]))
    resume = re.search(r"Continue with: sandsmith (.*)", paused.stderr)[1].split()
    assert (paused.exit_code, Path("better.py").exists()) == (1, False)
    assert command(*resume, "--answer", "maybe").exit_code == 2
    result = command(*resume, "--answer", "feedback: mind []", "--auto", *script([RIGHT]))
    assert (result.exit_code, Path("better.py").read_text()) == (0, RIGHT)
    assert json.loads(command(*resume, "--json").stdout)["status"] == "improved"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "Give a PROBLEM"),
        (["--from", "absent.py"], "Cannot read absent.py"),
        (["x", "--iterations", "101"], "max_iterations"),
        (["x", "--iterations", "9" * 30], "max_iterations"),
        (["x", "--tests", "t.py", "--out", "t.py"], "names the test file"),
        (["--resume", "../../x"], "no improve run"),
        (["x", "--resume", "0123abcd"], "keeps its own PROBLEM"),
    ],
)
def test_bad_usage_says_why_and_leaves_no_run(arguments, said):
    result = command("improve", *arguments, *script([]))
    assert result.exit_code == 2
    assert said in result.stderr
    assert not list(Path().glob(".sandsmith/runs/*/*"))


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_run_in_every_format_resumes(version):
    script([])
    resume = ["improve", "--resume", stored_run("improve", version)]
    assert "after:  returned 2" in command(*resume).stderr
    assert command(*resume, "--answer", "accept").exit_code == 0
    assert Path("better.py").read_text() == "def f():\n    return 2\n"


def test_a_run_in_a_newer_format_is_refused_untouched(runs):
    run = runs.create({})
    (file,) = Path(".sandsmith/runs/improve").iterdir()
    with closing(sqlite3.connect(file)) as database:
        database.executescript(f"PRAGMA journal_mode=WAL; PRAGMA user_version = {FORMAT + 1}")
    before = file.read_bytes()
    result = command("improve", "--resume", run)
    assert (result.exit_code, "newer Sandsmith" in result.stderr) == (2, True)
    assert (list(file.parent.iterdir()), file.read_bytes()) == ([file], before)


def test_a_damaged_run_is_named(runs):
    run = runs.create({})
    Path(f".sandsmith/runs/improve/{run}.sqlite").write_bytes(b"junk" * 100)
    result = command("improve", "--resume", run)
    assert (result.exit_code, f"{run}.sqlite" in result.stderr) == (2, True)


def test_a_run_that_never_began_says_so(runs):
    result = command("improve", "--resume", runs.create({}))
    assert (result.exit_code, "before anything was saved" in result.stderr) == (2, True)
