"""The supervisor's side of snapshots: each is a paused interpreter and the files of its time."""

from __future__ import annotations

import errno
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

from .saved_files import Node, SavedFiles
from .workers import Worker

_PATIENCE = 30.0


class Snapshot(NamedTuple):
    paused: Worker
    files: Node


class Snapshots:
    """The snapshots by number. A method that yields is waiting for another process."""

    def __init__(self, files: SavedFiles) -> None:
        self._files = files
        self._kept: dict[int, Snapshot] = {}

    @property
    def pids(self) -> set[int]:
        return {snapshot.paused.pid for snapshot in self._kept.values()}

    def take(self, number: int, live: Worker) -> Iterator[None]:
        try:
            files = self._files.save()
            paused = live.fork()
            yield from until_ready(paused)
            self._kept[number] = Snapshot(paused, files)
        finally:
            self._drop_unused_files()

    def find(self, number: int) -> Snapshot:
        if number not in self._kept or not self._kept[number].paused.connected:
            raise OSError(errno.ESRCH, "its paused interpreter was killed")
        return self._kept[number]

    def restore_files(self, snapshot: Snapshot) -> None:
        self._files.restore(snapshot.files)

    def release(self, number: int) -> None:
        if number in self._kept:
            self._kept.pop(number).paused.kill()
            self._drop_unused_files()

    def note_exit(self, pid: int) -> None:
        for number, snapshot in list(self._kept.items()):
            if snapshot.paused.pid == pid:
                self.release(number)

    def _drop_unused_files(self) -> None:
        self._files.keep_only([snapshot.files for snapshot in self._kept.values()])


def until(condition: Callable[[], object]) -> Iterator[None]:
    deadline = time.monotonic() + _PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise OSError(errno.ETIMEDOUT, "the interpreter did not answer")
        yield


def until_ready(copy: Worker) -> Iterator[None]:
    try:
        yield from until(lambda: copy.pid or not copy.connected)
        if not copy.connected:
            raise OSError(
                errno.EAGAIN,
                "the interpreter could not be copied (see sandbox.process_limit and "
                "sandbox.memory_limit_mb)",
            )
    except BaseException:
        copy.kill()
        raise
