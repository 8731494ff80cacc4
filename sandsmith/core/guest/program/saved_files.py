"""Keeps the workspace's files for snapshots, and puts them back.

Only what has changed is copied, either way. Everything is reached through an open folder and no
link is followed, because the code may be moving things meanwhile.
"""

from __future__ import annotations

import contextlib
import errno
import itertools
import os
import stat
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from .reactor import write_all

_CHUNK = 1 << 20
_SLOWEST_CLOCK = 2.0
_READ = os.O_RDONLY | os.O_NONBLOCK
_FOLDER = os.O_RDONLY | os.O_DIRECTORY

Stamp = tuple[int, int, int, int]


class Content:
    """One version of a file, which snapshots share.

    Attributes:
        stamp: That of the workspace's file when it was last known to hold this version.
    """

    def __init__(self, name: str, info: os.stat_result) -> None:
        self.name = name
        self.stamp = _stamp(info)
        self.size = info.st_size
        self.times = (info.st_atime_ns, info.st_mtime_ns)


class Node(NamedTuple):
    """A folder with its children, a file with its content, or a link with its target."""

    mode: int
    holds: dict[str, Node] | Content | str


class SavedFiles:
    """The copies are in a hidden folder under `tmp`, where they count against the disk limit."""

    def __init__(self, workspace: str, tmp: str, claim_room: Callable[[int], None]) -> None:
        self._workspace = workspace
        self._place = f"{tmp}/.snapshots"
        self._claim_room = claim_room
        self._names = map(str, itertools.count())
        self._contents: dict[str, Content] = {}
        self._store = -1
        self._newest = 0

    def save(self) -> Node:
        known = {content.stamp: content for content in self._contents.values()}
        with self._session() as root:
            return self._save_folder(root, known)

    def restore(self, saved: Node) -> None:
        assert isinstance(saved.holds, dict)
        with self._session() as root:
            self._restore_folder(root, saved.mode, saved.holds)

    def keep_only(self, roots: list[Node]) -> None:
        """Delete the copies that none of these needs."""
        needed = {content.name for root in roots for content in _contents_of(root)}
        for name in self._contents.keys() - needed:
            del self._contents[name]
            with contextlib.suppress(OSError):
                os.unlink(name, dir_fd=self._store)

    @contextlib.contextmanager
    def _session(self) -> Iterator[int]:
        if self._store < 0 or not os.fstat(self._store).st_nlink:
            os.makedirs(self._place, exist_ok=True)
            self._store = os.open(self._place, _FOLDER | os.O_NOFOLLOW)
        self._newest = 0
        with _opened(self._workspace, _FOLDER, None) as root:
            yield root
        # Until the files' clock has moved on, a further change could leave a stamp as it is.
        deadline = time.monotonic() + _SLOWEST_CLOCK
        pause = 0.0
        while self._newest and time.monotonic() < deadline:
            os.utime(self._store)
            if os.fstat(self._store).st_ctime_ns > self._newest:
                break
            time.sleep(pause)
            pause = 0.001

    def _save_folder(self, folder: int, known: dict[Stamp, Content]) -> Node:
        mode = os.fstat(folder).st_mode
        _set_mode(folder, mode | stat.S_IRUSR | stat.S_IXUSR)
        try:
            return Node(mode, self._save_children(folder, known))
        finally:
            _set_mode(folder, mode)

    def _save_children(self, folder: int, known: dict[Stamp, Content]) -> dict[str, Node]:
        children = {}
        for name, info in _listing(folder).items():
            with contextlib.suppress(FileNotFoundError):
                if stat.S_ISDIR(info.st_mode):
                    with _opened(name, _FOLDER, folder) as inner:
                        children[name] = self._save_folder(inner, known)
                elif stat.S_ISLNK(info.st_mode):
                    children[name] = Node(info.st_mode, os.readlink(name, dir_fd=folder))
                elif stat.S_ISREG(info.st_mode):
                    if _stamp(info) not in known:
                        known[_stamp(info)] = self._save_file(folder, name, info)
                    children[name] = Node(info.st_mode, known[_stamp(info)])
        return children

    def _save_file(self, folder: int, name: str, info: os.stat_result) -> Content:
        self._claim_room(info.st_size)
        content = Content(next(self._names), info)
        self._contents[content.name] = content
        self._newest = max(self._newest, info.st_ctime_ns)
        with (
            _opened(name, _READ, folder) as source,
            _opened(content.name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, self._store) as copy,
        ):
            _copy(source, copy, content.size)
        return content

    def _restore_folder(self, folder: int, mode: int, children: dict[str, Node]) -> None:
        _set_mode(folder, mode | stat.S_IRWXU)
        present = _listing(folder)
        for name, info in list(present.items()):  # first, to make room
            if name not in children or not _can_become(folder, name, info, children[name]):
                _remove(folder, name, present.pop(name))
        for name, (inner_mode, holds) in children.items():
            if isinstance(holds, dict):
                if name not in present:
                    os.mkdir(name, dir_fd=folder)
                with _opened(name, _FOLDER, folder) as inner:
                    self._restore_folder(inner, inner_mode, holds)
            elif isinstance(holds, str):
                if name not in present:
                    os.symlink(holds, name, dir_fd=folder)
            elif name not in present or _stamp(present[name]) != holds.stamp:
                self._restore_file(folder, name, inner_mode, holds)
        _set_mode(folder, mode)

    def _restore_file(self, folder: int, name: str, mode: int, content: Content) -> None:
        """Write in place, so that a descriptor or a memory map of the file sees the old content."""
        with (
            _opened(content.name, _READ, self._store) as copy,
            _opened(name, os.O_WRONLY | os.O_CREAT | os.O_NONBLOCK, folder) as target,
        ):
            _copy(copy, target, content.size)
            os.ftruncate(target, content.size)
            _set_mode(target, mode)
            os.utime(target, ns=content.times)
            info = os.fstat(target)
        content.stamp = _stamp(info)
        self._newest = max(self._newest, info.st_ctime_ns)


