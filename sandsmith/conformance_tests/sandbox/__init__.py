"""The checks of a `SandboxBackend`. Each opens sandboxes of its own."""

from sandsmith.conformance_tests.sandbox import (
    files,
    interpreter,
    isolation,
    lifecycle,
    limits,
    network,
    output,
    programs,
    random_sequences,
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
    limits,
    lifecycle,
)
CHECKS = tuple(check for part in _PARTS for check in part.check)

__all__ = ["CHECKS", "SandboxRig"]
