"""Allowed hosts, secrets and forwarded ports, tested against web servers that the check starts."""

import asyncio
import contextlib
from ipaddress import ip_address
from typing import Any

from sandsmith.conformance_tests.checks import Checklist, NotVerified, Unsupported, expect, same
from sandsmith.conformance_tests.sandbox.backend_under_test import SandboxRig, evaluate, token
from sandsmith.core.errors import UnsupportedError
from sandsmith.core.network.secrets import Secret
from sandsmith.core.sandbox import Feature, Sandbox

check = Checklist[SandboxRig]()

_FETCH = """
    import os, urllib.request
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({} if DIRECT else None))
    opener.addheaders = [("Authorization", "Bearer " + os.environ.get("LOGIN", "none"))]
    try:
        opener.open(URL, timeout=SECONDS).close()
    except OSError:
        pass
"""
_SERVE = """
    import socket, threading
    server = socket.create_server(("127.0.0.1", 0))
    def answer():
        with server.accept()[0] as link:
            link.sendall(link.makefile("rb").readline().upper())
    threading.Thread(target=answer, daemon=True).start()
    server.getsockname()[1]
"""


class _Site:
    """A web server on the host's loopback. What arrives at it is the evidence.

    Attributes:
        heads: The head of each request. A request for `/to/URL` is redirected to that URL.
    """

    def __init__(self) -> None:
        self.address = ""
        self.heads: list[str] = []

    @classmethod
    async def start(cls, rig: SandboxRig) -> "_Site":
        site = cls()
        server = await asyncio.start_server(site._answer, "127.0.0.1", 0)
        rig.cleanup.callback(server.close)
        site.address = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        return site

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, EOFError):
            self.heads.append(head := (await reader.readuntil(b"\r\n\r\n")).decode("latin-1"))
            path = head.split()[1]
            elsewhere = path.removeprefix("/to/") if path.startswith("/to/") else None
            status = f"302 Found\r\nLocation: {elsewhere}" if elsewhere else "200 OK"
            writer.write(f"HTTP/1.0 {status}\r\n\r\n".encode())


async def _open_filtered(rig: SandboxRig, **changes: Any) -> Sandbox:
    if not rig.backend.filters_network:
        raise Unsupported("filters_network is not declared")
    try:
        return await rig.open(**changes)
    except UnsupportedError as error:
        raise Unsupported(str(error)) from error


async def _fetch(rig: SandboxRig, box: Sandbox, place: str, *, direct: bool = False) -> None:
    seconds = 3 if direct else rig.patience
    await evaluate(box, _FETCH, URL=f"http://{place}", DIRECT=direct, SECONDS=seconds)


async def _reach(rig: SandboxRig, box: Sandbox, site: _Site) -> None:
    """The positive control: a request to an allowed host must arrive."""
    await _fetch(rig, box, site.address)
    if not site.heads:
        raise NotVerified("the sandbox cannot reach this machine even when it is allowed to")


def _require_the_real_service(rig: SandboxRig) -> None:
    if rig.conditions.stand_in:
        raise NotVerified("it works with a stand-in, which cannot show what the service enforces")


@check("The port is not compared, or code can go around the proxy.", guard=True)
async def only_allowed_hosts_are_reached(rig: SandboxRig) -> None:
    """With `allow_hosts`, code reaches those hosts, and no other by any route."""
    allowed, other = await _Site.start(rig), await _Site.start(rig)
    box = await _open_filtered(rig, allow_hosts=(allowed.address,))
    await _reach(rig, box, allowed)
    _require_the_real_service(rig)
    await _fetch(rig, box, other.address)
    same("the requests to another port", other.heads, [])
    await _fetch(rig, box, f"{allowed.address}/to/http://{other.address}")
    same("the requests that followed a redirect", other.heads, [])
    await _fetch(rig, box, other.address, direct=True)
    same("the requests that ignored the proxy", other.heads, [])


@check("The value is passed as a variable, or is put in whatever the host.", guard=True)
async def secrets_reach_only_their_hosts(rig: SandboxRig) -> None:
    """Code has a placeholder, and only the secret's own hosts get the value in its place."""
    named, other, value = await _Site.start(rig), await _Site.start(rig), token()
    box = await _open_filtered(
        rig,
        allow_hosts=(named.address, other.address),
        secrets={"LOGIN": Secret(value, (named.address,))},
    )
    variables = await evaluate(box, "import os; dict(os.environ)")
    expect(value not in str(variables), "only a placeholder inside", "a variable holds the value")
    await _reach(rig, box, named)
    expect(value in named.heads[0], "the value at the named host", named.heads)
    await _reach(rig, box, other)
    expect(value not in other.heads[0], "only the placeholder at another host", other.heads)
    _require_the_real_service(rig)


@check("The listener is open to other machines, or is not closed with the sandbox.", guard=True)
async def a_forwarded_port_works_until_the_sandbox_closes(rig: SandboxRig) -> None:
    """`forward` gives a loopback port of the host that leads to a server inside, until `close`."""
    box, word = await rig.open_with(Feature.FORWARDED_PORTS), token()
    host, port = await box.forward(await evaluate(box, _SERVE))
    expect(ip_address(host).is_loopback, "a loopback address", f"it was {host}")
    reader, writer = await asyncio.open_connection(host, port)
    answer = b""
    with contextlib.closing(writer), contextlib.suppress(ConnectionError):
        writer.write(f"{word}\n".encode())
        answer = await reader.readline()
    same("the server's answer", answer, f"{word.upper()}\n".encode())
    await box.close()

    async def refused() -> bool:
        try:
            (await asyncio.open_connection(host, port))[1].close()
        except ConnectionRefusedError:
            return True
        return False

    expect(await rig.eventually(refused), "the port to close", "it still takes connections")
    _require_the_real_service(rig)
