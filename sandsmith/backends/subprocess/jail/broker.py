"""Decides the system calls that are safe only for some targets, where there are no namespaces.

Landlock does not govern a file's mode, owner or times, nor, before version 6, signals.
The filter passes those calls here. A signal goes ahead if its target is in the sandbox. A change
to a file is made by the supervisor itself, on a descriptor, so its path cannot be swapped.
Socket calls go to the imitated loopback.
"""

import contextlib
import ctypes
import errno
import fcntl
import os
import select
import socket
import struct

from sandsmith.backends.subprocess.jail import linux, seccomp
from sandsmith.backends.subprocess.jail.loopback import Caller, ImitatedLoopback
from sandsmith.core.guest.program.supervisor import Supervisor
from sandsmith.core.guest.program.tree import tasks

_RECEIVE, _SEND = 0xC050_2100, 0xC018_2101
_QUESTION = struct.Struct("QIIiIQ6Q")
_ANSWER = struct.Struct("QqiI")
_GO_AHEAD = 1
_CURRENT_FOLDER, _NO_FOLLOW = -100, 0x100
_NAMES = {number: name for name, number in linux.NUMBERS.items()}


class Broker:
    """Answers for all of a supervisor's children. They may change only what is under `folder`."""

    def __init__(self, supervisor: Supervisor, folder: str, loopback: ImitatedLoopback) -> None:
        self._supervisor = supervisor
        self._loopback = loopback
        self._folder = folder
        self._inbox, self._outbox = socket.socketpair()
        supervisor.reactor.watch(self._inbox.fileno(), self._adopt)

    def enrol(self, program: bytes) -> None:
        """Load the filter in a new child, and hand its questions to the supervisor."""
        listener = seccomp.enforce(program, brokered=True)
        socket.send_fds(self._outbox, [b"."], [listener])
        os.close(listener)

    def _adopt(self) -> None:
        for listener in socket.recv_fds(self._inbox, 1, 1)[1]:
            os.set_inheritable(listener, False)
            self._supervisor.reactor.watch(listener, lambda fd=listener: self._answer(fd))  # type: ignore[misc]

    def _answer(self, listener: int) -> None:
        poll = select.poll()
        poll.register(listener, select.POLLIN)
        events = sum(event for _, event in poll.poll(0))
        if not events & select.POLLIN:
            if events:  # its last process has ended
                self._supervisor.reactor.close(listener)
            return
        question = bytearray(_QUESTION.size)
        with contextlib.suppress(FileNotFoundError, InterruptedError):  # the caller gave up
            fcntl.ioctl(listener, _RECEIVE, question)
            key, caller, _, number, _, _, *arguments = _QUESTION.unpack(question)
            value = error = flags = 0
            try:
                if _NAMES[number] in seccomp.SIGNALLING:
                    self._check_signal(_NAMES[number], _signed(arguments[0]))
                    flags = _GO_AHEAD
                elif _NAMES[number] in seccomp.NETWORKING:
                    asker = Caller(listener, key, caller)
                    result = self._loopback.answer(_NAMES[number], asker, arguments)
                    value, flags = (0, _GO_AHEAD) if result is None else (result, 0)
                else:
                    self._change_file(_NAMES[number], caller, arguments)
            except OSError as refusal:
                error = refusal.errno or errno.EPERM
            except (OverflowError, ValueError):
                error = errno.EFAULT
            fcntl.ioctl(listener, _SEND, _ANSWER.pack(key, value, -error, flags))

    def _check_signal(self, name: str, target: int) -> None:
        processes = self._supervisor.tree.scan()
        if name == "kill" and target <= 0:
            # Each child leads its own session, so none of its groups has a member outside.
            if target == 0 or (target < -1 and -target in {p.group for p in processes.values()}):
                return
        elif target in processes or any(str(target) in tasks(pid) for pid in processes):
            return
        raise OSError(errno.ESRCH, "")

    def _change_file(self, name: str, caller: int, arguments: list[int]) -> None:
        """Make the change, once the call is in its `...at` form: folder, path, value."""
        if name in ("chmod", "chown", "lchown"):
            arguments = [_CURRENT_FOLDER, *arguments]
        elif name in ("fchmod", "fchown"):
            arguments = [arguments[0], 0, *arguments[1:]]
        base, address, value = _signed(arguments[0]), arguments[1], arguments[2]
        flags = {"utimensat": arguments[3], "fchownat": arguments[4], "lchown": _NO_FOLLOW}
        path = b""
        if address:
            path = _peek(caller, address, 4096).partition(b"\0")[0]
            path = path.replace(b"/proc/self/", b"/proc/%d/" % caller, 1)
        start = f"/proc/{caller}/{'cwd' if base == _CURRENT_FOLDER else f'fd/{base}'}".encode()
        follow = not (path and flags.get(name, 0) & _NO_FOLLOW)
        fd = os.open(
            os.path.join(start, path) if path else start,
            os.O_PATH | (0 if follow else os.O_NOFOLLOW),
        )
        try:
            handle = f"/proc/self/fd/{fd}"
            if not os.readlink(handle).startswith(self._folder + "/"):
                raise OSError(errno.EPERM, "")
            if name == "utimensat":
                times = _peek(caller, value, 32).ljust(32, b"\0") if value else None
                linux.call("utimensat", _CURRENT_FOLDER, handle, times, 0)
            elif "chown" in name:
                os.chown(handle, _signed(value), _signed(arguments[3]))
            else:
                os.chmod(handle, value & 0o777)
        finally:
            os.close(fd)


def _signed(argument: int) -> int:
    return ctypes.c_int(argument).value


def _peek(pid: int, address: int, size: int) -> bytes:
    fd = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
    try:
        return os.pread(fd, size, address)
    finally:
        os.close(fd)
