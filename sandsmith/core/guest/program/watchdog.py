"""Holds the whole process tree to its limits by sampling, which needs no cgroup or privilege."""

from __future__ import annotations

import contextlib
import errno
import os
import signal
import stat
import time
from typing import NamedTuple

from .settings import Settings
from .tree import LINUX, TICKS, Process, Tree, read_file, send

BUSY_INTERVAL = 0.02
IDLE_INTERVAL = 0.25

_ZOMBIES = 1024  # each holds one of the host's process ids
_SMALLEST_FILE = 4096  # even an empty file takes an inode and a place in its folder
_OOM_COUNTERS = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control")


class Breach(NamedTuple):
    """A limit has been passed. With `culprits` of `None`, any process may be to blame."""

    status: str
    note: str
    culprits: set[int] | None


class Watchdog:
    """Samples the tree. `folders` are measured against the disk limit."""

    def __init__(self, settings: Settings, tree: Tree, folders: list[str]) -> None:
        self._settings = settings
        self._tree = tree
        self._folders = folders
        self._sampled = time.monotonic()
        self._cpu_ticks = 0
        self._cpu_debt = 0.0
        self._paused: set[int] = set()
        self._disk_due = 0.0
        self._disk_used = 0
        self._room = 0
        self._room_expires = 0.0
        self._memory_due = 0.0
        self._safe_resident = 0
        self._oom_kills = _count_oom_kills()
        self.restless = False

    def sample(self, snapshots: set[int]) -> Breach | None:
        """Look for a breach. `snapshots` are the paused interpreters, which count as any other."""
        if not LINUX:
            return None
        processes = self._tree.scan()
        now = time.monotonic()
        ticks = sum(p.cpu_ticks for p in processes.values()) + int(sum(os.times()[2:4]) * TICKS)
        spent = max(ticks - self._cpu_ticks, 0) / TICKS
        self._throttle(processes, spent, now - self._sampled)
        self._cpu_ticks, self._sampled = ticks, now
        living = sum(p.threads > 0 for p in processes.values())
        self.restless = bool(spent or self._paused or living > 1 + len(snapshots))
        return (
            self._check_memory(processes, snapshots)
            or self._check_count(processes)
            or self._check_disk()
        )

    def kernel_killed_for_memory(self) -> bool:
        """Say whether the cgroup's own limit has killed a process since this was last asked."""
        before, self._oom_kills = self._oom_kills, _count_oom_kills()
        return self._oom_kills > before

    def claim_room(self, size: int) -> None:
        """Raise unless a file of this size fits the disk limit.

        One measurement serves a run of claims, or copying a folder would take quadratic time.
        """
        limit = self._settings.disk_limit
        if limit is None or not self._folders:
            return
        size = max(size, _SMALLEST_FILE)
        began = time.monotonic()
        if size > self._room or began > self._room_expires:
            self._room = limit - _disk_usage(self._folders, {})
            self._room_expires = began + (time.monotonic() - began) * 10
        if size > self._room:
            raise OSError(errno.ENOSPC, "")
        self._room -= size

    def accept_disk_use(self) -> None:
        """Count what stopped code wrote before it stopped, so that no later call is blamed."""
        if self._folders and self._disk_used > (self._settings.disk_limit or 0):
            self._disk_used = _disk_usage(self._folders, self._tree.scan())

    def _throttle(self, processes: dict[int, Process], spent: float, elapsed: float) -> None:
        cores = self._settings.cpu_limit
        if cores is None:
            return
        self._cpu_debt = max(self._cpu_debt + spent - elapsed * cores, 0)
        if self._cpu_debt > 2 / TICKS:  # less is within the accounting's rounding
            self._paused |= processes.keys()
            send(processes, signal.SIGSTOP)
        elif self._paused:
            send(self._paused & processes.keys(), signal.SIGCONT)
            self._paused = set()

    def _check_memory(self, processes: dict[int, Process], snapshots: set[int]) -> Breach | None:
        limit = self._settings.memory_limit
        resident = sum(p.resident for p in processes.values())
        began = time.monotonic()
        if limit is None or resident <= limit:
            return None
        if snapshots and resident <= self._safe_resident and began < self._memory_due:
            return None  # they repeat the interpreter's pages, which are slow to apportion
        shares = {pid: _share(pid, p.resident) for pid, p in processes.items()}
        # The supervisor's share stands for what each interpreter inherited from preloading.
        excess = sum(shares.values()) - _share(os.getpid(), 0) * (1 + len(snapshots)) - limit
        self._safe_resident = resident - excess
        self._memory_due = began + (time.monotonic() - began) * 5
        culprits = set()
        for pid in sorted(shares, key=lambda pid: (pid in snapshots, -shares[pid])):
            if excess > 0:
                culprits.add(pid)
                excess -= shares[pid]
        note = f"the memory limit of {limit >> 20} MB (sandbox.memory_limit_mb)"
        return Breach("out_of_memory", note, culprits) if culprits else None

    def _check_count(self, processes: dict[int, Process]) -> Breach | None:
        limit = self._settings.process_limit
        threads = [process.threads for process in processes.values()]
        if limit is None or (sum(threads) <= limit and threads.count(0) <= limit + _ZOMBIES):
            return None
        note = f"the limit of {limit} processes and threads (sandbox.process_limit)"
        return Breach("killed", note, None)

    def _check_disk(self) -> Breach | None:
        limit = self._settings.disk_limit
        began = time.monotonic()
        if limit is None or not self._folders or began < self._disk_due:
            return None
        before, self._disk_used = self._disk_used, _disk_usage(self._folders, self._tree.scan())
        self._disk_due = began + (time.monotonic() - began) * 10  # a tenth of a core at most
        if self._disk_used <= max(limit, before):  # code may still run to delete files
            return None
        return Breach("killed", f"the disk limit of {limit >> 20} MB (sandbox.disk_limit_mb)", None)


def _share(pid: int, otherwise: int) -> int:
    """Return a process's proportional share of the memory that no file on disk backs."""
    lines = read_file(f"/proc/{pid}/smaps_rollup").splitlines()[1:]
    sizes = {line.split()[0]: int(line.split()[1]) << 10 for line in lines}
    if b"Pss:" not in sizes:
        return otherwise if read_file(f"/proc/{pid}/stat") else 0
    return sizes[b"Pss:"] - sizes.get(b"Pss_File:", 0) + sizes.get(b"SwapPss:", 0)


def _count_oom_kills() -> int:
    lines = b"".join(map(read_file, _OOM_COUNTERS)).splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith(b"oom_kill "))


def _disk_usage(folders: list[str], processes: dict[int, Process]) -> int:
    """Add up the files in the folders, and the deleted ones that processes hold open."""
    sizes = {}
    pending = list(folders)
    while pending:
        folder = pending.pop()
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    with contextlib.suppress(FileNotFoundError):
                        info = entry.stat(follow_symlinks=False)
                        sizes[info.st_dev, info.st_ino] = max(info.st_blocks * 512, _SMALLEST_FILE)
                        if stat.S_ISDIR(info.st_mode):
                            pending.append(entry.path)
        except OSError:
            continue
    for pid in processes:
        with contextlib.suppress(OSError):
            for name in os.listdir(f"/proc/{pid}/fd"):
                info = os.stat(f"/proc/{pid}/fd/{name}")
                if stat.S_ISREG(info.st_mode) and not info.st_nlink:
                    sizes[info.st_dev, info.st_ino] = info.st_blocks * 512
    return sum(sizes.values())
