"""Times how long `ask` takes to check a model-written answer on Docker, in two checkouts.

    git worktree add ../before COMMIT
    python benchmarks/checking.py ../before [--rounds 3]

The model is each checkout's own stand-in server, which replies at once with two right programs, so
no model time is counted. A missed target gives exit status 1.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path
from unittest.mock import patch

from sandbox_ways import docker_options
from sandboxes import judge, missed, show

ROOT = Path(__file__).parents[1]


def ask_once(model, folder, sandbox):
    """Answer in a new application, with an empty registry and no container ready."""
    import sandsmith
    from sandsmith.backends.docker.backend import DockerBackend
    from tests.ask.tables import orchard
    from tests.ask.test_workflow import QUESTION

    orchard().to_csv(folder / "orchard.csv", index=False)
    config = {
        "home": folder / "home",
        "llm": {"models": {"reasoning": "m", "coding": "m"}, "base_url": f"{model.url}/v1"},
        "sandbox": sandbox,
    }
    counting = patch.object(DockerBackend, "open", autospec=True, side_effect=DockerBackend.open)
    with counting as opened, sandsmith.Sandsmith(config) as app:
        began = time.perf_counter()
        answer = app.ask(QUESTION, folder / "orchard.csv")
        seconds = time.perf_counter() - began
    assert answer.trust == "cross-checked", answer
    return {"seconds": seconds, "sandboxes": opened.call_count}


def serve():
    """Answer once for each line of input, with the code of the current folder."""
    from tests.batch.support import Model

    def answer(**sandbox):
        with tempfile.TemporaryDirectory() as folder:
            print(json.dumps(ask_once(model, Path(folder), sandbox)), flush=True)

    with closing(Model()) as model:
        model.seconds = 0
        answer(mode="subprocess")  # which pays for the host's imports
        for _ in sys.stdin:
            answer(mode="docker", options=docker_options())


def compare(before, rounds):
    times, counts = defaultdict(list), defaultdict(list)
    with ExitStack() as stack:
        servers = {}
        for name, checkout in {"before": before.resolve(), "now": ROOT}.items():
            server = subprocess.Popen(
                [sys.executable, __file__, "--serve"],
                cwd=checkout,
                env={**os.environ, "PYTHONPATH": str(checkout)},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
            )
            servers[name] = stack.enter_context(server)
        for server in servers.values():
            server.stdout.readline()
        for _ in range(rounds):
            for name, server in servers.items():
                print(file=server.stdin, flush=True)
                report = json.loads(server.stdout.readline())
                times[name].append(report["seconds"] * 1000)
                counts[name].append(report["sandboxes"])
    print(f"A model-written answer on Docker. Sandboxes opened: {dict(counts)}")
    took = show(times)
    judge("sandboxes", statistics.median(counts["now"]), at_most=4)
    judge("before / now", took["before"] / took["now"], at_least=3)


if __name__ == "__main__":
    if sys.argv[1:] == ["--serve"]:
        serve()
    else:
        parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
        parser.add_argument("before", type=Path, help="a checkout of an earlier commit")
        parser.add_argument("--rounds", type=int, default=3)
        given = parser.parse_args()
        compare(given.before, given.rounds)
        sys.exit(bool(missed))
