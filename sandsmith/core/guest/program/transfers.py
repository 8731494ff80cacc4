"""Serves the host's requests about files. Content moves a chunk at a time, and is never held."""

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
    """The files in transit. `claim_room` raises if so many more bytes would pass the disk limit."""

    def __init__(self, files: Files, host: Link, claim_room: Callable[[int], None]) -> None:
        self._files = files
        self._host = host
        self._claim_room = claim_room
        self._uploads: dict[int, Upload] = {}
        self._downloads: dict[int, tuple[int, int]] = {}

    def handle(self, kind: int, call: int, payload: bytes) -> None:
        """Act on a frame. One for a transfer that has already failed is dropped."""
        try:
            if kind == frames.WRITE:
                request = json.loads(payload)
                self._claim_room(request["size"])
                self._uploads[call] = Upload(self._files, request["path"], request.get("mode"))
            elif kind == frames.MAKE:
                self._make(**json.loads(payload))
                self._finish(call)
            elif kind == frames.LIST:
                self._list(call, **json.loads(payload))
                self._finish(call)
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

    def _make(self, path: str, mode: int, link: str | None) -> None:
        self._claim_room(0)
        if link is None:
            self._files.make_folder(path, mode)
        else:
            self._files.make_link(path, link)

    def _list(self, call: int, path: str, limit: int, recursive: bool) -> None:
        lines = bytearray()
        for entry in self._files.listing(path, recursive):
            lines += json.dumps(entry).encode() + b"\n"
            if len(lines) > limit:
                raise too_large(limit)
        for start in range(0, len(lines), frames.CHUNK):
            self._host.send(frames.DATA, call, bytes(lines[start : start + frames.CHUNK]))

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
        self._host.send(frames.DONE, call, refusal(error) if error else b"")


def refusal(error: OSError) -> bytes:
    """Return the payload of a DONE that reports an error."""
    full = error.errno == errno.ENOSPC
    reason = "the sandbox's disk is full (sandbox.disk_limit_mb)" if full else error.strerror
    # By name, because the host may number errors differently.
    name = errno.errorcode.get(error.errno or 0, "EIO")
    return json.dumps({"errno": name, "reason": reason}).encode()
