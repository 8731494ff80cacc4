"""Gathers a guest's answer to one request. Everything in it is treated as hostile."""

import asyncio
import codecs
import errno
import io
import json
import stat
from typing import Any, Literal, get_args

from sandsmith.core.errors import SandboxFileError
from sandsmith.core.guest.program import frames
from sandsmith.core.results import ErrorInfo, FileInfo, Result, Status
from sandsmith.core.sandbox import OutputCallback

_STREAMS: dict[int, Literal["stdout", "stderr"]] = {
    frames.STDOUT: "stdout",
    frames.STDERR: "stderr",
}
_STATUSES = get_args(Status)
_KINDS: dict[int, Any] = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link"}
_Utf8 = codecs.getincrementaldecoder("utf-8")


class Reply:
    """The frames of one call. `limit` bounds each stream of output, or a file's content.

    With `streaming`, output has no bound, and is only passed to `on_output`.

    Attributes:
        number: The call's number, once it has been sent.
        done: Resolves when the call has ended, or the sandbox has.
        stopping: The task that stops the call, after a timeout or cancellation.
        callback_error: What `on_output` raised. It is not called again.
    """

    def __init__(
        self, limit: int = 0, on_output: OutputCallback | None = None, *, streaming: bool = False
    ) -> None:
        self.number = 0
        self.done: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.answered = False
        self.stopping: asyncio.Task[None] | None = None
        self.callback_error: Exception | None = None
        self.on_output = on_output
        self._limit = limit
        self._streaming = streaming
        self._sizes = dict.fromkeys(_STREAMS, 0)
        self._texts: dict[int, list[str]] = {kind: [] for kind in _STREAMS}
        self._decoders: dict[int, codecs.IncrementalDecoder] = {}
        self._content = io.BytesIO()
        self._report = b""
        self._outcome: dict[str, Any] = {}
        self._cut = False

    def take(self, kind: int, payload: bytes) -> None:
        """Add a frame, or raise `FrameError` if a guest would never send it."""
        if kind == frames.DONE:
            self._outcome = _json_object(payload)
            self.answered = True
            for stream, decoder in self._decoders.items():
                self._add_text(stream, "" if self._truncated else decoder.decode(b"", final=True))
            self.end()
        elif kind in _STREAMS:
            room = len(payload) if self._streaming else self._limit - self._sizes[kind]
            self._cut |= len(payload) > room
            self._sizes[kind] += min(len(payload), room)
            if kind not in self._decoders:
                self._decoders[kind] = _Utf8("replace")
            self._add_text(kind, self._decoders[kind].decode(payload[:room]))
        elif kind == frames.REPORT:
            self._report = payload
        elif kind == frames.DATA and self._content.tell() + len(payload) <= self._limit:
            self._content.write(payload)
        else:
            raise frames.FrameError(f"an unexpected frame of kind {kind}")

    def end(self) -> None:
        if not self.done.done():
            self.done.set_result(None)

    @property
    def failure(self) -> str | None:
        """Why the guest refused the request."""
        return str(self._outcome["reason"])[:2000] if "reason" in self._outcome else None

    def content(self, action: str, path: str) -> bytes:
        """Return a transfer's bytes, or raise its error."""
        if self.failure is None:
            return self._content.getvalue()
        name = self._outcome.get("errno")
        code = next((code for code, known in errno.errorcode.items() if known == name), errno.EIO)
        raise SandboxFileError(code, f"Cannot {action} {path!r} in the sandbox: {self.failure}.")

    def listing(self, path: str) -> list[FileInfo]:
        """Return a folder's entries in the order of their paths, or raise the request's error."""
        lines = self.content("list", path).splitlines()
        try:
            return sorted(map(_file_info, lines), key=lambda info: info.path)
        except (ValueError, RecursionError) as error:
            raise SandboxFileError(errno.EIO, f"The listing of {path!r} is unreadable.") from error

    def result(self, seconds: float) -> Result:
        outcome = self._outcome
        try:
            report = _json_object(self._report)
        except frames.FrameError:  # the code forged it
            report = {"error": {"type": "ProtocolError", "message": "The result was unreadable."}}
        error = None
        if fields := _typed(report, "error", dict):
            kind, message, trace = (
                _typed(fields, key, str) or "" for key in ("type", "message", "traceback")
            )
            error = ErrorInfo(type=kind, message=message, traceback=trace)
        status: Status = "out_of_memory" if report.get("out_of_memory") else "ok"
        if outcome.get("status") in _STATUSES:
            status = outcome["status"]
        elif error and status == "ok":
            status = "error"
        return Result(
            status=status,
            stdout="".join(self._texts[frames.STDOUT]),
            stderr="".join(self._texts[frames.STDERR]),
            value=_typed(report, "value", str),
            error=error,
            displays=[d for d in _typed(report, "displays", list) or () if isinstance(d, dict)],
            exit_code=_typed(outcome if "exit_code" in outcome else report, "exit_code", int),
            truncated=self._truncated or bool(report.get("truncated")),
            state_lost=bool(outcome.get("state_lost")),
            duration_s=seconds,
        )

    @property
    def _truncated(self) -> bool:
        return self._cut or bool(self._outcome.get("truncated"))

    def _add_text(self, kind: int, text: str) -> None:
        if not text:
            return
        if not self._streaming:
            self._texts[kind].append(text)
        if self.on_output:
            try:
                self.on_output(_STREAMS[kind], text)
            except Exception as error:
                self.on_output, self.callback_error = None, error
                self.end()


def _file_info(line: bytes) -> FileInfo:
    match json.loads(line):
        case [str(path), int(mode), int(size), str() | None as link] if size >= 0:
            kind = _KINDS.get(mode & 0o170000, "other")
            size = size if kind == "file" else 0
            return FileInfo(path=path, kind=kind, size=size, mode=mode & 0o777, link=link)
    raise ValueError("not an entry of a folder")


def _json_object(payload: bytes) -> dict[str, Any]:
    try:
        value = json.loads(payload) if payload else {}
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise frames.FrameError(f"not a JSON object: {payload[:60]!r}")
    return value


def _typed(values: dict[str, Any], key: str, kind: type) -> Any:
    value = values.get(key)
    return value if type(value) is kind else None
