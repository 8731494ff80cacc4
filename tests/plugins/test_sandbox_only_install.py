"""The small install that the guide to sandboxes gives, made with that page's own commands."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.test_docs import PAGES

pytestmark = pytest.mark.install

ROOT = Path(__file__).parents[2]
MOST_MEGABYTES = 25
USE = """
import sandsmith
from sandsmith.core import *

with sandsmith.open_sandbox("subprocess", functions={"double": lambda n: 2 * n}) as box:
    box.write("a.txt", b"21")
    print(box.run("double(int(open('a.txt').read()))").value)
"""


def test_sandboxes_work_without_the_data_libraries(tmp_path):
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYT")}
    env["PATH"] = os.pathsep.join([str(venv / "bin"), env["PATH"]])
    env["PIP_CONSTRAINT"] = str(ROOT / "constraints.txt")

    def shell(command, cwd=tmp_path):
        done = subprocess.run(command, shell=True, cwd=cwd, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def megabytes():
        return sum(file.lstat().st_size for file in venv.rglob("*")) / 1e6

    (block,) = [b for b in PAGES["docs/guides/sandboxes.md"] if "--no-deps" in b.text]
    package, library, network, command_line, suite = block.text.splitlines()
    empty = megabytes()
    shell(f"{package}\n{library}", cwd=ROOT)
    print(f"The library takes {megabytes() - empty:.1f} MB.")
    assert megabytes() - empty < MOST_MEGABYTES
    (tmp_path / "use.py").write_text(USE)
    assert shell("python use.py") == "42\n"

    shell(command_line)
    (tmp_path / "sandsmith.yaml").write_text("sandbox: {mode: subprocess}")
    (tmp_path / ".env").write_text("SANDSMITH_SANDBOX__ENV__WORD=small")
    assert shell("sandsmith run -c \"import os; print(os.environ['WORD'])\"") == "small\n"
    checks = {c["name"]: c for c in json.loads(shell("sandsmith doctor --json || true"))["checks"]}
    assert checks["sandbox subprocess"]["ok"]
    assert checks["prompts"]["detail"] == "The module jinja2 is not installed."

    shell(f"{network}\n{suite}")
    report = json.loads(shell("sandsmith conformance sandbox subprocess --json --quiet"))
    unproven = {name for name, status in report["capabilities"].items() if status != "passed"}
    assert unproven <= {"displays", "cpu_limit"}  # they need matplotlib, and an idle core
    assert "pandas" not in shell("pip freeze")
