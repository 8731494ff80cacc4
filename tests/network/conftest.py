import json
import os
from contextlib import ExitStack
from ipaddress import ip_address

import pytest
import trustme

import sandsmith
from sandsmith.core import events
from sandsmith.core.network import upstream
from tests.network.servers import serving

WALLS = ["namespaces", "landlock", pytest.param("docker", marks=pytest.mark.docker)]


@pytest.fixture(scope="session")
def issuer():
    return trustme.CA()


@pytest.fixture(scope="session")
def trusted_file(issuer, tmp_path_factory):
    file = tmp_path_factory.mktemp("certificates") / "ca.pem"
    issuer.cert_pem.write_to_path(file)
    return file


@pytest.fixture(autouse=True)
def _own_settings(monkeypatch, trusted_file):
    """Forward nothing to the developer's proxy, and trust the tests' own certificates."""
    for name in list(os.environ):
        if name.upper().endswith(("_PROXY", "_CA_BUNDLE", "_CA_CERTS", "SSL_CERT_DIR")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", "unused.test")  # or macOS would supply the system's proxy
    monkeypatch.setenv("SSL_CERT_FILE", str(trusted_file))


class Network:
    """Stands in for the host's resolver, and lets it connect to 127.0.0.1 only."""

    def __init__(self, monkeypatch):
        self.names, self.looked_up, self.attempts = {}, [], []
        self._connect = upstream.connect
        monkeypatch.setattr(upstream, "resolve", self.resolve)
        monkeypatch.setattr(upstream, "connect", self.connect)

    async def resolve(self, name):
        self.looked_up.append(name)
        found = self.names.get(name, ["127.0.0.1"])
        if isinstance(found, Exception):
            raise found
        return [ip_address(address) for address in found]

    async def connect(self, address, port):
        self.attempts.append((str(address), port))
        if str(address) != "127.0.0.1" or port < 1024:
            raise ConnectionRefusedError(111, "the tests connect nowhere else")
        return await self._connect(address, port)


@pytest.fixture(autouse=True)
def network(monkeypatch):
    return Network(monkeypatch)


@pytest.fixture
def heard():
    """The events of the test, as they come."""
    found = []
    with events.listening(found.append):
        yield found


@pytest.fixture
def serve(issuer):
    """Start a web server. With names, it speaks TLS and has a certificate for them."""
    with ExitStack() as stack:

        def start(*names, issuer=issuer, **options):
            certificate = issuer.issue_cert(*names) if names else None
            return stack.enter_context(serving(certificate, **options))

        yield start


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    config = {"home": tmp_path_factory.mktemp("home"), "sandbox": {"preload": []}}
    with sandsmith.Sandsmith(config) as application:
        yield application


def settings_for(walls):
    if walls == "docker":
        options = json.loads(os.environ["SANDSMITH_TEST_DOCKER_OPTIONS"])
        return {"mode": "docker", "options": {**options, "pool_size": 0}}
    return {"mode": "subprocess", "options": {"isolation": walls, "pool_size": 0}}


@pytest.fixture(params=WALLS)
def walls(request):
    """The settings of each backend that isolates."""
    return settings_for(request.param)


@pytest.fixture
def sandbox(app):
    with ExitStack() as stack:
        default = {"options": {"pool_size": 0}}
        yield lambda **settings: stack.enter_context(app.open_sandbox(**default | settings))
