"""The vendors' own images cannot read tables, so one command builds an image that can."""

import json
import sysconfig
import venv
from importlib import metadata
from pathlib import Path

import pytest
from typer.testing import CliRunner

import sandsmith
from sandsmith import cli
from sandsmith.core import ConfigError
from tests.ask.tables import orchard
from tests.cloud.test_same_answer import PLAN

TABLES = ["json", "pyarrow.csv"]
BUILDERS = pytest.mark.parametrize("vendor", ["e2b", "daytona"])


@pytest.fixture
def stock_image(cloud, tmp_path):
    """As E2B's template does, it has pandas 2.2 and no pyarrow."""
    venv.create(folder := tmp_path / "stock", symlinks=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder}))
    (packages / "pandas.py").touch()
    (packages / "pandas-2.2.3.dist-info").mkdir()
    (packages / "pandas-2.2.3.dist-info/METADATA").write_text("Name: pandas\nVersion: 2.2.3\n")
    cloud.stock_image = folder


def build(cloud):
    return CliRunner().invoke(cli.build(), ["build-image", "--sandbox", cloud.name, "--json"])


@BUILDERS
@pytest.mark.usefixtures("stock_image")
def test_a_question_is_refused_before_a_machine_is_rented(cloud):
    orchard().to_csv("orchard.csv", index=False)
    llm = {"models": {"reasoning": "scripted"}, "options": {"scripted": {"replies": [PLAN]}}}
    config = {"sandbox": {"mode": cloud.name}, "llm": llm}
    with (
        sandsmith.Sandsmith(config) as app,
        pytest.raises(ConfigError, match=f"sandsmith build-image --sandbox {cloud.name}"),
    ):
        app.ask("Average yield_kg by plot", "orchard.csv")
    assert not cloud.calls


@BUILDERS
@pytest.mark.usefixtures("stock_image")
@pytest.mark.slow
def test_the_built_image_has_this_machines_versions_and_is_then_used(cloud, app, caplog):
    built = json.loads(build(cloud).stdout)["image"]
    assert f"pandas=={metadata.version('pandas')} " in cloud.images[built]
    assert "pyarrow==" in cloud.images[built]
    assert not cloud.created
    app.open_sandbox(preload=TABLES).close()
    assert [box.image for box in cloud.created] == [built]
    assert not caplog.messages


@BUILDERS
def test_a_failed_build_gives_its_reason_and_is_not_used(cloud, app):
    cloud.build_error = "pip found no such version"
    failed = build(cloud)
    assert (failed.exit_code, "pip found no such version" in failed.output) == (3, True)
    with pytest.raises(ConfigError, match="build-image"):
        app.open_sandbox(preload=TABLES)


@pytest.mark.parametrize("vendor", ["tenki"])
@pytest.mark.usefixtures("stock_image")
@pytest.mark.slow
def test_an_unknown_image_is_looked_into_and_still_runs_plain_code(cloud, app, caplog):
    with pytest.raises(ConfigError, match=r"pyarrow.* has pandas 2\.2\.3.*TemplateSpec"):
        app.open_sandbox(preload=TABLES)
    assert not cloud.boxes
    with app.open_sandbox(preload=["json"]) as box:
        assert box.run("6 * 7").value == "42"
    assert "has pandas 2.2.3" in caplog.text


@pytest.mark.parametrize("vendor", ["daytona"])
def test_a_feature_that_the_account_lacks_is_no_bad_key(cloud, app):
    cloud.fail("create", "FEATURE_NOT_ENABLED")
    with pytest.raises(ConfigError, match=r"accepts the key.*FEATURE_NOT_ENABLED"):
        app.open_sandbox()
