"""The backend on machines that allow less: no root, no namespaces, no Landlock, no Linux."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest

import sandsmith
from sandsmith.backends.docker.backend import DockerBackend, DockerOptions
from sandsmith.backends.subprocess.runtime import visible_paths
from sandsmith.core import ConfigError, SandboxSpec, ServiceError, UnsupportedError
from tests.sandboxes.support import options

TOUR = """
import json, os, socket, sandsmith
open("secret", "w").close()
listener = socket.create_server(("127.0.0.1", 0))
probes = [
    f"open({os.path.abspath('secret')!r})",
    f"import os; os.kill({os.getpid()}, 0)",
    f"import socket; socket.create_connection({listener.getsockname()})",
]
for probe in probes:
    exec(probe)  # the control
settings = {"preload": [], "memory_limit_mb": 64, "process_limit": 8}
with sandsmith.open_sandbox(**settings) as box:
    box.write("a", b"hi")
    print(json.dumps({
        "user": os.getuid(),
        "workspace": box.exec(["sh", "-c", "cat a && pwd"]).stdout,
        "probes": [box.run(probe).status for probe in probes],
        "memory": box.run("import time; x = b'x' * (128 << 20); time.sleep(20)").status,
        "processes": box.exec(["sh", "-c", "for n in $(seq 20); do sleep 9 & done; wait"]).status,
    }))
"""


def on_machine(restrictions, *arguments):
    command = [
        sys.executable,
        Path(__file__).with_name("restricted_python.py"),
        restrictions,
        *arguments,
    ]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("restrictions", ["user", "user,no-namespaces", "user,no-landlock"])
def test_an_ordinary_user_is_isolated_and_limited(restrictions):
    done = on_machine(restrictions, "-c", TOUR)
    assert done.returncode == 0, done.stderr
    seen = json.loads(done.stdout)
    assert seen["user"] != 0
    assert (seen["workspace"] == "hi/workspace\n") == ("no-namespaces" not in restrictions)
    assert seen["probes"] == ["error"] * 3
    assert seen["memory"] == "out_of_memory"
    assert seen["processes"] in ("error", "killed")
    assert not list(Path().glob(".sandsmith/sandboxes/subprocess/*"))


def test_with_no_means_of_isolation_the_error_names_every_fix():
    done = on_machine("no-namespaces,no-landlock", "-m", "sandsmith", "run", "-c", "print('ran')")
    assert (done.returncode, done.stdout) == (3, "")
    for words in ("unshare", "no Landlock", "start Docker", "isolation to none"):
        assert words in done.stderr


def test_a_mode_that_was_named_never_falls_back():
    code = (
        f"import sandsmith; sandsmith.open_sandbox('subprocess', options={options('namespaces')})"
    )
    assert "UnsupportedError" in on_machine("no-namespaces", "-c", code).stderr


def test_other_systems_are_sent_to_docker(monkeypatch):
    with sandsmith.Sandsmith({}) as app:
        monkeypatch.setattr(sys, "platform", "darwin")
        with pytest.raises(ServiceError, match=r"needs Linux.*Cannot reach Docker"):
            app.open_sandbox()


def test_the_host_side_imports_without_unix_modules():
    code = (
        "import asyncio, subprocess, sys, docker, filelock\n"
        "sys.modules.update(dict.fromkeys(['fcntl', 'resource', 'termios', 'pwd']))\n"
        "import sandsmith.backends.subprocess.backend, sandsmith.backends.docker.backend"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_no_isolation_warns_and_refuses_to_promise_no_network(app, caplog):
    with app.open_sandbox(options=options("none")) as box:
        assert box.run("1").value == "1"
    assert "unconfined" in caplog.text
    with pytest.raises(UnsupportedError, match=r"sandbox\.network"):
        app.open_sandbox(options=options("none"), network="none")


def test_auto_takes_both_backends_options_and_refuses_others(app):
    app.open_sandbox(options={"pool_size": 0, "packages": ["polars"]}).close()
    with pytest.raises(ConfigError, match="isolation"):
        app.open_sandbox(options={"isolatoin": "none"})
    with pytest.raises(ConfigError, match="narrower"):
        app.open_sandbox(options={"read_only_paths": ["/"]})


def test_auto_never_drops_a_runtime_that_was_asked_for(app):
    with pytest.raises(ServiceError, match="Cannot reach Docker"):
        app.open_sandbox(options={"runtime": "runsc"})


@pytest.mark.parametrize("mark", ["pyvenv.cfg", "conda-meta"])
def test_keys_beside_an_environments_certificates_are_hidden(tmp_path, monkeypatch, mark):
    (tmp_path / "ssl/private").mkdir(parents=True)
    for name in (mark, "ssl/cacert.pem", "ssl/server.key"):
        (tmp_path / name).touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    shown = [path for path in visible_paths([], []) if path.startswith(f"{tmp_path}/ssl")]
    assert shown == [f"{tmp_path}/ssl/cacert.pem"]


def test_an_unwritable_state_folder_is_named_by_docker(tmp_path):
    (tmp_path / "file").touch()
    backend = DockerBackend(DockerOptions(), tmp_path / "file/docker")
    with pytest.raises(ConfigError, match=r"file/docker.*paths\.sandbox_workspace"):
        asyncio.run(backend.start(SandboxSpec(), []))


def test_a_private_folder_inside_the_runtime_is_cut_out(tmp_path, monkeypatch):
    for folder in ("lib/python", "lib/apps/mine", "lib/apps/other", "share/keys", "data"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "lib/shortcut").symlink_to("apps/mine")
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    paths = map(Path, visible_paths([], [tmp_path, tmp_path / "lib/apps/mine"]))
    inside = {str(path.relative_to(tmp_path)) for path in paths if path.is_relative_to(tmp_path)}
    assert inside == {"lib/python", "lib/apps/other"}
