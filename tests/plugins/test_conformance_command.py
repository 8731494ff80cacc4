import json
import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

RULE = r"""
class Options(PluginOptions):
    line: int | None = 1

class Rule(Validator):
    Options = Options

    async def check(self, candidate, context):
        print("thinking")
        if self.options.line is None:
            return []
        if self.options.line < 0:
            raise ValueError("\x1b[2J <&> \x00")
        return [Finding(rule="always", message="No.", line=self.options.line)]

@hookimpl
def sandsmith_validators():
    return {"rule": Factory(Rule)}
"""


@pytest.fixture
def conform(install, cli):
    install("rule", RULE)

    def conform(line, *flags):
        Path("sandsmith.yaml").write_text(f"validation: {{options: {{rule: {{line: {line}}}}}}}")
        return cli("conformance", "validator", "rule", *flags)

    return conform


def test_json_has_the_counts_and_progress_stays_out_of_it(conform):
    result = conform(1, "--json")
    report = json.loads(result.stdout)
    assert result.exit_code == 0
    counts = [report[key] for key in ("passed", "failed", "unsupported", "unverified")]
    assert counts == [4, 0, 3, 0]
    assert len(report["checks"]) == sum(counts)
    assert "[1/7] findings_are_well_formed" in result.stderr


def test_each_result_is_printed_before_the_next_check_starts(conform):
    output = conform(1).output
    first = re.search(r"^findings_are_well_formed +passed$", output, re.MULTILINE)
    assert first.end() < output.index("[2/7]")


def test_a_failure_exits_1_and_explains_itself(conform):
    result = conform(0, "--only", "well_formed", "-q")
    assert result.exit_code == 1
    for words in ("FAILED", "Expected: no line, or", "Happened: Finding(", "Usual cause: Lines"):
        assert words in result.stdout
    assert "0 passed, 1 failed, 0 unsupported, 0 not verified" in result.stdout
    assert "[1/1]" not in result.stderr


def test_only_strict_fails_on_what_is_not_verified(conform):
    assert conform("null", "--only", "well_formed").exit_code == 0
    assert conform("null", "--only", "well_formed", "--strict").exit_code == 1


def test_junit_and_the_terminal_survive_any_message(conform):
    result = conform(-1, "--junit", "reports/out.xml")
    assert "\x1b" not in result.stdout
    suite = ElementTree.parse("reports/out.xml").find("testsuite")
    assert suite.get("tests") == str(len(suite.findall("testcase"))) == "7"
    assert suite.get("failures") == str(len(suite.findall("testcase/failure")))
    assert suite.get("skipped") == str(len(suite.findall("testcase/skipped")))
    assert "<&>" in suite.find("testcase/failure").text


def test_a_sandbox_is_tested_with_the_users_options_and_no_model(cli):
    Path("sandsmith.yaml").write_text("sandbox: {mode: subprocess, options: {isolation: none}}")
    result = cli("conformance", "sandbox", "subprocess", "--only", "cannot_be_read", "--json")
    assert json.loads(result.stdout)["capabilities"] == {"file_isolation": "unsupported"}


def test_a_stopped_service_exits_3_before_any_check(cli, closed_url):
    result = cli("conformance", "model", "openai-compatible:any", "--base-url", closed_url)
    assert result.exit_code == 3
    assert not result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sandbx", "subprocess"], "Did you mean 'sandbox'?"),
        (["sandbox", "subproces"], "Did you mean 'subprocess'?"),
        (["model", "olama:x"], "Did you mean 'ollama'?"),
        (["sandbox", "subprocess", "--only", "nonsense"], "No sandbox check has 'nonsense'"),
        (["sandbox", "subprocess", "--probe-address", "no-port"], "HOST:PORT"),
        (["sandbox", "subprocess", "--junit", "."], "Cannot write"),
    ],
)
def test_bad_usage_exits_2_before_any_check(cli, arguments, message):
    result = cli("conformance", *arguments)
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr
