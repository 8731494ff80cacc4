"""Starts the supervisor's children, which are the interpreter and the programs of `exec`."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import subprocess
import traceback
from collections.abc import Callable
from typing import Any, NoReturn

from .calls import Pipe
from .interpreter import Interpreter
from .reactor import closing_all_but
from .tree import LINUX

Confine = Callable[[], None]

_SET_DUMPABLE, _SET_CHILD_SUBREAPER = 4, 36
_libc = ctypes.CDLL(None)


def _prctl(option: int, value: int) -> None:
    if LINUX:
        _libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def adopt_orphans() -> None:
    _prctl(_SET_CHILD_SUBREAPER, 1)


def keep_children_out() -> None:
    """Hide this process's memory and descriptors from its children."""
    _prctl(_SET_DUMPABLE, 0)


def start_program(
    request: dict[str, Any], folder: str, stdin: int, pipes: list[Pipe], confine: Confine | None
) -> int:
    """Start the program of an EXEC, and return its process id. The caller must reap it."""
    child = subprocess.Popen(
        request["argv"],
        stdin=stdin,
        stdout=pipes[0].far_end,
        stderr=pipes[1].far_end,
        cwd=folder,
        env={**os.environ, **request["env"]},
        start_new_session=True,
        preexec_fn=(lambda: _prepare(confine)) if confine else None,  # else a quick vfork
    )
    child.returncode = 0  # so that Popen does not try to reap it
    return child.pid


def become_interpreter(
    channel: int, entrance: int, pipes: list[Pipe], output_limit: int, confine: Confine | None
) -> NoReturn:
    """Turn a fork of the supervisor into the interpreter."""
    try:
        os.setsid()
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for fd, pipe in enumerate(pipes, start=1):
            os.dup2(pipe.far_end, fd)
        with closing_all_but(channel, entrance):
            _prepare(confine)
        Interpreter(channel, entrance, output_limit).serve()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _prepare(confine: Confine | None) -> None:
    _prctl(_SET_DUMPABLE, 1)  # lets the watchdog measure it
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "wb", 0) as score:
        score.write(b"1000")  # the kernel must choose it before the supervisor
    if confine:
        confine()
