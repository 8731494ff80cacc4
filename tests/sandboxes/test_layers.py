"""What each kernel layer denies. Every probe aims at something of the test's, and has a control."""

import asyncio
import contextlib
import os
import socket
import subprocess
import sys
import uuid

import pytest

from sandsmith.backends.subprocess.backend import SubprocessBackend, SubprocessOptions
from sandsmith.backends.subprocess.jail.linux import NUMBERS
from sandsmith.core import SandboxSpec
from tests.sandboxes.support import options

PRELUDE = """
import ctypes, fcntl, os, resource, socket
def call(number, *arguments):
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.syscall(number, *arguments) < 0:
        raise OSError(ctypes.get_errno(), "refused")
"""
PROBES = {
    "read a file": "open(FILE).read()",
    "list a folder": "os.listdir(os.path.dirname(FILE))",
    "write a file": "open(FILE, 'a').close()",
    "make a file": "open(FILE + '.new', 'w').close()",
    "truncate by name": "os.truncate(FILE, 6)",
    "truncate by opening": "os.open(SHARED + '/empty', os.O_RDONLY | os.O_TRUNC)",
    "change a mode": "os.chmod(FILE, 0o666)",
    "change a mode by a link": "os.symlink(FILE, 'link'); os.chmod('link', 0o666)",
    "change a readable file's mode": "os.fchmod(os.open(SHARED + '/empty', os.O_RDONLY), 0o666)",
    "write a readable file": "open(SHARED + '/empty', 'a').close()",
    "change times": "os.utime(FILE)",
    "change an owner": "os.chown(FILE, -1, -1)",
    "read a command line": "open(f'/proc/{PID}/cmdline').read()",
    "signal": "os.kill(PID, 0)",
    "signal a group": "os.killpg(PID, 0)",
    "signal a thread": f"call({NUMBERS['tgkill']}, PID, PID, 0)",
    "signal by SIGIO": "fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, PID)",
    "renice": "os.setpriority(os.PRIO_PROCESS, PID, 19)",
    "limit": "resource.prlimit(PID, resource.RLIMIT_CORE, (0, 0))",
    "limit the supervisor": "resource.prlimit(os.getppid(), resource.RLIMIT_CORE, (0, 0))",
    "Unix socket": "socket.socket(socket.AF_UNIX).connect(UNIX)",
    "abstract socket": "socket.socket(socket.AF_UNIX).connect(ABSTRACT)",
    "datagram from a pair": "socket.socketpair(type=socket.SOCK_DGRAM)[0].sendto(b'.', DATAGRAM)",
    "new namespace": f"call({NUMBERS['unshare']}, 0)",
    "hidden memory": f"call({NUMBERS['memfd_create']}, b'a', 0)",
}
ALLOWED = """
import multiprocessing, shutil, subprocess
open(SHARED + '/empty').read()
open('script', 'w').write('#!/bin/sh\\nsleep 30 & kill $!; wait $!; echo $?')
os.chmod('script', 0o755)
os.utime('script', (1, 2))
os.chown('script', os.getuid(), os.getgid())
shutil.copy2('script', os.environ['TMPDIR'])
copy = os.stat(os.environ['TMPDIR'] + '/script')
(copy.st_mode & 0o777, copy.st_mtime, subprocess.check_output('./script', stderr=-3))
"""


@pytest.fixture(scope="module")
def targets(tmp_path_factory):
    """Source that names the files, sockets and process that the probes aim at."""
    private, shared = tmp_path_factory.mktemp("private"), tmp_path_factory.mktemp("shared")
    for file, text in ((private / "file", "secret"), (shared / "empty", "")):
        file.write_text(text)
        file.chmod(0o666)
        file.parent.chmod(0o777)
    names = {"FILE": f"{private}/file", "SHARED": str(shared), "ABSTRACT": f"\0{uuid.uuid4()}"}
    names |= {"UNIX": f"{private}/s", "DATAGRAM": f"{private}/d"}
    with contextlib.ExitStack() as stack:
        for name in ("UNIX", "ABSTRACT", "DATAGRAM"):
            kind = socket.SOCK_DGRAM if name == "DATAGRAM" else socket.SOCK_STREAM
            listener = stack.enter_context(socket.socket(socket.AF_UNIX, kind))
            listener.bind(names[name])
            if kind == socket.SOCK_STREAM:
                listener.listen()
        bystander = subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True)
        yield {**names, "PID": stack.enter_context(bystander).pid}