def _stamp(info: os.stat_result) -> Stamp:
    return info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns


def _contents_of(node: Node) -> Iterator[Content]:
    if isinstance(node.holds, Content):
        yield node.holds
    elif isinstance(node.holds, dict):
        for child in node.holds.values():
            yield from _contents_of(child)


def _listing(folder: int) -> dict[str, os.stat_result]:
    found = {}
    for name in os.listdir(folder):
        try:
            found[name] = os.stat(name, dir_fd=folder, follow_symlinks=False)
        except FileNotFoundError:
            continue
    return found


def _can_become(folder: int, name: str, info: os.stat_result, saved: Node) -> bool:
    if stat.S_IFMT(info.st_mode) != stat.S_IFMT(saved.mode):
        return False
    if isinstance(saved.holds, Content):  # writing to a hard link would change its other names
        return info.st_nlink == 1 or _stamp(info) == saved.holds.stamp
    return isinstance(saved.holds, dict) or os.readlink(name, dir_fd=folder) == saved.holds


def _remove(folder: int, name: str, info: os.stat_result) -> None:
    if not stat.S_ISDIR(info.st_mode):
        os.unlink(name, dir_fd=folder)
        return
    with _opened(name, _FOLDER, folder) as inner:
        _set_mode(inner, stat.S_IRWXU)
        for child, child_info in _listing(inner).items():
            _remove(inner, child, child_info)
    os.rmdir(name, dir_fd=folder)


def _set_mode(fd: int, mode: int) -> None:
    if os.fstat(fd).st_mode & 0o777 != mode & 0o777:
        os.fchmod(fd, mode & 0o777)


@contextlib.contextmanager
def _opened(name: str, flags: int, folder: int | None) -> Iterator[int]:
    try:
        fd = os.open(name, flags | os.O_NOFOLLOW, 0o600, dir_fd=folder)
    except PermissionError:
        fd = _open_as_owner(name, flags, folder)
    try:
        yield fd
    finally:
        os.close(fd)


def _open_as_owner(name: str, flags: int, folder: int | None) -> int:
    """Open something whose mode forbids it, by changing the mode for a moment."""
    handle = os.open(name, getattr(os, "O_PATH", os.O_RDONLY) | os.O_NOFOLLOW, dir_fd=folder)
    try:
        mode, path = os.fstat(handle).st_mode, f"/proc/self/fd/{handle}"
        if stat.S_ISLNK(mode):
            raise OSError(errno.ELOOP, os.strerror(errno.ELOOP))
        os.chmod(path, stat.S_IRWXU)
        try:
            return os.open(path, flags & ~os.O_CREAT)
        finally:
            os.chmod(path, mode & 0o777)
    finally:
        os.close(handle)


def _copy(source: int, target: int, size: int) -> None:
    while size > 0 and (data := os.read(source, min(size, _CHUNK))):
        write_all(target, data)
        size -= len(data)
