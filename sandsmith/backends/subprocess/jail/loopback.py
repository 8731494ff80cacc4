"""A private loopback for a sandbox that has no network namespace.

The code never holds a network socket. When it asks for a TCP socket, it is given a Unix one, and
each port is a file in a folder that only the supervisor uses. `bind`, `listen` and `connect` never
reach the kernel as the code made them: the supervisor makes a socket that is listening or
connected, and puts it in place of the code's. So no argument can be swapped after it was checked.
"""

import contextlib
import errno
import fcntl
import os
import socket
import struct
from collections.abc import Iterator
from ipaddress import ip_address
from typing import NamedTuple

from sandsmith.core.guest.program.tree import read_file
from sandsmith.core.guest.program.tunnel import Loopback

_ADD_DESCRIPTOR, _STILL_ASKING = 0x4018_2103, 0x4008_2102
_AT_THIS_NUMBER = 1
_LENGTH = struct.Struct("I")
# For each family, the layout of an address after the family's number, and the loopback's address.
_FAMILIES: dict[int, tuple[struct.Struct, bytes]] = {
    socket.AF_INET: (struct.Struct("!2xH4s8x"), ip_address("127.0.0.1").packed),
    socket.AF_INET6: (struct.Struct("!2xH4x16s4x"), ip_address("::1").packed),
}
_FREE_PORTS = range(32768, 61000)
_REMEMBERED = 16384  # sockets; their closing is not seen
_FLAGS = os.O_NONBLOCK | os.O_CLOEXEC  # which are also SOCK_NONBLOCK and SOCK_CLOEXEC


class Caller(NamedTuple):
    """A thread that waits for the answer to the question `key`, which came on `listener`."""

    listener: int
    key: int
    pid: int

    def read(self, address: int, size: int) -> bytes:
        with self._memory() as memory:
            return os.pread(memory, size, address).ljust(size, b"\0")

    def write(self, address: int, data: bytes) -> None:
        with self._memory() as memory:
            os.pwrite(memory, data, address)

    def inode(self, fd: int) -> int:
        """Return what identifies one of its sockets, or 0 for anything else."""
        with contextlib.suppress(OSError, ValueError):
            return int(os.readlink(f"/proc/{self.pid}/fd/{fd}").removeprefix("socket:[")[:-1])
        return 0

    def give(self, made: socket.socket, flags: int, number: int | None = None) -> int:
        """Hand it a socket, as a new descriptor or in place of `number`."""
        made.setblocking(not flags & os.O_NONBLOCK)
        place = (
            (0, made.fileno(), 0) if number is None else (_AT_THIS_NUMBER, made.fileno(), number)
        )
        order = bytearray(struct.pack("QIIII", self.key, *place, flags & os.O_CLOEXEC))
        return int(fcntl.ioctl(self.listener, _ADD_DESCRIPTOR, order))

    def replace(self, fd: int, made: socket.socket) -> None:
        fields = read_file(f"/proc/{self.pid}/fdinfo/{fd}").partition(b"flags:")[2].split()
        self.give(made, int(fields[0], 8) if fields else 0, fd)

    @contextlib.contextmanager
    def _memory(self) -> Iterator[int]:
        memory = os.open(f"/proc/{self.pid}/mem", os.O_RDWR)
        try:  # had it died meanwhile, its process id might be another's by now
            fcntl.ioctl(self.listener, _STILL_ASKING, struct.pack("Q", self.key))
            yield memory
        finally:
            os.close(memory)


class _Socket(NamedTuple):
    """What the code believes about a socket. `peer` is a port, and 0 unless it is connected."""

    family: int
    port: int = 0
    peer: int = 0
    listening: bool = False


