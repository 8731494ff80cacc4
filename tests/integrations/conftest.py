import pytest

import sandsmith
from tests.integrations.lakes import AVERAGE_PLAN, LAKES

# These need the frameworks that .ci/integrations.sh installs, and it names the folder.
collect_ignore = ["peers"]


@pytest.fixture
def lakes(tmp_path):
    (tmp_path / "lakes.csv").write_text(LAKES)
    return tmp_path / "lakes.csv"


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    """One registry and one warm backend for a module. Its model knows the plan for AVERAGE."""
    llm = {
        "models": {"reasoning": "scripted"},
        "options": {"scripted": {"replies": [AVERAGE_PLAN] * 9}},
    }
    home = tmp_path_factory.mktemp("home")
    sandbox = {"mode": "subprocess", "preload": ["pandas"]}
    with sandsmith.Sandsmith({"home": home, "llm": llm, "sandbox": sandbox}) as app:
        yield app
