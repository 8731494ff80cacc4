import json
import shlex
import tomllib
from pathlib import Path

import pytest
import yaml

from sandsmith.core.config.loading import validate
from sandsmith.core.config.schema import Config
from sandsmith.plugins.manager import HOOKS

TOTALS = {"operation": "aggregate", "metrics": ["sum of revenue"], "group_by": ["region"]}
CHOSEN = {"operation": "my_own", "columns": {"column": "revenue"}}
REGIONS = [("north", 160), ("south", 80)]


@pytest.mark.parametrize(
    ("kind", "name", "only"),
    [
        ("model", "my-model", []),
        ("validator", "no", []),
        ("sandbox", "guest_2", ["--only", "final"]),
    ],
)
def test_the_package_works_as_written(cli, install, monkeypatch, kind, name, only):
    made = json.loads(cli("new-plugin", kind, name, "--json").stdout)
    folder = Path(f"sandsmith-{name}").absolute()
    assert made["path"] == str(folder)
    assert name in repr(validate(Config, yaml.safe_load(made["setting"])))
    assert made["setting"] in (folder / "README.md").read_text()
    project = tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    assert project["entry-points"]["sandsmith"] == {name: f"sandsmith_{name.replace('-', '_')}"}
    monkeypatch.syspath_prepend(folder)
    install(name)
    result = cli("conformance", kind, name, "--json", *only)
    assert result.exit_code == 0, result.output
    assert json.loads(result.stdout)["passed"] > 0


def test_every_kind_can_be_written(cli):
    for kind in HOOKS:
        assert cli("new-plugin", kind, f"a-{kind}").exit_code == 0


@pytest.fixture
def written(cli, install, monkeypatch):
    """Write and install a plugin. Return the words of the command that it suggests."""

    def written(kind):
        made = json.loads(cli("new-plugin", kind, "my-own", "--json").stdout)
        monkeypatch.syspath_prepend(made["path"])
        install("my-own")
        Path("sandsmith.yaml").write_text(made["setting"])
        return shlex.split(made["command"])[1:]

    return written


@pytest.mark.parametrize(
    ("kind", "reply", "result"),
    [
        ("recipe", {"recipe": CHOSEN}, {"coefficient_of_variation": 0.5}),
        ("reader", {"operation": "aggregate", "metrics": ["sum of revenue"]}, {"sum_revenue": 12}),
        ("source", TOTALS, {"groups": [{"region": r, "sum_revenue": n} for r, n in REGIONS]}),
    ],
)
def test_the_suggested_question_is_answered(cli, written, kind, reply, result):
    if kind == "recipe":  # the model is to choose it
        Path(".env").write_text(
            "SANDSMITH_PLUGINS__DISABLED=rules\nSANDSMITH_ASK__MODEL_SIZE=capable"
        )
    Path("sales.csv").write_text("revenue\n2\n4\n6\n")
    Path("replies.json").write_text(json.dumps([reply]))
    asked = cli(*written(kind), "--model", "scripted:replies.json", "--json")
    assert json.loads(asked.stdout).get("result") == result, asked.output


def test_a_new_listener_hears(cli, written):
    written("listener")
    assert "Sandbox calls: 1 error" in cli("run", "-c", "1 / 0").stderr


@pytest.mark.parametrize(
    ("kind", "name", "message"),
    [
        ("modle", "x", "Did you mean 'model'?"),
        ("model", "../x", "cannot name a plugin"),
        ("model", "My Model", "cannot name a plugin"),
        ("model", "9lives", "cannot name a plugin"),
        ("model", "x\n", "cannot name a plugin"),
        ("model", "x" * 300, "cannot name a plugin"),
        ("model", "ollama", "is taken"),
        ("sandbox", "auto", "is taken"),
        ("recipe", "t-test", "is taken"),
        ("recipe", "class", "is taken"),
    ],
)
def test_bad_arguments_write_nothing(cli, kind, name, message):
    result = cli("new-plugin", kind, name)
    assert result.exit_code == 2
    assert message in result.stderr
    assert not list(Path().glob("sandsmith-*"))


def test_an_existing_folder_is_left_alone(cli):
    assert (
        "pip install -e './my work/sandsmith-x'"
        in cli("new-plugin", "model", "x", "--dir", "my work").stdout
    )
    readme = Path("my work/sandsmith-x/README.md")
    readme.write_text("mine")
    result = cli("new-plugin", "sandbox", "x", "--dir", "my work")
    assert (result.exit_code, readme.read_text()) == (2, "mine")
    assert "exists" in result.stderr
