"""The `Sandbox` contract, served by a guest."""

import asyncio
import contextlib
import os
import time
import warnings
import weakref
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import replace
from typing import IO, Any

from sandsmith.core.background import FOREVER, BackgroundProgram
from sandsmith.core.errors import InputError
from sandsmith.core.folders import Item, Source, items_to_upload, side_by_side
from sandsmith.core.guest import requests
from sandsmith.core.guest.functions import HostFunctions
from sandsmith.core.guest.program import frames
from sandsmith.core.guest.replies import Reply
from sandsmith.core.guest.session import Frame, Outgoing, Session
from sandsmith.core.network.access import NetworkAccess
from sandsmith.core.results import FileInfo, Result
from sandsmith.core.sandbox import (
    Feature,
    OutputCallback,
    Sandbox,
    SandboxSpec,
    Snapshot,
    SnapshotError,
)

_TRANSFER_SECONDS = 60.0  # and a second for each megabyte


class GuestSandbox(Sandbox):
    """A sandbox served by the guest program at the far end of a session.

    Attributes:
        spec: Supplies the default timeout and the limits on what comes back.
    """

    features = frozenset(Feature)

    def __init__(
        self, session: Session, spec: SandboxSpec, network: NetworkAccess | None = None
    ) -> None:
        self.spec = spec
        self._network = network or NetworkAccess(spec, None)
        if not session.tunnel.available:
            self.features -= {Feature.FORWARDED_PORTS}
        self._session = session
        self._turn = asyncio.Lock()
        self._unseen: Reply | None = None
        self._unreported_loss = False
        self._snapshots: dict[Snapshot, int] = {}
        self._functions = HostFunctions(session.post)
        loop = asyncio.get_running_loop()
        self._finalizer = weakref.finalize(self, _close_dropped, session, loop, os.getpid())
        self._finalizer.atexit = False

    async def run(
        self, code: str, *, timeout: float | None = None, on_output: OutputCallback | None = None
    ) -> Result:
        request, seconds = requests.run_request(code), self._seconds(timeout)
        async with self._turn:
            await self._settle_unseen()
            self._network.report_to_caller()
            self._unseen = reply = Reply(self.spec.output_limit_kb << 10, on_output)
            with self._functions:
                result = await _call(self._session, reply, request, seconds)
            lost, self._unreported_loss, self._unseen = self._unreported_loss, False, None
            return replace(result, state_lost=True) if lost else result

    async def exec(
        self,
        argv: Sequence[str],
        *,
        timeout: float | None = None,
        on_output: OutputCallback | None = None,
        stdin: bytes | str | None = None,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Result:
        request = requests.exec_request(argv, stdin, cwd, env)
        self._network.report_to_caller()
        reply = Reply(self.spec.output_limit_kb << 10, on_output)
        return await _call(self._session, reply, request, self._seconds(timeout))

    async def start(
        self,
        argv: Sequence[str],
        *,
        stdin: bytes | str | None = None,
        cwd: str | None = None,
        env: Mapping[str, str] | None = None,
    ) -> BackgroundProgram:
        request = requests.exec_request(argv, stdin, cwd, env, background=True)
        self._network.report_to_caller()
        program = BackgroundProgram(self, self.spec.output_limit_kb << 10)
        reply = Reply(on_output=program.add_output, streaming=True)
        await program.begin(_call(self._session, reply, request, FOREVER))
        return program

    async def write(self, path: str, data: bytes) -> None:
        if not isinstance(data, bytes | bytearray | memoryview):
            raise InputError(f"The data must be bytes, not {type(data).__name__}. Encode it first.")
        head = requests.file_request(frames.WRITE, path, size=len(data))
        await self._put(path, requests.with_data(head, data), len(data))

    async def read(self, path: str) -> bytes:
        return (await self._get(frames.READ, path)).content("read", path)

    async def upload(self, source: Source, path: str | None = None) -> None:
        self._session.require_usable()
        await side_by_side(self._upload_item, await items_to_upload(source, path))

    async def lend(self, file: IO[bytes], path: str) -> str | int:
        async with self._turn:
            await self._settle_unseen()
            if self._session.offer(file):
                self._unseen = reply = Reply()  # the next run reports any loss of variables
                result = await _call(self._session, reply, [(frames.LEND, b"")], _TRANSFER_SECONDS)
                if result.value and result.value.isdecimal() and len(result.value) < 10:
                    return int(result.value)
        return await super().lend(file, path)

    async def list(self, path: str = ".", *, recursive: bool = False) -> Sequence[FileInfo]:
        return (await self._get(frames.LIST, path, recursive=recursive)).listing(path)

    async def snapshot(self) -> Snapshot:
        async with self._turn:
            self._session.require_usable()
            if len(self._snapshots) >= self.spec.snapshot_limit:
                raise SnapshotError(
                    f"The sandbox already has {len(self._snapshots)} snapshots. Release one, or "
                    "raise sandbox.snapshot_limit."
                )
            reply = await self._change_state((frames.SNAPSHOT, b""), "take a snapshot")
            snapshot = Snapshot(os.urandom(16).hex())
            self._snapshots[snapshot] = reply.number
            return snapshot

    async def restore(self, snapshot: Snapshot) -> None:
        async with self._turn:
            self._session.require_usable()
            if not isinstance(snapshot, Snapshot) or snapshot not in self._snapshots:
                raise SnapshotError(
                    "This is not one of the sandbox's snapshots. It has been released, or it was "
                    "taken in another sandbox."
                )
            request = (frames.RESTORE, b"%d" % self._snapshots[snapshot])
            await self._change_state(request, "restore the snapshot")
            self._unreported_loss = False

    async def release(self, snapshot: Snapshot) -> None:
        async with self._turn:
            await self._settle_unseen()
            if snapshot in self._snapshots:
                self._session.post(frames.RELEASE, self._snapshots.pop(snapshot))

    async def expose(self, functions: Mapping[str, Callable[..., Any]]) -> None:
        self._session.require_usable()
        description = self._functions.add(functions)
        self._session.on_call = self._functions.call
        self._session.post(frames.EXPOSE, 0, description)

    async def forward(self, port: int) -> tuple[str, int]:
        self._session.require_usable()
        return self._network.forward(port)

    async def close(self) -> None:
        self._finalizer.detach()
        await self._session.close()

    def _seconds(self, timeout: float | None) -> float:
        return requests.checked_timeout(self.spec.timeout_seconds if timeout is None else timeout)

    async def _settle_unseen(self) -> None:
        """A call whose caller left may still be stopping, or may have lost the variables."""
        if self._unseen:
            if self._unseen.stopping:
                await asyncio.shield(self._unseen.stopping)
            self._unreported_loss |= self._unseen.result(0).state_lost
            self._unseen = None

    async def _change_state(self, request: Frame, action: str) -> Reply:
        await self._settle_unseen()
        self._unseen = reply = Reply()
        seconds = _TRANSFER_SECONDS + (self.spec.disk_limit_mb or 0)
        try:
            await self._session.request(reply, [request], seconds)
        except asyncio.CancelledError:
            self._session.post(frames.RELEASE, reply.number)  # if it made one, nobody has it
            raise
        self._unseen = None
        if reply.failure is not None:
            raise SnapshotError(f"Cannot {action}: {reply.failure}.")
        return reply

    async def _get(self, kind: int, path: str, **fields: object) -> Reply:
        megabytes = self.spec.read_limit_mb
        request = requests.file_request(kind, path, limit=megabytes << 20, **fields)
        reply = Reply(megabytes << 20)
        await self._session.request(reply, [request], _TRANSFER_SECONDS + megabytes)
        return reply

    async def _put(self, path: str, outgoing: Outgoing, size: int) -> None:
        reply = Reply()
        await self._session.request(reply, outgoing, _TRANSFER_SECONDS + (size >> 20))
        reply.content("write", path)

    async def _upload_item(self, item: Item) -> None:
        info = item.info
        if info.kind != "file":
            request = requests.file_request(frames.MAKE, info.path, mode=info.mode, link=info.link)
            await self._put(info.path, [request], 0)
            return
        head = requests.file_request(frames.WRITE, info.path, size=info.size, mode=info.mode)
        failures: list[Exception] = []
        try:
            await self._put(info.path, _streamed(head, item, failures), info.size)
        except OSError as error:
            raise (failures[0] if failures else error) from None


async def _streamed(head: Frame, item: Item, failures: list[Exception]) -> AsyncIterator[Frame]:
    yield head
    try:
        async for chunk in item.chunks():
            yield frames.DATA, chunk
    except (OSError, ValueError) as error:  # the latter if it was closed on cancellation
        failures.append(error)
    yield frames.STOP if failures else frames.END, b""


async def _call(session: Session, reply: Reply, outgoing: Outgoing, seconds: float) -> Result:
    began = time.perf_counter()
    await session.request(reply, outgoing, seconds)
    return reply.result(time.perf_counter() - began)


def _close_dropped(session: Session, loop: asyncio.AbstractEventLoop, owner: int) -> None:
    if os.getpid() != owner or session.closed:
        return
    with contextlib.suppress(RuntimeError):  # its loop has been closed
        loop.call_soon_threadsafe(session.begin_closing)
    message = "A sandbox was dropped without close(), and is being closed. Use a `with` block."
    warnings.warn(message, ResourceWarning, stacklevel=1)
