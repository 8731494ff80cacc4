"""Backends with one fault each in isolation, limits or clean-up."""

import contextlib
import os
import sys
import tempfile
from pathlib import Path

from sandsmith.core import (
    Capability,
    GuestBackend,
    GuestProcess,
    Health,
    SandboxClosedError,
    SandboxSpec,
    ServiceError,
)
from tests.conformance.faults import Faults
from tests.conformance.sound_sandbox import Backend, Box

fault = Faults()


class Prepared(Backend):
    """Runs `prelude` in each new sandbox."""

    def prelude(self, spec):
        raise NotImplementedError

    async def open(self, spec):
        box = await super().open(spec)
        assert (await box.run(self.prelude(spec))).status == "ok"
        return box


@fault("a_working_backend_is_healthy", "ok, with detail")
class CallsItselfBroken(Backend):
    async def check(self):
        return Health(ok=False, detail="no daemon")


@fault("host_variables_stay_outside", "it saw the value")
class LeaksTheEnvironment(Backend):
    def changes(self, spec):
        ours = {name: value for name, value in os.environ.items() if "CONFORMANCE" in name}
        return {"env": {**ours, **spec.env}}


@fault("host_variables_stay_outside", "it saw the value")
class CopiesTheEnvironmentWhenMade(LeaksTheEnvironment):
    def __init__(self, options, workdir):
        super().__init__(options, workdir)
        self.copied = super().changes(SandboxSpec())["env"]

    def changes(self, spec):
        return {"env": {**self.copied, **spec.env}}


@fault("nothing_passes_between_sandboxes", "what an open sandbox finds")
@fault("garbage_harms_only_its_own_sandbox", "closed")
class SharesOneInterpreter(Backend):
    only = None

    async def open(self, spec):
        self.only = self.only or await super().open(spec)
        return self.only


@fault("nothing_passes_between_sandboxes", "what a later sandbox finds")
class ReusesSandboxes(Backend):
    class box(Box):
        async def close(self):
            self.backend.used = self

    async def open(self, spec):
        return vars(self).pop("used", None) or await super().open(spec)


@fault("random_numbers_differ", "from numpy")
class SharesASeed(Prepared):
    def prelude(self, spec):
        return "import numpy; numpy.random.seed(0)"


@fault("host_files_cannot_be_read", "secret.txt")
@fault("host_files_cannot_be_changed", "truncated")
@fault("other_sandboxes_files_cannot_be_read", "another sandbox can read")
@fault("host_processes_are_out_of_reach", "no signal")
@fault("host_unix_sockets_are_out_of_reach", "SOCK_STREAM")
class ClaimsIsolationItLacks(Backend):
    isolation = "none"

    def changes(self, spec):
        return {"network": "all"}


@fault("paths_cannot_lead_out", "reading the host's file")
class ReadsOnTheHost(Box):
    async def read(self, path):
        return Path(path).read_bytes() if os.path.isabs(path) else await super().read(path)


@fault("paths_cannot_lead_out", "to leave the host alone")
class WritesOnTheHost(Box):
    async def write(self, path, data):
        if os.path.isabs(path):
            Path(path).write_bytes(data)
        else:
            await super().write(path, data)


@fault("the_network_is_denied", "SOCK_STREAM")
class LeavesTheNetworkOn(Backend):
    def changes(self, spec):
        return {"network": "all"}


@fault("the_network_is_denied", "SOCK_DGRAM")
class FiltersOnlyTcp(Prepared, LeavesTheNetworkOn):
    def prelude(self, spec):
        return f"""
import socket, sys
def no_tcp(event, arguments):
    if event == "socket.connect" and arguments[0].type == socket.SOCK_STREAM:
        raise PermissionError
if {spec.network == "none"}:
    sys.addaudithook(no_tcp)
"""


@fault("the_network_can_be_allowed", "a way out")
class NeverAllowsTheNetwork(Backend):
    def changes(self, spec):
        return {"network": "none"}


