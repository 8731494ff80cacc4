"""The names that `sandsmith.conformance_tests` exports. Once released, each must keep working."""

from sandsmith.conformance_tests.checks import require_extra

require_extra("pytest")

from sandsmith.conformance_tests.suites import ModelProviderSuite, SandboxSuite, ValidatorSuite  # noqa: E402

__all__ = ["ModelProviderSuite", "SandboxSuite", "ValidatorSuite"]
