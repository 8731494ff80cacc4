"""The supervisor's end of the tunnel, which carries TCP connections in frames.

Code reaches the host's proxy through a port on the sandbox's own loopback, and the host reaches
the code's servers there. Nothing is decided here.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import socket
from collections.abc import Callable, Iterator
from typing import Any

from . import frames
from .reactor import Link, Outlet, Reactor

_READ_SIZE = 1 << 18
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
_OVERRIDING_VARIABLES = ("no_proxy", "all_proxy", "NO_PROXY", "ALL_PROXY")
_CERTIFICATE_VARIABLES = (
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "PIP_CERT",
    "GIT_SSL_CAINFO",
    "NODE_EXTRA_CA_CERTS",
)


class Loopback:
    """The sandbox's loopback interface."""

    def exists(self) -> bool:
        try:
            with socket.socket(type=socket.SOCK_DGRAM) as probe:
                probe.connect(("127.0.0.1", 9))  # which looks up the route, and sends nothing
        except OSError:
            return False
        return True

    def listen(self) -> tuple[socket.socket, int]:
        """Return a listener, and the port at which code finds it."""
        listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        return listener, listener.getsockname()[1]

    def attempts(self, port: int) -> Iterator[socket.socket]:
        """Begin to connect to each address where a server on this port could be."""
        for family, host in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
            try:
                attempt = socket.socket(family)
            except OSError:
                continue
            attempt.setblocking(False)
            attempt.connect_ex((host, port))
            yield attempt


class Tunnel:
    """The streams of one sandbox. A backend may replace `loopback` before `start`."""

    def __init__(self, reactor: Reactor, host: Link, tmp: str) -> None:
        self.loopback = Loopback()
        self._reactor = reactor
        self._host = host
        self._tmp = tmp
        self._listener: socket.socket | None = None
        self._streams: dict[int, _Stream] = {}
        self._numbers = itertools.count(1, 2)  # the host's are even

    def start(self, proxy: dict[str, Any] | None) -> None:
        """Offer the tunnel to the host, and if the host has a proxy, point the code at it."""
        if not self.loopback.exists():
            return
        self._host.send(frames.LOOPBACK, 0)
        if proxy is None:
            return
        self._listener, port = self.loopback.listen()
        self._listener.setblocking(False)
        self._accept_if_room()
        bundle = f"{self._tmp}/home/.certificates.pem"
        with open(bundle, "w") as file:
            file.write(proxy["certificates"])
        for name in _OVERRIDING_VARIABLES:
            os.environ.pop(name, None)
        os.environ.update(dict.fromkeys(_PROXY_VARIABLES, f"http://127.0.0.1:{port}"))
        os.environ.update(dict.fromkeys(_CERTIFICATE_VARIABLES, bundle))
        os.environ.update(proxy["placeholders"], NODE_USE_ENV_PROXY="1")

    def handle(self, kind: int, number: int, payload: bytes) -> None:
        if kind == frames.STREAM_OPEN:
            self._connect(number, self.loopback.attempts(int(payload)))
        elif stream := self._streams.get(number):
            stream.handle(kind, payload)

    def _accept_if_room(self) -> None:
        """At the limit, new connections wait in the listener's queue."""
        if self._listener is None:
            return
        if sum(number % 2 for number in self._streams) < frames.MAX_STREAMS:
            self._reactor.watch(self._listener.fileno(), self._accept)
        else:
            self._reactor.forget(self._listener.fileno())

    def _accept(self) -> None:
        assert self._listener
        with contextlib.suppress(OSError):
            connected, number = self._listener.accept()[0], next(self._numbers)
            self._add(number, connected).begin()
            self._host.send(frames.STREAM_OPEN, number)
            self._accept_if_room()

    def _connect(self, number: int, attempts: Iterator[socket.socket]) -> None:
        attempt = next(attempts, None)
        if attempt is None:
            self._host.send(frames.STREAM_CLOSE, number)
            return
        stream = self._add(number, attempt)

        def settled() -> None:
            try:
                attempt.getpeername()
            except OSError:
                stream.close()
                self._connect(number, attempts)
            else:
                self._host.send(frames.STREAM_ACK, number, frames.WINDOW.to_bytes(4, "big"))
                stream.begin()

        self._reactor.watch(attempt.fileno(), settled, writing=True)

    def _add(self, number: int, connection: socket.socket) -> _Stream:
        def on_close() -> None:
            del self._streams[number]
            self._accept_if_room()

        stream = _Stream(self._reactor, self._host, number, connection, on_close)
        self._streams[number] = stream
        return stream


class _Stream:
    def __init__(
        self,
        reactor: Reactor,
        host: Link,
        number: int,
        connection: socket.socket,
        on_close: Callable[[], None],
    ) -> None:
        self._outlet = Outlet(reactor, os.dup(connection.fileno()))
        connection.setblocking(False)
        with contextlib.suppress(OSError):
            if connection.family == socket.AF_UNIX:  # whose buffer does not grow by itself
                connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, frames.WINDOW)
            else:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._reactor = reactor
        self._host = host
        self._number = number
        self._socket = connection
        self._on_close = on_close
        self._room = frames.WINDOW
        self._unacknowledged = 0
        self._reading = self._host_ended = self._host_closed = False

    def begin(self) -> None:
        self._reading = True
        self._reactor.watch(self._socket.fileno(), self._read)

    def handle(self, kind: int, payload: bytes) -> None:
        if kind == frames.STREAM_ACK:
            self._room += int.from_bytes(payload, "big")
            if self._reading:
                self.begin()
            return
        if kind == frames.STREAM_DATA:
            self._unacknowledged += len(payload)
            self._outlet.write(payload)
        self._host_ended |= kind == frames.STREAM_END
        self._host_closed |= kind == frames.STREAM_CLOSE
        if self._outlet.backlog:
            self._outlet.when_empty = self._delivered
        else:
            self._delivered()

    def close(self) -> None:
        self._outlet.close()
        self._reactor.forget(self._socket.fileno())
        self._socket.close()
        self._on_close()

    def _delivered(self) -> None:
        if self._host_closed:
            self.close()
        elif self._outlet.broken and not self._reading:
            self._abort()
        elif self._host_ended:
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_WR)
        elif self._unacknowledged >= frames.WINDOW // 4:
            taken, self._unacknowledged = self._unacknowledged, 0
            self._host.send(frames.STREAM_ACK, self._number, taken.to_bytes(4, "big"))

    def _read(self) -> None:
        try:
            data = self._socket.recv(min(self._room, _READ_SIZE))
        except BlockingIOError:
            return
        except OSError:
            self._abort()
            return
        self._room -= len(data)
        self._reading = bool(data)
        self._host.send(frames.STREAM_DATA if data else frames.STREAM_END, self._number, data)
        if not (data and self._room):
            self._reactor.forget(self._socket.fileno())

    def _abort(self) -> None:
        self._host.send(frames.STREAM_CLOSE, self._number)
        self.close()
