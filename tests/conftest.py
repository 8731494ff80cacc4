import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """Keep each test away from the developer's config, state and working directory."""
    for name in list(os.environ):
        if name.startswith("SANDSMITH_") and not name.startswith("SANDSMITH_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)
