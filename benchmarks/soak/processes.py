"""What /proc says of this process and those that it started."""

from contextlib import suppress
from pathlib import Path


def family(root):
    """Return the status of `root` and of each process below it, zombies too, by id."""
    statuses = {}
    for file in Path("/proc").glob("[0-9]*/status"):
        with suppress(OSError):
            lines = file.read_text(errors="replace").splitlines()
            statuses[int(file.parent.name)] = dict(line.split(":", 1) for line in lines)
    found = [root]
    for parent in found:
        found += [pid for pid, status in statuses.items() if int(status["PPid"]) == parent]
    return {pid: statuses[pid] for pid in found if pid in statuses}


def children(parent, mark):
    """Return the ids of a process's children that have `mark` in their command lines."""
    found = []
    for pid, status in family(parent).items():
        with suppress(OSError):
            if int(status["PPid"]) == parent and mark in Path(f"/proc/{pid}/cmdline").read_text():
                found.append(pid)
    return found
