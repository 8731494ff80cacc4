"""Runs in the pod, on the standard library alone, and becomes the guest.

A container's own stdout goes to the node's logs, and users' data must not. So the host uses an
exec stream, and the process that it starts (`lend`) passes the stream to process 1 (`boot`),
which alone is safe from the signals of the code.
"""

import ctypes
import errno
import json
import os
import resource
import signal
import socket
import struct
import sys
import time
from typing import NoReturn

CANNOT_DENY_NETWORK = 77  # the exit code of a refusal

_MEETING_PLACE = "\0sandsmith"  # abstract, so it is in the pod's own network namespace
# The architecture's mark, and the numbers of its `socket` and `socketpair` calls.
_MACHINES = {"x86_64": (0xC000_003E, 41, 53), "aarch64": (0xC000_00B7, 198, 199)}
_IO_URING_SETUP = 425  # a ring can make sockets without those calls
_X32 = 0x4000_0000
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_ALLOW, _ERRNO = 0x7FFF_0000, 0x0005_0000
_SET_DUMPABLE, _SET_SECCOMP, _SET_NO_NEW_PRIVILEGES, _FILTER = 4, 22, 38, 2
_DENIED = errno.EACCES


def _prctl(option: int, *values: int) -> None:
    arguments = map(ctypes.c_ulong, (*values, 0, 0, 0)[:4])
    if ctypes.CDLL(None, use_errno=True).prctl(option, *arguments):
        raise OSError(ctypes.get_errno(), f"prctl {option}: {os.strerror(ctypes.get_errno())}")


def deny_network() -> None:
    """Have the kernel refuse all but Unix sockets, here and in every descendant, and check it."""
    machine = os.uname().machine
    if machine not in _MACHINES or struct.calcsize("P") != 8:
        raise OSError(f"there is no filter for this Python on {machine}")
    architecture, one, pair = _MACHINES[machine]
    program = [  # a jump counts the instructions to skip if true, and if false
        (_LOAD, 0, 0, 4),
        (_IF_EQUAL, 0, 9, architecture),
        (_LOAD, 0, 0, 0),
        (_IF_AT_LEAST, 7, 0, _X32),
        (_IF_EQUAL, 6, 0, _IO_URING_SETUP),
        (_IF_EQUAL, 1, 0, one),
        (_IF_EQUAL, 0, 2, pair),
        (_LOAD, 0, 0, 16),
        (_IF_EQUAL, 0, 1, socket.AF_UNIX),
        (_RETURN, 0, 0, _ALLOW),
        (_RETURN, 0, 0, _ERRNO | _DENIED),
        (_RETURN, 0, 0, _ERRNO | errno.ENOSYS),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in program))
    header = ctypes.create_string_buffer(struct.pack("HP", len(program), ctypes.addressof(code)))
    _prctl(_SET_NO_NEW_PRIVILEGES, 1)
    _prctl(_SET_SECCOMP, _FILTER, ctypes.addressof(header))
    for family in (socket.AF_INET, socket.AF_INET6):
        try:
            socket.socket(family, socket.SOCK_DGRAM).close()
        except OSError as error:
            if error.errno != _DENIED:
                raise
        else:
            raise OSError("the filter was accepted and has no effect")


def _confine(network: str) -> None:
    _prctl(_SET_DUMPABLE, 0)
    if network != "all":
        try:
            deny_network()
        except OSError as error:
            print(error, file=sys.stderr)
            sys.exit(CANNOT_DENY_NETWORK)


def boot(network: str, patience: float, file_limit: int, arguments: list[str]) -> NoReturn:
    """Wait for the host's stream, and run `python *arguments` on it."""
    if os.getpid() != 1:
        sys.exit("The sandbox is not its container's first process.")
    _confine(network)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # The termination log is a file on the node that any user may write to.
    resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(_MEETING_PLACE)
        listener.listen()
        listener.settimeout(patience)
        try:
            lender = listener.accept()[0]
        except TimeoutError:
            sys.exit("No host connected.")
    with lender:
        for number, fd in enumerate(socket.recv_fds(lender, 1, 3)[1]):
            os.dup2(fd, number)
            os.close(fd)
    env = {name: value for name, value in os.environ.items() if not name.startswith("KUBERNETES_")}
    os.execve(sys.executable, [sys.executable, *arguments], env)


def lend(network: str) -> NoReturn:
    """Give this process's stream to process 1, then stay, or the runtime might end the stream."""
    _confine(network)
    with socket.socket(socket.AF_UNIX) as link:
        while link.connect_ex(_MEETING_PLACE):  # if process 1 fails, this one ends with it
            time.sleep(0.02)
        os.write(1, b"\n")  # tells the host that the stream works, before the guest can speak
        socket.send_fds(link, [b"\n"], [0, 1, 2])
    os.closerange(0, 3)
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    while True:
        signal.pause()


if __name__ == "__main__":
    job = json.loads(sys.argv[2])
    boot(**job) if sys.argv[1] == "boot" else lend(**job)
