"""`sandsmith plan` as a user meets it, and the example on each kind of backend."""

import json
import os
import re
import runpy
import signal
import sqlite3
from contextlib import closing
from pathlib import Path

import nbformat
import pytest

from sandsmith.workflows.checkpoints import FORMAT
from tests.sandboxes.support import alive, descendants, eventually
from tests.workflow_support import EXAMPLES, Terminal, command, script, stored_run

PLAN = {"steps": ["Set x.", "Add one."]}


def run_the_example(sandbox, files):
    example = runpy.run_path(str(EXAMPLES / "plan" / "orders.py"))
    end = example["run"](sandbox, files=files)
    assert (end["status"], end["unsupported_numbers"]) == ("done", [])
    assert [step["attempts"] for step in end["steps"]] == [1, 1, 1, 2, 1]
    assert end["artifacts"] == [os.path.abspath("orders-out/orders.db")]
    with closing(sqlite3.connect(end["artifacts"][0])) as database:
        rows = database.execute("SELECT * FROM orders").fetchall()
    assert rows == [tuple(order.values()) for order in example["ORDERS"]]
    if not files:
        assert "Bearer sandsmith-secret-" in end["steps"][0]["output"]
        assert example["TOKEN"] not in f"{end} {Path(end['notebook']).read_text()}"
    book = nbformat.read(end["notebook"], 4)
    nbformat.validate(book)
    (undone,) = (cell.source for cell in book.cells if cell.cell_type == "raw")
    assert undone.endswith("OperationalError: no such column: price")


def test_the_example_pulls_pages_from_its_api():
    run_the_example({"mode": "subprocess", "options": {"pool_size": 0}}, files=False)


@pytest.mark.docker
def test_the_example_on_docker():
    options = json.loads(os.environ["SANDSMITH_TEST_DOCKER_OPTIONS"]) | {"pool_size": 0}
    run_the_example({"mode": "docker", "options": options}, files=False)


@pytest.mark.slow
def test_the_example_on_the_daytona_stand_in(monkeypatch):
    from tests.cloud.http_stand_ins import Daytona

    with closing(Daytona()) as cloud:
        for name, value in cloud.variables.items():
            monkeypatch.setenv(name, value)
        run_the_example({"mode": "daytona"}, files=True)
        assert not cloud.boxes


def test_the_network_is_off_unless_asked_for():
    example = runpy.run_path(str(EXAMPLES / "plan" / "orders.py"))
    with example["from_api"]() as (_, url):
        fetch = f"import urllib.request\nurllib.request.urlopen('{url}?page=1', timeout=5)"
        result = command("plan", "Fetch.", *script([PLAN, *[fetch] * 3] * 2))
    assert result.exit_code == 1
    for line in ("1. failed: Set x.", "URLError", "3. not done: Add one.", "run.ipynb"):
        assert line in result.stdout


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_run_in_every_format_resumes(version):
    script(["print(x + 1)", "It is 42."])
    end = json.loads(command("plan", "--resume", stored_run("plan", version), "--json").stdout)
    assert (end["status"], end["warnings"]) == ("done", [])
    assert [step["output"] for step in end["steps"]] == ["41", "42"]


@pytest.mark.slow
def test_ctrl_c_destroys_the_sandbox_and_a_new_process_resumes():
    waits = "import os, time\ntime.sleep(int(os.environ.get('WAIT', 0)))\nprint(x + 1)"
    flags = script([PLAN, "x = 41", waits])
    Path(".env").write_text("SANDSMITH_SANDBOX__ENV__WAIT=60")
    with Terminal("plan", "Count.", "--network", "all", *flags) as terminal:
        terminal.until("step 1 is done")
        terminal.until("execute")
        processes = descendants(terminal.process.pid)
        terminal.process.send_signal(signal.SIGINT)
        resume = re.search(r"with: sandsmith (.*)", terminal.until("Interrupted."))[1].split()
        assert terminal.process.wait(60) == 130
    assert processes
    eventually(lambda: not any(map(alive, processes)))
    Path(".env").unlink()
    script(["It is 42, not 43."])
    paused = command(*resume)
    assert (paused.exit_code, "--replay" in paused.stderr) == (1, True)
    result = command(*resume, "--replay")
    assert (result.exit_code, "no step produced 43." in result.stdout) == (0, True)
