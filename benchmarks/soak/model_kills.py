"""Kills a real model server under `sandsmith ask`.

A real model may need repairs of its own, so a run is compared with an undisturbed one.
"""

import os
import shutil
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import httpx

from benchmarks.soak.kills import Command, Outcomes
from sandsmith.models.embedded.store import SMALLEST_MODEL, Store
from tests.ask.tables import orchard
from tests.models.test_real_servers import free_port

ASK = ("ask", "What is the mean height?", "../orchard.csv", "--json")
EMBEDDED = ("--model", f"embedded:{SMALLEST_MODEL}")
# The model is first called after `read`, and writes code after `gap_check`.
_STEPS = ("read", "gap_check")


def _config(retries=3):
    options = {"embedded": {"threads": 1, "prompt_cache_mb": 0}}
    llm = {"max_retries": retries, "options": options}
    return {"generation": "model", "validation": {"cross_check": "off"}, "llm": llm}


def _calm(trial, flags):
    """Run undisturbed, and return how to judge the other runs."""
    orchard().to_csv(trial.folder / "orchard.csv", index=False)
    calm = Command(trial, [*ASK, *flags], _config())
    trial.expect("undisturbed, exit", f"{calm.end()} after {calm.repairs} repairs", calm.end() == 0)
    return lambda done: done.output["result"] == calm.output["result"], calm.repairs


def embedded(trial):
    judge, outcomes = _calm(trial, EMBEDDED), Outcomes(trial, "embedded model.*killed")
    for step, retries in [(step, retries) for step in _STEPS for retries in (3, 0)]:
        command = Command(trial, [*ASK, *EMBEDDED], _config(retries))
        command.reach(step)
        (engine,) = command.until(lambda: command.children("embedded/serve.py"))  # noqa: B023
        time.sleep(trial.rng.uniform(0, 0.3))  # after `read`, it is still loading
        os.kill(engine, signal.SIGKILL)
        outcomes.add(command, *judge)
    outcomes.report()


class _LlamaServer:
    def __init__(self, model):
        servers = os.environ.get("SANDSMITH_TEST_SERVERS") or Path(
            os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "sandsmith-ci"
        )
        path = f"{os.environ['PATH']}:{servers}/llama-server/bin"
        program, port = shutil.which("llama-server", path=path), str(free_port())
        assert program, "Put llama-server on PATH, or let .ci/models.sh install it."
        self.url, self._process = f"http://127.0.0.1:{port}", None
        self._command = [program, "-m", model, "--port", port, "-c", "4096", "-np", "1", "-t", "1"]

    def start(self):
        self.kill()
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._process = subprocess.Popen(self._command, **quiet)
        for _ in range(1200):
            with suppress(httpx.TransportError):
                if httpx.get(f"{self.url}/health", trust_env=False).is_success:
                    return
            time.sleep(0.1)
        raise TimeoutError("llama-server did not start")

    def busy(self):
        return httpx.get(f"{self.url}/slots", trust_env=False, timeout=60).json()[0][
            "is_processing"
        ]

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()


def llama_server(trial):
    pull = Command(trial, ["pull", EMBEDDED[1]], {})
    assert pull.end() == 0, pull.told
    server = _LlamaServer(Store().find(SMALLEST_MODEL).file)
    flags = ("--model", "openai-compatible:model", "--base-url", f"{server.url}/v1")
    try:
        server.start()
        judge, outcomes = _calm(trial, flags), Outcomes(trial, server.url)
        for step, restarted in [(step, again) for step in _STEPS for again in (True, False)]:
            server.start()
            command = Command(trial, [*ASK, *flags], _config(6 if restarted else 3))
            assert command.reach(step), command.told
            assert command.until(server.busy), command.told
            server.start() if restarted else server.kill()
            outcomes.add(command, *judge)
    finally:
        server.kill()
    outcomes.report()
