import json
import os

import pytest

from sandsmith.backends.subprocess.backend import SubprocessBackend
from sandsmith.conformance_tests import SandboxSuite
from tests.conformance.matrix import NEEDS_A_QUIET_MACHINE, run_and_compare


@pytest.fixture(scope="class")
def backend(tmp_path_factory):
    return SubprocessBackend(SubprocessBackend.Options(), tmp_path_factory.mktemp("sandboxes"))


class TestSubprocess(SandboxSuite):
    unverifiable = (NEEDS_A_QUIET_MACHINE,)


@pytest.mark.parametrize(
    "isolation",
    [
        pytest.param("landlock", marks=pytest.mark.slow),
        pytest.param("namespaces", marks=pytest.mark.thorough),  # as in the quick suite above
        pytest.param("none", marks=pytest.mark.thorough),
    ],
)
def test_each_kind_of_isolation_matches_the_matrix(isolation):
    label = f"`subprocess`, isolation `{isolation}`"
    run_and_compare(label, "subprocess", {"options": {"isolation": isolation}})


@pytest.mark.docker
def test_docker_matches_the_matrix():
    options = json.loads(os.environ["SANDSMITH_TEST_DOCKER_OPTIONS"])
    run_and_compare("`docker`", "docker", {"options": {**options, "pool_size": 0}})
