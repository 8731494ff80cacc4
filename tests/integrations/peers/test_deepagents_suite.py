"""The 86 checks of langchain-tests, unchanged."""

import pytest
from langchain_tests.integration_tests import SandboxIntegrationTests

from sandsmith.integrations.deepagents import SandsmithBackend

pytestmark = pytest.mark.anyio


class TestSandsmithBackend(SandboxIntegrationTests):
    @pytest.fixture(scope="class")
    def sandbox(self, isolated):
        with isolated.open_sandbox() as box:
            yield SandsmithBackend(box)