class ImitatedLoopback(Loopback):
    """Offers TCP on 127.0.0.1 and ::1, with the sockets' files in `folder`."""

    def __init__(self, folder: str) -> None:
        os.mkdir(folder, 0o700)
        self._folder = f"/proc/self/fd/{os.open(folder, os.O_PATH)}"  # a socket's path is short
        self._sockets: dict[int, _Socket] = {}
        self._serving = False
        self._turn = 0

    def exists(self) -> bool:
        return True

    def listen(self) -> tuple[socket.socket, int]:
        port = self._free_port()
        return self._listener(socket.AF_INET, port), port

    def attempts(self, port: int) -> Iterator[socket.socket]:
        try:
            connected = self._connection(socket.AF_INET, port)
        except OSError:
            return
        yield connected

    def answer(self, name: str, caller: Caller, arguments: list[int]) -> int | None:
        """Return a call's result, or `None` if the kernel is to carry it out. Raises `OSError`."""
        fd, second, third = arguments[0] & 0xFFFF_FFFF, arguments[1], arguments[2]
        if name == "socket":
            return self._socket(caller, fd, second & 0xFFFF_FFFF)
        inode = caller.inode(fd)
        known = self._recall(inode)
        if name in ("getsockname", "getpeername"):
            known = known or self._accepted(inode)
            if known is None or (name == "getpeername" and not known.peer):
                return None
            address = _address(known.family, known.port if name == "getsockname" else known.peer)
            _write_address(caller, second, third, address, len(address))
            return 0
        if name in ("accept", "accept4"):
            if known and known.listening and second:
                # With no room left for the real address, the kernel sets only the length.
                _write_address(caller, second, third, _address(known.family, self._next_port()), 0)
            return None
        if known is None:
            raise OSError(errno.EPERM, "")
        if name == "bind":
            port = _read_port(caller, second, known.family, errno.EADDRNOTAVAIL)
            self._sockets[inode] = self._bind(known, port)
        elif name == "listen":
            self._listen(caller, fd, known)
        else:
            port = _read_port(caller, second, known.family, errno.ENETUNREACH)
            self._connect(caller, fd, known, port)
        return 0

    def _socket(self, caller: Caller, family: int, kind: int) -> int:
        if family not in _FAMILIES or kind & ~_FLAGS != socket.SOCK_STREAM:
            raise OSError(errno.EPERM, "")
        with socket.socket(socket.AF_UNIX) as made:
            self._remember(made, _Socket(family))
            return caller.give(made, kind)

    def _bind(self, known: _Socket, port: int) -> _Socket:
        if known.port:
            raise OSError(errno.EINVAL, "")
        if port and self._in_use(known.family, port):
            raise OSError(errno.EADDRINUSE, "")
        return _Socket(known.family, port or self._free_port())

    def _listen(self, caller: Caller, fd: int, known: _Socket) -> None:
        if known.peer:
            raise OSError(errno.EINVAL, "")
        if not known.listening:
            port = known.port or self._free_port()
            with self._listener(known.family, port) as made:
                self._remember(made, _Socket(known.family, port, listening=True))
                self._serving = True
                caller.replace(fd, made)

    def _connect(self, caller: Caller, fd: int, known: _Socket, port: int) -> None:
        if known.peer or known.listening:
            raise OSError(errno.EISCONN, "")
        with self._connection(known.family, port) as made:
            self._remember(made, _Socket(known.family, known.port or self._next_port(), port))
            caller.replace(fd, made)

    def _path(self, family: int, port: int) -> str:
        return f"{self._folder}/{family:d}-{port}"

    def _listener(self, family: int, port: int) -> socket.socket:
        if self._in_use(family, port):
            raise OSError(errno.EADDRINUSE, "")
        with contextlib.suppress(FileNotFoundError):
            os.unlink(self._path(family, port))
        return socket.create_server(self._path(family, port), family=socket.AF_UNIX, backlog=1024)

    def _connection(self, preferred: int, port: int) -> socket.socket:
        """Connect to the port's listener in either family."""
        for family in dict.fromkeys([preferred, *_FAMILIES]):
            made = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
            # `accept` reports this name's length, which must be that of the family's addresses.
            made.bind(b"\0" + os.urandom(_FAMILIES[family][0].size - 3))
            if not made.connect_ex(self._path(family, port)):
                return made
            made.close()
        raise OSError(errno.ECONNREFUSED, "")

    def _in_use(self, family: int, port: int) -> bool:
        """Try the wrong type of socket, which a live listener refuses without noticing."""
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as probe:
            return probe.connect_ex(self._path(family, port)) == errno.EPROTOTYPE

    def _next_port(self) -> int:
        self._turn += 1
        return _FREE_PORTS[self._turn % len(_FREE_PORTS)]

    def _free_port(self) -> int:
        for _ in _FREE_PORTS:
            port = self._next_port()
            if not any(self._in_use(family, port) for family in _FAMILIES):
                return port
        raise OSError(errno.EADDRINUSE, "")

    def _remember(self, made: socket.socket, known: _Socket) -> None:
        self._sockets[os.fstat(made.fileno()).st_ino] = known
        if len(self._sockets) > _REMEMBERED:
            del self._sockets[next(iter(self._sockets))]

    def _recall(self, inode: int) -> _Socket | None:
        if known := self._sockets.pop(inode, None):
            self._sockets[inode] = known  # now the last to be forgotten
        return known

    def _accepted(self, inode: int) -> _Socket | None:
        """Recognise a socket that `accept` made, which has its listener's path."""
        if not (self._serving and inode):
            return None
        with open("/proc/self/net/unix", "rb") as table:
            after = table.read().partition(b" %d %s/" % (inode, self._folder.encode()))[2]
        if not after:
            return None
        family, port = map(int, after.partition(b"\n")[0].split(b"-"))
        return _Socket(family, port, _FREE_PORTS[inode % len(_FREE_PORTS)])


def _address(family: int, port: int) -> bytes:
    layout, host = _FAMILIES[family]
    return struct.pack("H", family) + layout.pack(port, host)[2:]


def _read_port(caller: Caller, pointer: int, family: int, elsewhere: int) -> int:
    """Return the port of a loopback address. For any other, raise the error `elsewhere`."""
    layout = _FAMILIES[family][0]
    address = caller.read(pointer, layout.size)
    if not address.startswith(struct.pack("H", family)):
        raise OSError(errno.EAFNOSUPPORT, "")
    port, packed = layout.unpack(address)
    host = ip_address(packed)
    host = getattr(host, "ipv4_mapped", None) or host
    if not (host.is_loopback or host.is_unspecified):
        raise OSError(elsewhere, "")
    return int(port)


def _write_address(
    caller: Caller, pointer: int, length_at: int, address: bytes, length: int
) -> None:
    (room,) = _LENGTH.unpack(caller.read(length_at, _LENGTH.size))
    caller.write(pointer, address[:room])
    caller.write(length_at, _LENGTH.pack(length))
