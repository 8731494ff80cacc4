"""The relay over a service that only runs commands. Local processes play it, unisolated."""

import asyncio
import contextlib
import os
import random
import signal
import sys

import pytest

from sandsmith.core import (
    Capability,
    ExecMachine,
    PluginOptions,
    RelayBackend,
    SandboxSpec,
    ServiceError,
)
from sandsmith.core.relay import retries


class Commands(ExecMachine):
    """It loses the answer to every `lose_every`th command, after running it."""

    id = "local"
    lose_every = None

    def __init__(self, home):
        self.home, self.relay, self.count, self.lost, self.deleted = home, None, 0, 0, False

    async def execute(self, argv):
        assert max(map(len, argv)) < 128 * 1024
        env = {"HOME": str(self.home), "TMPDIR": str(self.home)}
        command = await asyncio.create_subprocess_exec(*argv, stdout=-1, env=env)
        try:
            output, _ = await command.communicate()
        except asyncio.CancelledError:
            with contextlib.suppress(ProcessLookupError):
                command.kill()
            await command.communicate()
            raise
        self.count += 1
        if self.count == 1 and output:
            self.relay = int(output)
        elif self.lose_every and self.count % self.lose_every == 0:
            self.lost += 1
            raise ConnectionResetError
        return output.decode()

    def kill_relay(self):
        relay, self.relay = self.relay, None
        if relay:
            os.kill(relay, signal.SIGKILL)  # the guest ends with its stdin

    async def delete(self):
        self.deleted = True
        self.kill_relay()


class Backend(RelayBackend):
    python = sys.executable
    capabilities = frozenset({Capability.NETWORK_ACCESS})

    async def create(self, spec):
        self.machine = Commands(self.workdir)
        return self.machine


@pytest.fixture
def backend(tmp_path, monkeypatch):
    monkeypatch.setattr(retries, "_FIRST_PAUSE_SECONDS", 0.01)
    return Backend(PluginOptions(), tmp_path)


def in_sandbox(backend, work):
    async def run():
        async with await backend.open(SandboxSpec(network="all")) as box:
            await work(box)

    asyncio.run(run())
    assert backend.machine.deleted


def test_state_and_files_survive_lost_answers(backend):
    data = random.Random(0).randbytes(1_500_000)

    async def work(box):
        backend.machine.lose_every = 5
        await box.write("data", data)
        await box.run("kept = len(open('data', 'rb').read())")
        assert await box.read("data") == data
        assert (await box.run("kept")).value == "1500000"

    in_sandbox(backend, work)
    assert backend.machine.lost


def test_a_relay_that_died_is_a_failure_of_the_service(backend):
    async def work(box):
        backend.machine.kill_relay()
        with pytest.raises(ServiceError, match="its Python ended"):
            await box.run("1")

    in_sandbox(backend, work)


def test_a_machine_without_python_is_explained_and_deleted(backend):
    backend.python = "/bin/true"
    with pytest.raises(ServiceError, match="could not run '/bin/true'"):
        in_sandbox(backend, None)
    assert backend.machine.deleted
