"""The checks of a `SandboxBackend`. Each opens sandboxes of its own."""

from sandsmith.conformance_tests.sandbox import (
    background,
    files,
    folders,
    host_functions,
    interpreter,
    isolation,
    lifecycle,
    limits,
    network,
    notebook_code,
    output,
    partial_network,
    programs,
    random_sequences,
    snapshots,
    stopping,
)
from sandsmith.conformance_tests.sandbox.backend_under_test import SandboxRig

_PARTS = (
    interpreter,
    output,
    programs,
    files,
    random_sequences,
    stopping,
    isolation,
    network,
    partial_network,
    limits,
    lifecycle,
    snapshots,
    host_functions,
    folders,
    background,
    notebook_code,
)
CHECKS = tuple(check for part in _PARTS for check in part.check)

__all__ = ["CHECKS", "SandboxRig"]
