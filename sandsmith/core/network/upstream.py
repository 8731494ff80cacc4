"""The host's way out: resolving a name, and connecting directly or through its own proxy."""

import asyncio
import base64
import socket
import urllib.request
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

import h11

from sandsmith.core.errors import ConfigError
from sandsmith.core.network.hosts import WEB_PORTS, Address, Target, parse_host
from sandsmith.core.network.http import Headers, Peer, Refusal
from sandsmith.core.network.requests import Origin
from sandsmith.core.network.streams import SocketStream, Stream

_SECONDS_AN_ADDRESS = 5.0


@dataclass(frozen=True)
class HostProxy:
    """A proxy that the host itself must use. `headers` hold its credentials."""

    origin: Origin
    headers: Headers = field(repr=False)

    async def open_tunnel(self, stream: Stream, target: Target) -> Stream:
        """Have the proxy, at the far end of `stream`, connect to the target."""
        proxy, name = Peer(stream, h11.CLIENT), str(target).encode()
        headers = [(b"Host", name), *self.headers]
        await proxy.send(h11.Request(method="CONNECT", target=name, headers=headers))
        await proxy.send(h11.EndOfMessage())
        while isinstance(answer := await proxy.next(), h11.InformationalResponse):
            pass
        if not isinstance(answer, h11.Response):
            raise ConnectionResetError
        if answer.status_code >= 300:
            raise Refusal(f"the host's own proxy answered {answer.status_code}", 502)
        return proxy.detach()


class HostProxies:
    """The proxies in the host's settings, such as `HTTPS_PROXY`, or one `given` in their place."""

    def __init__(self, given: str | None, no_proxy: str | None) -> None:
        found = {"all": given} if given else urllib.request.getproxies()
        self._given = bool(given)
        self._no_proxy = no_proxy
        self._proxies = {
            scheme: _parse(address)
            for scheme in WEB_PORTS
            if (address := found.get(scheme) or found.get("all"))
        }

    def for_origin(self, origin: Origin) -> HostProxy | None:
        if origin.scheme not in self._proxies or (origin.target.is_loopback and not self._given):
            return None
        name = str(origin.target)
        if self._no_proxy is None and not self._given:
            direct = urllib.request.proxy_bypass(name)
        else:
            exceptions = {"no": self._no_proxy or ""}
            direct = urllib.request.proxy_bypass_environment(name, exceptions)  # type: ignore[attr-defined]
        return None if direct else self._proxies[origin.scheme]


def _parse(address: str) -> HostProxy:
    try:
        url = urlsplit(address if "://" in address else f"http://{address}")
        target = Target.from_url(url.geturl())
    except ValueError:
        raise ConfigError(
            "The proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY is not an http:// or https:// "
            "address, so sandbox.allow_hosts cannot use it. Set sandbox.proxy to one that is."
        ) from None
    headers = []
    if url.username is not None:
        credentials = f"{unquote(url.username)}:{unquote(url.password or '')}".encode()
        headers.append((b"Proxy-Authorization", b"Basic " + base64.b64encode(credentials)))
    return HostProxy(Origin(url.scheme, target), headers)


async def addresses_of(target: Target) -> list[Address]:
    """Return where a target is. Raises `OSError`."""
    return await resolve(target.host) if isinstance(target.host, str) else [target.host]


async def resolve(name: str) -> list[Address]:
    """Return a name's addresses, the preferred one first. Raises `OSError`."""
    found = await asyncio.get_running_loop().getaddrinfo(name, None, type=socket.SOCK_STREAM)
    hosts = dict.fromkeys(parse_host(str(entry[4][0])) for entry in found)
    return [host for host in hosts if not isinstance(host, str)]


async def connect(address: Address, port: int) -> SocketStream:
    opened = socket.socket(socket.AF_INET6 if address.version == 6 else socket.AF_INET)
    try:
        opened.setblocking(False)
        await asyncio.get_running_loop().sock_connect(opened, (str(address), port))
    except BaseException:
        opened.close()
        raise
    return SocketStream(opened)


async def connect_to_any(addresses: Sequence[Address], port: int) -> tuple[Address, SocketStream]:
    """Try the addresses in turn, and raise the last one's `OSError` if none answers."""
    for address in addresses[:-1]:
        try:
            async with asyncio.timeout(_SECONDS_AN_ADDRESS):
                return address, await connect(address, port)
        except OSError:
            continue
    return addresses[-1], await connect(addresses[-1], port)
