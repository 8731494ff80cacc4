"""The base class for backends that can start a process and destroy its environment."""

import asyncio
import contextlib
import contextvars
import functools
import json
import math
import time
from abc import abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Any

from sandsmith.core.errors import SandboxClosedError, UnsupportedError
from sandsmith.core.guest.connection import GuestConnection
from sandsmith.core.guest.requests import checked_env
from sandsmith.core.guest.sandbox import GuestSandbox
from sandsmith.core.guest.session import Session
from sandsmith.core.network.access import NetworkAccess
from sandsmith.core.sandbox import Capability, Sandbox, SandboxBackend, SandboxSpec

_DEFAULT_LIMITS = {
    Capability.MEMORY_LIMIT: ("memory_limit_mb", 4096),
    Capability.PROCESS_LIMIT: ("process_limit", 512),
    Capability.DISK_LIMIT: ("disk_limit_mb", 4096),
}
_POOLED_SPECS = 3
_FIRST_FILL_DELAY = 0.25  # a program that wants only one short sandbox is gone by then

# One line, so that it survives any shell. It reads the rest of the program from stdin, unbuffered.
_BOOTSTRAP = (
    "import os,functools;"
    "read=lambda n:functools.reduce("
    "lambda b,_:b if len(b)==n else b+os.read(0,n-len(b)),range(n),bytes());"
    "exec(read(int(read(8))))"
)
_LOADER = """
import importlib, importlib.util, json, sys
class Source:
    def find_spec(self, name, path=None, target=None):
        if name.partition(".")[0] == "_sandsmith":
            return importlib.util.spec_from_loader(name, self, is_package=name == "_sandsmith")
    def create_module(self, spec):
        return None
    def exec_module(self, module):
        name = module.__name__.partition(".")[2] or "__init__"
        module.__file__ = "<sandsmith>/" + name + ".py"
        exec(compile(sources[name], module.__file__, "exec"), vars(module))
if sys.version_info < (3, 10):
    sys.exit("Sandsmith needs Python 3.10 or later in the sandbox.")
sources = json.loads(%r)
sys.meta_path.append(Source())
importlib.import_module("_sandsmith.main").main()
"""


