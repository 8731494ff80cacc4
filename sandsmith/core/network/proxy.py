"""The HTTP proxy that serves a sandbox's connections from the host process."""

import contextlib
from typing import Any

import h11

from sandsmith.core.network.certificates import authority, trusted_certificates
from sandsmith.core.network.gateway import Gateway, Route, describe
from sandsmith.core.network.hosts import Target, parse_host
from sandsmith.core.network.http import Peer, Refusal, exchange
from sandsmith.core.network.requests import (
    Origin,
    check_headers,
    destination,
    parse_target,
    rewritten,
)
from sandsmith.core.network.secrets import Secrets, placeholder
from sandsmith.core.network.streams import Rewound, Stream, join
from sandsmith.core.network.tls import HANDSHAKE, Hello, TlsStream
from sandsmith.core.network.tunnel import Tunnel
from sandsmith.core.sandbox import SandboxSpec


class Proxy:
    """The proxy of one sandbox. Making one reads files, so do that in a thread.

    Attributes:
        guest_settings: What the guest needs: the certificates to trust, and the placeholders.
    """

    def __init__(self, spec: SandboxSpec) -> None:
        trusted = trusted_certificates()
        self.gateway = Gateway(spec, trusted)
        self.secrets = Secrets(spec.secrets)
        self.inspects_all = spec.inspect_tls
        own = authority().certificate if spec.secrets or spec.inspect_tls else ""
        self.guest_settings: dict[str, Any] = {
            "certificates": own + trusted,
            "placeholders": {name: placeholder(name) for name in spec.secrets},
        }

    async def serve(self, tunnel: Tunnel, stream: Stream) -> None:
        """Serve one connection from the code, to its end."""
        with contextlib.suppress(OSError), contextlib.closing(_Client(self, tunnel)) as client:
            await client.converse(stream, None)


class _Client:
    """One connection from the code, with the connection to a server that it is using."""

    def __init__(self, proxy: Proxy, tunnel: Tunnel) -> None:
        self._proxy = proxy
        self._gateway = proxy.gateway
        self._tunnel = tunnel
        self._route: Route | None = None
        self._server: Peer | None = None  # HTTP on that route, once it has begun
        self._origin: Origin | None = None

    def close(self) -> None:
        if self._route:
            self._route.stream.close()
        self._route = self._server = None

    async def converse(self, stream: Stream, tunnelled: Origin | None) -> None:
        """Answer requests. Inside a CONNECT, all must be for the `tunnelled` server."""
        client = Peer(stream, h11.SERVER)
        try:
            while isinstance(request := await self._next_request(client, tunnelled), h11.Request):
                if request.method == b"CONNECT" and not tunnelled:
                    return await self._connect(client, parse_target(request.target))
                await self._pass_on(client, request, tunnelled)
                if not client.start_over():
                    break
        except Refusal as refusal:
            self.close()
            await client.refuse(refusal)
        else:
            if client.http.our_state is not h11.SWITCHED_PROTOCOL:
                await stream.end()

    async def _next_request(self, client: Peer, tunnelled: Origin | None) -> object:
        try:
            return await client.next()
        except h11.ProtocolError:
            if tunnelled is None:
                raise Refusal("The proxy takes only HTTP/1 requests.", 400) from None
            reason = "what was sent is neither HTTP/1 nor TLS, and only those are carried"
            raise self._gateway.refusal(tunnelled.target, reason, 400) from None

    async def _connect(self, client: Peer, target: Target) -> None:
        origin = Origin("https", target)
        route = self._route = await self._gateway.open(origin, self._tunnel, raw=True)
        await client.send(h11.Response(status_code=200, headers=[], reason="Connected"))
        stream = client.detach()
        if route.socket is None:
            return await join(stream, route.stream)
        if not (start := await stream.receive()):
            return None
        if not start.startswith(HANDSHAKE):
            self._origin = Origin("http", target)
            return await self.converse(Rewound(stream, start), self._origin)
        with self._gateway.checking(target):
            stream = await _checked_hello(stream, start, target)
        if not (self._proxy.inspects_all or self._proxy.secrets.for_target(target)):
            return await join(stream, route.stream)
        self._origin = origin
        context = authority().server_context(str(target.host))
        return await self.converse(await TlsStream(stream, context, None).handshake(), origin)

    async def _pass_on(self, client: Peer, request: h11.Request, tunnelled: Origin | None) -> None:
        origin, path = destination(request, tunnelled)
        with self._gateway.checking((tunnelled or origin).target):
            if request.method.upper() == b"CONNECT" or origin != (tunnelled or origin):
                raise Refusal("the request names another server, which no setting allows")
            check_headers(request, origin)
        try:
            route, server = await self._server_for(origin)
            values = self._proxy.secrets.for_target(origin.target) if route.socket else {}
            headers = rewritten(request, origin, values)
            if route.relay:
                path, headers = f"http://{origin.authority}{path}", headers + route.relay.headers
            outgoing = h11.Request(method=request.method, target=path, headers=headers)
            await exchange(outgoing, client, server)
        except (OSError, h11.ProtocolError) as error:
            message = f"Sandsmith's request to {origin.target} failed: {describe(error)}."
            raise Refusal(message, 502) from None

    async def _server_for(self, origin: Origin) -> tuple[Route, Peer]:
        """Return the connection that is open, if it can carry the request, or else a new one."""
        route, server = self._route, self._server
        if route and server:
            idle = route.socket and route.socket.idle and not server.http.trailing_data[0]
            if origin == self._origin and idle and server.start_over():
                return route, server
            self.close()
        secure = origin.scheme == "https"
        route = self._route or await self._gateway.open(origin, self._tunnel, raw=secure)
        self._route, self._origin = route, origin
        stream = (
            await self._gateway.encrypt(route.stream, origin.target) if secure else route.stream
        )
        self._server = Peer(stream, h11.CLIENT)
        return route, self._server


async def _checked_hello(stream: Stream, start: bytes, target: Target) -> Stream:
    """Refuse a handshake that asks for another server, and return the stream from its start."""
    hello, data = Hello(), start
    try:
        while not hello.feed(data):
            data = await stream.receive()
        named = hello.server_name and parse_host(hello.server_name)
    except ValueError:
        raise Refusal("what was sent is not a valid TLS 1.2 or 1.3 handshake") from None
    if named != target.host and (named or isinstance(target.host, str)):
        raise Refusal(f"the TLS handshake names {named or 'no server'}, which no setting allows")
    return Rewound(stream, hello.data)
