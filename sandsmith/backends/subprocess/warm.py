"""The host's handle on a warm interpreter."""

import asyncio
import contextlib
import io
import json
import os
import socket
import stat
import struct
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any

from sandsmith.backends.subprocess.runtime import direct
from sandsmith.core.errors import ServiceError
from sandsmith.core.guest.connection import GuestConnection, write_if_idle
from sandsmith.core.loop_thread import in_thread

_START_SECONDS = 180
_PACKAGE = Path(direct(__file__)).parents[2]
_ORDER = struct.Struct("!Q")

# Empty stand-ins for the outer packages, whose own imports are slow and belong in no sandbox.
_BOOTSTRAP = """
import sys
for name in ("", ".core", ".backends"):
    package = sys.modules["sandsmith" + name] = type(sys)("sandsmith" + name)
    package.__path__ = [sys.argv[1] + name.replace(".", "/")]
from sandsmith.backends.subprocess.jail.fork_server import main
main()
"""


class Unavailable(ServiceError):
    """This kind of isolation is `denied` by the machine, or setting it up failed."""

    def __init__(self, message: str, denied: bool) -> None:
        super().__init__(message)
        self.denied = denied


class WarmInterpreter:
    """A process that has imported the preloaded modules, and forks sandboxes on request."""

    def __init__(self, plan: Mapping[str, Any]) -> None:
        self.layers: list[str] = []
        self._control, far = socket.socketpair()
        with far:
            self._process = subprocess.Popen(
                [direct(sys.executable), "-I", "-u", "-c", _BOOTSTRAP, str(_PACKAGE)],
                stdin=far.fileno(),
                stdout=far.fileno(),
                stderr=far.fileno(),
                cwd="/",
                env={"LANG": "C.UTF-8"},
                start_new_session=True,  # Ctrl-C is for the host to act on
            )
        self._plan = json.dumps(plan).encode() + b"\n"

    def wait_until_ready(self) -> None:
        """Block until it can fork. On failure it has been stopped."""
        self._control.settimeout(_START_SECONDS)
        said = b""
        try:
            with contextlib.suppress(OSError), self._control.makefile("rb") as stream:
                self._control.sendall(self._plan)
                while (line := stream.readline()) and not line.startswith(b'{"'):
                    said += line
                answer = json.loads(line or b"{}")
                if "error" in answer:
                    raise Unavailable(answer["error"], answer["denied"])
                self.layers = answer.get("layers", [])
            if not self.layers:
                detail = said.decode(errors="replace").strip()[-1000:] or "it ended or hung"
                raise ServiceError(f"The warm interpreter did not start: {detail}")
        except BaseException:
            self.stop()
            raise
        self._control.setblocking(False)

    @property
    def alive(self) -> bool:
        try:
            return bool(self._control.recv(1, socket.MSG_PEEK))
        except BlockingIOError:
            return self._process.poll() is None
        except OSError:
            return False

    async def fork(self, number: int, folder: Path | None) -> GuestConnection:
        near, far = socket.socketpair()
        try:
            with contextlib.suppress(OSError):  # so that a download's frames go in one piece each
                near.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
            await self.order(number, far)
            streams = await asyncio.open_connection(sock=near, limit=1 << 20)
            return _Fork(self, number, folder, near, *streams)
        except BaseException:
            near.close()
            raise
        finally:
            far.close()

    async def order(self, number: int, stream: socket.socket | None = None) -> None:
        """Have a sandbox started on `stream`, or without one, killed."""
        fds = [stream.fileno()] if stream else []
        while True:
            try:
                socket.send_fds(self._control, [_ORDER.pack(number)], fds)
            except BlockingIOError:
                await asyncio.sleep(0.005)
            else:
                return

    def stop(self) -> None:
        """End it, and with it any sandbox that is left."""
        with contextlib.suppress(OSError):
            self._control.shutdown(socket.SHUT_RDWR)
        self._control.close()
        if not self.layers:
            self._process.kill()
        try:
            self._process.wait(5)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


class _Fork(GuestConnection):
    has_guest = True

    def __init__(
        self,
        parent: WarmInterpreter,
        number: int,
        folder: Path | None,
        stream: socket.socket,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        self._parent = parent
        self._number = number
        self._folder = folder
        self._socket = stream
        self._reader = reader
        self._writer = writer

    async def send(self, data: bytes) -> None:
        self._writer.write(data)
        await self._writer.drain()

    def send_nowait(self, data: bytes) -> bool:
        return write_if_idle(self._writer, data)

    def send_with_file(self, data: bytes, file: IO[bytes]) -> bool:
        if sys.platform != "linux" or self._writer.transport.get_write_buffer_size():
            return False
        # Behind another kind of file, such as gzip's, the descriptor holds other bytes.
        if not isinstance(file, io.FileIO | io.BufferedReader | io.BufferedRandom):
            return False
        try:
            file.flush()
            if not file.readable() or not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                return False
            # Opened anew, so that it is read-only and has a position of its own.
            with open(f"/proc/self/fd/{file.fileno()}", "rb", buffering=0) as lent:
                socket.send_fds(self._socket, [data], [lent.fileno()])
        except OSError:  # it is only in memory, or the socket is full
            return False
        return True

    async def receive(self) -> bytes:
        return await self._reader.read(1 << 20)

    async def explain(self) -> str:
        await asyncio.sleep(0.05)
        return "its supervisor ended" if self._parent.alive else "the warm interpreter was killed"

    async def destroy(self) -> None:
        with contextlib.suppress(OSError):
            await self._parent.order(self._number)
        self._writer.transport.abort()
        if folder := self._folder:
            from sandsmith.backends.subprocess.folders import remove_tree

            with contextlib.suppress(OSError):  # what is left goes with the run's folder
                await in_thread(lambda: remove_tree(folder))