class GuestBackend(SandboxBackend):
    """Gives the whole `Sandbox` contract to a backend that supplies `start` and `capabilities`.

    Sandsmith's guest program runs in the environment, which needs only Python 3.10 or later on
    Linux. The guest gives displays and every `Feature`, and exits when the host does. It also
    polices the memory, CPU, process and disk limits by sampling; those hold against hostile code
    only where the code cannot signal the guest (make it process 1) or the environment enforces
    them too. Isolation is the backend's own job. Allowed hosts, secrets and forwarded ports need
    nothing but a loopback interface in the environment, and are refused where it has none.

    Attributes:
        pool_size: How many started sandboxes to keep ready. None is ever used twice.
        lease_seconds: Makes the guest exit after this long without a sign of the host. Set it
            where the guest's stdin might stay open after the host has died.
        spare_seconds: A sandbox that has been in the pool for longer than this is not handed out.
    """

    filters_network = True
    pool_size: int = 0
    lease_seconds: float | None = None
    spare_seconds: float = math.inf

    def __init__(self, options: Any, workdir: Path) -> None:
        super().__init__(options, workdir)
        self.__sessions: dict[Session, float] = {}  # with the time when each was begun
        self.__pools: dict[str, list[asyncio.Task[Session]]] = {}
        self.__chores: set[asyncio.Task[None]] = set()
        self.__first_fills: list[asyncio.TimerHandle] = []
        self.__closed = False

    @abstractmethod
    async def start(self, spec: SandboxSpec, arguments: list[str]) -> GuestConnection:
        """Make a fresh environment and run `python *arguments` in it.

        Its current folder becomes the workspace, and it needs a writable `$TMPDIR` or `/tmp`.
        Users' code inherits its variables, so give it none of the host's; `spec.env` is sent
        separately. Limits that the backend declares have their defaults filled in.
        """

    async def open(self, spec: SandboxSpec) -> Sandbox:
        if self.__closed:
            raise SandboxClosedError("The sandbox backend is closed.")
        self.require(spec)
        defaults: dict[str, Any] = {
            key: value
            for need, (key, value) in _DEFAULT_LIMITS.items()
            if getattr(spec, key) is None and need in self.capabilities
        }
        spec = replace(spec, env=checked_env(spec.env), **defaults)
        network = await NetworkAccess.prepare(spec)
        key = json.dumps({**self.__settings(spec), "proxy": network.guest_settings})
        known = key in self.__pools
        session = await self.__take(key, spec) or await self.__launch(key, spec)
        try:
            network.attach(session.tunnel)
        except UnsupportedError:
            await session.close()
            raise
        if self.pool_size and not known:
            self.__make_pool(key, spec)
        return GuestSandbox(session, spec, network)

    async def close(self) -> None:
        """Destroy the pool, and every sandbox that is still open."""
        self.__closed = True
        for timer in self.__first_fills:
            timer.cancel()
        while self.__pools:
            self.__drop_pool(next(iter(self.__pools)))
        closing = [session.close() for session in self.__sessions]
        await asyncio.gather(*closing, *self.__chores, return_exceptions=True)

    def __settings(self, spec: SandboxSpec) -> dict[str, Any]:
        return {
            "env": spec.env,
            "preload": spec.preload,
            "network": spec.network,
            "output_limit": spec.output_limit_kb << 10,
            "memory_limit": spec.memory_limit_mb and spec.memory_limit_mb << 20,
            "cpu_limit": spec.cpu_limit,
            "process_limit": spec.process_limit,
            "disk_limit": spec.disk_limit_mb and spec.disk_limit_mb << 20,
            "lease": self.lease_seconds,
        }

    async def __launch(self, key: str, spec: SandboxSpec) -> Session:
        began = time.monotonic()
        starting = asyncio.create_task(self.start(spec, ["-I", "-u", "-c", _BOOTSTRAP]))
        try:
            connection = await asyncio.shield(starting)
        except asyncio.CancelledError:  # what is half made must still be destroyed
            self.__in_background(_destroy_when_started(starting))
            raise
        session = Session(connection, self.__forget)
        self.__sessions[session] = began
        try:
            if self.__closed:
                raise SandboxClosedError("The sandbox backend is closed.")
            program = b"" if connection.has_guest else _guest_source()
            await session.start(program, json.loads(key))
        except BaseException:
            await session.close()
            raise
        return session

    def __forget(self, session: Session) -> None:
        self.__sessions.pop(session, None)

    async def __take(self, key: str, spec: SandboxSpec) -> Session | None:
        if key not in self.__pools:
            return None
        pool = self.__pools[key] = self.__pools.pop(key)  # now the most recently used
        spare = pool.pop(0) if pool else None
        self.__fill(key, spec)
        if spare is None:
            return None
        try:
            session = await spare
        except Exception:  # a fresh attempt will succeed, or report today's cause
            return None
        if session.usable and time.monotonic() - self.__sessions[session] < self.spare_seconds:
            return session
        await session.close()
        return None

    def __make_pool(self, key: str, spec: SandboxSpec) -> None:
        if key in self.__pools or self.__closed:
            return
        self.__pools[key] = []
        if len(self.__pools) > _POOLED_SPECS:
            self.__drop_pool(next(iter(self.__pools)))
        timer = asyncio.get_running_loop().call_later(_FIRST_FILL_DELAY, self.__fill, key, spec)
        self.__first_fills = [*self.__first_fills[-_POOLED_SPECS:], timer]

    def __fill(self, key: str, spec: SandboxSpec) -> None:
        pool = self.__pools.get(key)
        while pool is not None and len(pool) < self.pool_size:
            # An empty context, so that the job that happens to be running hears nothing of it.
            launch = self.__launch(key, spec)
            pool.append(asyncio.create_task(launch, context=contextvars.Context()))

    def __drop_pool(self, key: str) -> None:
        for spare in self.__pools.pop(key):
            self.__in_background(_close_when_started(spare))

    def __in_background(self, work: Any) -> None:
        task = asyncio.create_task(work)
        self.__chores.add(task)
        task.add_done_callback(self.__chores.discard)


async def _destroy_when_started(starting: asyncio.Task[GuestConnection]) -> None:
    with contextlib.suppress(Exception):
        await (await starting).destroy()


async def _close_when_started(spare: asyncio.Task[Session]) -> None:
    with contextlib.suppress(Exception):
        await (await spare).close()


@functools.cache
def _guest_source() -> bytes:
    files = Path(__file__).with_name("program").glob("*.py")
    sources = {file.stem: file.read_text(encoding="utf-8") for file in files}
    program = (_LOADER % json.dumps(sources)).encode()
    return b"%08d" % len(program) + program
