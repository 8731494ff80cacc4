"""The pool, the warm interpreter, and what is left after a crash."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import sandsmith
from sandsmith.backends.subprocess.folders import remove_tree
from sandsmith.core import (
    Capability,
    GuestBackend,
    GuestProcess,
    SandboxClosedError,
    SandboxSpec,
    ServiceError,
)
from tests.sandboxes.support import alive, descendants, eventually, host_program, options

DETACH = "import subprocess; subprocess.Popen(['sleep', '60'], start_new_session=True)"


class Plain(GuestBackend):
    """The guest on pipes, unconfined, with a count of its environments."""

    capabilities = frozenset({Capability.NETWORK_DENIAL})
    started = destroyed = 0
    program = sys.executable

    async def start(self, spec, arguments):
        self.started += 1
        folder = self.workdir / str(self.started)
        (folder / "work").mkdir(parents=True)
        return await GuestProcess.start(
            [self.program, *arguments],
            cwd=folder / "work",
            env={"TMPDIR": f"{folder}/tmp", "NUMBER": folder.name},
            cleanup=self.count,
        )

    def count(self):
        self.destroyed += 1


async def number_of(box):
    return int((await box.exec(["printenv", "NUMBER"])).stdout)


def test_the_pool_starts_ahead_and_never_reuses(tmp_path):
    async def scenario():
        backend = Plain(None, tmp_path)
        backend.pool_size = 1
        async with await backend.open(SandboxSpec()) as box:
            assert await number_of(box) == 1
        async with asyncio.timeout(20):
            while backend.started < 2:
                await asyncio.sleep(0.02)
        pooled = await backend.open(SandboxSpec(timeout_seconds=0.2))
        assert (await pooled.run("while True: pass")).status == "timeout"
        assert (await pooled.run("__import__('os').environ['NUMBER']", timeout=20)).value == "'2'"
        other = await backend.open(SandboxSpec(env={"A": "1"}))
        assert (await other.exec(["printenv", "A"])).stdout == "1\n"
        await backend.close()
        assert backend.destroyed == backend.started
        with pytest.raises(SandboxClosedError):
            await pooled.run("1")

    asyncio.run(scenario())


def test_cancelling_an_open_leaves_nothing(tmp_path):
    async def scenario():
        backend = Plain(None, tmp_path)
        for delay in (0, 0.001, 0.02):
            opening = asyncio.create_task(backend.open(SandboxSpec()))
            await asyncio.sleep(delay)
            opening.cancel()
            await asyncio.wait([opening])
        await backend.close()
        assert backend.destroyed == backend.started > 0

    asyncio.run(scenario())


def test_a_guest_that_cannot_start_is_quoted(tmp_path):
    backend = Plain(None, tmp_path)
    backend.program = "ls"
    with pytest.raises(ServiceError, match="ls: "):
        asyncio.run(backend.open(SandboxSpec()))


def test_a_guest_ends_when_its_lease_is_not_renewed(tmp_path):
    async def scenario():
        backend = Plain(None, tmp_path)
        backend.lease_seconds = 1.5
        box = await backend.open(SandboxSpec())
        pid = int((await box.run("import os, time; time.sleep(2); os.getppid()")).value)
        eventually(lambda: not alive(pid))  # it blocks the loop, and so the heartbeat
        with pytest.raises(ServiceError):
            await box.run("1")
        await backend.close()

    asyncio.run(scenario())


@pytest.mark.parametrize("isolation", ["namespaces", "landlock"])
def test_killing_the_warm_interpreter_loses_only_its_sandboxes(tmp_path, isolation):
    before = set(descendants(os.getpid()))
    config = {"home": tmp_path, "sandbox": {"preload": [], "options": options(isolation)}}
    with sandsmith.Sandsmith(config) as app:
        box = app.open_sandbox()
        box.run(DETACH)
        started = [pid for pid in descendants(os.getpid()) if pid not in before]
        os.kill(started[0], signal.SIGKILL)
        with pytest.raises(ServiceError, match="warm interpreter was killed"):
            box.run("import time; time.sleep(30)")
        eventually(lambda: not any(map(alive, started)))
        assert app.open_sandbox().run("1").value == "1"


def test_a_sandbox_that_outlives_its_application_says_so(tmp_path):
    async def scenario():
        with sandsmith.Sandsmith({"home": tmp_path, "sandbox": {"preload": []}}) as app:
            async with app.open_async_sandbox() as bridged:
                with app.open_sandbox() as box:
                    app.close()
                    with pytest.raises(SandboxClosedError, match="with its Sandsmith"):
                        box.run("1")
                with pytest.raises(SandboxClosedError, match="with its Sandsmith"):
                    await bridged.run("1")

    asyncio.run(scenario())


def test_a_fork_of_the_host_is_refused_and_closes_nothing():
    script = (
        "import os, signal, sandsmith\n"
        "with sandsmith.open_sandbox(preload=[]) as box:\n"
        "    if os.fork():\n"
        "        os.wait()\n"
        "    signal.alarm(30)\n"
        "    print(box.run('1').value)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert done.stdout == b"1\n"
    assert done.stderr.count(b"in a fork of the process") == 1


def test_clean_removes_a_killed_runs_files_and_spares_a_live_ones(tmp_path):
    config = {"sandbox": {"preload": [], "options": options("landlock")}}

    def notes():
        return {file.name for file in tmp_path.glob(".sandsmith/**/*.note")}

    with (
        host_program(config, "open('live.note', 'w')"),
        host_program(config, f"open('dead.note', 'w'); {DETACH}") as doomed,
    ):
        processes = descendants(doomed.pid)
        doomed.kill()
        doomed.wait()
        eventually(lambda: not any(map(alive, processes)))
        assert notes() == {"live.note", "dead.note"}
        output = subprocess.check_output([sys.executable, "-m", "sandsmith", "clean", "--json"])
        assert json.loads(output)["sandboxes"] == {"subprocess": 1}
        assert notes() == {"live.note"}
    assert notes() == set()


def test_the_next_start_removes_a_dead_runs_files(tmp_path):
    left = tmp_path / "sandboxes/subprocess/run1-dead/1/workspace"
    left.mkdir(parents=True)
    with sandsmith.Sandsmith({"home": tmp_path}) as app:
        app.open_sandbox(preload=()).close()
    assert not left.parent.parent.exists()


def test_removal_copes_with_depth_and_permissions_and_follows_no_link(tmp_path):
    (tmp_path / "kept").mkdir()
    (tmp_path / "kept/file").touch()
    # Deeper than any path may be long.
    for name in ["top", *["d" * 200] * 30]:
        os.mkdir(name)
        os.chdir(name)
    Path("link").symlink_to(tmp_path / "kept")
    os.chmod(".", 0)
    os.chdir(tmp_path)
    remove_tree(tmp_path / "top")
    assert [path.name for path in sorted(tmp_path.rglob("*"))] == ["kept", "file"]


@pytest.mark.parametrize("isolation", ["namespaces", "landlock"])
def test_many_sandboxes_leak_no_process_or_descriptor(app, isolation):
    def census():
        return len(os.listdir("/proc/self/fd")), len(descendants(os.getpid()))

    def cycle():
        with app.open_sandbox(options=options(isolation)) as box:
            box.run(DETACH)

    cycle()
    before = census()
    for _ in range(10):
        cycle()
    eventually(lambda: all(now <= then for now, then in zip(census(), before, strict=True)))
