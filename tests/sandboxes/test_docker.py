"""What is particular to Docker, on the engine that `.ci/docker.sh` starts."""

import asyncio
import contextlib
import json
import os
import socket
import threading

import docker
import pytest

import sandsmith
from sandsmith.backends.docker.backend import DockerBackend, DockerOptions
from sandsmith.backends.owners import LABEL, Owner
from sandsmith.core import ServiceError, UnsupportedError
from tests.sandboxes.support import eventually, host_program

pytestmark = pytest.mark.docker


@pytest.fixture
def settings():
    return {**json.loads(os.environ["SANDSMITH_TEST_DOCKER_OPTIONS"]), "pool_size": 0}


@pytest.fixture
def engine(settings):
    with contextlib.closing(docker.DockerClient(settings["host"])) as client:
        yield client.api


@pytest.fixture
def containers(engine, tmp_path):
    """Lists the containers of this test's runs."""
    owner = Owner(tmp_path / "sandboxes/docker")
    place = owner.labels()["sandsmith.place"]
    owner.release()
    filters = {"label": f"sandsmith.place={place}"}
    return lambda: [found["Id"] for found in engine.containers(all=True, filters=filters)]


def config(home, settings, **more):
    sandbox = {"mode": "docker", "preload": [], "options": {**settings, **more}}
    return {"home": str(home), "sandbox": sandbox}


def test_the_container_is_locked_down(tmp_path, settings, engine, containers):
    with sandsmith.Sandsmith(config(tmp_path, settings)) as app:
        box = app.open_sandbox(env={"TOKEN": "s3cret"}, process_limit=20, cpu_limit=0.5)
        found = engine.inspect_container(*containers())
        host = found["HostConfig"]
        assert (host["NetworkMode"], host["CapDrop"], host["Binds"]) == ("none", ["ALL"], None)
        assert (host["PidsLimit"], host["NanoCpus"]) == (21, 500_000_000)
        assert host["Memory"] == host["MemorySwap"] > 0
        assert found["Config"]["Labels"][LABEL] == "1"
        assert "s3cret" not in json.dumps(found)
        status = box.exec(["cat", "/proc/self/status"]).stdout
        for line in ("Uid:\t65534", "CapBnd:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2"):
            assert line in status
        assert "Read-only" in box.exec(["touch", "/var/tmp/a"]).stderr
    assert containers() == []


def test_the_pool_is_used_once_and_removed(tmp_path, settings, containers):
    with sandsmith.Sandsmith(config(tmp_path, settings, pool_size=1)) as app:

        def use():
            with app.open_sandbox() as box:
                return box.exec(["cat", "/etc/hostname"]).stdout.strip()

        first = use()
        eventually(lambda: [name[:12] != first for name in containers()] == [True])
        (spare,) = containers()
        assert use() == spare[:12]
        eventually(lambda: spare not in containers())
    assert containers() == []


def test_the_image_has_the_hosts_library_versions(tmp_path, settings):
    code = (
        "import pandas, scipy, statsmodels; [m.__version__ for m in (pandas, scipy, statsmodels)]"
    )
    with sandsmith.Sandsmith(config(tmp_path, settings)) as app:
        on_host = app.open_sandbox("subprocess").run(code).value
        assert app.open_sandbox().run(code).value == on_host is not None


def test_a_killed_host_leaves_no_container(tmp_path, settings, engine, containers):
    def running():
        return [engine.inspect_container(name)["State"]["Running"] for name in containers()]

    with host_program(config(tmp_path, settings, pool_size=1), "1") as host:
        eventually(lambda: running() == [True, True])  # the one in use, and the spare
        host.kill()
    eventually(lambda: not containers(), seconds=30)


def test_reaping_removes_only_a_dead_owners_containers(tmp_path, settings, engine, containers):
    workdir = tmp_path / "sandboxes/docker"
    live, dead = Owner(workdir), Owner(workdir)
    kept, _ = (
        engine.create_container(settings["base_image"], "true", labels=owner.labels())["Id"]
        for owner in (live, dead)
    )
    dead._lock.release()
    backend = DockerBackend(DockerOptions(**settings), workdir)
    assert asyncio.run(backend.reap()) == 1
    assert containers() == [kept]
    engine.remove_container(kept)


@contextlib.contextmanager
def over_tcp(path):
    """Relay a loopback port to the test's engine. Yields its address and its connections."""
    links = []

    def copy(source, target):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                target.sendall(data)
            target.shutdown(socket.SHUT_WR)

    def serve():
        with contextlib.suppress(OSError):
            while near := listener.accept()[0]:
                far = socket.socket(socket.AF_UNIX)
                far.connect(path)
                links.extend([near, far])
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=copy, args=ends, daemon=True).start()

    def cut():
        for end in (listener, *links):
            with end, contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    listener = socket.create_server(("127.0.0.1", 0))
    threading.Thread(target=serve, daemon=True).start()
    try:
        yield f"tcp://127.0.0.1:{listener.getsockname()[1]}", cut
    finally:
        cut()


def test_a_remote_engine_works_and_its_loss_is_an_error(tmp_path, settings, containers):
    with (
        over_tcp(settings["host"].removeprefix("unix://")) as (address, cut),
        sandsmith.Sandsmith(config(tmp_path, settings, host=address)) as app,
    ):
        box = app.open_sandbox()
        data = os.urandom(5 << 20)
        box.write("a", data)
        assert box.read("a") == data
        with pytest.raises(ServiceError, match="sandbox is lost"):
            box.run("import time; print(1); time.sleep(60)", on_output=lambda *_: cut())
        with pytest.raises(ServiceError, match="Cannot reach Docker"):
            app.open_sandbox()
    eventually(lambda: not containers(), seconds=30)


def test_a_finished_image_is_used_as_it_is(tmp_path, settings):
    with sandsmith.Sandsmith(config(tmp_path, settings, image=settings["base_image"])) as app:
        assert app.open_sandbox().run("import pandas").error.type == "ModuleNotFoundError"


def test_a_failed_build_shows_its_log(tmp_path, settings):
    with (
        sandsmith.Sandsmith(config(tmp_path, settings, packages=["--no-such-option"])) as app,
        pytest.raises(ServiceError, match=r"(?s)no such option.*base_image"),
    ):
        app.open_sandbox()


def test_an_unknown_runtime_is_refused(tmp_path, settings):
    with (
        sandsmith.Sandsmith(config(tmp_path, settings, runtime="absent")) as app,
        pytest.raises(UnsupportedError, match=r"It has: .*runc"),
    ):
        app.open_sandbox()


def test_auto_uses_docker_where_subprocess_cannot_isolate(
    tmp_path, settings, containers, monkeypatch
):
    monkeypatch.setattr("sandsmith.backends.subprocess.jail.linux.NUMBERS", {})  # another processor
    with sandsmith.Sandsmith(config(tmp_path, settings)) as app:
        box = app.open_sandbox("auto", options=settings)
        assert box.exec(["cat", "/etc/hostname"]).stdout.strip() in [c[:12] for c in containers()]


def test_gvisor_runs_and_stops_code(tmp_path, settings):
    with sandsmith.Sandsmith(config(tmp_path, settings, runtime="runsc")) as app:
        box = app.open_sandbox()
        assert "gVisor" in box.exec(["dmesg"]).stdout
        result = box.run("import os; x = 1; os.system('setsid sleep 60 & sleep 60')", timeout=2)
        assert (result.status, box.run("x").value) == ("timeout", "1")
        assert box.exec(["pgrep", "--runstates", "RS", "sleep"]).exit_code == 1
