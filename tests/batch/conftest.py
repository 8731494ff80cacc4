from contextlib import closing

import pytest

from tests.ask.conftest import trees  # noqa: F401
from tests.batch.support import Model


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setenv("SANDSMITH_LLM__MAX_RETRIES", "0")
    with closing(Model()) as server:
        yield server
