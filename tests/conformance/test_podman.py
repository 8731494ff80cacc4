"""The docker backend on a Podman service that the test starts, with its own storage."""

import contextlib
import json
import os
import subprocess
import tempfile
from pathlib import Path

import docker
import pytest

from tests.conformance.matrix import run_and_compare
from tests.sandboxes.support import eventually

pytestmark = [pytest.mark.docker, pytest.mark.thorough]

# The image is the bare base of the Docker tests, since building another takes minutes.
NEED_DATA_LIBRARIES = ("figures_and_tables_are_displays", "random_numbers_differ")


@pytest.fixture
def podman():
    """Yield the `sandbox.options` of a running service that has an image."""
    engine = json.loads(os.environ["SANDSMITH_TEST_DOCKER_OPTIONS"])
    with contextlib.ExitStack() as stack:
        # Podman refuses folders with paths as long as pytest's.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="podman-")))
        command = ["podman", "--cgroup-manager=cgroupfs", "--events-backend=file"]
        command += [f"--{part}={folder / part}" for part in ("root", "runroot", "tmpdir")]
        # Otherwise a mount stays behind, and the folder cannot be removed.
        command += ["--storage-driver=overlay", "--storage-opt=overlay.skip_mount_home=true"]
        host = f"unix://{folder}/socket"
        service = stack.enter_context(
            subprocess.Popen([*command, "system", "service", "--time=0", host])
        )
        stack.callback(service.terminate)
        eventually((folder / "socket").exists, seconds=60)
        source, target = (
            stack.enter_context(contextlib.closing(docker.APIClient(address, timeout=300)))
            for address in (engine["host"], host)
        )
        list(target.load_image(source.get_image(engine["base_image"])))
        yield {
            "host": host,
            "image": engine["base_image"],
            "network_name": engine["network_name"],
            # Podman's defaults are above what a machine that is itself a container may grant.
            "ulimits": {"nofile": 4096, "nproc": 4096},
            "pool_size": 0,
        }


def test_podman_matches_the_matrix(podman):
    settings = {"options": podman}
    run_and_compare("`docker`, on Podman", "docker", settings, unverifiable=NEED_DATA_LIBRARIES)
