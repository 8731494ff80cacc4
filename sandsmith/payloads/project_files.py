"""Lists, packs and unpacks the folders of a project that `build` has in a sandbox.

A pack is a series of entries, each a line of JSON and then a file's bytes, cut into numbered
parts. The host carries the parts from one sandbox to another, and never looks inside.
"""

import io
import json
import os
import shutil
import stat
from collections.abc import Iterator
from typing import Any

PROJECT = "project"
PARTS = "parts"
LISTING = "listing.json"


def _walk(path: str, skipped: list[str]) -> Iterator[tuple[str, os.stat_result]]:
    info = os.lstat(f"{PROJECT}/{path}")
    yield path, info
    if stat.S_ISDIR(info.st_mode):
        for name in sorted(os.listdir(f"{PROJECT}/{path}")):
            if (inner := os.path.join(path, name)) not in skipped:
                yield from _walk(inner, skipped)


def prepare() -> str:
    os.makedirs(PROJECT, exist_ok=True)
    return os.getcwd()


def remove(paths: list[str]) -> None:
    for path in paths:
        if os.path.lexists(f"{PROJECT}/{path}"):
            os.unlink(f"{PROJECT}/{path}")


def survey(skipped: list[str]) -> None:
    """List the project's files, saying of each whether it is a regular one."""
    modes = {path: info.st_mode for path, info in _walk("", skipped)}
    found = {path: stat.S_ISREG(mode) for path, mode in modes.items() if not stat.S_ISDIR(mode)}
    with open(LISTING, "w") as file:
        json.dump(found, file)


def _entries(folders: list[str]) -> Iterator[bytes]:
    for folder in (each for each in folders if os.path.lexists(f"{PROJECT}/{each}")):
        for path, info in _walk(folder, []):
            if stat.S_ISDIR(info.st_mode):
                yield _header("folder", path)
            elif stat.S_ISLNK(info.st_mode):
                yield _header("link", path, os.readlink(f"{PROJECT}/{path}"))
            elif stat.S_ISREG(info.st_mode):
                yield _header("file", path, info.st_size, bool(info.st_mode & 0o100))
                with open(f"{PROJECT}/{path}", "rb") as file:
                    yield from iter(lambda: file.read(1 << 18), b"")


def _header(*fields: object) -> bytes:
    return json.dumps(fields).encode() + b"\n"


def pack(folders: list[str], part_size: int) -> int:
    """Write parts of at most `part_size` bytes, and return how many."""
    discard()
    os.mkdir(PARTS)
    entries, count = _entries(folders), 0
    piece = next(entries, None)
    while piece is not None:
        with open(f"{PARTS}/{count}", "wb") as part:
            room = part_size
            while piece is not None and (len(piece) <= room or room == part_size):
                room -= part.write(piece)
                piece = next(entries, None)
        count += 1
    return count


def discard() -> None:
    shutil.rmtree(PARTS, ignore_errors=True)


class _Joined(io.RawIOBase):
    """The parts as one stream. Each is deleted as it is opened, to make room for its content."""

    def __init__(self) -> None:
        self._next = 0
        self._part: io.FileIO | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (size := self._part.readinto(buffer) if self._part else 0):
            if self._part:
                self._part.close()
                self._part = None
            if not os.path.exists(name := f"{PARTS}/{self._next}"):
                return 0
            self._part, self._next = io.FileIO(name), self._next + 1
            os.unlink(name)
        return size


def unpack() -> None:
    stream = io.BufferedReader(_Joined(), 1 << 20)
    while line := stream.readline():
        sort, path, *more = json.loads(line)
        path = f"{PROJECT}/{path}"
        if sort == "folder":
            os.makedirs(path, exist_ok=True)
        elif sort == "link":
            os.symlink(more[0], path)
        else:
            left, mode = more[0], 0o755 if more[1] else 0o644
            with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
                while left:
                    if not (piece := stream.read(min(left, 1 << 20))):
                        raise EOFError(f"the pack ends inside {path}")
                    left -= file.write(piece)
    discard()
