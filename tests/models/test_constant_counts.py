"""A server that always reports the same token counts fails the check of counts, and no other."""

from dataclasses import replace

import pytest

from sandsmith.core import Usage
from tests.conformance.test_faulty_models import Sound, outcome


class ConstantCounts(Sound):
    def sent(self, request):
        return replace(request.showing_schema(), schema=None)

    def report(self, reply, request):
        return {"usage": Usage(input_tokens=7, output_tokens=3)}


@pytest.mark.parametrize(
    ("check", "verdict"),
    [
        ("every_role_reaches_the_model", "unverified"),
        ("schemas_shape_the_reply", "unverified"),
        ("usage_counts_this_request", "failed"),
    ],
)
def test_only_the_counts_are_blamed(check, verdict, tmp_path):
    assert outcome(ConstantCounts, check, tmp_path).verdict == verdict
