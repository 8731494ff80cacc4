"""How many sandboxes an answer costs, with a scripted model."""

from unittest.mock import patch

from sandsmith.core.guest.sandbox import GuestSandbox
from tests.ask.test_workflow import PLAN, QUESTION, RIGHT, SECOND

# It would fail any trial that saw what an earlier trial, or the other program, had left behind.
MARKS = "import numpy\nassert not hasattr(numpy, 'marked')\nnumpy.marked = True\n"


def test_a_tool_cannot_reach_the_file_that_the_loader_was_lent(desk):
    listing = "import os\nfrom contextlib import suppress\nimport stat\nfor fd in range(3, 200):\n"
    check = "    with suppress(OSError):\n        assert not stat.S_ISREG(os.fstat(fd).st_mode)\n"
    desk.configure(
        policy={
            "allowed_libraries": ["os", "contextlib", "stat", "pandas", "numpy"],
            "blocked_imports": [],
        }
    )
    answer = desk.ask(QUESTION, PLAN, listing + check + RIGHT, SECOND)
    assert answer.trust == "cross-checked", answer.errors


def test_each_program_has_one_sandbox_and_each_trial_starts_afresh(desk):
    with patch.object(desk, "sandbox", wraps=desk.sandbox) as opening:
        answer = desk.ask(QUESTION, PLAN, MARKS + RIGHT, MARKS + SECOND)
    assert (answer.trust, opening.call_count) == ("cross-checked", 2), answer.errors


def test_a_local_sandbox_gets_no_copy_of_the_table(desk):
    with patch.object(GuestSandbox, "upload", side_effect=AssertionError("it was copied")):
        assert desk.ask(QUESTION, PLAN, RIGHT, SECOND).trust == "cross-checked"
        assert desk.ask(QUESTION).reused
