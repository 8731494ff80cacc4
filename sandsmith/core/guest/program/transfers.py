"""Serves the host's WRITE and READ a chunk at a time, so that neither holds a file in memory."""

from __future__ import annotations

import errno
import json
import os
from collections.abc import Callable

from . import frames
from .files import Files, Upload, too_large
from .reactor import Link

_READ_CHUNK = 1 << 18


class Transfers:
    """The files in transit. `disk_left` gives the room left, where no file system limits it."""

    def __init__(self, files: Files, host: Link, disk_left: Callable[[], int | None]) -> None:
        self._files = files
        self._host = host
        self._disk_left = disk_left
        self._uploads: dict[int, Upload] = {}
        self._downloads: dict[int, tuple[int, int]] = {}

    def handle(self, kind: int, call: int, payload: bytes) -> None:
        """Act on a frame. One for a transfer that has already failed is dropped."""
        try:
            if kind == frames.WRITE:
                request = json.loads(payload)
                left = self._disk_left()
                if left is not None and request["size"] > max(left, 0):
                    raise OSError(errno.ENOSPC, "")
                self._uploads[call] = Upload(self._files, request["path"])
            elif kind == frames.READ:
                request = json.loads(payload)
                fd = self._files.open_for_reading(request["path"], request["limit"])
                self._downloads[call] = (fd, request["limit"])
                self._pump()
            elif kind == frames.DATA and call in self._uploads:
                self._uploads[call].add(payload)
            elif kind == frames.END and call in self._uploads:
                self._uploads[call].commit()
                self._finish(call)
            elif kind == frames.STOP and (call in self._uploads or call in self._downloads):
                raise OSError(errno.ECANCELED, "it was cancelled")
        except OSError as error:
            self._finish(call, error)
        except (ValueError, RecursionError):
            self._finish(call, OSError(errno.EINVAL, "it is not a usable path"))

    def _pump(self) -> None:
        while self._downloads and not self._host.outlet.backlog:
            call, (fd, limit) = next(iter(self._downloads.items()))
            try:
                data = os.read(fd, _READ_CHUNK)
                if os.lseek(fd, 0, os.SEEK_CUR) > limit:  # it is growing
                    raise too_large(limit)
            except OSError as error:
                self._finish(call, error)
                continue
            if data:
                self._host.send(frames.DATA, call, data)
            else:
                self._finish(call)
        self._host.outlet.when_empty = self._pump

    def _finish(self, call: int, error: OSError | None = None) -> None:
        if call in self._uploads:
            self._uploads.pop(call).close()
        if call in self._downloads:
            os.close(self._downloads.pop(call)[0])
        answer = {}
        if error is not None:
            full = error.errno == errno.ENOSPC
            reason = (
                "the sandbox's disk is full (sandbox.disk_limit_mb)" if full else error.strerror
            )
            # By name, because the host may number errors differently.
            answer = {"errno": errno.errorcode.get(error.errno or 0, "EIO"), "reason": reason}
        self._host.send(frames.DONE, call, json.dumps(answer).encode() if answer else b"")
