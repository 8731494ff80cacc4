"""Finds and signals the supervisor's descendants, detached ones too."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from typing import NamedTuple

LINUX = sys.platform == "linux"
TICKS = os.sysconf("SC_CLK_TCK")
PAGE = os.sysconf("SC_PAGE_SIZE")
_PATIENCE = 3.0

# When something began: clock ticks since boot, then the process id to order those in one tick.
Moment = tuple[int, int]


class Process(NamedTuple):
    pid: int
    parent: int
    group: int
    session: int
    began: Moment
    threads: int = 1  # none in a zombie
    cpu_ticks: int = 0  # with those of the children that it has reaped
    resident: int = 0


def read_file(path: str, size: int = 8192) -> bytes:
    """Return the start of a file, or nothing if it has gone or is hidden."""
    try:
        fd = os.open(path, os.O_RDONLY)
        try:
            return os.read(fd, size)
        finally:
            os.close(fd)
    except (FileNotFoundError, NotADirectoryError, ProcessLookupError, PermissionError):
        return b""


class Tree:
    """The processes below this one. It must be a subreaper or a namespace's first."""

    def __init__(self) -> None:
        self._pid = os.getpid()
        self._strangers: set[tuple[str, int]] = set()
        self._load = -1  # stays so where there are no start times: under gVisor, and off Linux
        if (me := _read_process(str(self._pid))) and me.began[0]:
            self._load = os.open("/proc/loadavg", os.O_RDONLY)

    def now(self) -> Moment:
        """Return a moment that is before the `began` of every later process."""
        if self._load < 0:
            return 0, max(self.scan(), default=0)
        ticks = int(time.clock_gettime(time.CLOCK_BOOTTIME) * TICKS)
        return ticks, int(os.pread(self._load, 128, 0).split()[-1])

    def scan(self) -> dict[int, Process]:
        if not LINUX:
            return self._below(_ask_ps())
        # A process outside the tree can never enter it, so each is read only once. The inode
        # tells it from a later process with the same id.
        with os.scandir("/proc") as entries:
            listed = {(e.name, e.inode()) for e in entries if e.name.isdigit()}
        self._strangers &= listed
        found = {key: p for key in listed - self._strangers if (p := _read_process(key[0]))}
        ours = self._below(found.values())
        outside = {0, *(int(name) for name, _ in self._strangers)}
        for key, process in sorted(found.items(), key=lambda item: item[1].began):
            if process.parent in outside and process.pid != self._pid:
                outside.add(process.pid)
                self._strangers.add(key)
        return ours

    def holds(self, pid: int) -> bool:
        """Say whether a process is in the tree, without reading all the others."""
        if not LINUX:
            return pid in self.scan()
        # A parent that ends during the first walk breaks the chain, and has by then handed its
        # children on. That is how every snapshot's paused copy comes to us.
        return self._leads_here(pid) or self._leads_here(pid)

    def _leads_here(self, pid: int) -> bool:
        while pid > 0 and pid != self._pid and (process := _read_process(str(pid))):
            if process.parent == self._pid:
                return True
            pid = process.parent
        return False

    def kill(self, choose: Callable[[dict[int, Process]], Iterable[int]]) -> None:
        """Kill the chosen processes, and wait until they have died.

        They are frozen first, so that none can fork away, or see another die and carry on.
        """
        chosen: set[int] = set()
        frozen: set[int] = set()
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            found = self.scan()
            # Zombies count here: they are all that a scan sees of one that keeps forking away.
            if not (fresh := set(choose(found)) - chosen):
                break
            chosen |= fresh
            targets = self._widen(found[pid] for pid in fresh)
            send(targets, signal.SIGSTOP)
            frozen |= targets
        send(chosen, signal.SIGKILL)
        deadline = time.monotonic() + _PATIENCE
        while chosen and time.monotonic() < deadline:
            found = self.scan()
            chosen = {
                pid for pid in {*choose(found), *chosen} if pid in found and found[pid].threads
            }
            send(chosen, signal.SIGKILL)
            time.sleep(0.0005 if chosen else 0)
        send(frozen, signal.SIGCONT)

    def _widen(self, processes: Iterable[Process]) -> set[int]:
        """Return targets for `kill` that also take in whatever these have just forked."""
        if self._pid == 1:
            return {-1}  # everything else in this namespace
        # Each child leads a session of its own, so any group but ours is wholly in the tree.
        own = os.getpgrp()
        return {-p.group if p.group > 1 and p.group != own else p.pid for p in processes}

    def _below(self, processes: Iterable[Process]) -> dict[int, Process]:
        children: dict[int, list[Process]] = {}
        for process in processes:
            children.setdefault(process.parent, []).append(process)
        below = children.pop(self._pid, [])
        for process in below:
            below += children.pop(process.pid, [])
        return {process.pid: process for process in below}


def send(pids: Iterable[int], number: int) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, number)


def _read_process(name: str) -> Process | None:
    fields = read_file(f"/proc/{name}/stat").rpartition(b")")[2].split()
    if len(fields) < 22:
        return None
    pid, threads, pages = int(name), int(fields[17]), int(fields[21])
    if fields[0] in b"ZX":  # a dead first thread hides the memory of the others
        threads -= 1
        pages = max((_thread_pages(name, task) for task in tasks(pid)), default=0) if threads else 0
    parent, group, session = map(int, fields[1:4])
    cpu_ticks = sum(map(int, fields[11:15]))
    began = (int(fields[19]), pid)
    return Process(pid, parent, group, session, began, max(threads, 0), cpu_ticks, pages * PAGE)


def tasks(pid: int) -> list[str]:
    try:
        return os.listdir(f"/proc/{pid}/task")
    except (FileNotFoundError, ProcessLookupError):
        return []


def _thread_pages(name: str, task: str) -> int:
    fields = read_file(f"/proc/{name}/task/{task}/statm").split()
    return int(fields[1]) if fields else 0


def _ask_ps() -> list[Process]:
    """List processes where there is no /proc. Groups stand in for sessions, and ids for time."""
    with subprocess.Popen(["/bin/ps", "-axo", "pid=,ppid=,pgid=,stat="], stdout=-1) as ps:
        rows = [line.split() for line in ps.communicate()[0].splitlines()]
    return [
        Process(int(pid), int(parent), int(group), int(group), (0, int(pid)))
        for pid, parent, group, state in rows
        if int(pid) != ps.pid and not state.startswith(b"Z")
    ]
