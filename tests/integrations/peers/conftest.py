"""Other projects' suites and frameworks. .ci/integrations.sh installs and runs them."""

import json
import os
import socket

import pytest

import sandsmith
from sandsmith.core import Capability


def pytest_configure(config):
    for name in ("asyncio", "benchmark", "vcr"):
        config.addinivalue_line("markers", f"{name}: used by suites that langchain-tests imports")


@pytest.fixture(scope="session", autouse=True)
def _nothing_goes_out():
    """Send web requests to a listener of our own, and fail if a framework made one."""
    with socket.create_server(("127.0.0.1", 0)) as trap, pytest.MonkeyPatch.context() as patch:
        for name in ("http_proxy", "https_proxy", "all_proxy"):
            for spelling in (name, name.upper()):
                patch.setenv(spelling, f"http://127.0.0.1:{trap.getsockname()[1]}")
        for spelling in ("no_proxy", "NO_PROXY"):
            patch.setenv(spelling, "127.0.0.1,localhost")
        patch.setenv("LANGSMITH_TRACING", "false")
        patch.delenv("INSPECT_TELEMETRY", raising=False)
        yield
        trap.setblocking(False)
        try:
            caller, _ = trap.accept()
        except BlockingIOError:
            return
        with caller:
            caller.settimeout(1)
            pytest.fail(f"A framework tried to reach the web: {caller.recv(200)!r}")


@pytest.fixture(
    scope="session", params=["subprocess", pytest.param("docker", marks=pytest.mark.docker)]
)
def isolated(request, tmp_path_factory):
    """An application whose sandboxes are proven to hide the host, since the suites use /tmp."""
    if request.param == "docker":
        options = json.loads(os.environ["SANDSMITH_TEST_DOCKER_OPTIONS"])
    else:
        options = {"isolation": "namespaces"}
    home = tmp_path_factory.mktemp("home")
    sandbox = {"mode": request.param, "options": options, "preload": [], "output_limit_kb": 10240}
    with sandsmith.Sandsmith({"home": home, "sandbox": sandbox}) as app:
        backend = app._runtime.sandboxes.backend(request.param, options)
        assert Capability.FILE_ISOLATION in backend.capabilities
        (home / "marker").touch()
        with app.open_sandbox() as box:
            assert box.exec(["test", "-e", str(home / "marker")]).exit_code == 1
        yield app


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"
