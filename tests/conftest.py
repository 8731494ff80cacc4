import os
import signal
import socket

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

# A shell's background job ignores SIGINT, and the programs that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def closed_url():
    """A loopback port that the tests hold and nothing listens on. Model services default to it."""
    with socket.socket() as held, pytest.MonkeyPatch.context() as patch:
        held.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{held.getsockname()[1]}"
        for name in ("OLLAMA_HOST", "DMR_BASE_URL", "OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"):
            patch.setenv(name, url)
        for name in [name for name in os.environ if name.startswith("OTEL_")]:
            patch.delenv(name)
        patch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", url)
        for name in list(os.environ):
            keys = ("OPENAI_API_", "ANTHROPIC_API_", "LANGSMITH_", "LANGCHAIN_")
            if name.startswith(keys):
                patch.delenv(name)
        yield url


@pytest.fixture(scope="session", autouse=True)
def _no_cloud_vendors(closed_url):
    """Drop the developer's keys, and point every address of the sandbox SDKs at a closed port."""
    addresses = """
        E2B_API_URL E2B_SANDBOX_URL E2B_VOLUME_API_URL DAYTONA_V2_API_URL DAYTONA_V0_API_URL
        TENKI_API_ENDPOINT TENKI_API_URL TENKI_CLOUD_API_URL TENKI_SANDBOX_GATEWAY_URL
    """
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("E2B_", "DAYTONA_", "TENKI_", "LUXOR_")):
                patch.delenv(name)
        for name in addresses.split():
            patch.setenv(name, closed_url)
        for name in ("no_proxy", "NO_PROXY"):  # or a proxy would be asked for these addresses
            patch.setenv(name, ",".join(filter(None, ["127.0.0.1", os.environ.get(name)])))
        yield


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    """Keep each test away from the developer's config, state and working directory."""
    for name in list(os.environ):
        if name.startswith("SANDSMITH_") and not name.startswith("SANDSMITH_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _no_stray_docker(request, tmp_path, monkeypatch):
    """Let only the tests marked `docker` reach an engine."""
    if not request.node.get_closest_marker("docker"):
        monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
