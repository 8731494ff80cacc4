"""The persistent interpreter: the only part of the guest that runs users' code."""

from __future__ import annotations

import builtins
import contextlib
import io
import itertools
import json
import os
import signal
import sys
import threading
import time
import traceback
import types
from typing import Any

from . import cells, frames, magics
from .displays import Displays
from .forking import Channel
from .libraries import ImportHook, adapters
from .stubs import Stubs

_TEXT_CAP = 1 << 19  # characters; three such texts and the displays must fit in one frame
_THREAD_GRACE = 0.2
_WAITS = {("threading", "wait"), ("concurrent.futures.thread", "_worker")}
_HERE = os.path.dirname(__file__)


class Interpreter:
    """Answers each RUN on `channel` with a REPORT. Output goes to descriptors 1 and 2."""

    def __init__(self, channel: int, entrance: int, output_limit: int) -> None:
        self._channel = Channel(channel)
        self._stubs = Stubs(entrance)
        self._cap = min(output_limit, _TEXT_CAP)
        self._pid = os.getpid()
        self._outputs = {1: os.dup(1), 2: os.dup(2)}
        self._streams = {fd: _text_stream(fd) for fd in self._outputs}
        self._displays = Displays()
        self._main = types.ModuleType("__main__")
        self._cells = cells.Cells()
        self._lent: list[tuple[int, os.stat_result]] = []
        self._running = False
        self._interrupted = False
        self._cut = False

    def serve(self) -> None:
        self._prepare()
        while True:
            for kind, call, payload in self._channel.receive():
                if kind == frames.FORK:
                    self._give_back_files()
                    if self._channel.leave_paused_copy():
                        self._pid = os.getpid()
                        self._cells.forget_threads()
                elif kind == frames.LEND:
                    self._borrow(call, self._channel.take_file())
                elif kind == frames.EXPOSE:
                    for name, description in json.loads(payload).items():
                        vars(self._main)[name] = self._stubs.make(name, description)
                else:
                    self._answer(call, payload)

    def _prepare(self) -> None:
        sys.modules["__main__"] = self._main
        sys.argv = [""]
        sys.path[:0] = [os.getcwd(), *os.environ["PYTHONPATH"].split(":")]
        sys.dont_write_bytecode = True
        vars(builtins)["display"] = self._displays.display
        vars(builtins)[magics.NAME] = magics.Magics(self._cells.execute)
        ImportHook(adapters(self._displays)).install()
        signal.signal(signal.SIGINT, self._interrupt)
        if numpy_random := sys.modules.get("numpy.random"):
            numpy_random.seed()  # unlike `random`, it keeps its state across a fork

    def _borrow(self, call: int, fd: int | None) -> None:
        """Report the descriptor's number. If there is none, the host makes a copy."""
        if fd is not None:
            os.set_inheritable(fd, False)
            self._lent.append((fd, os.fstat(fd)))
        self._channel.send(frames.REPORT, call, json.dumps({"value": str(fd)}).encode())

    def _give_back_files(self) -> None:
        """The code may have closed one already, and its number may be another file's by now."""
        while self._lent:
            fd, lent = self._lent.pop()
            with contextlib.suppress(OSError):
                if os.path.samestat(os.fstat(fd), lent):
                    os.close(fd)

    def _interrupt(self, number: int, frame: object) -> None:
        if self._running:
            self._interrupted = True
            raise KeyboardInterrupt

    def _answer(self, call: int, source: bytes) -> None:
        self._restore_streams()
        self._displays.reset()
        self._interrupted = self._cut = False
        threads = threading.enumerate()
        report: dict[str, Any] = {}
        try:
            try:
                self._running = True
                self._execute(source.decode("utf-8", "surrogatepass"), report)
            finally:
                self._running = False
        except BaseException as error:
            self._describe(error, report)
            self._displays.discard_figures()
        self._give_back_files()
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        if os.getpid() != self._pid:  # the code forked, and this is the copy
            os._exit(report.get("exit_code", int("error" in report)))
        signal.signal(signal.SIGINT, self._interrupt)
        if self._interrupted and _outlast(threads):
            self._channel.send(frames.STUCK, call)
            return
        if self._displays.bundles:
            report["displays"] = self._displays.bundles
        if self._cut or self._displays.cut:
            report["truncated"] = True
        self._channel.send(frames.REPORT, call, json.dumps(report).encode() if report else b"")

    def _restore_streams(self) -> None:
        """Undo what the last run did. Dropping a stream that it made may close a descriptor."""
        for fd, name in ((1, "stdout"), (2, "stderr")):
            vars(sys)[name] = vars(sys)[f"__{name}__"] = self._streams[fd]
            os.dup2(self._outputs[fd], fd)
            if self._streams[fd].buffer is None:  # detached
                self._streams[fd] = vars(sys)[name] = vars(sys)[f"__{name}__"] = _text_stream(fd)
        if getattr(sys.stdin, "closed", True):  # `exit()` closes it
            sys.stdin = open(os.devnull)  # noqa: SIM115

    def _execute(self, source: str, report: dict[str, Any]) -> None:
        try:
            if (value := self._cells.execute(source, vars(self._main))) is not None:
                report["value"] = self._bounded(repr(value))
                self._displays.offer(value, report["value"])
        except (Exception, SystemExit):
            with contextlib.suppress(Exception):
                self._displays.show()
            raise
        self._displays.show()

    def _describe(self, error: BaseException, report: dict[str, Any]) -> None:
        if isinstance(error, SystemExit):
            code = error.code or 0
            report["exit_code"] = code & 0xFF if isinstance(code, int) else 1
            if not report["exit_code"]:
                return
        message = text = "<the exception could not be printed>"
        with contextlib.suppress(BaseException):
            message = str(error)
        with contextlib.suppress(BaseException):
            summary = traceback.TracebackException.from_exception(error)
            own = itertools.dropwhile(lambda f: not _is_cell(f.filename), summary.stack)
            summary.stack[:] = [f for f in own if not f.filename.startswith(_HERE)]
            text = "".join(summary.format())
        report["error"] = {
            "type": type(error).__name__[:200],
            "message": self._bounded(message),
            "traceback": self._bounded(text),
        }
        report["out_of_memory"] = isinstance(error, MemoryError)

    def _bounded(self, text: str) -> str:
        self._cut |= len(text) > self._cap
        return text[: self._cap].encode("utf-8", "backslashreplace").decode()


