"""HTTP/1.1 on a stream, and passing one request and its response between two of them."""

import asyncio
import contextlib
from typing import Any

import h11

from sandsmith.core.network.streams import Rewound, Stream, cancel, join

Headers = list[tuple[bytes, bytes]]

_LONGEST_HEAD = 1 << 17
_LARGE_BODY = 8 << 20


class Refusal(Exception):
    """The proxy answers a request itself. The message goes to the code, so it holds no secret."""

    def __init__(self, message: str, status: int = 403) -> None:
        super().__init__(message)
        self.status = status


class Peer:
    """The other end of an HTTP connection. `role` is this end's: `h11.CLIENT` or `h11.SERVER`."""

    def __init__(self, stream: Stream, role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        self.stream = stream
        self.http = h11.Connection(role, max_incomplete_event_size=_LONGEST_HEAD)

    async def next(self) -> Any:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(await self.stream.receive())
        return event

    async def send(self, event: h11.Event) -> None:
        parts = self.http.send_with_data_passthrough(event) or []
        await self.stream.send(parts[0] if len(parts) == 1 else b"".join(parts))

    def start_over(self) -> bool:
        """Get ready for another request, and say whether the connection can carry one."""
        if reusable := self.http.our_state is self.http.their_state is h11.DONE:
            self.http.start_next_cycle()
        return reusable

    def detach(self) -> Stream:
        """Return the stream, for what follows a CONNECT or an upgrade."""
        return Rewound(self.stream, self.http.trailing_data[0])

    async def refuse(self, refusal: Refusal) -> None:
        """Answer with the message as the reason phrase too, which is all that many clients show."""
        if self.http.our_state not in (h11.IDLE, h11.SEND_RESPONSE):
            return
        reason = " ".join(str(refusal).split()).encode("ascii", "replace")
        headers = [
            ("Content-Type", "text/plain"),
            ("Content-Length", str(len(reason) + 1)),
            ("Connection", "close"),
        ]
        with contextlib.suppress(OSError, h11.ProtocolError):  # a HEAD is answered with no body
            await self.send(
                h11.Response(status_code=refusal.status, headers=headers, reason=reason)
            )
            await self.send(h11.Data(reason + b"\n"))
            await self.stream.end()
            while await self.stream.receive():  # a client reads no answer until it has sent all
                pass


async def exchange(request: h11.Request, client: Peer, server: Peer) -> None:
    """Send a request with the client's body, and pass the response back as it arrives."""
    await server.send(request)
    upload = asyncio.create_task(_pass_request_body(client, server))
    try:
        while isinstance(head := await server.next(), h11.InformationalResponse):
            if client.http.their_http_version != b"1.0":
                await client.send(_for_client(head))
            if head.status_code == 101:
                await upload
                return await join(client.detach(), server.detach())
        if not isinstance(head, h11.Response):
            raise ConnectionResetError
        if size := _large_body(request, head):
            return await _pass_large_response(head, size, server, client)
        await client.send(_for_client(head))
        await _pass_body(server, client)
    finally:
        await cancel(upload)


def _for_client(head: h11.Response | h11.InformationalResponse) -> h11.Event:
    headers = head.headers.raw_items()
    return type(head)(status_code=head.status_code, headers=headers, reason=head.reason)


def _large_body(request: h11.Request, head: h11.Response) -> int | None:
    """Return the size of a response's body, if it is large and known."""
    headers = dict(head.headers)
    size = int(headers.get(b"content-length", 0))
    plain = request.method == b"GET" and head.status_code in (200, 206)
    return size if plain and size >= _LARGE_BODY and b"transfer-encoding" not in headers else None


async def _pass_large_response(head: h11.Response, size: int, server: Peer, client: Peer) -> None:
    """Pass a body around the parser, which would copy it. The connection then ends."""
    kept = [pair for pair in head.headers.raw_items() if pair[0].lower() != b"connection"]
    headers = [*kept, (b"Connection", b"close")]
    await client.send(
        h11.Response(status_code=head.status_code, headers=headers, reason=head.reason)
    )
    source = server.detach()
    while size and (data := (await source.receive())[:size]):
        await client.stream.send(data)
        size -= len(data)


async def _pass_request_body(client: Peer, server: Peer) -> None:
    try:
        await _pass_body(client, server)
    except h11.ProtocolError:  # the server must not wait for the rest
        await server.stream.end()


async def _pass_body(source: Peer, sink: Peer) -> None:
    while isinstance(event := await source.next(), h11.Data):
        await sink.send(event)
    await sink.send(h11.EndOfMessage())  # without trailers, which no rule has looked at
