"""The guest's entry point on a byte stream."""

from __future__ import annotations

import gc
import json
import os
from typing import NoReturn

from . import frames
from .first_use import exercise_libraries
from .libraries import ImportHook
from .reactor import READ_SIZE
from .settings import Settings, preload, set_defaults
from .supervisor import Supervisor


def await_start(fd: int) -> tuple[int, Settings]:
    """Return START's call number and settings. The host sends nothing more until it is answered."""
    decoder = frames.Decoder()
    while data := os.read(fd, READ_SIZE):
        for kind, call, payload in decoder.feed(data):
            if kind != frames.START:
                os._exit(0)
            return call, Settings(json.loads(payload))
    os._exit(0)


def warm_up(modules: list[str]) -> None:
    """Import modules, and keep the collector from copying their memory after a fork."""
    set_defaults()
    ImportHook({}).install()
    gc.disable()
    preload(modules)
    exercise_libraries()
    gc.freeze()
    gc.enable()


def silence(*fds: int) -> None:
    null = os.open(os.devnull, os.O_RDWR)
    for fd in fds:
        os.dup2(null, fd)
    os.close(null)


def main() -> NoReturn:
    """Serve one sandbox on stdin and stdout. The current folder is its workspace."""
    fds = (os.dup(0), os.dup(1))
    silence(0, 1)
    call, settings = await_start(fds[0])
    supervisor = Supervisor(settings, fds, os.environ.get("TMPDIR", "/tmp"))
    warm_up(settings.preload)
    supervisor.serve(call)
