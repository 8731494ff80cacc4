"""A plugin author's whole path, with pip, in an environment that holds nothing else."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from sandsmith.workflows.ask.model_size import ANSWERS
from tests.ask.intents import plan
from tests.conformance.matrix import compare

pytestmark = pytest.mark.install

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "sandsmith-bubblewrap"
TOOL_WITH_A_BARE_EXCEPT = """
def run(df):
    try:
        return {"mean": float(df["price"].mean())}
    except:
        raise
"""


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    """Run a command of the new environment, and return what it printed."""
    venv = tmp_path_factory.mktemp("clean") / "venv"
    subprocess.run([sys.executable, "-m", "venv", venv], check=True)

    def shell(program, *arguments, cwd=None, code=0):
        unset = ("PYTHONPATH", "PYTHONDONTWRITEBYTECODE", "PYTEST_ADDOPTS")
        env = {name: value for name, value in os.environ.items() if name not in unset}
        command = [venv / "bin" / program, *arguments]
        done = subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=env)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout

    shell("pip", "install", "--no-compile", f"{ROOT}[conformance]")
    return shell


def scaffold(shell, kind):
    """Write, install, list and test a plugin, then select it with the line that was printed."""
    name = f"my-{kind}"
    made = json.loads(shell("sandsmith", "new-plugin", kind, name, "--json"))
    shell("pip", "install", f"./sandsmith-{name}")
    listed = json.loads(shell("sandsmith", "plugins", "--json"))
    assert [(r["kind"], r["problem"]) for r in listed if r["name"] == name] == [(kind, None)]
    report = json.loads(shell("sandsmith", "conformance", kind, name, "--json"))
    assert report["failed"] == 0
    assert report["passed"] > len(report["checks"]) / 2
    # The command has run every check, so for the slow suite a few show that the test file works.
    some = ["-k", "state_lasts or network"] if kind == "sandbox" else []
    assert " passed" in shell("pytest", *some, cwd=made["path"])
    Path("sandsmith.yaml").write_text(made["setting"])


def test_a_new_sandbox(shell):
    scaffold(shell, "sandbox")
    assert shell("sandsmith", "run", "-c", "import os; print(os.environ['TMPDIR'])") == "/scratch\n"


def test_a_new_model(shell):
    scaffold(shell, "model")
    code = "import sandsmith\nwith sandsmith.open_model() as m: print(m.complete('Say this').text)"
    assert shell("python", "-c", code) == "Say this\n"


def test_a_new_validator(shell):
    scaffold(shell, "validator")
    intent = plan("price", answer={"mean": "number"})
    replies = [{"operation": "other"}, ANSWERS, intent, TOOL_WITH_A_BARE_EXCEPT]
    Path("replies.json").write_text(json.dumps(replies))
    Path(".env").write_text("SANDSMITH_VALIDATION__CROSS_CHECK=off")
    Path("sales.csv").write_text("price\n" + "".join(f"{n * n}\n" for n in range(30)))
    question = ("ask", "Average price", "sales.csv", "--model", "scripted:replies.json", "--json")
    tool = Path(json.loads(shell("sandsmith", *question))["tool"]["path"])
    sources = [tool] if tool.is_file() else tool.glob("*.py")
    assert "except Exception:" in "".join(source.read_text() for source in sources)


def test_the_kinds_without_a_suite_pass_their_own_tests(shell):
    kinds = ("recipe", "reader", "source", "project", "listener")
    for kind in kinds:
        shell("sandsmith", "new-plugin", kind, f"my-{kind}")
    folders = [f"./sandsmith-my-{kind}" for kind in kinds]
    shell("pip", "install", *folders)
    listed = json.loads(shell("sandsmith", "plugins", "--load", "--json"))
    usable = {row["package"] for row in listed if row["problem"] is None}
    assert usable >= {f"sandsmith-my-{kind}" for kind in kinds}
    assert "7 passed" in shell("pytest", *folders)


def test_the_tutorials_backend(shell):
    shell("pip", "install", EXAMPLE)
    report = json.loads(shell("sandsmith", "conformance", "sandbox", "bubblewrap", "--json"))
    compare("`bubblewrap`, the example", report)
    assert " passed" in shell("pytest", "-p", "no:cacheprovider", "-k", "state_lasts", cwd=EXAMPLE)
    assert shell("sandsmith", "run", "--sandbox", "bubblewrap", "-c", "print(6 * 7)") == "42\n"


def test_the_wheel_is_typed(shell):
    code = "import importlib.resources as r; print((r.files('sandsmith') / 'py.typed').is_file())"
    assert shell("python", "-c", code) == "True\n"
