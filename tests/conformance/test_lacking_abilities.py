"""A backend that offers only request and response says so, and passes the rest of the suite."""

import pytest

import sandsmith
from sandsmith.conformance_tests import SandboxSuite
from sandsmith.core import Ability, Capability, UnsupportedError
from tests.conformance.sound_sandbox import Backend, Box
from tests.conformance.test_faulty_sandboxes import FAULTS, outcome


class RequestAndResponse(Box):
    async def run(self, code, *, timeout=None, on_output=None):
        return await super().run(code, timeout=timeout)

    async def exec(self, argv, **options):
        raise UnsupportedError("This service runs only Python.")


class Silent(Backend):
    box = RequestAndResponse


class Honest(Silent):
    lacks = frozenset(Ability)
    capabilities = frozenset({Capability.NETWORK_DENIAL, Capability.NETWORK_ACCESS})


@pytest.mark.thorough
class TestRequestAndResponse(SandboxSuite):
    unverifiable = ()

    @pytest.fixture
    def backend(self, tmp_path):
        return Honest(None, tmp_path)


@pytest.mark.parametrize("check", ["streams_stay_apart", "exit_codes_are_reported"])
def test_a_backend_that_declares_no_lack_is_held_to_everything(check, tmp_path):
    assert outcome(Silent, check, tmp_path).verdict == "failed"
    assert outcome(Honest, check, tmp_path).verdict in ("passed", "unsupported")


@pytest.mark.slow
def test_daemons_are_excused_only_by_the_declaration(tmp_path):
    check = "timeouts_stop_the_whole_tree"
    fault = next(fault for fault in FAULTS if fault.check == check)
    for lacks, verdict in ((Ability.STREAMING, "failed"), (Ability.KILLING_DAEMONS, "unsupported")):
        backend = type("Declared", (Backend,), {"box": fault.plugin, "lacks": frozenset({lacks})})
        assert outcome(backend, check, tmp_path, patience=3).verdict == verdict


def test_an_exec_that_is_declared_missing_must_be_refused(tmp_path):
    class Vague(Backend):
        lacks = frozenset({Ability.EXEC})

    found = outcome(Vague, "exit_codes_are_reported", tmp_path)
    assert found.verdict == "failed"
    assert "to raise UnsupportedError" in found.detail


@pytest.mark.parametrize(
    ("workflow", "asked"),
    [("build", {"spec": "A shop"}), ("plan", {"task": "Count the rows", "network": "all"})],
)
def test_a_workflow_that_needs_exec_refuses_before_it_asks_a_model(workflow, asked, monkeypatch):
    monkeypatch.setattr(
        "sandsmith.backends.subprocess.backend.SubprocessBackend.lacks", Honest.lacks
    )
    llm = {"models": {"reasoning": "scripted"}, "options": {"scripted": {"replies": []}}}
    with (
        sandsmith.Sandsmith({"sandbox": {"mode": "subprocess"}, "llm": llm}) as app,
        pytest.raises(UnsupportedError, match="subprocess sandbox lacks exec, which is needed to"),
    ):
        app.build_graph(workflow).invoke(asked)
