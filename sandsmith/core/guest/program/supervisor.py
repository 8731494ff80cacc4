"""Serves the host: starts, times and stops calls, and replaces the interpreter when it dies."""

from __future__ import annotations

import contextlib
import errno
import json
import os
import re
import signal
import subprocess
import time
import traceback
from collections.abc import Iterator
from typing import NoReturn

from . import frames
from .calls import Call, Pipe
from .children import Confine, adopt_orphans, become_interpreter, keep_children_out, start_program
from .files import Files
from .reactor import HostLink, Outlet, Reactor
from .relay import Relay
from .saved_files import SavedFiles
from .settings import Settings, furnish
from .snapshots import Snapshots, until, until_ready
from .transfers import Transfers, refusal
from .tree import Process, Tree, send
from .tunnel import Tunnel
from .watchdog import BUSY_INTERVAL, IDLE_INTERVAL, Breach, Watchdog
from .workers import Worker

_GRACE = 1.0  # how long interrupted code has to stop before it is killed
_INTERRUPT_AGAIN = 0.25
_STRIKES = 3
_EXIT_CODE = re.compile(rb"-?\d{1,3}")


class Supervisor:
    """Runs one sandbox, whose workspace is the current folder.

    Attributes:
        confine: Called in each child before it runs users' code.
    """

    def __init__(
        self, settings: Settings, fds: tuple[int, int], tmp: str, *, measure_disk: bool = True
    ) -> None:
        adopt_orphans()
        keep_children_out()
        os.umask(0o022)
        furnish(tmp)
        os.environ.update(settings.env)
        if "TZ" in settings.env:
            time.tzset()
        self._settings = settings
        self._workspace = os.getcwd()
        self._parent = os.getppid()
        self.confine: Confine | None = None
        self.reactor = Reactor()
        self.tree = Tree()
        self.files = Files(self._workspace, tmp)
        folders = [self._workspace, tmp] if measure_disk else []
        self._watchdog = Watchdog(settings, self.tree, folders)
        self._host = HostLink(self.reactor, fds, self._on_request, self._shut_down)
        self._transfers = Transfers(self.files, self._host, self._watchdog.claim_room)
        self._relay = Relay(self.reactor, self._host)
        self.tunnel = Tunnel(self.reactor, self._host, tmp)
        self._snapshots = Snapshots(SavedFiles(self._workspace, tmp, self._watchdog.claim_room))
        self._job: tuple[int, Iterator[None]] | None = None  # a snapshot or restore under way
        self._calls: dict[int, Call] = {}
        self._sessions: set[int] = set()
        self._run: Call | None = None
        self._worker: Worker | None = None
        self._state_lost = False
        self._strikes = 0  # breaches with no known culprit since the last call began
        self._heard = self._ticked = time.monotonic()

    def serve(self, start_call: int, *, follow_parent: bool = False) -> NoReturn:
        """Answer START, then work until the host, or if asked the parent process, has gone."""
        try:
            self._watch_children()
            self.tunnel.start(self._settings.proxy)
            self._live_worker()
            self._host.send(frames.DONE, start_call)
            while not follow_parent or os.getppid() == self._parent:
                busy = self._calls or self._job or self._watchdog.restless
                wait = self._ticked + (BUSY_INTERVAL if busy else IDLE_INTERVAL) - time.monotonic()
                self.reactor.turn(wait)
                if self._job:
                    self._advance(*self._job)
                    self._heard = time.monotonic()  # the host's frames wait while files are copied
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
        elif kind in frames.TUNNEL:
            self.tunnel.handle(kind, number, payload)
        elif kind == frames.RETURN:
            self._relay.answer(number, payload)
        elif kind == frames.EXEC:
            self._start_exec(self._begin(number), payload)
        elif kind == frames.LEND:
            self._lend(self._begin(number))
        elif kind == frames.EXPOSE:
            self._relay.functions = payload
        elif kind == frames.CLOSE:
            self._shut_down(asked=True)
        elif kind == frames.SNAPSHOT:
            self._job = (number, self._take_snapshot(number))
        elif kind == frames.RESTORE:
            self._job = (number, self._restore(json.loads(payload)))
        elif kind == frames.RELEASE:
            self._snapshots.release(number)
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
        if call.verdict:
            self._watchdog.accept_disk_use()

    def _start_run(self, call: Call, source: bytes) -> None:
        if worker := self._worker_for(call):
            if worker.functions != self._relay.functions:
                worker.functions = self._relay.functions
                worker.link.send(frames.EXPOSE, 0, worker.functions)
            worker.link.send(frames.RUN, call.number, source)

    def _lend(self, call: Call) -> None:
        if not self._host.offered:  # there was no room for another descriptor
            self._finish(call, status="error")
            return
        fd = self._host.offered.pop()
        if worker := self._worker_for(call):
            worker.send_with_file(frames.LEND, call.number, fd)
        os.close(fd)

    def _worker_for(self, call: Call) -> Worker | None:
        """Give a call to the interpreter, or fail it if none can be started."""
        self._run = call
        try:
            worker = self._live_worker()
        except OSError as error:
            call.note = f"The interpreter could not be started: {error.strerror}"
            self._finish(call, status="error")
            return None
        self._attach(call, worker.pid, worker.pipes)
        return worker

    def _advance(self, number: int, job: Iterator[None]) -> None:
        answer = b""
        try:
            next(job)
            return
        except StopIteration:
            pass
        except OSError as error:
            answer = refusal(error)
        except RecursionError:
            answer = refusal(OSError(errno.ELOOP, "the workspace's folders are nested too deeply"))
        self._job = None
        self._host.send(frames.DONE, number, answer)

    def _take_snapshot(self, number: int) -> Iterator[None]:
        yield from self._snapshots.take(number, self._live_worker())

    def _restore(self, number: int) -> Iterator[None]:
        snapshot = self._snapshots.find(number)
        if self._worker:
            self._worker.kill()
            yield from until(lambda: self._worker is None)
        self.tree.kill(self._leftovers)
        self._snapshots.restore_files(snapshot)
        for pipe in snapshot.paused.pipes:
            pipe.release()
        worker = snapshot.paused.fork()
        worker.parent = snapshot.paused
        self._worker = worker
        try:
            yield from until_ready(worker)
        except OSError:
            self._worker = None
            raise
        self._state_lost = False

    def _leftovers(self, processes: dict[int, Process]) -> set[int]:
        """Return the processes that are neither snapshots nor part of a running program."""
        running = (self._members(call, processes) for call in self._calls.values())
        return set(processes).difference(self._snapshots.pids, *running)

    def _new_pipes(self) -> list[Pipe]:
        return [Pipe(self.reactor, frames.STDOUT), Pipe(self.reactor, frames.STDERR)]

    def _live_worker(self) -> Worker:
        """Return the interpreter, starting one if there is none."""
        if self._worker:
            return self._worker
        worker = Worker(self.reactor, self.tree, self._new_pipes(), self._on_worker_frame)
        try:
            if not (pid := os.fork()):
                ends = (worker.far_end.fileno(), self._relay.entrance.detach())
                become_interpreter(*ends, worker.pipes, self._settings.output_limit, self.confine)
        except OSError:
            worker.disconnect()
            raise
        finally:
            worker.far_end.close()
            for pipe in worker.pipes:
                os.close(pipe.far_end)
        worker.pid = pid
        self._sessions.add(pid)
        self._worker = worker
        return worker

    def _on_worker_frame(self, worker: Worker, kind: int, number: int, payload: bytes) -> None:
        call, live = self._run, self._worker
        if kind == frames.REPORT and worker is live and call and call.number == number:
            if call.verdict:
                self._kill_offspring(call)
            self._finish(call, payload)
        elif kind == frames.READY and not worker.pid and self.tree.holds(number):
            worker.pid = number
            self._sessions.add(number)
        elif kind == frames.EXITED and _EXIT_CODE.fullmatch(payload):
            if live and live.parent is worker and live.pid == number:
                self._on_exit(number, int(payload))
        else:
            worker.kill()

    def _start_exec(self, call: Call, payload: bytes) -> None:
        request = json.loads(payload)
        if request["background"]:
            call.keep_only_recent_output()
        folder = os.path.join(self._workspace, request["cwd"] or "")
        pipes = self._new_pipes()
        stdin, feed = os.pipe()
        call.stdin = Outlet(self.reactor, feed)
        try:
            pid = start_program(request, folder, stdin, pipes, self.confine)
        except (OSError, ValueError, subprocess.SubprocessError) as error:
            culprit = getattr(error, "filename", None) or request["argv"][0]
            call.note = f"{culprit}: {getattr(error, 'strerror', None) or error}"
            missing = getattr(error, "errno", 0) == errno.ENOENT and culprit != folder
            self._finish(call, status="error", exit_code=127 if missing else 126)
        else:
            self._attach(call, pid, pipes)
        finally:
            for fd in (stdin, pipes[0].far_end, pipes[1].far_end):
                os.close(fd)

    def _reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                self._on_exit(ended[0], os.waitstatus_to_exitcode(ended[1]))

    def _on_exit(self, pid: int, code: int) -> None:
        worker = self._worker
        was_worker = worker is not None and worker.pid == pid
        self._snapshots.note_exit(pid)
        if worker and was_worker:
            worker.disconnect()
            self._worker, self._state_lost = None, True
        elif worker and worker.pid and worker.parent and worker.parent.pid == pid:
            worker.parent = None  # it is ours now, unless it was reaped and that was never said
            if not self.tree.holds(worker.pid):
                self._on_exit(worker.pid, -signal.SIGKILL)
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
        elif now >= call.next_interrupt and self._worker:
            call.next_interrupt = now + _INTERRUPT_AGAIN
            self._worker.signal(signal.SIGINT)
            self._worker.signal(signal.SIGCONT)
            self._kill_offspring(call)

    def _members(self, call: Call, processes: dict[int, Process]) -> set[int]:
        return call.offspring(processes, self._sessions) | ({call.pid} & processes.keys())

    def _kill_offspring(self, call: Call) -> None:
        self.tree.kill(lambda found: call.offspring(found, self._sessions))

    def _tick(self) -> None:
        if breach := self._watchdog.sample(self._snapshots.pids):
            self._punish(breach)
        for call in self._calls.values():
            call.send_recent_output()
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
            spared = self._snapshots.pids
            if self._worker and (self._run or self._strikes < _STRIKES):
                spared.add(self._worker.pid)
            self.tree.kill(lambda found: found.keys() - spared)
            self._watchdog.accept_disk_use()

    def _shut_down(self, *, asked: bool = False) -> NoReturn:
        try:
            dying = set()
            if self._worker:
                self._worker.signal(signal.SIGKILL)
                dying.add(self._worker.pid)
            self.tree.kill(lambda found: found.keys() - dying)
            if asked:  # the host need not wait while the memory is given back
                self._host.send(frames.DONE, 0)
        finally:
            os._exit(0)
