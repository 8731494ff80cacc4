"""The register of deliberately faulty plugins, and a way to put one through a check."""

import asyncio
import contextlib
from dataclasses import dataclass

import pytest

from sandsmith.conformance_tests.checks import Conditions


@dataclass(frozen=True)
class Fault:
    plugin: type
    check: str
    evidence: str


class Faults(list):
    def __call__(self, check, evidence):
        """Register a plugin with the check meant for it, and words that its failure must hold."""

        def register(plugin):
            self.append(Fault(plugin, check, evidence))
            return plugin

        return register

    def each(self):
        ids = [f"{fault.plugin.__name__}-{fault.check}" for fault in self]
        return pytest.mark.parametrize("fault", self, ids=ids)


def outcome_of(checks, name, make_rig, **conditions):
    (check,) = (check for check in checks if check.name == name)

    async def run():
        rig = make_rig(Conditions(**conditions))
        try:
            return await rig.carry_out(check)
        finally:
            with contextlib.suppress(Exception):  # that may be the fault
                await rig.close()

    return asyncio.run(run())


def assert_caught(fault, outcome):
    assert outcome.verdict == "failed", outcome.detail
    assert fault.evidence in outcome.detail
    for part in ("Expected: ", "\nHappened: ", "\nUsual cause: "):
        assert part in outcome.detail
