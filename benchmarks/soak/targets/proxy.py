"""The host's proxy: what code sends it, what a server answers, and entries of `allow_hosts`.

An input is the pieces that the code sends, with `PAUSE` between them, and then after `ANSWER` what
every server sends. The resolver and the connector are substituted, so no socket is opened.
"""

import asyncio
import contextlib
import logging
import ssl
from ipaddress import ip_address
from unittest.mock import patch

from benchmarks.soak.targets import LOOP, looped
from sandsmith.core.network import upstream
from sandsmith.core.network.hosts import Pattern
from sandsmith.core.network.proxy import Proxy
from sandsmith.core.network.secrets import Secret, placeholder
from sandsmith.core.network.tunnel import Tunnel
from sandsmith.core.sandbox import SandboxSpec

PAUSE, ANSWER = b"\x1c\x1c", b"\x1d\x1d"
_VALUE, _PLACEHOLDER = "tok-7f3a9c1e", placeholder("TOKEN").encode()
WORDS = [
    *(LOOP, PAUSE, ANSWER, _PLACEHOLDER, b"\r\n", b"\r\n\r\n", b" HTTP/1.1", b" HTTP/1.0"),
    *(b"GET ", b"HEAD ", b"TRACE ", b"CONNECT ", b"http://", b"https://", b":80", b":443", b"@"),
    *(b"api.test", b"open.test", b"inner.test", b"evil.test", b"[::1]", b"localhost", b"*.", b"/8"),
    *(b"Host: ", b"Upgrade: websocket", b"Expect: 100-continue", b"Authorization: Basic "),
    *(b"Content-Length: ", b"Transfer-Encoding: chunked", b"Connection: close", b" 101 ", b" 100 "),
]

_ADDRESSES = {"api.test": "192.0.2.1", "open.test": "192.0.2.2", "inner.test": "198.51.100.1"}
_SPEC = SandboxSpec(
    allow_hosts=(*_ADDRESSES, "192.0.2.0/30"),
    secrets={"TOKEN": Secret(_VALUE, ("api.test",))},
)
_PROXY, _LOOP = Proxy(_SPEC), asyncio.new_event_loop()


def seeds():
    get = b"GET %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer " + _PLACEHOLDER + b"\r\n\r\n"
    connect = b"CONNECT %s HTTP/1.1\r\nHost: a\r\n\r\n" + PAUSE
    answer = ANSWER + b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n"
    hosts = (b"api.test", b"open.test", b"inner.test", b"evil.test")
    return [
        PAUSE.join(get % (b"http://%s/" % host, host) for host in hosts) + answer,
        connect % b"api.test:80" + get % (b"/", b"api.test") + answer,
        *(connect % (host + b":443") + _hello(host) + answer for host in hosts[:2]),
        b"POST http://open.test/ HTTP/1.0\r\nContent-Length: 2\r\n\r\nab" + answer,
        b"*.example.org:8080",
    ]


def _hello(name):
    sent, context = ssl.MemoryBIO(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname=name.decode()).do_handshake()
    return sent.read()


class _Recording:
    """A stream that gives its pieces, ends, and keeps what it is sent."""

    idle = True

    def __init__(self, pieces):
        self.pieces, self.sent, self.closed = filter(None, pieces), b"", False

    async def receive(self):
        await asyncio.sleep(0)
        return next(self.pieces, b"")

    async def send(self, data):
        self.sent += data

    async def end(self):
        pass

    def close(self):
        self.closed = True


def check(data):
    with contextlib.suppress(ValueError):
        Pattern.parse(data[:300].decode(errors="replace"))
    asked, _, answer = looped(data).partition(ANSWER)
    client, servers = _Recording(asked.split(PAUSE)), []

    async def resolve(name):
        return [ip_address(_ADDRESSES[name])]  # a KeyError is a look-up that was not allowed

    async def connect(address, port):
        servers.append((str(address), port, _Recording(answer.split(PAUSE))))
        return servers[-1][2]

    async def serve():
        tunnel = Tunnel(lambda *_: None)
        tunnel.close()  # so the sandbox has no servers of its own
        async with asyncio.timeout(60):
            await _PROXY.serve(tunnel, client)

    with (
        patch.multiple(upstream, resolve=resolve, connect=connect),
        patch.object(upstream.HostProxies, "for_origin", lambda *_: None),
        patch.object(logging.getLogger("sandsmith"), "disabled", True),
    ):
        _LOOP.run_until_complete(serve())
    for address, port, server in servers:
        assert (address.startswith("192.0.2."), port in (80, 443), server.closed) == (True,) * 3
    if _VALUE.encode() not in data:
        entitled = (_ADDRESSES["api.test"], 80)  # on 443 it is encrypted
        others = [server for *place, server in servers if tuple(place) != entitled]
        assert not any(_VALUE.encode() in stream.sent for stream in (client, *others))
