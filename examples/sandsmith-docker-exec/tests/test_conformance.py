import pytest
from sandsmith_docker_exec import DockerExec

from sandsmith.conformance_tests import SandboxSuite


class TestDockerExec(SandboxSuite):
    @pytest.fixture
    def backend(self, tmp_path):
        return DockerExec(DockerExec.Options(), tmp_path)
