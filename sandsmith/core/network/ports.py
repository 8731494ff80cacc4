"""Forwards loopback ports of the host to servers inside a sandbox."""

import asyncio
import contextlib
import socket

from sandsmith.core.errors import InputError, ServiceError
from sandsmith.core.guest.program.frames import MAX_STREAMS
from sandsmith.core.network.streams import SocketStream, join
from sandsmith.core.network.tunnel import Tunnel

_RETRY_SECONDS = 0.1


class Ports:
    """The forwarded ports of one sandbox. They close with its tunnel."""

    def __init__(self, tunnel: Tunnel) -> None:
        self._tunnel = tunnel
        self._addresses: dict[int, tuple[str, int]] = {}
        self._slots = asyncio.Semaphore(MAX_STREAMS)

    def forward(self, port: int) -> tuple[str, int]:
        if type(port) is not int or not 0 < port < 65536:
            raise InputError(f"The port must be a number from 1 to 65535, not {port!r}.")
        if port not in self._addresses:
            try:
                listener = socket.create_server(("127.0.0.1", 0))
            except OSError as error:
                raise ServiceError(f"Cannot listen on 127.0.0.1: {error.strerror}.") from error
            listener.setblocking(False)
            self._addresses[port] = listener.getsockname()
            accepting = self._tunnel.run(self._accept(listener, port))
            accepting.add_done_callback(lambda _: listener.close())
        return self._addresses[port]

    async def _accept(self, listener: socket.socket, port: int) -> None:
        while True:
            try:
                connected, _ = await asyncio.get_running_loop().sock_accept(listener)
            except OSError:  # the client has left, or the host has no descriptor to spare
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            client = SocketStream(connected)
            try:
                await self._slots.acquire()
            except asyncio.CancelledError:
                client.close()
                raise
            self._serve(client, port)

    def _serve(self, client: SocketStream, port: int) -> None:
        async def carry() -> None:
            with (
                contextlib.suppress(ConnectionError),
                contextlib.closing(await self._tunnel.connect(port)) as server,
            ):
                await join(client, server)

        def finish(_: object) -> None:
            client.close()
            self._slots.release()

        self._tunnel.run(carry()).add_done_callback(finish)
