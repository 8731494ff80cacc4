import socket

import pytest

from sandsmith.conformance_tests.sandbox import CHECKS, SandboxRig, background, folders
from sandsmith.core import Capability, UnsupportedError
from sandsmith.core.sandbox import Feature
from tests.conformance import faulty_calls, faulty_features, faulty_networks, faulty_walls
from tests.conformance.faults import Faults, assert_caught, outcome_of
from tests.conformance.sound_sandbox import Backend, Box, backend_for

FAULTS = Faults(
    [*faulty_calls.fault, *faulty_features.fault, *faulty_networks.fault, *faulty_walls.fault]
)


def outcome(plugin, check, folder, **conditions):
    backend = backend_for(plugin, folder / "sandboxes")
    return outcome_of(CHECKS, check, lambda given: SandboxRig(backend, given), **conditions)


def test_every_check_has_a_plugin_that_fails_it():
    assert {fault.check for fault in FAULTS} == {check.name for check in CHECKS}


@pytest.mark.slow
@FAULTS.each()
def test_the_fault_is_caught(fault, tmp_path):
    # Some faults are seen only by waiting patience out, so it starts short. On a busy machine a
    # short one can end a check before the fault shows.
    for patience in (1, 5):
        found = outcome(fault.plugin, fault.check, tmp_path, patience=patience)
        if fault.evidence in found.detail:
            break
    if found.verdict == "unverified" and "too busy" in found.detail:
        pytest.skip(found.detail)
    assert_caught(fault, found)


def test_an_undeclared_capability_that_is_refused_is_unsupported(tmp_path):
    class Modest(Backend):
        capabilities = frozenset({Capability.NETWORK_DENIAL})

    for check in ("memory_is_limited", "the_network_can_be_allowed", "host_files_cannot_be_read"):
        assert outcome(Modest, check, tmp_path).verdict == "unsupported"


def test_a_sandbox_with_only_the_five_methods_is_not_held_to_a_feature(tmp_path):
    for check in ("restore_brings_back_the_files", "a_dropped_sandbox_is_closed"):
        assert outcome(Backend, check, tmp_path).verdict == "unsupported"


@pytest.mark.slow
@pytest.mark.parametrize("check", [check.name for check in (*folders.check, *background.check)])
def test_the_contracts_defaults_work_through_the_five_methods(check, tmp_path):
    class Vouching(Box):
        features = frozenset({Feature.FOLDERS, Feature.BACKGROUND_PROGRAMS})

    found = outcome(Vouching, check, tmp_path)
    assert found.verdict == "passed", found.detail


def test_a_limit_too_coarse_to_test_is_not_verified(tmp_path):
    class Coarse(Backend):
        def require(self, spec):
            if spec.disk_limit_mb:
                raise UnsupportedError("disks come in whole gigabytes")

    found = outcome(Coarse, "disk_is_limited", tmp_path)
    assert found.verdict == "unverified"
    assert "whole gigabytes" in found.detail


def test_a_stand_in_proves_no_isolation_but_must_keep_the_protocol(tmp_path):
    def verdict(plugin, check):
        return outcome(plugin, check, tmp_path, stand_in=True).verdict

    assert verdict(Backend, "host_files_cannot_be_read") == "unverified"
    assert verdict(Backend, "streams_stay_apart") == "passed"
    assert verdict(faulty_calls.MergesStreams, "streams_stay_apart") == "failed"
    assert verdict(faulty_walls.AcceptsWhatItDoesNotDeclare, "memory_is_limited") == "failed"


def test_denial_with_no_working_control_is_not_a_pass(tmp_path):
    found = outcome(faulty_walls.NeverAllowsTheNetwork, "the_network_is_denied", tmp_path)
    assert found.verdict == "unverified"
    assert "--probe-address" in found.detail


def test_an_allow_list_that_lets_nothing_through_is_not_a_pass(tmp_path):
    class Closed(faulty_networks.Filtering):
        def changes(self, spec):
            return {"allow_hosts": ()}

    assert outcome(Closed, "only_allowed_hosts_are_reached", tmp_path).verdict == "unverified"
    assert outcome(Backend, "only_allowed_hosts_are_reached", tmp_path).verdict == "unsupported"


class Remote(faulty_walls.Prepared):
    """Cannot reach the suite's listeners, as if on another machine, but can reach one port."""

    port = 0
    leaky = False

    def changes(self, spec):
        return {"network": "all"}

    def prelude(self, spec):
        port = self.port if self.leaky or spec.network == "all" else None
        return f"""
import sys
def route(event, arguments):
    if event == "socket.connect" and arguments[1][1] != {port}:
        raise ConnectionRefusedError
sys.addaudithook(route)
"""


def test_a_probe_address_lets_a_remote_network_be_judged(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        monkeypatch.setattr(Remote, "port", listener.getsockname()[1])
        address = f"127.0.0.1:{Remote.port}"
        assert outcome(Remote, "the_network_is_denied", tmp_path).verdict == "unverified"
        for check in ("the_network_is_denied", "the_network_can_be_allowed"):
            assert outcome(Remote, check, tmp_path, probe_address=address).verdict == "passed"
        monkeypatch.setattr(Remote, "leaky", True)
        found = outcome(Remote, "the_network_is_denied", tmp_path, probe_address=address)
    assert found.verdict == "failed"
    assert address in found.detail
