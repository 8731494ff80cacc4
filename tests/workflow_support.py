"""What the tests of `improve`, `plan` and `build` share."""

import contextlib
import json
import os
import pty
import select
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import pytest
from typer.testing import CliRunner

import sandsmith
from sandsmith.cli import build
from sandsmith.core import Finding, Validator
from sandsmith.core.config.loading import merge
from sandsmith.core.events import ModelCall, listening
from sandsmith.core.llm.client import ModelClient, NamedModel
from sandsmith.core.llm.token_limits import TokenLimits
from sandsmith.core.model import ModelSpec
from sandsmith.models.scripted import Scripted, ScriptedOptions

EXAMPLES = Path(__file__).parents[1] / "examples"
QUICK = {
    "sandbox": {"mode": "subprocess", "preload": [], "options": {"pool_size": 0}},
    # The number of examples ends a search, never the clock, so a busy machine finds the same.
    "improve": {"examples": 30, "noise": 1.5, "search_seconds": 300},
}


class Rig:
    """A workflow's parts with real sandboxes that stay warm, and new replies for each graph.

    Attributes:
        open: How many sandboxes are open.
        features: If set, the features that each sandbox declares.
    """

    def __init__(self, home):
        self._settings = {**QUICK, "home": home}
        self._app = sandsmith.Sandsmith(self._settings)
        self._parts = self._app._runtime.parts
        self.close = self._app.close
        self.open = self.opened = 0
        self.features = None

    def __getattr__(self, name):
        return getattr(self._parts, name)

    def graph(self, module, replies, checkpointer=None, validator=None, **settings):
        self._extra = {"extra": validator} if validator else {}
        self.config = type(self._parts.config)(**merge(self._settings, settings))
        script = Scripted(ScriptedOptions(replies=replies), ModelSpec(name="", workdir=Path()))
        limits = TokenLimits(self.config.llm)
        self._model = ModelClient([NamedModel("scripted", script)], limits=limits)
        return module.build(self, checkpointer)

    def validators(self, names):
        return {**self._parts.validators(names), **self._extra}

    async def model(self, role):
        return self._model

    @contextlib.asynccontextmanager
    async def sandbox(self, **settings):
        chosen = self.config.sandbox.model_dump(include={"env", "timeout_seconds"})
        async with self._parts.sandbox(**{**chosen, **settings}) as box:
            self.open, self.opened = self.open + 1, self.opened + 1
            if self.features is not None:
                box.features = self.features
            try:
                yield box
            finally:
                self.open -= 1


class Objecting(Validator):
    """Objects to any text that holds a word. With `instead`, it offers that word as a fix."""

    def __init__(self, word="", severity="error", instead=None):
        self._word, self._severity, self._instead = word, severity, instead

    async def check(self, candidate, context):
        if self._word not in candidate.code:
            return []
        fix = self._instead and candidate.code.replace(self._word, self._instead)
        return [Finding(rule="word", message=f"No {self._word}.", severity=self._severity, fix=fix)]


@pytest.fixture(scope="session")
def rig(tmp_path_factory):
    with contextlib.closing(Rig(tmp_path_factory.mktemp("home"))) as made:
        yield made


@contextlib.contextmanager
def prompts():
    sent = []
    with listening(lambda e: sent.append(e.prompt) if isinstance(e, ModelCall) else None):
        yield sent


def script(replies, name="replies.json"):
    """Write the replies and a quick config in the working directory, and return the flags."""
    Path("sandsmith.yaml").write_text(json.dumps(QUICK))
    Path(name).write_text(json.dumps(replies))
    return ["--model", f"scripted:{name}"]


def stored_run(workflow, version):
    """Put a run that an earlier release saved under `.sandsmith`, and return its id."""
    dump = (Path(__file__).parent / "saved_runs" / f"{workflow}-{version}.sql").read_text()
    run = dump.split()[2]
    folder = Path(".sandsmith/runs", workflow)
    folder.mkdir(parents=True)
    with contextlib.closing(sqlite3.connect(folder / f"{run}.sqlite")) as database:
        database.executescript(dump)
    return run


def command(*arguments):
    return CliRunner().invoke(build(), [*map(str, arguments)])


class Terminal:
    """`sandsmith` in a process of its own, on a pseudo-terminal."""

    def __init__(self, *arguments):
        self._ours, theirs = pty.openpty()
        env = {k: v for k, v in os.environ.items() if k != "NO_COLOR"} | {"TERM": "xterm"}
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        # A shell's background jobs inherit an ignored SIGINT.
        argv = ["env", "--default-signal=INT", sys.executable, "-m", "sandsmith", *arguments]
        self.process = subprocess.Popen(argv, env=env, **streams)
        os.close(theirs)
        self._unread = b""

    def until(self, text):
        """Return what was shown, up to and with `text`."""
        deadline = time.monotonic() + 60
        while text.encode() not in self._unread:
            assert time.monotonic() < deadline, self._unread.decode()
            if select.select([self._ours], [], [], 1)[0]:
                try:
                    self._unread += os.read(self._ours, 65536)
                except OSError:
                    raise AssertionError(self._unread.decode()) from None
        shown, found, self._unread = self._unread.partition(text.encode())
        return (shown + found).decode()

    def type(self, line):
        os.write(self._ours, f"{line}\n".encode())

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        self.process.kill()
        self.process.wait()
        os.close(self._ours)
