"""The checks of a `Validator`. They judge how it reports, and not what it objects to."""

from sandsmith.conformance_tests.validator.findings import check
from sandsmith.conformance_tests.validator.validator_under_test import ValidatorRig

CHECKS = tuple(check)

__all__ = ["CHECKS", "ValidatorRig"]
