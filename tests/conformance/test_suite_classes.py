"""The pytest classes, as a plugin's author meets them."""

import subprocess
import sys

import pytest

from sandsmith.conformance_tests import SandboxSuite, ValidatorSuite

AUTHORS_TESTS = """
import pytest
from sandsmith.conformance_tests import ValidatorSuite
from sandsmith.core import Finding, Validator

class Objects(Validator):
    async def check(self, candidate, context):
        return [Finding(rule="always", message="No.", line=self.options)] * (self.options != 9)

class TestLines(ValidatorSuite):
    @pytest.fixture(params=[1, 0, 9])
    def validator(self, request):
        return Objects(request.param)

class TestStrict(ValidatorSuite):
    unverifiable = ()

    @pytest.fixture
    def validator(self):
        return Objects(9)
"""


def test_each_verdict_reaches_pytest(tmp_path):
    (tmp_path / "test_mine.py").write_text(AUTHORS_TESTS)
    command = [sys.executable, "-m", "pytest", "-v", "-rs", "-k", "well_formed or fixes"]
    environment = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "COLUMNS": "200"}
    output = subprocess.run(command, capture_output=True, text=True, env=environment).stdout
    for line in (
        "TestLines::test_findings_are_well_formed[1] PASSED",
        "TestLines::test_findings_are_well_formed[0] FAILED",
        "TestLines::test_findings_are_well_formed[9] SKIPPED (not verified: ",
        "TestLines::test_fixes_settle[1] SKIPPED (unsupported: ",
        "TestStrict::test_findings_are_well_formed FAILED",
        "Usual cause: Lines are counted from 0",
    ):
        assert line in output


@pytest.mark.parametrize("replacement", [lambda self: None, None])
def test_a_check_cannot_be_replaced_quietly(replacement):
    with pytest.raises(TypeError, match="xfail"):
        type("Mine", (ValidatorSuite,), {"test_fixes_settle": replacement})


def test_a_check_cannot_be_replaced_through_a_mixin():
    mixin = type("Mixin", (), {"test_fixes_settle": lambda self: None})
    with pytest.raises(TypeError, match="xfail"):
        type("Mine", (mixin, ValidatorSuite), {})


def test_a_known_failure_may_be_declared_except_for_isolation_and_limits():
    @pytest.mark.xfail(reason="the service merges them")
    def known(self):
        raise NotImplementedError

    mine = type("Mine", (SandboxSuite,), {"test_streams_stay_apart": known})
    assert mine.test_streams_stay_apart is known
    for name in ("the_network_is_denied", "host_variables_stay_outside", "memory_is_limited"):
        with pytest.raises(TypeError, match="cannot be replaced"):
            type("Mine", (SandboxSuite,), {f"test_{name}": known})
