"""Keeps each version in processes of its own, where it can hang, crash or patch things alone."""

from __future__ import annotations

import ast
import contextlib
import linecache
import os
import signal
import sys
import traceback
import types
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import Any, NoReturn

MODULE = "solution"
_OWN_FILES = "<sandsmith."
_WALL_CLOCK_GRACE = 5


class Died(Exception):
    """The process ended without an answer."""

    def __init__(self, status: int) -> None:
        self.late = status in (-signal.SIGPROF, -signal.SIGALRM)
        super().__init__("did not finish in time" if self.late else "crashed the interpreter")


def run_module(
    name: str, code: str, names: dict[str, Any] | None = None, tree: ast.Module | None = None
) -> types.ModuleType:
    """Run source as the module `name`, so that tracebacks show it and pickles find its classes.

    The module starts with `names`. A `tree` is a changed form of the source, to run in its place.
    """
    file = f"{name}.py"
    linecache.cache[file] = (len(code), None, code.splitlines(keepends=True), file)
    module = sys.modules[name] = types.ModuleType(name)
    vars(module).update(names or {}, __file__=os.path.abspath(file))
    exec(compile(tree or code, file, "exec", dont_inherit=True), vars(module))
    return module


def explain(error: BaseException) -> str:
    """Return the end of a traceback, without the harness's frames."""
    summary = traceback.TracebackException.from_exception(error)
    summary.stack[:] = [f for f in summary.stack if not f.filename.startswith(_OWN_FILES)][-3:]
    lines = "".join(summary.format(chain=False)).splitlines()
    return "\n".join(line[:300] for line in lines if line.strip(" ^~") and line[:9] != "Traceback")


class Version:
    """A process that has loaded the code, and a fork of it that is replaced whenever it dies.

    Attributes:
        error: Why the code could not be loaded, if it could not.
    """

    def __init__(self, load: Callable[[], types.ModuleType], entry: str, seconds: float) -> None:
        self._pipe, theirs = Pipe()
        self._pid = os.fork()
        if not self._pid:
            try:
                self._pipe.close()
                _keep(theirs, load, entry, seconds)
            finally:
                os._exit(0)
        theirs.close()
        try:
            self.error: str | None = self._pipe.recv()
        except EOFError:
            self.error = f"Loading the code {Died(self._reap())}."

    def ask(self, work: Callable[..., Any], *given: Any, seconds: float, last: bool = False) -> Any:
        """Return `work(entry's name, *given)`. After a `last` request the state is forgotten."""
        self._pipe.send((work, given, seconds, last))
        answered, answer = self._pipe.recv()
        if not answered:
            raise Died(answer)
        return answer

    def _reap(self) -> int:
        return os.waitstatus_to_exitcode(os.waitpid(self._pid, 0)[1])


def _limit(seconds: float) -> None:
    """The signals' default action ends the process, even inside a loop that is written in C."""
    signal.setitimer(signal.ITIMER_PROF, seconds)
    signal.setitimer(signal.ITIMER_REAL, seconds and seconds + _WALL_CLOCK_GRACE)


def _keep(
    pipe: Connection, load: Callable[[], types.ModuleType], entry: str, seconds: float
) -> None:
    for number in (signal.SIGPROF, signal.SIGALRM):
        signal.signal(number, signal.SIG_DFL)
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)
    _limit(seconds)
    try:
        getattr(load(), entry)
    except BaseException as error:
        pipe.send(explain(error))
        return
    _limit(0)
    pipe.send(None)
    while pipe.poll(None):
        finished, finishing = os.pipe()
        if not (child := os.fork()):
            _serve(pipe, entry, finishing)
        os.close(finishing)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        os.set_blocking(finished, False)
        word = b""
        with contextlib.suppress(BlockingIOError):
            word = os.read(finished, 1)
        os.close(finished)
        if word == b"x":
            return
        if not word:
            pipe.send((False, status))


def _serve(pipe: Connection, entry: str, finishing: int) -> NoReturn:
    """Answer requests. A byte on `finishing` tells a planned exit from the code's own."""
    try:
        last = False
        while not last:
            try:
                work, given, seconds, last = pipe.recv()
            except EOFError:
                os.write(finishing, b"x")
                break
            _limit(seconds)
            answer = work(entry, *given)
            _limit(0)
            pipe.send((True, answer))
        os.write(finishing, b".")
    finally:
        os._exit(0)
