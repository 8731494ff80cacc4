import json
import tomllib
from pathlib import Path

import pytest
import yaml

from sandsmith.core.config.loading import validate
from sandsmith.core.config.schema import Config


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
