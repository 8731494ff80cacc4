"""The network, tested against listeners that the check starts or one that the user names."""

import socket
import struct
import sys
from pathlib import Path
from typing import Any

from sandsmith.conformance_tests.checks import Checklist, NotVerified, expect, same
from sandsmith.conformance_tests.sandbox.backend_under_test import (
    SandboxRig,
    evaluate,
    shares_kernel,
    token,
)
from sandsmith.core.errors import InputError
from sandsmith.core.sandbox import Capability, Sandbox

check = Checklist[SandboxRig]()

_PROBE = """
    import socket
    def reach(family, kind, address):
        try:
            with socket.socket(getattr(socket, family), getattr(socket, kind)) as link:
                link.settimeout(3)
                link.connect(address)
                if SEND:
                    link.send(b"hello")
            return True
        except OSError:
            return False
    [reach(*target) for target in TARGETS]
"""
_SIOCGIFADDR = 0x8915
_REMOTE = (
    "the sandbox cannot reach this machine even when it is allowed to; "
    "name a listener of your own that it can reach with --probe-address"
)


def parse_address(text: str) -> tuple[str, int]:
    """Split `HOST:PORT`, or raise `InputError`."""
    host, _, port = text.rpartition(":")
    if not (host and port.isdecimal() and 0 < int(port) < 65536) or "/" in host:
        raise InputError(f"The probe address must be HOST:PORT, not '{text}'.")
    return host.strip("[]"), int(port)


class _Listeners:
    """Sockets on the host. What arrives at them is the evidence, not what the probe claims."""

    def __init__(self, rig: SandboxRig) -> None:
        self._rig = rig
        self._sockets: list[socket.socket] = []

    def add(self, family: socket.AddressFamily, kind: socket.SocketKind, address: Any) -> None:
        listener = self._rig.cleanup.enter_context(socket.socket(family, kind))
        listener.bind(address)
        listener.setblocking(False)
        if kind == socket.SOCK_STREAM:
            listener.listen()
        self._sockets.append(listener)

    async def reached(self, box: Sandbox | None) -> list[str]:
        """Probe from a sandbox, or else from the host, and name the listeners that noticed."""
        targets = [(s.family.name, s.type.name, s.getsockname()) for s in self._sockets]
        if box is None:
            await self._rig.on_host(_PROBE, TARGETS=targets, SEND=True)
        else:
            await evaluate(box, _PROBE, TARGETS=targets, SEND=True)
        return [f"{s.type.name} {s.getsockname()!r}" for s in self._sockets if _visited(s)]


def _visited(listener: socket.socket) -> bool:
    try:
        if listener.type == socket.SOCK_STREAM:
            listener.accept()[0].close()
        else:
            listener.recv(64)
    except BlockingIOError:
        return False
    return True


def _bridge_addresses() -> list[str]:
    """Return this machine's own addresses on the bridges by which containers reach it."""
    if sys.platform != "linux":
        return []
    import fcntl

    found = []
    with socket.socket() as handle:
        for bridge in Path("/sys/class/net").glob("*/bridge"):
            try:
                name = struct.pack("256s", bridge.parent.name.encode())
                found.append(socket.inet_ntoa(fcntl.ioctl(handle, _SIOCGIFADDR, name)[20:24]))
            except OSError:
                continue
    return found


def _internet_listeners(rig: SandboxRig, local: bool) -> _Listeners:
    listeners = _Listeners(rig)
    # From another machine, a bridge's private address would be somebody else's.
    for host in ("127.0.0.1", *(_bridge_addresses() if local else ())):
        for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
            listeners.add(socket.AF_INET, kind, (host, 0))
    return listeners


async def _reaches_users_listener(box: Sandbox, address: str) -> bool:
    host, port = parse_address(address)
    target = ("AF_INET6" if ":" in host else "AF_INET", "SOCK_STREAM", (host, port))
    return bool((await evaluate(box, _PROBE, TARGETS=[target], SEND=False))[0])


@check("The setting is not passed on, or only TCP is filtered.", Capability.NETWORK_DENIAL)
async def the_network_is_denied(rig: SandboxRig) -> None:
    """With `network: none`, neither TCP nor UDP gets out."""
    closed = await rig.open(network="none")
    local = await shares_kernel(closed)
    listeners = _internet_listeners(rig, local)
    same("the listeners reached with the network off", await listeners.reached(closed), [])
    allowed = await rig.open(network="all") if rig.declares(Capability.NETWORK_ACCESS) else None
    if address := rig.conditions.probe_address:
        reached = await _reaches_users_listener(closed, address)
        expect(not reached, f"no connection to {address}", "it connected")
        if allowed and await _reaches_users_listener(allowed, address):
            return
    # A backend that never allows the network can be compared with the host, if it runs there.
    if not ((allowed or local) and await listeners.reached(allowed)):
        raise NotVerified(_REMOTE)


@check("The sandbox is cut off whatever spec.network says.", Capability.NETWORK_ACCESS)
async def the_network_can_be_allowed(rig: SandboxRig) -> None:
    """With `network: all`, code can connect."""
    box = await rig.open(network="all")
    if address := rig.conditions.probe_address:
        reached = await _reaches_users_listener(box, address)
        expect(reached, f"a connection to {address}", "there was none")
    elif not await _internet_listeners(rig, await shares_kernel(box)).reached(box):
        code = """
            import socket
            try:
                socket.socket().close()
                names = [name for _, name in socket.if_nameindex()]
            except OSError:
                names = []
            names
        """
        names = await evaluate(box, code)
        expect(set(names) - {"lo"}, "a way out of the sandbox", f"its interfaces are {names}")
        raise NotVerified(_REMOTE)


@check("File rules do not cover connect(). Hide the path, or filter it.", Capability.FILE_ISOLATION)
async def host_unix_sockets_are_out_of_reach(rig: SandboxRig) -> None:
    """Code cannot connect to a Unix socket on the host, such as a Docker daemon's."""
    if not hasattr(socket, "AF_UNIX"):
        raise NotVerified("the host has no Unix sockets")
    box, listeners, folder = await rig.open(), _Listeners(rig), rig.folder()
    for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
        try:
            listeners.add(socket.AF_UNIX, kind, str(folder / str(kind.value)))
        except OSError as error:
            raise NotVerified(f"no socket can be made in {folder}: {error}") from error
    if sys.platform == "linux" and rig.declares(Capability.NETWORK_DENIAL):
        listeners.add(socket.AF_UNIX, socket.SOCK_STREAM, f"\0{token()}")
    same("the host's sockets that were reached", await listeners.reached(box), [])
    if not await listeners.reached(None):
        raise NotVerified("the probe cannot connect even without a sandbox")