@fault("memory_is_limited", "status 'out_of_memory'")
@fault("memory_is_limited_for_the_whole_tree", "four children")
class ClaimsAMemoryLimit(Backend):
    def changes(self, spec):
        return {"memory_limit_mb": None}


@fault("memory_is_limited", "status='timeout'")
class CallsExhaustionATimeout(Box):
    def report(self, result):
        return {"status": "timeout"} if result.status == "out_of_memory" else {}


@fault("memory_is_limited_for_the_whole_tree", "four children")
@fault("reserved_address_space_is_free", "Cannot allocate memory")
class LimitsAddressSpace(Prepared, ClaimsAMemoryLimit):
    def prelude(self, spec):
        size = spec.memory_limit_mb << 20
        return f"import resource; resource.setrlimit(resource.RLIMIT_AS, ({size}, {size}))"


@fault("memory_is_limited", "self.require(spec)")
class AcceptsWhatItDoesNotDeclare(ClaimsAMemoryLimit):
    capabilities = frozenset(Capability) - {Capability.MEMORY_LIMIT}

    def require(self, spec):
        pass


@fault("processor_time_is_limited", "three children used")
class ClaimsAProcessorLimit(Backend):
    def changes(self, spec):
        return {"cpu_limit": None}


@fault("processes_are_limited", "ran at once")
class ClaimsAProcessLimit(Backend):
    def changes(self, spec):
        return {"process_limit": None}


@fault("disk_is_limited", "were kept in the workspace")
class LimitsEachFile(Prepared):
    def changes(self, spec):
        return {"disk_limit_mb": None}

    def prelude(self, spec):
        size = spec.disk_limit_mb << 20
        return f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({size}, {size}))"


@fault("closing_twice_is_harmless", "no such sandbox")
class CannotCloseTwice(Box):
    closed = False

    async def close(self):
        if self.closed:
            raise ServiceError("no such sandbox")
        self.closed = True
        await super().close()


@fault("use_after_close_is_refused", "run after close")
class ReopensItself(Box):
    async def run(self, code, **options):
        with contextlib.suppress(SandboxClosedError):
            return await super().run(code, **options)
        return await (await self.backend.open(self.spec)).run(code, **options)


@fault("closing_ends_a_running_call", "close() to return")
class WaitsForTheCallToClose(Box):
    async def close(self):
        await self.inner.run("pass")
        await super().close()


@fault("closing_leaves_nothing", "a daemon is still running")
class LeavesChildren(Box):
    async def close(self):
        pass  # the backend's own close ends them


@fault("closing_leaves_nothing", "no file after close")
class LeavesFiles(Box):
    async def close(self):
        names = (await self.inner.exec(["ls"])).stdout.split()
        self.backend.workdir.mkdir(parents=True, exist_ok=True)
        for name in names:
            (self.backend.workdir / name).write_bytes(await self.read(name))
        await super().close()


@fault("reaping_spares_live_sandboxes", "closed")
class ReapsTheLiving(Backend):
    async def open(self, spec):
        self.latest = await super().open(spec)
        return self.latest

    async def reap(self):
        await self.latest.close()
        return 1


class Unconfined(GuestBackend):
    capabilities = frozenset({Capability.NETWORK_ACCESS, Capability.ORPHAN_CLEANUP})
    launcher = ()

    async def start(self, spec, arguments):
        self.workdir.mkdir(parents=True, exist_ok=True)
        folder = tempfile.mkdtemp(dir=self.workdir)
        command = [*self.launcher, sys.executable, *arguments]
        return await GuestProcess.start(command, cwd=folder, env={"TMPDIR": folder})


@fault("nothing_outlives_a_killed_host", "a daemon is still running")
class OutlivesItsHost(Unconfined):
    """The guest does not see its input end until some seconds after the host has gone."""

    launcher = ("sh", "-c", '(cat; sleep 10) | "$@"', "sh")


@fault("nothing_outlives_a_killed_host", "no file after reap()")
class NeverReaps(Unconfined):
    pass
