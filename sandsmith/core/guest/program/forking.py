"""The interpreter's side of snapshots: a paused copy of itself, and live copies of that."""

from __future__ import annotations

import contextlib
import fcntl
import gc
import os
import signal
import socket
import stat
import sys
import warnings
from typing import Any, NamedTuple

from . import frames

_DESCRIPTORS = 1024  # tried one by one, because Landlock does not let /proc be listed


class OpenFile(NamedTuple):
    fd: int
    path: str
    flags: int
    offset: int


class Channel:
    """An interpreter's connection to the supervisor."""

    def __init__(self, fd: int) -> None:
        self._socket = socket.socket(fileno=fd)
        self._socket.setblocking(True)
        self._decoder = frames.Decoder()
        self._offered: list[int] = []
        self._watching_maps = False

    def send(self, kind: int, call: int, payload: bytes = b"") -> None:
        self._socket.sendall(frames.encode(kind, call, payload))

    def receive(self) -> list[frames.Frame]:
        """Wait for frames. The process ends when the supervisor lets go of it."""
        data, fds, _, _ = socket.recv_fds(self._socket, 1 << 16, 1)
        if not data:
            os._exit(1)
        self._offered += fds
        return self._decoder.feed(data)

    def take_file(self) -> int | None:
        """Return the descriptor that came with the frame in hand, if there was room for one."""
        return self._offered.pop() if self._offered else None

    def leave_paused_copy(self) -> bool:
        """Answer a FORK. This returns False at once, and True in each copy that is restored."""
        if not self._watching_maps:
            sys.addaudithook(_notice_shared_map)
            self._watching_maps = True
        collecting = gc.isenabled()
        gc.disable()  # a paused copy must run no finalizer and no signal handler
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        random = sys.modules.get("random")
        seed = random.getstate() if random else None  # each fork seeds it afresh
        opened = _open_descriptors()
        files = _regular_files(opened)
        folder = _current_folder()
        if restored := self._split(detach=True):
            _disconnect(opened)
            self._stay_paused()
            with contextlib.suppress(OSError):  # the restore may have made the folder anew
                os.chdir(folder)
            for file in files:
                with contextlib.suppress(OSError):
                    _rewind(file)
            if random:
                random.setstate(seed)
        for file in files:
            if file.flags & os.O_ACCMODE == os.O_RDWR:  # it may be mapped
                _mark_changed(file.fd)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        if collecting:
            gc.enable()
        return restored

    def _stay_paused(self) -> None:
        """Fork for each FORK, and return only in the new process."""
        while True:
            for _ in self.receive():
                if self._split(detach=False):
                    return

    def _split(self, *, detach: bool) -> bool:
        """Fork onto the channel that came with a FORK, and say whether this is the copy.

        A detached copy becomes the supervisor's child, out of sight of the code. That takes a
        second fork, so a restored copy stays a child, and its end is reported from here.
        """
        offered = self.take_file()
        if offered is None:  # the supervisor sees the new channel close
            return False
        try:
            pid = _fork()
        except OSError:
            os.close(offered)
            return False
        if pid:
            os.close(offered)
            code = 1
            with contextlib.suppress(ChildProcessError):  # the code may ignore SIGCHLD
                code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
            if not detach:
                self.send(frames.EXITED, pid, b"%d" % code)
            return False
        try:
            if detach and _fork():
                os._exit(0)
            os.setsid()
            os.dup2(offered, self._socket.fileno(), inheritable=False)
            os.close(offered)
            self.send(frames.READY, os.getpid())
        except OSError:
            os._exit(1)
        return True


def _fork() -> int:
    if sys.version_info < (3, 12):
        return os.fork()
    with warnings.catch_warnings():  # about threads, which are known not to come back
        warnings.simplefilter("ignore")
        return os.fork()


def _current_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:  # the code has removed it
        return os.curdir


def _open_descriptors() -> dict[int, os.stat_result]:
    found = {}
    for fd in range(_DESCRIPTORS):
        try:
            found[fd] = os.fstat(fd)
        except OSError:
            continue
    return found


def _regular_files(opened: dict[int, os.stat_result]) -> list[OpenFile]:
    files = []
    for fd, info in opened.items():
        if stat.S_ISREG(info.st_mode):
            with contextlib.suppress(OSError):
                link = f"/proc/self/fd/{fd}"
                path = os.readlink(link) if os.path.islink(link) else ""
                flags = fcntl.fcntl(fd, fcntl.F_GETFL) & (os.O_ACCMODE | os.O_APPEND)
                files.append(OpenFile(fd, path, flags, os.lseek(fd, 0, os.SEEK_CUR)))
    return files


def _rewind(file: OpenFile) -> None:
    """Undo what other copies did to a position that they share, or to the file's name."""
    if os.path.exists(file.path) and not os.path.samestat(os.stat(file.path), os.fstat(file.fd)):
        fresh = os.open(file.path, file.flags)
        os.dup2(fresh, file.fd, inheritable=os.get_inheritable(file.fd))
        os.close(fresh)
    os.lseek(file.fd, file.offset, os.SEEK_SET)


def _disconnect(opened: dict[int, os.stat_result]) -> None:
    """Let go of network sockets and of pipes to other processes, whose far ends would wait on us.

    Each is replaced with a connection that has ended, so that its number is not used again.
    """
    pipes: dict[int, list[int]] = {}
    foreign = []
    for fd, info in opened.items():
        with contextlib.suppress(OSError):
            if stat.S_ISFIFO(info.st_mode):
                pipes.setdefault(info.st_ino, []).append(fd)
            elif stat.S_ISSOCK(info.st_mode) and _is_network_socket(fd):
                foreign.append(fd)
    foreign += [fds[0] for fds in pipes.values() if len(fds) == 1]
    ended, peer = socket.socketpair()
    with ended, peer:
        for fd in foreign:
            os.dup2(ended.fileno(), fd, inheritable=False)


def _is_network_socket(fd: int) -> bool:
    with socket.socket(fileno=os.dup(fd)) as probe:
        return probe.family != socket.AF_UNIX


def _notice_shared_map(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "mmap.__new__" and arguments[0] >= 0:
        with contextlib.suppress(OSError):
            if fcntl.fcntl(arguments[0], fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDWR:
                _mark_changed(arguments[0])


def _mark_changed(fd: int) -> None:
    """Advance a file's change time, which a write through a memory map does not always do."""
    with contextlib.suppress(OSError):
        info = os.fstat(fd)
        os.utime(fd, ns=(info.st_atime_ns, info.st_mtime_ns))
