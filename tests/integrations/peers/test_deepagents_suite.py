"""The 86 checks of langchain-tests, unchanged."""

from importlib.metadata import version

import pytest
from langchain_tests.integration_tests import SandboxIntegrationTests
from packaging.version import Version

from sandsmith.integrations.deepagents import SandsmithBackend

pytestmark = pytest.mark.anyio

_ABSOLUTE = "glob gives absolute paths"
# What the BackendProtocol of deepagents 0.7 requires, where these checks expect the opposite.
OUTDATED = {
    "test_glob": _ABSOLUTE,
    "test_glob_basic_pattern": _ABSOLUTE,
    "test_glob_hidden_files_explicitly": _ABSOLUTE,
    "test_glob_with_character_class": _ABSOLUTE,
    "test_glob_with_question_mark": _ABSOLUTE,
    "test_glob_with_directories": "glob matches no folder",
    "test_write_existing_file_fails": "write replaces a file",
}


@pytest.fixture(autouse=True)
def _expect_outdated_checks_to_fail(request):
    rule = OUTDATED.get(request.node.originalname)
    if rule and Version(version("deepagents")) >= Version("0.7"):
        reason = f"since deepagents 0.7, {rule}"
        request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True))


class TestSandsmithBackend(SandboxIntegrationTests):
    @pytest.fixture(scope="class")
    def sandbox(self, isolated):
        with isolated.open_sandbox() as box:
            yield SandsmithBackend(box)
