"""Decides whether a connection may be made, makes it, and reports either outcome."""

import asyncio
import contextlib
import contextvars
import os
import socket
import ssl
from collections.abc import Iterator
from dataclasses import dataclass

import h11

from sandsmith.core.events import Connection, emit, report_warning
from sandsmith.core.network import upstream
from sandsmith.core.network.certificates import client_context
from sandsmith.core.network.hosts import Address, AllowList, Target
from sandsmith.core.network.http import Refusal
from sandsmith.core.network.requests import Origin
from sandsmith.core.network.streams import SocketStream, Stream
from sandsmith.core.network.tls import TlsStream
from sandsmith.core.network.tunnel import Tunnel
from sandsmith.core.sandbox import SandboxSpec

_CONNECT_SECONDS = 30.0
_MOST_WARNINGS = 20


@dataclass
class Route:
    """An open connection towards a server.

    Attributes:
        socket: The host's socket under `stream`, or `None` for a server inside the sandbox.
        relay: The host's own proxy, if requests are to be sent to it with their whole URL.
    """

    stream: Stream
    socket: SocketStream | None
    relay: upstream.HostProxy | None = None


class Gateway:
    """Opens the connections of one sandbox.

    Attributes:
        context: Where events are emitted, so that the caller's listeners hear them.
    """

    def __init__(self, spec: SandboxSpec, trusted: str) -> None:
        self.context = contextvars.copy_context()
        self._allowed = AllowList(spec.allow_hosts)
        self._proxies = upstream.HostProxies(spec.proxy, spec.no_proxy)
        self._trusted = trusted
        self._warned: set[str] = set()

    async def open(self, origin: Origin, tunnel: Tunnel, *, raw: bool) -> Route:
        """Connect, or raise `Refusal`. A `raw` route is for any bytes, not only for plain HTTP."""
        target = origin.target
        if not self._allowed.allows(target):  # before any look-up, which would carry the name out
            if target.is_loopback:  # clients send requests for the sandbox's own servers here too
                with contextlib.suppress(ConnectionError):
                    return Route(await tunnel.connect(target.port), None)
            raise self.refusal(target, f"to allow it, add {target.pattern} to sandbox.allow_hosts")
        proxy = self._proxies.for_origin(origin)
        address = failure = None
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                addresses = await self._permitted_addresses(target, must_resolve=proxy is None)
                if proxy:
                    route = await self._through(proxy, target, raw)
                else:
                    address, connected = await upstream.connect_to_any(addresses, target.port)
                    route = Route(connected, connected)
        except _NotPublic as error:
            raise self.refusal(target, str(error)) from None
        except (OSError, h11.ProtocolError, Refusal) as error:
            failure = describe(error)
        except asyncio.CancelledError:
            self._report(target, allowed=True, reason="it was abandoned")
            raise
        self._report(target, allowed=True, address=address, reason=failure)
        if failure:
            way = " through the host's own proxy" if proxy else ""
            raise Refusal(f"Sandsmith could not connect to {target}{way}: {failure}.", 502)
        return route

    async def encrypt(self, stream: Stream, target: Target) -> TlsStream:
        """Start TLS with a server, whose certificate the host must trust."""
        async with asyncio.timeout(_CONNECT_SECONDS):
            context = client_context(self._trusted)
            return await TlsStream(stream, context, str(target.host)).handshake()

    def refusal(self, target: Target, reason: str, status: int = 403) -> Refusal:
        """Report that a target is refused, and return the error that tells the code."""
        self._report(target, allowed=False, reason=reason)
        message = f"Sandsmith refused a connection to {target}: {reason}."
        if message not in self._warned and len(self._warned) < _MOST_WARNINGS:
            self._warned.add(message)
            self.context.run(report_warning, message)
        return Refusal(message, status)

    @contextlib.contextmanager
    def checking(self, target: Target) -> Iterator[None]:
        """Report a refusal that is raised in the block as one of this target."""
        try:
            yield
        except Refusal as refusal:
            raise self.refusal(target, str(refusal), refusal.status) from None

    async def _permitted_addresses(self, target: Target, must_resolve: bool) -> list[Address]:
        try:
            found = await upstream.addresses_of(target)
        except OSError:
            if must_resolve:
                raise
            return []  # in many company networks only the proxy can resolve outside names
        if permitted := [a for a in found if self._allowed.allows_resolved(a, target.port)]:
            return permitted
        entry = Target(min(found, key=lambda address: address.version), target.port).pattern
        raise _NotPublic(
            f"its address is not a public one; to allow it, add {entry} to sandbox.allow_hosts too"
        )

    async def _through(self, proxy: upstream.HostProxy, target: Target, raw: bool) -> Route:
        place = proxy.origin.target
        _, connected = await upstream.connect_to_any(await upstream.addresses_of(place), place.port)
        stream: Stream = connected
        try:
            if proxy.origin.scheme == "https":
                stream = await self.encrypt(stream, place)
            if raw:
                return Route(await proxy.open_tunnel(stream, target), connected)
        except BaseException:
            connected.close()
            raise
        return Route(stream, connected, proxy)

    def _report(
        self, target: Target, *, allowed: bool, reason: str | None, address: Address | None = None
    ) -> None:
        event = Connection(
            server=str(target.host),
            port=target.port,
            allowed=allowed,
            address=None if address is None else str(address),
            reason=reason,
        )
        self.context.run(emit, event)


class _NotPublic(Exception):
    """An allowed name leads only to addresses that are not allowed."""


def describe(error: Exception) -> str:
    """Say what went wrong, quoting nothing that was sent, since that may hold a secret."""
    if isinstance(error, Refusal):
        return str(error)
    if isinstance(error, ssl.SSLCertVerificationError):
        return (
            f"the host does not trust its certificate ({error.verify_message.rstrip('.')}); "
            "if it should, name the issuer's certificate in SSL_CERT_FILE"
        )
    if isinstance(error, ssl.SSLError):
        return f"TLS failed ({error.reason})"
    if isinstance(error, socket.gaierror):
        return "the name could not be resolved"
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    if isinstance(error, OSError):
        return os.strerror(error.errno).lower() if error.errno else "it closed the connection"
    return "it did not answer with a whole HTTP response"