class _Output(io.FileIO):
    """Stays open, because any wrapper that the code puts around it closes it when dropped."""

    def close(self) -> None:
        pass


def _text_stream(fd: int) -> io.TextIOWrapper:
    raw = _Output(fd, "w", closefd=False)
    return io.TextIOWrapper(raw, "utf-8", "backslashreplace", write_through=True)


def _is_cell(filename: str) -> bool:
    return filename.startswith(cells.PREFIX)


def _outlast(earlier: list[threading.Thread]) -> bool:
    """Say whether threads that this call started go on working."""
    deadline = time.monotonic() + _THREAD_GRACE
    while not all(map(_is_idle, set(threading.enumerate()).difference(earlier))):
        if time.monotonic() > deadline:
            return True
        time.sleep(0.01)
    return False


def _is_idle(thread: threading.Thread) -> bool:
    """Say whether it is a library's thread that waits to be needed, as a progress bar's does."""
    frame = sys._current_frames().get(thread.ident or 0)
    if frame is None:
        return True
    if isinstance(thread, threading.Timer):
        return False
    waiting = (frame.f_globals.get("__name__"), frame.f_code.co_name) in _WAITS
    stack = traceback.walk_stack(frame)
    return waiting and not any(_is_cell(each.f_code.co_filename) for each, _ in stack)
