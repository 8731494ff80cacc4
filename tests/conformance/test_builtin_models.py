import json

import pytest

from sandsmith.conformance_tests import ModelProviderSuite
from sandsmith.conformance_tests.model.replies import GREETING
from sandsmith.core import ModelSpec
from sandsmith.models.scripted import Scripted


class TestScripted(ModelProviderSuite):
    unverifiable = (
        "overflow_is_refused",
        "busy_services_raise_transient_errors",
        "lasting_failures_are_not_transient",
        "a_dead_service_is_reported",
        "a_silent_service_times_out",
    )

    @pytest.fixture
    def provider(self, tmp_path):
        replies = [json.dumps({"greeting": GREETING}, ensure_ascii=False)] * 10
        return Scripted(Scripted.Options(replies=replies), ModelSpec(name="", workdir=tmp_path))
