"""The checks of a `SandboxBackend`. Each opens sandboxes of its own."""

from sandsmith.conformance_tests.sandbox import (
    files,
    interpreter,
    isolation,
    lifecycle,
    limits,
    machine,
    network,
    output,
    programs,
    stopping,
)
from sandsmith.conformance_tests.sandbox.rig import SandboxRig

_PARTS = (
    interpreter,
    output,
    programs,
    files,
    machine,
    stopping,
    isolation,
    network,
    limits,
    lifecycle,
)
CHECKS = tuple(check for part in _PARTS for check in part.check)

__all__ = ["CHECKS", "SandboxRig"]