def attempt(workdir, targets, isolation, network, abi=1000):
    """Return the probes that succeeded, and what the permitted work gave."""

    async def run():
        settings = SubprocessOptions(**options(isolation, read_only_paths=[targets["SHARED"]]))
        backend = SubprocessBackend(settings, workdir)
        backend._landlock_abi = abi
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(backend.close)
            box = await backend.open(SandboxSpec(network=network))
            await box.run(f"{PRELUDE}\nglobals().update({targets!r})")
            results = {name: await box.run(code) for name, code in PROBES.items()}
            refusals = {r.error.type for r in results.values() if r.error}
            assert all(name.endswith("Error") for name in refusals)
            assert not refusals & {"NameError", "TypeError", "AttributeError"}
            return {name for name, r in results.items() if r.status == "ok"}, await box.run(ALLOWED)

    return asyncio.run(run())


def test_every_probe_works_unconfined(tmp_path, targets):
    assert attempt(tmp_path, targets, "none", "all")[0] == set(PROBES)


@pytest.mark.parametrize(
    ("isolation", "network", "abi"),
    [
        ("namespaces", "none", 1000),
        ("namespaces", "all", 1000),
        ("namespaces", "all", 0),  # a kernel without Landlock
        ("landlock", "none", 1000),
        ("landlock", "all", 1000),
        ("landlock", "all", 4),  # Ubuntu 24.04's version, which does not cover signals
        ("landlock", "none", 1),  # the first, which does not cover truncation
    ],
)
def test_every_probe_is_denied_and_ordinary_work_is_not(tmp_path, targets, isolation, network, abi):
    succeeded, allowed = attempt(tmp_path, targets, isolation, network, abi)
    assert succeeded == set()
    assert allowed.value == repr((0o755, 2.0, b"143\n")), allowed


@pytest.mark.parametrize("isolation", ["namespaces", "landlock"])
def test_no_capability_is_held_or_regained(app, isolation):
    probe = (
        "import ctypes; sets = ctypes.create_string_buffer(24)\n"
        "assert ctypes.CDLL(None).capget((ctypes.c_uint * 2)(0x20080522, 0), sets) == 0\n"
        "print(any(sets.raw))"
    )
    with app.open_sandbox(options=options(isolation)) as box:
        assert box.run(probe).stdout == "False\n"
        assert box.exec([sys.executable, "-c", probe]).stdout == "False\n"


@pytest.mark.parametrize("isolation", ["namespaces", "landlock"])
def test_code_cannot_stop_or_read_its_supervisor(app, isolation):
    with app.open_sandbox(options=options(isolation)) as box:
        for number in ("SIGSTOP", "SIGINT", "SIGKILL"):
            box.run(f"import os, signal; os.kill(os.getppid(), signal.{number})")
        assert box.run("open(f'/proc/{os.getppid()}/mem')").error.type == "PermissionError"


def test_check_lists_the_layers(tmp_path):
    async def detail(isolation):
        backend = SubprocessBackend(SubprocessOptions(**options(isolation)), tmp_path)
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(backend.close)
            health = await backend.check()
        assert health.ok, health
        return health.detail

    assert "namespaces (user, mount, PID, network" in asyncio.run(detail("auto"))
    assert asyncio.run(detail("landlock")).startswith("layers: Landlock v")
    assert "no isolation" in asyncio.run(detail("none"))


def test_a_sandbox_has_its_own_loopback(app):
    code = (
        "import socket; server = socket.create_server(('localhost', 0))\n"
        "socket.create_connection(server.getsockname()).sendall(b'hi'); server.accept()[0].recv(2)"
    )
    with app.open_sandbox() as box:
        assert box.run(code).value == "b'hi'"


@pytest.mark.parametrize("isolation", ["namespaces", "landlock"])
def test_the_project_is_hidden_though_the_virtualenv_may_be_inside_it(app, isolation):
    with app.open_sandbox(options=options(isolation)) as box:
        assert box.run(f"open({pytest.__file__!r}).close()").status == "ok"
        assert box.run(f"open({os.path.abspath(__file__)!r})").status == "error"
