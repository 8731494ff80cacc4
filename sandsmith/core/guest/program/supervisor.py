"""Serves the host: starts, times and stops calls, and replaces the interpreter when it dies."""

from __future__ import annotations

import contextlib
import ctypes
import errno
import json
import os
import signal
import socket
import subprocess
import time
import traceback
from collections.abc import Callable
from typing import NoReturn

from . import frames
from .calls import Call, Pipe
from .files import Files
from .interpreter import Interpreter
from .reactor import Link, Outlet, Reactor, closing_all_but
from .settings import Settings, furnish
from .transfers import Transfers
from .tree import LINUX, Process, Tree, send
from .watchdog import BUSY_INTERVAL, IDLE_INTERVAL, Breach, Watchdog

_GRACE = 1.0  # how long interrupted code has to stop before it is killed
_INTERRUPT_AGAIN = 0.25
_STRIKES = 3
_SET_DUMPABLE, _SET_CHILD_SUBREAPER = 4, 36
_libc = ctypes.CDLL(None)


def _prctl(option: int, value: int) -> None:
    if LINUX:
        _libc.prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def adopt_orphans() -> None:
    _prctl(_SET_CHILD_SUBREAPER, 1)


class Supervisor:
    """Runs one sandbox, whose workspace is the current folder.

    Attributes:
        confine: Called in each child before it runs users' code.
    """

    def __init__(
        self, settings: Settings, fds: tuple[int, int], tmp: str, *, measure_disk: bool = True
    ) -> None:
        adopt_orphans()
        _prctl(_SET_DUMPABLE, 0)  # keeps children out of this process's memory and descriptors
        os.umask(0o022)
        furnish(tmp)
        os.environ.update(settings.env)
        if "TZ" in settings.env:
            time.tzset()
        self._settings = settings
        self._workspace = os.getcwd()
        self._parent = os.getppid()
        self.confine: Callable[[], None] | None = None
        self.reactor = Reactor()
        self.tree = Tree()
        self.files = Files(self._workspace, tmp)
        folders = [self._workspace, tmp] if measure_disk else []
        self._watchdog = Watchdog(settings, self.tree, folders)
        self._host = Link(self.reactor, fds, self._on_request, self._shut_down)
        self._transfers = Transfers(self.files, self._host, self._watchdog.disk_left)
        self._calls: dict[int, Call] = {}
        self._sessions: set[int] = set()
        self._run: Call | None = None
        self._worker = 0
        self._channel: Link | None = None
        self._pipes: list[Pipe] = []
        self._state_lost = False
        self._strikes = 0  # breaches with no known culprit since the last call began
        self._heard = self._ticked = time.monotonic()

    def serve(self, start_call: int, *, follow_parent: bool = False) -> NoReturn:
        """Answer START, then work until the host, or if asked the parent process, has gone."""
        try:
            self._watch_children()
            self._start_worker()
            self._host.send(frames.DONE, start_call)
            while not follow_parent or os.getppid() == self._parent:
                busy = self._calls or self._watchdog.restless
                wait = self._ticked + (BUSY_INTERVAL if busy else IDLE_INTERVAL) - time.monotonic()
                self.reactor.turn(wait)
                if wait <= 0:
                    self._tick()
        except BaseException:
            traceback.print_exc()
        self._shut_down()

    def _watch_children(self) -> None:
        wakeup, alarm = os.pipe()
        os.set_blocking(alarm, False)
        signal.set_wakeup_fd(alarm, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGINT, signal.SIG_DFL)

        def woken() -> None:
            os.read(wakeup, 4096)
            self._reap()

        self.reactor.watch(wakeup, woken)

    def _on_request(self, kind: int, number: int, payload: bytes) -> None:
        self._heard = time.monotonic()
        call = self._calls.get(number)
        if kind == frames.RUN:
            self._start_run(self._begin(number), payload)
        elif kind == frames.EXEC:
            self._start_exec(self._begin(number), payload)
        elif kind == frames.CLOSE:
            self._shut_down(asked=True)
        elif call is None:
            self._transfers.handle(kind, number, payload)
        elif kind == frames.STOP:
            self._stop(call, "timeout")
        elif kind == frames.DATA and call.stdin:
            call.stdin.write(payload)
        elif kind == frames.END and call.stdin:
            call.stdin.when_empty = call.stdin.close
            if not call.stdin.backlog:
                call.stdin.close()

    def _begin(self, number: int) -> Call:
        call = Call(number, self.tree.now(), self._host, self._settings.output_limit)
        self._calls[number] = call
        self._strikes = 0
        return call

    def _attach(self, call: Call, pid: int, pipes: list[Pipe]) -> None:
        call.pid, call.pipes = pid, pipes
        self._sessions.add(pid)
        for pipe in pipes:
            pipe.call = call

    def _finish(self, call: Call, report: bytes = b"", **outcome: object) -> None:
        del self._calls[call.number]
        if call is self._run:
            self._run = None
            if self._state_lost:
                outcome["state_lost"], self._state_lost = True, False
        call.finish(report, **outcome)

    def _start_run(self, call: Call, source: bytes) -> None:
        self._run = call
        try:
            if not self._worker:
                self._start_worker()
        except OSError as error:
            call.note = f"The interpreter could not be started: {error.strerror}"
            self._finish(call, status="error")
            return
        assert self._channel
        self._attach(call, self._worker, self._pipes)
        self._channel.send(frames.RUN, call.number, source)

    def _new_pipes(self) -> list[Pipe]:
        return [Pipe(self.reactor, frames.STDOUT), Pipe(self.reactor, frames.STDERR)]

    def _start_worker(self) -> None:
        self._pipes = self._new_pipes()
        near, far = socket.socketpair()
        with near, far:
            try:
                if not (pid := os.fork()):
                    self._become_worker(far.fileno())
            finally:
                for pipe in self._pipes:
                    os.close(pipe.far_end)
            fds = (os.dup(near.fileno()), near.detach())
        self._worker = pid
        self._sessions.add(pid)
        self._channel = Link(self.reactor, fds, self._on_report, self._on_channel_end)

    def _become_worker(self, channel: int) -> NoReturn:
        try:
            os.setsid()
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for fd, pipe in enumerate(self._pipes, start=1):
                os.dup2(pipe.far_end, fd)
            with closing_all_but(channel):
                self._prepare_child()
            Interpreter(channel, self._settings.output_limit).serve()
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)

    def _prepare_child(self) -> None:
        _prctl(_SET_DUMPABLE, 1)  # lets the watchdog measure it
        with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "wb", 0) as score:
            score.write(b"1000")  # the kernel must choose it before the supervisor
        if self.confine:
            self.confine()

    def _on_report(self, kind: int, number: int, payload: bytes) -> None:
        call = self._run
        if call is None or (kind, number) != (frames.REPORT, call.number):
            self._on_channel_end()
            return
        if call.verdict:
            self._kill_offspring(call)
        self._finish(call, payload)

    def _on_channel_end(self) -> None:
        assert self._channel
        self._channel.close()
        send([self._worker], signal.SIGKILL)  # one that is already exiting keeps its own status

    def _start_exec(self, call: Call, payload: bytes) -> None:
        request = json.loads(payload)
        folder = os.path.join(self._workspace, request["cwd"] or "")
        pipes = self._new_pipes()
        stdin, feed = os.pipe()
        call.stdin = Outlet(self.reactor, feed)
        try:
            child = subprocess.Popen(
                request["argv"],
                stdin=stdin,
                stdout=pipes[0].far_end,
                stderr=pipes[1].far_end,
                cwd=folder,
                env={**os.environ, **request["env"]},
                start_new_session=True,
                preexec_fn=self._prepare_child if self.confine else None,  # else a quick vfork
            )
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            culprit = getattr(error, "filename", None) or request["argv"][0]
            call.note = f"{culprit}: {getattr(error, 'strerror', None) or error}"
            missing = getattr(error, "errno", 0) == errno.ENOENT and culprit != folder
            self._finish(call, status="error", exit_code=127 if missing else 126)
        else:
            child.returncode = 0  # `_reap` collects it, so Popen must not try
            self._attach(call, child.pid, pipes)
        finally:
            for fd in (stdin, pipes[0].far_end, pipes[1].far_end):
                os.close(fd)

    def _reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                self._on_exit(ended[0], os.waitstatus_to_exitcode(ended[1]))

    def _on_exit(self, pid: int, code: int) -> None:
        was_worker = pid == self._worker
        if was_worker:
            assert self._channel
            self._channel.close()
            self._worker, self._state_lost = 0, True
        call = next((call for call in self._calls.values() if call.pid == pid), None)
        if call is None:
            return
        if call.verdict or was_worker:
            self._kill_offspring(call)
        status = "killed" if was_worker or code < 0 else "error" if code else "ok"
        if code == -signal.SIGKILL and self._watchdog.kernel_killed_for_memory():
            status = "out_of_memory"
        self._finish(call, status=status, exit_code=128 - code if code < 0 else code)

    def _stop(self, call: Call, verdict: str, note: str = "") -> None:
        if not call.verdict:
            call.verdict, call.note = verdict, note
            call.patience = time.monotonic() + (_GRACE if call is self._run else 0)
            self._press(call)

    def _press(self, call: Call) -> None:
        """Interrupt the interpreter so that its variables survive, until patience runs out."""
        now = time.monotonic()
        if now >= call.patience:
            self.tree.kill(lambda found: self._members(call, found))
        elif now >= call.next_interrupt:
            call.next_interrupt = now + _INTERRUPT_AGAIN
            send([call.pid], signal.SIGINT)
            send([call.pid], signal.SIGCONT)
            self._kill_offspring(call)

    def _members(self, call: Call, processes: dict[int, Process]) -> set[int]:
        return call.offspring(processes, self._sessions) | ({call.pid} & processes.keys())

    def _kill_offspring(self, call: Call) -> None:
        self.tree.kill(lambda found: call.offspring(found, self._sessions))

    def _tick(self) -> None:
        if breach := self._watchdog.sample():
            self._punish(breach)
        for call in self._calls.values():
            if call.verdict:
                self._press(call)
        if len(self._sessions) > 256 and not self._calls:
            self._sessions &= {process.session for process in self.tree.scan().values()}
        self._ticked = time.monotonic()
        if self._settings.lease and self._ticked - self._heard > self._settings.lease:
            self._shut_down()

    def _punish(self, breach: Breach) -> None:
        processes = self.tree.scan()
        culprits = breach.culprits
        blamed = [
            call
            for call in self._calls.values()
            if culprits is None or culprits & self._members(call, processes)
        ]
        if culprits is not None:
            send(culprits, signal.SIGSTOP)
        for call in blamed:
            if culprits and call.pid in culprits:
                send([call.pid], signal.SIGKILL)
            self._stop(call, breach.status, f"Stopped: the sandbox passed {breach.note}.")
        if culprits is not None:
            self.tree.kill(lambda found: culprits & found.keys())
        else:  # the interpreter is spared until it is the only explanation left
            self._strikes += 1
            spared = {self._worker} if self._run or self._strikes < _STRIKES else set()
            self.tree.kill(lambda found: found.keys() - spared)

    def _shut_down(self, *, asked: bool = False) -> NoReturn:
        try:
            send({self._worker} - {0}, signal.SIGKILL)
            self.tree.kill(lambda found: found.keys() - {self._worker})
            if asked:  # the host need not wait while the memory is given back
                self._host.send(frames.DONE, 0)
        finally:
            os._exit(0)
