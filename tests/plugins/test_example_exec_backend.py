import ast
import json
import os
from pathlib import Path

import pytest

import sandsmith.core

SOURCE = Path(__file__).parents[2] / "examples/sandsmith-docker-exec/sandsmith_docker_exec.py"


def test_it_is_short_and_uses_only_public_names():
    text = SOURCE.read_text()
    assert len([line for line in text.splitlines() if line]) <= 40
    assert [line for line in text.splitlines() if "import" in line and "sandsmith" in line] == [
        "from sandsmith import core"
    ]
    attributes = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Attribute)]
    ours = {node.attr for node in attributes if ast.unparse(node.value) == "core"}
    assert {"ExecMachine", "RelayBackend"} <= ours <= set(sandsmith.core.__all__)
    assert not [node.attr for node in attributes if node.attr.startswith("_")]


@pytest.mark.docker
@pytest.mark.thorough
@pytest.mark.timeout(1200)
def test_it_passes_conformance(install, cli, monkeypatch):
    engine = json.loads(os.environ["SANDSMITH_TEST_DOCKER_OPTIONS"])  # the test's own
    monkeypatch.setenv("DOCKER_HOST", engine["host"])
    monkeypatch.setenv("SANDSMITH_SANDBOX__MODE", "docker-exec")
    monkeypatch.setenv("SANDSMITH_SANDBOX__OPTIONS__IMAGE", engine["base_image"])
    monkeypatch.syspath_prepend(SOURCE.parent)
    install("docker-exec")
    report = json.loads(cli("conformance", "sandbox", "docker-exec", "--json").stdout)
    problems = [check for check in report["checks"] if check["status"] in ("failed", "unverified")]
    # The image is the bare base of the Docker tests.
    assert [check["detail"] for check in problems] == ["the sandbox has no numpy"]
    passed = {name for name, status in report["capabilities"].items() if status == "passed"}
    assert {"file_isolation", "network_denial"} <= passed
