import time

import pytest

import sandsmith
from sandsmith.core.relay import retries
from tests.cloud.http_stand_ins import E2B, Daytona
from tests.cloud.tenki_stand_in import Tenki

STAND_INS = {kind.name: kind for kind in (E2B, Daytona, Tenki)}


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def pytest_generate_tests(metafunc):
    """Run a test that asks for `cloud` on every vendor, unless it names some itself."""
    chosen = any(
        "vendor" in mark.args[0] for mark in metafunc.definition.iter_markers("parametrize")
    )
    if "vendor" in metafunc.fixturenames and not chosen:
        metafunc.parametrize("vendor", STAND_INS)


@pytest.fixture(scope="package")
def _servers():
    servers = {name: kind() for name, kind in STAND_INS.items()}
    yield servers
    for server in servers.values():
        server.close()


@pytest.fixture
def clouds(_servers, monkeypatch):
    """All three stand-ins, each with its SDK pointed at it."""
    monkeypatch.setattr(retries, "_FIRST_PAUSE_SECONDS", 0.01)
    for server in _servers.values():
        for name, value in server.variables.items():
            monkeypatch.setenv(name, value)
    yield _servers
    for server in _servers.values():
        server.reset()


@pytest.fixture
def cloud(clouds, vendor):
    return clouds[vendor]


@pytest.fixture
def app(cloud):
    with sandsmith.Sandsmith({"sandbox": {"mode": cloud.name, "preload": []}}) as app:
        yield app
