"""The names that `sandsmith.conformance_tests` exports. Once released, each must keep working."""

from sandsmith.conformance_tests.checks import lacking

if _lack := lacking("pytest"):
    raise ModuleNotFoundError(_lack, name="pytest")

from sandsmith.conformance_tests.suites import ModelProviderSuite, SandboxSuite, ValidatorSuite

__all__ = ["ModelProviderSuite", "SandboxSuite", "ValidatorSuite"]
