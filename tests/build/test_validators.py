"""The configured validators check what the model wrote for a project."""

import ast
import json
from pathlib import Path

import pytest

from sandsmith.core import Validator
from tests.build.toy import blocks, fixed, planned, verdict
from tests.workflow_support import Objecting, command, prompts, script

GIVEN = {"spec": "A toy.", "project_dir": "out"}


@pytest.mark.parametrize("name", ["a.py", "a.tsx"])
def test_with_a_validator_that_always_fails_no_project_passes(make, name):
    replies = [*planned(f"src/{name}"), blocks(**{name: "x = 1"}), verdict("give_up")]
    end = make(replies, validator=Objecting()).invoke(GIVEN)
    assert end["status"] == "failed"
    assert end["attempts"][0]["errors"] == [f"src/{name}:1:1: Error: No ."]


@pytest.mark.usefixtures("toy_plugin")
def test_a_validator_in_the_config_sends_its_finding_to_the_model(monkeypatch):
    monkeypatch.setenv("SANDSMITH_VALIDATION__EXTRA_VALIDATORS", '["imports"]')
    replies = [*planned("src/a.py"), blocks(**{"a.py": "eval('1')"}), *fixed(**{"a.py": "1"})]
    with prompts() as sent:
        done = command("build", "A toy.", "--kind", "toy", "--json", *script(replies))
    first, second = json.loads(done.stdout)["attempts"]
    assert (first["action"], second["reached"]) == ("fix", "passed")
    assert all("src/a.py:1:1: Error: eval() is not allowed" in prompt for prompt in sent[-2:])


def test_a_fix_is_made_with_no_model_and_a_warning_is_reported(make):
    replies = [*planned(), blocks(a="colour")]
    make(replies, validator=Objecting("colour", instead="color")).invoke(GIVEN)
    assert Path("out/src/a").read_text() == "color\n"
    end = make(replies, validator=Objecting("colour", "warning")).invoke({"spec": "A toy."})
    assert (end["status"], end["warnings"]) == ("done", ["src/a: No colour."])


def test_a_validator_that_can_only_read_python_is_given_only_python(make):
    read = []

    class Parsing(Validator):
        async def check(self, candidate, context):
            read.append(ast.unparse(ast.parse(candidate.code)))
            return []

    files = {"a.py": "x = 1", "b.css": "p { margin: 0 }"}
    replies = [*planned("src/a.py", "src/b.css"), blocks(**files)]
    assert make(replies, validator=Parsing(None)).invoke(GIVEN)["status"] == "done"
    assert "x = 1" in read
