"""The checks of a `ModelProvider`. They judge the protocol, so a tiny model passes them."""

from sandsmith.conformance_tests.model import failures, replies
from sandsmith.conformance_tests.model.provider_under_test import ModelRig

CHECKS = (*replies.check, *failures.check)

__all__ = ["CHECKS", "ModelRig"]
