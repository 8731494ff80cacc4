"""`langgraph dev`, with this repository's langgraph.json, through its HTTP API."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from sandsmith.app.graphs import WORKFLOWS
from tests.integrations.lakes import AVERAGE, AVERAGE_PLAN, MEAN_DEPTHS, REPOSITORY, numbers


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    folder = tmp_path_factory.mktemp("studio")
    shutil.copy(REPOSITORY / "langgraph.json", folder)
    (folder / "replies.json").write_text(json.dumps([AVERAGE_PLAN]))
    (folder / "sandsmith.yaml").write_text(
        "llm: {models: {reasoning: 'scripted:replies.json'}}\n"
        "sandbox: {mode: subprocess, preload: [pandas]}"
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [Path(sys.executable).with_name("langgraph"), "dev", "--no-browser", "--no-reload"]
    command += ["--port", str(port)]
    own = {name: value for name, value in os.environ.items() if not name.startswith("SANDSMITH_")}
    quiet = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true"}
    with (
        subprocess.Popen(command, cwd=folder, env={**own, **quiet}) as server,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False) as client,
    ):
        try:
            while True:
                assert server.poll() is None
                with suppress(httpx.TransportError):
                    if client.get("/ok").is_success:
                        break
                time.sleep(0.2)
            yield client
        finally:
            server.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                server.wait(20)
            server.kill()


def test_every_graph_can_be_drawn_and_has_an_input_form(api):
    assistants = api.post("/assistants/search", json={}).json()
    assert {assistant["graph_id"] for assistant in assistants} == set(WORKFLOWS)
    for assistant in assistants:
        path = f"/assistants/{assistant['assistant_id']}"
        assert len(api.get(f"{path}/graph").json()["nodes"]) > 3
        assert api.get(f"{path}/schemas").json()["input_schema"], assistant["graph_id"]


def test_ask_answers_and_then_reuses_its_tool(api, lakes):
    thread = api.post("/threads", json={}).json()["thread_id"]
    run = {"assistant_id": "ask", "input": {"user_query": AVERAGE, "data_path": str(lakes)}}
    for reused in (False, True):
        state = api.post(f"/threads/{thread}/runs/wait", json=run).json()
        assert (state.get("status"), state.get("reused")) == ("answered", reused), state
        assert numbers(state["result"]) >= MEAN_DEPTHS


def test_improve_tests_code_and_saves_it(api, tmp_path):
    given = {"initial_code": "def f():\n    return 1", "tests": "assert f() == 1"}
    given |= {"max_iterations": 0, "output_path": str(tmp_path / "f.py")}
    state = api.post("/runs/wait", json={"assistant_id": "improve", "input": given}).json()
    assert state.get("status") == "unchanged", state
    assert "return 1" in (tmp_path / "f.py").read_text()
