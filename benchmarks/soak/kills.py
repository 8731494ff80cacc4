"""Kills the warm interpreter or the Docker daemon under a real command.

The model is a stand-in whose code is right, so any repair would have been spent on the kill.
"""

import json
import os
import re
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing, suppress

import numpy as np

from benchmarks.soak.processes import children
from benchmarks.soak.trial import ROOT
from sandsmith.core.config.schema import Config
from sandsmith.core.guest.program.children import adopt_orphans
from sandsmith.registry import Registry
from tests.ask.tables import orchard
from tests.ask.test_workflow import QUESTION
from tests.batch.support import Model

HANG_SECONDS = 300
ASK = ("ask", QUESTION, "../orchard.csv", "--json")
BATCH = ("batch", "../cases.jsonl", "--out", "out.jsonl", "--json", "-v")
_COLUMNS = ("height", "girth")


class Command:
    """One `sandsmith` command, in a new folder with its own registry."""

    def __init__(self, trial, arguments, config, folder=None):
        self.folder = folder or trial.folder / f"run-{time.monotonic_ns()}"
        self.folder.mkdir(exist_ok=True)
        (self.folder / "sandsmith.yaml").write_text(json.dumps(config))
        with (self.folder / "out").open("w") as out, (self.folder / "err").open("w") as err:
            command = [sys.executable, "-m", "sandsmith", *arguments]
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=out, stderr=err)

    @property
    def told(self):
        return (self.folder / "err").read_text()

    @property
    def output(self):
        return json.loads((self.folder / "out").read_text())

    @property
    def repairs(self):
        log = (self.folder / ".sandsmith/logs/sandsmith.log").read_text()
        return sum(map(int, re.findall(r"\(repairs: (\d+)\)", log)))

    def until(self, condition):
        """Wait for a condition, and return its value; or None, if the command ends first."""
        deadline = time.monotonic() + HANG_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            if value := condition():
                return value
            time.sleep(0.005)
        return None

    def reach(self, step):
        return self.until(lambda: re.search(f"^{step} ", self.told, re.MULTILINE))

    def children(self, mark):
        return children(self.process.pid, mark)

    def end(self):
        """Return the exit code, or `hung`."""
        self.until(lambda: False)
        if self.process.poll() is None:
            self.process.kill()
            self.process.wait()
            return "hung"
        return self.process.returncode


class Outcomes:
    """Judges commands that lost a service. `cause` is what an exit 3 must say."""

    def __init__(self, trial, cause):
        self._trial, self._cause = trial, cause
        self._counts, self._bad, self._repaired, self._slowest = Counter(), [], [], 0

    def add(self, command, recovered, usual_repairs=0):
        began, code = time.monotonic(), command.end()
        self._slowest = max(self._slowest, time.monotonic() - began)
        if code in (0, 1) and recovered(command):
            self._counts["recovered"] += 1
        elif code == 3 and re.search(f"^error: .*({self._cause})", command.told, re.MULTILINE):
            self._counts["exit 3"] += 1
            self._trial.note("exit 3", command.told.splitlines()[-1][:160])
        else:
            self._bad.append(f"{code}: {command.told[-600:]}")
        if "Traceback" in command.told:
            self._bad.append(command.told[-1500:])
        rejected = Registry(Config(home=command.folder / ".sandsmith")).tools("rejected")
        if command.repairs > usual_repairs or (rejected and code == 3):
            self._repaired.append(command.told[-600:])

    def report(self):
        trial = self._trial
        trial.expect("outcomes", dict(self._counts), self._counts.total() > 0)
        trial.note("longest from a kill to the command's end", f"{self._slowest:.1f} s")
        trial.expect_none("hangs and other outcomes", self._bad)
        trial.expect_none("repairs or rejections spent on a kill", self._repaired)


def _under_fire(trial, sandbox, cause, kills, kill, revive=lambda: None):
    table, outcomes = orchard(), Outcomes(trial, cause)
    table.to_csv(trial.folder / "orchard.csv", index=False)
    asked = {QUESTION: np.exp(np.log(table["height"]).mean())}
    asked |= {f"{how} {c}": table[c].agg(how) for how in ("mean", "median") for c in _COLUMNS}
    lines = (json.dumps({"data": "orchard.csv", "question": question}) for question in asked)
    (trial.folder / "cases.jsonl").write_text("\n".join(lines))

    def right(answer, question=QUESTION):
        return answer["result"] and np.isclose(*answer["result"].values(), asked[question])

    def all_right(command):
        found = [*map(json.loads, (command.folder / "out.jsonl").read_text().splitlines())]
        return len(found) == len(asked) and all(right(a, a["question"]) for a in found)

    with closing(Model()) as model:
        config = {"sandbox": sandbox}
        calm = Command(trial, [*ASK, *model.flags], config)
        calm.reach("generate")
        began = time.monotonic()
        trial.expect("undisturbed, exit", calm.end(), calm.end() == 0 and right(calm.output))
        span, landed = time.monotonic() - began, 0
        for _ in range(4 * kills):
            batch = landed % 4 == 3
            command = Command(trial, [*(BATCH if batch else ASK), *model.flags], config)
            command.reach("generate")
            time.sleep(trial.rng.uniform(0, 0.8 * span))
            if command.process.poll() is not None or not kill(command):
                command.end()
                continue
            outcomes.add(command, all_right if batch else lambda done: right(done.output))
            revive()
            if batch:  # what an outage left undone must be done now
                again = Command(trial, [*BATCH, *model.flags], config, command.folder)
                trial.expect("a batch run again, exit", again.end(), all_right(again))
            if (landed := landed + 1) == kills:
                break
    trial.expect("kills that found their target", landed, landed == kills)
    outcomes.report()


def interpreter(trial):
    def kill(command):
        found = command.children("jail.fork_server")
        for pid in found:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return found

    _under_fire(trial, {"mode": "subprocess"}, "warm interpreter", trial.scaled(20), kill)


def docker(trial):
    """It needs root, and starts an engine of its own."""
    engine = trial.folder / "engine"

    def script(action):
        done = subprocess.run([ROOT / ".ci/docker.sh", action, engine], capture_output=True)
        assert done.returncode == 0, done.stderr.decode()

    def kill(_):
        os.kill(int((engine / "pid").read_text()), signal.SIGKILL)
        return True

    def clear_remains():
        """End the containerd and shims that a killed daemon orphaned, as a service manager does."""
        for pid in children(os.getpid(), f"{engine}/run/containerd"):
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)

    def revive():
        clear_remains()
        subprocess.run(["umount", "--lazy", engine / "data"], capture_output=True)  # its own mount
        for stale in (engine / "pid", engine / "run/containerd/containerd.pid"):
            stale.unlink(missing_ok=True)
        script("start")

    adopt_orphans()
    try:
        script("start")
        options = json.loads(re.search("OPTIONS='(.*)'", (engine / "env").read_text())[1])
        sandbox = {"mode": "docker", "options": options}
        _under_fire(trial, sandbox, "Docker", trial.scaled(4), kill, revive)
        listing = ["docker", "-H", options["host"], "ps", "-aq"]
        trial.expect_none("containers left", subprocess.check_output(listing).split())
    finally:
        script("stop")
        clear_remains()
