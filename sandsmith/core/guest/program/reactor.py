"""A small event loop. The supervisor forks, so it cannot use threads or asyncio."""

from __future__ import annotations

import contextlib
import os
import select
import socket
import stat
from collections.abc import Callable, Iterator

from . import frames

READ_SIZE = 1 << 16


class Reactor:
    """Calls a handler when its descriptor is ready."""

    def __init__(self) -> None:
        self._poll = select.poll()
        self._handlers: dict[int, Callable[[], None]] = {}

    def watch(self, fd: int, handler: Callable[[], None], *, writing: bool = False) -> None:
        self._handlers[fd] = handler
        self._poll.register(fd, select.POLLOUT if writing else select.POLLIN)

    def forget(self, fd: int) -> None:
        if self._handlers.pop(fd, None):
            self._poll.unregister(fd)

    def close(self, fd: int) -> None:
        self.forget(fd)
        os.close(fd)

    def turn(self, seconds: float) -> None:
        ready = [(fd, self._handlers[fd]) for fd, _ in self._poll.poll(max(seconds, 0) * 1000)]
        for fd, handler in ready:
            if self._handlers.get(fd) is handler:  # an earlier handler may have closed it
                handler()


class Outlet:
    """Writes to a descriptor without ever blocking. It owns the descriptor.

    Attributes:
        when_empty: Called once, the next time that a backlog has been written.
        broken: The reader has gone, so what is written is dropped.
    """

    def __init__(self, reactor: Reactor, fd: int) -> None:
        os.set_blocking(fd, False)
        self._reactor = reactor
        self._fd = fd
        self.backlog = bytearray()
        self.broken = False
        self.when_empty: Callable[[], None] | None = None

    def write(self, data: bytes) -> None:
        if self._fd < 0:
            return
        if self.backlog:
            self.backlog += data
        elif (sent := self._send(data)) < len(data):
            self.backlog += memoryview(data)[sent:]
            self._reactor.watch(self._fd, self._resume, writing=True)

    def close(self) -> None:
        if self._fd >= 0:
            self._reactor.close(self._fd)
            self._fd = -1

    def _send(self, data: bytes | bytearray) -> int:
        try:
            return os.write(self._fd, data)
        except BlockingIOError:
            return 0
        except OSError:
            self.broken = True
            return len(data)

    def _resume(self) -> None:
        del self.backlog[: self._send(self.backlog)]
        if not self.backlog:
            self._reactor.forget(self._fd)
            callback, self.when_empty = self.when_empty, None
            if callback:
                callback()


class Link:
    """Frames both ways. `on_end` is called at end-of-file, or when garbage arrives."""

    def __init__(
        self,
        reactor: Reactor,
        fds: tuple[int, int],
        on_frame: Callable[[int, int, bytes], None],
        on_end: Callable[[], None],
        largest: int = frames.MAX_PAYLOAD,
    ) -> None:
        self._reactor = reactor
        self._fd = fds[0]
        self._decoder = frames.Decoder(largest)
        self._on_frame = on_frame
        self._on_end = on_end
        self.outlet = Outlet(reactor, fds[1])
        os.set_blocking(self._fd, False)
        reactor.watch(self._fd, self._receive)

    def send(self, kind: int, call: int, payload: bytes = b"") -> None:
        self.outlet.write(frames.encode(kind, call, payload))

    def close(self) -> None:
        self.outlet.close()
        if self._fd >= 0:
            self._reactor.close(self._fd)
            self._fd = -1

    def _read(self, size: int) -> bytes:
        return os.read(self._fd, size)

    def _receive(self) -> None:
        try:
            data = self._read(max(self._decoder.wanted, READ_SIZE))
            found = self._decoder.feed(data)
        except BlockingIOError:
            return
        except (OSError, frames.FrameError):
            data = b""
        if not data:
            self._reactor.forget(self._fd)
            self._on_end()
            return
        for frame in found:
            if self._fd >= 0:
                self._on_frame(*frame)


class HostLink(Link):
    """The link to the host. Over a local socket, open files can come with the frames.

    Attributes:
        offered: The descriptors that have come, and have not been taken.
    """

    def __init__(
        self,
        reactor: Reactor,
        fds: tuple[int, int],
        on_frame: Callable[[int, int, bytes], None],
        on_end: Callable[[], None],
    ) -> None:
        is_socket = stat.S_ISSOCK(os.fstat(fds[0]).st_mode)
        self._socket = socket.socket(fileno=fds[0]) if is_socket else None
        self.offered: list[int] = []
        super().__init__(reactor, fds, on_frame, on_end)

    def _read(self, size: int) -> bytes:
        if self._socket is None:
            return super()._read(size)
        data, fds, _, _ = socket.recv_fds(self._socket, size, 1)
        self.offered += fds
        return data


@contextlib.contextmanager
def closing_all_but(*keep: int) -> Iterator[None]:
    """After the block, close each descriptor above 2 that was open before it, except these."""
    # Listed, because without close_range, trying a million numbers would take longer than a fork.
    listing = "/proc/self/fd" if os.path.isdir("/proc/self/fd") else "/dev/fd"
    found = {int(name) for name in os.listdir(listing)}
    yield
    for fd in found - {0, 1, 2, *keep}:
        with contextlib.suppress(OSError):  # one was the listing's own
            os.close(fd)


def write_all(fd: int, data: bytes) -> None:
    """Write everything to a blocking descriptor."""
    view = memoryview(data)
    while view:
        view = view[os.write(fd, view) :]
