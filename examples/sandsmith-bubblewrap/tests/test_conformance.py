import pytest
from sandsmith_bubblewrap import Bubblewrap

from sandsmith.conformance_tests import SandboxSuite


class TestBubblewrap(SandboxSuite):
    unverifiable = ("processor_time_is_limited",)  # its control needs an idle core

    @pytest.fixture
    def backend(self, tmp_path):
        return Bubblewrap(Bubblewrap.Options(), tmp_path)
