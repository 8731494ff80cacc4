"""Validators with one fault each."""

import ast
import contextlib
import time
from dataclasses import replace

import pytest

from sandsmith.conformance_tests.validator import CHECKS, ValidatorRig
from sandsmith.conformance_tests.validator.validator_under_test import Counted
from sandsmith.core import Finding, Validator
from tests.conformance.faults import Faults, assert_caught, outcome_of

fault = Faults()


class Sound(Validator):
    async def check(self, candidate, context):
        await self.try_out(candidate.code, context)
        if not candidate.code.startswith("```"):
            return []
        fix = candidate.code.removeprefix("```python\n").replace("`", "")
        finding = Finding(rule="fenced", message="Remove the fence.", line=1, fix=fix)
        return [replace(finding, **self.report(candidate.code))]

    def report(self, code):
        return {}

    async def try_out(self, code, context):
        async with context.open_sandbox() as box:
            await box.run(code)


@fault("findings_are_well_formed", "line=0")
class CountsLinesFromZero(Sound):
    def report(self, code):
        return {"line": 0}


@fault("findings_are_well_formed", "a list of Finding")
class ReturnsStrings(Sound):
    async def check(self, candidate, context):
        return [finding.message for finding in await super().check(candidate, context)]


@fault("any_text_is_accepted", "findings for")
class ExpectsOnlySyntaxErrors(Sound):
    async def try_out(self, code, context):
        with contextlib.suppress(SyntaxError):
            ast.parse(code)


@fault("findings_are_repeatable", "the second findings")
class PutsTheTimeInItsMessage(Sound):
    def report(self, code):
        return {"message": f"Fenced, at {time.perf_counter_ns()}."}


@fault("fixes_settle", "to end")
class OffersAFixThatMendsNothing(Sound):
    def report(self, code):
        return {"fix": code + "\n"}


@fault("fixes_settle", "the whole of")
class OffersOneLineAsTheFix(Sound):
    def report(self, code):
        return {"fix": "# the first line, mended"}


@fault("candidates_never_run_on_the_host", "on import")
class RunsCandidatesOnTheHost(Sound):
    async def try_out(self, code, context):
        exec(code, {})


@fault("service_errors_pass_through", "it returned")
class SwallowsServiceErrors(Sound):
    async def try_out(self, code, context):
        with contextlib.suppress(Exception):
            await super().try_out(code, context)


@fault("sandboxes_are_closed", "left open")
class LeavesSandboxesOpen(Sound):
    async def try_out(self, code, context):
        await (await context.open_sandbox().__aenter__()).run(code)


def outcome(plugin, check, examples=()):
    return outcome_of(CHECKS, check, lambda c: ValidatorRig(plugin(None), c, Counted(), examples))


def test_every_check_has_a_plugin_that_fails_it():
    assert {each.check for each in fault} == {check.name for check in CHECKS}


@pytest.mark.parametrize("check", [check.name for check in CHECKS])
def test_the_validator_with_no_fault_passes(check):
    found = outcome(Sound, check)
    assert found.verdict == "passed", found.detail


@fault.each()
def test_the_fault_is_caught(fault):
    assert_caught(fault, outcome(fault.plugin, fault.check))


def test_a_validator_that_finds_nothing_is_not_verified_until_given_an_example():
    class Particular(Validator):
        async def check(self, candidate, context):
            return [Finding(rule="rare", message="No.")] * (candidate.code == "rare = 1")

    assert outcome(Particular, "findings_are_well_formed").verdict == "unverified"
    assert outcome(Particular, "findings_are_well_formed", ["rare = 1"]).verdict == "passed"
