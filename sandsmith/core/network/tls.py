"""TLS over any stream, and reading the server name that a client's first message asks for."""

import asyncio
import contextlib
import ssl
from typing import Self

from sandsmith.core.network.streams import Stream

HANDSHAKE = b"\x16"  # the first byte that a TLS client sends

_LONGEST_HELLO = 1 << 16
_RECORD = 1 << 14


class TlsStream:
    """Encrypts a stream. With a `server_name` this end is the client, and verifies that name."""

    def __init__(self, stream: Stream, context: ssl.SSLContext, server_name: str | None) -> None:
        self._stream = stream
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, self._outgoing, not server_name, server_name)
        self._sending = asyncio.Lock()

    async def handshake(self) -> Self:
        while True:
            try:
                self._tls.do_handshake()
            except ssl.SSLWantReadError:
                await self._flush()
                if not await self._fill():
                    raise ConnectionResetError from None
            else:
                await self._flush()
                return self

    async def receive(self) -> bytes:
        while True:
            parts = []
            try:
                while part := self._tls.read(_RECORD):
                    parts.append(part)
            except ssl.SSLWantReadError:
                if not parts and await self._fill():
                    continue
            except ssl.SSLZeroReturnError:
                pass
            return b"".join(parts)

    async def send(self, data: bytes) -> None:
        self._tls.write(data)
        await self._flush()

    async def end(self) -> None:
        with contextlib.suppress(ssl.SSLError):
            self._tls.unwrap()
        await self._flush()

    def close(self) -> None:
        self._stream.close()

    async def _fill(self) -> int:
        return self._incoming.write(await self._stream.receive())

    async def _flush(self) -> None:
        async with self._sending:
            if data := self._outgoing.read():
                await self._stream.send(data)


class Hello:
    """Has OpenSSL read a client's first message, and stops the handshake there.

    Attributes:
        data: All that was fed.
        server_name: The name that the client asked for, if any.
    """

    def __init__(self) -> None:
        self.data = b""
        self.server_name: str | None = None
        self._complete = False
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.sni_callback = self._note
        self._incoming = ssl.MemoryBIO()
        self._tls = context.wrap_bio(self._incoming, ssl.MemoryBIO(), server_side=True)

    def feed(self, data: bytes) -> bool:
        """Say whether the message is now complete. Raises `ValueError` if it is no TLS hello."""
        self.data += data
        self._incoming.write(data)
        try:
            self._tls.do_handshake()
        except ssl.SSLWantReadError:
            if data and len(self.data) <= _LONGEST_HELLO:
                return False
        except ssl.SSLError:
            if self._complete:
                return True
        raise ValueError("not the start of a TLS 1.2 or 1.3 handshake")

    def _note(self, _tls: object, name: str | None, _context: object) -> int:
        self.server_name, self._complete = name, True
        return ssl.ALERT_DESCRIPTION_HANDSHAKE_FAILURE
