"""The warm interpreter. It forks a supervisor for each socket that the host hands it.

It never reads from those sockets, so it holds no user's code, data or variables.
"""

import contextlib
import errno
import itertools
import json
import os
import select
import signal
import socket
import struct
import sys
from typing import Any, NoReturn

from sandsmith.backends.subprocess.jail import linux
from sandsmith.backends.subprocess.jail.modes import MODES, Unconfined
from sandsmith.core.guest.program import frames
from sandsmith.core.guest.program.children import adopt_orphans
from sandsmith.core.guest.program.main import await_start, silence, warm_up
from sandsmith.core.guest.program.reactor import closing_all_but, write_all
from sandsmith.core.guest.program.tree import Process, Tree, send

ORDER = struct.Struct("!Q")  # a sandbox's number: with a socket to start it, without to kill it
_DENIALS = (errno.EPERM, errno.EACCES, errno.ENOSYS, errno.ENOSPC, errno.EINVAL, errno.EROFS)


def main() -> NoReturn:
    """Follow the plan that arrives on descriptor 0, answer with a line of JSON, and serve."""
    control = socket.socket(fileno=os.dup(0))
    with control.makefile("rb") as stream:
        plan: dict[str, Any] = json.loads(stream.readline())
    mode = MODES[plan["isolation"]](plan)
    try:
        mode.prepare()
    except OSError as error:
        refusal = {"error": str(error), "denied": error.errno in _DENIALS}
        control.sendall(json.dumps(refusal).encode() + b"\n")
        os._exit(1)
    parent = os.getppid()
    silence(0, 1, 2)
    _forget_sandsmith(plan["site"], plan["paths"])
    warm_up(plan["preload"])
    with contextlib.suppress(OSError):
        control.sendall(json.dumps({"layers": mode.layers}).encode() + b"\n")
        _serve(control, mode, parent)
    os._exit(0)


def _forget_sandsmith(site: list[str], visible: list[str]) -> None:
    """Leave the import system as a plain interpreter's, less the folders that are hidden."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "sandsmith"]:
        del sys.modules[name]
    if extra := [folder for folder in site if folder not in sys.path]:
        os.environ["PYTHONPATH"] = ":".join(extra)
    roots = tuple(f"{path}/" for path in visible)
    sys.path[:] = [p for p in (*sys.path, *extra) if p in site or f"{p}/".startswith(roots)]


def _serve(control: socket.socket, mode: Unconfined, parent: int) -> None:
    adopt_orphans()
    supervisors: dict[int, int] = {}
    forks = itertools.count(1)
    tree = None if os.getpid() == 1 else Tree()  # with namespaces, the kernel clears up
    while os.getppid() == parent:
        if select.select([control], [], [], 0.5)[0]:
            order, fds, _, _ = socket.recv_fds(control, ORDER.size, 1)
            if not order:
                break
            (number,) = ORDER.unpack(order)
            if fds:
                # This pays only over many forks, and a short command has just one.
                if next(forks) == 2 and mode.plan["preload"]:
                    linux.use_huge_pages()
                with contextlib.suppress(OSError):  # the host sees its socket close
                    supervisors[_fork(mode, number, fds[0])] = number
                os.close(fds[0])
            else:
                send([pid for pid, n in supervisors.items() if n == number], signal.SIGKILL)
        _reap(supervisors, tree)
    if tree:
        tree.kill(lambda found: found)


def _reap(supervisors: dict[int, int], tree: Tree | None) -> None:
    def orphans(found: dict[int, Process]) -> set[int]:
        me = os.getpid()
        return {pid for pid, p in found.items() if p.parent == me and pid not in supervisors}

    with contextlib.suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if supervisors.pop(ended[0], None) is not None and tree:
                tree.kill(orphans)  # in case it was killed before it could clear up


def _fork(mode: Unconfined, number: int, stream: int) -> int:
    if pid := mode.fork():
        return pid
    try:
        with closing_all_but(stream):
            call, settings = await_start(stream)
        try:
            supervisor = mode.enter(settings, number, (stream, os.dup(stream)))
        except Exception as error:
            answer = json.dumps({"reason": str(error)}).encode()
            write_all(stream, frames.encode(frames.DONE, call, answer))
        else:
            supervisor.serve(call, follow_parent=True)
    finally:
        os._exit(1)
