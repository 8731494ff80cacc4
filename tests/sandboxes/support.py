"""What the sandbox tests share."""

import contextlib
import subprocess
import sys
import time
from pathlib import Path


def options(isolation, **more):
    return {"isolation": isolation, "pool_size": 0, **more}


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)


def _stat(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return None


def alive(pid):
    return (_stat(pid) or "Z")[0] not in "ZX"


def descendants(root):
    """Return the living processes below `root`, parents first."""
    stats = {int(entry.name): _stat(entry.name) for entry in Path("/proc").glob("[0-9]*")}
    found = [root]
    for parent in found:
        found += [pid for pid, stat in stats.items() if stat and int(stat[1]) == parent]
    return [pid for pid in found[1:] if alive(pid)]


@contextlib.contextmanager
def host_program(config, code):
    """Run a program that opens a sandbox, runs `code` in it, and waits to be killed."""
    script = (
        "import sandsmith, sys\n"
        f"box = sandsmith.Sandsmith({config!r}).open_sandbox()\n"
        f"print(box.run({code!r}).status, flush=True)\n"
        "sys.stdin.read()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as host:
        assert host.stdout.readline() == b"ok\n"
        yield host
