"""Backends, validators and listeners that are passed to `Sandsmith` with no package."""

import pytest

from sandsmith import Sandsmith
from sandsmith.backends.subprocess.backend import SubprocessBackend
from sandsmith.core import CodeStarted, ConfigError, Finding, Validator
from tests.operating.conftest import MEAN


class Counting(SubprocessBackend):
    opened = 0
    closed = False

    async def open(self, spec):
        self.opened += 1
        return await super().open(spec)

    async def close(self):
        self.closed = True
        await super().close()


class Doubter(Validator):
    async def check(self, candidate, context):
        return [Finding(rule="doubt", message="I doubt it.")]


def test_objects_take_part_in_a_run(tmp_path, question):
    backend, events = Counting(Counting.Options(), tmp_path / "boxes"), []
    config = {
        "llm": {"models": {"reasoning": "scripted"}, "options": {"scripted": {"replies": [MEAN]}}},
        "sandbox": {"mode": "docker", "options": {"runtime": "runsc"}},
        "validation": {"validators": {"Doubter": {"severity": "warning"}}},
    }
    with Sandsmith(
        config, sandbox=backend, validators=[Doubter()], listeners=[events.append]
    ) as app:
        answer = app.ask(*question[1:3])
    assert answer.status == "answered"
    assert "I doubt it." in " ".join(answer.warnings)
    assert (backend.opened > 0, backend.closed) == (True, True)
    assert {event.backend for event in events if isinstance(event, CodeStarted)} == {"Counting"}


@pytest.mark.parametrize(
    ("given", "contract"),
    [
        ({"sandbox": "docker"}, "SandboxBackend"),
        ({"sandbox": Counting}, "SandboxBackend"),
        ({"validators": [Doubter]}, "Validator"),
        ({"validators": "syntax"}, "Validator"),
        ({"listeners": [3]}, "Listener"),
    ],
)
def test_anything_else_is_refused(given, contract):
    with pytest.raises(ConfigError, match=f"instance of a subclass of sandsmith.core.{contract}"):
        Sandsmith({}, **given)
