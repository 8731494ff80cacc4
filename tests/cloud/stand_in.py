"""What the three stand-ins share: machines that run a real process, a clock, and faults to inject.

A stand-in shows that a backend speaks its vendor's protocol. It shows nothing about isolation.
"""

import asyncio
import contextlib
import functools
import itertools
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from datetime import UTC, datetime

from sandsmith.core.loop_thread import LoopThread

KEY = "tk_stand-in-key-4711"
UNKNOWN_IMAGE = "no-such-image"


class Refusal(Exception):
    def __init__(self, status, message="injected"):
        super().__init__(message)
        self.status = status


class Cut(Exception):
    """The stream ends without its last message."""


@functools.cache
def confinement():
    """Return the strongest prefix that works here for keeping a machine off the host."""
    wrap = ["bwrap", "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
    wrap += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
    system = ("/usr", "/bin", "/lib", "/lib64", "/etc/alternatives", sys.base_prefix, sys.prefix)
    for path in system:
        wrap += ["--ro-bind-try", path, path]
    unshare = ["unshare", "--map-current-user", "--net", "--pid", "--kill-child", "--mount-proc"]
    for prefix in (wrap, unshare):
        trial = [*prefix, sys.executable, "-S", "-c", ""]
        if shutil.which(prefix[0]) and not subprocess.run(trial, capture_output=True).returncode:
            return [shutil.which(prefix[0]), *prefix[1:]]
    return []


@dataclass
class Box:
    id: str
    labels: dict
    deadline: float
    state: str = "running"
    request: object = None
    image: str | None = None
    process: object = None
    pump: object = None
    folder: str = ""
    log: deque = field(default_factory=deque)
    first: int = 0  # the number of the oldest frame in the log
    ended: bool = False
    cuts: int = 0
    news: asyncio.Event = field(default_factory=asyncio.Event)

    def announce(self):
        self.news.set()
        self.news = asyncio.Event()


class StandIn:
    """A vendor's account.

    Attributes:
        variables: What points the vendor's SDK here.
        created: Every sandbox that was asked for, with its request.
        calls: How often each operation was called.
        cut_every: Cut each output stream after this many bytes.
        retention: How many bytes of output are kept for a reader that is behind.
        muted: Streams that are open now stay open, and pass nothing on.
        boots: Whether a new sandbox ever becomes ready.
        create_delay: Seconds between making a sandbox and answering.
        idle_seconds: Cut an output stream after this much silence.
        keeps_alive: Whether an HTTP connection can be used again.
        images: The recipe of each image that was built. Those run the tests' own Python.
        stock_image: The virtual environment that every other image runs, if not the tests' own.
        build_error: Why builds fail, if they do.
    """

    page_size = 2

    def __init__(self):
        self.loop = LoopThread()
        self.boxes = {}
        self._numbers = itertools.count(1)
        self.reset()
        self.url = f"http://127.0.0.1:{self.serve()}"
        self._clock = self.loop.call(self._start_clock())

    def reset(self):
        for box in list(self.boxes.values()):
            self.loop.call(self.remove(box))
        self.created, self.calls, self._faults = [], Counter(), defaultdict(deque)
        self._replays = {}
        self.images, self.stock_image, self.build_error = {}, None, None
        self.cut_every, self.retention, self.muted, self.boots = None, 16 << 20, set(), True
        self.create_delay, self.keeps_alive, self.idle_seconds = 0, True, None

    def close(self):
        self.reset()
        self.stop()
        self.loop.stop()

    def fail(self, operation, *statuses):
        """Refuse the next calls of an operation. With `OPERATION done`, only after doing it."""
        self._faults[operation].extend(statuses)

    def plant(self, labels, seconds_left, state="running"):
        """Add a sandbox that the service will not expire by itself."""
        box = Box(f"sbx_{next(self._numbers)}", labels, time.time() + seconds_left, state)
        self.boxes[box.id] = box
        return box.id

    def expire(self):
        """End the newest sandbox's lifetime now."""
        self.loop.call(self.remove(self.created[-1]))

    def cut(self):
        """Cut the newest sandbox's open streams."""

        async def cut(box):
            box.cuts += 1
            box.announce()

        self.loop.call(cut(self.created[-1]))

    def admit(self, operation, key=KEY):
        self.calls[operation] += 1
        if key != KEY:
            raise Refusal(401, f"invalid key {key}")
        if self._faults[operation]:
            raise Refusal(self._faults[operation].popleft())

    def box(self, name):
        if name not in self.boxes:
            raise Refusal(404, f"sandbox {name} was not found")
        return self.boxes[name]

    def page(self, boxes, token):
        start = int(token or 0)
        end = start + self.page_size
        return boxes[start:end], str(end) if end < len(boxes) else None

    def labelled(self, labels):
        return [box for box in list(self.boxes.values()) if labels.items() <= box.labels.items()]

    async def create(self, request, image, labels, seconds, replay=None):
        if image == UNKNOWN_IMAGE:
            raise Refusal(404, f"template {image} not found")
        if not (box := self._replays.get(replay)):
            box = self.boxes[self.plant(labels, seconds, "running" if self.boots else "booting")]
            box.request, box.image = request, image
            self.created.append(box)
            if replay:
                self._replays[replay] = box
        await asyncio.sleep(self.create_delay)
        self.admit("create done")
        return box

    async def remove(self, box):
        self.boxes.pop(box.id, None)
        box.state = "gone"
        box.announce()
        if box.process:
            with contextlib.suppress(ProcessLookupError):
                if box.process.returncode is None:
                    os.killpg(box.process.pid, signal.SIGKILL)
            box.process.stdin.close()
            await box.pump
            shutil.rmtree(box.folder, ignore_errors=True)

    async def launch(self, box, argv):
        prefix = confinement()
        box.folder = tempfile.mkdtemp(prefix="sandsmith-machine-")
        home, tmp = "/home/user", "/tmp"
        if "--die-with-parent" not in prefix:
            home, tmp = box.folder, tempfile.mkdtemp(dir=box.folder)
        path = f"{os.path.dirname(sys.executable)}:/usr/bin:/bin"
        if self.stock_image and box.image not in self.images:
            path = f"{self.stock_image}/bin:{path}"
            if "--die-with-parent" in prefix:
                prefix = [*prefix, "--ro-bind", self.stock_image, self.stock_image]
        pipe = asyncio.subprocess.PIPE
        box.process = await asyncio.create_subprocess_exec(
            *prefix,
            "/usr/bin/env",
            *argv,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            cwd="/",
            env={"PATH": path, "HOME": home, "TMPDIR": tmp},
            start_new_session=True,
            limit=1 << 20,
        )
        box.pump = asyncio.create_task(self._pump(box))

    async def write(self, box, data):
        if box.ended:
            raise Refusal(404, "process not found")
        with contextlib.suppress(ConnectionError):
            box.process.stdin.write(data)
            await box.process.stdin.drain()
        self.admit("write done")

    async def output(self, box, number):
        """Yield `(number, stream, data)` from a frame on, until the process has ended."""
        cuts, allowance = box.cuts, self.cut_every or sys.maxsize
        self.muted.discard(box.id)
        while box.state != "gone" and box.cuts == cuts:
            number = max(number, box.first)
            if box.id not in self.muted and number < box.first + len(box.log):
                stream, data = box.log[number - box.first]
                number += 1
                yield number, stream, data[:allowance]
                if (allowance := allowance - len(data)) <= 0:
                    break
            elif box.ended:
                return
            else:
                try:
                    await asyncio.wait_for(box.news.wait(), self.idle_seconds)
                except TimeoutError:
                    break
        raise Cut

    async def _pump(self, box):
        kept = 0

        async def read(name):
            nonlocal kept
            while data := await getattr(box.process, name).read(1 << 18):
                box.log.append((name, data))
                kept += len(data)
                while kept > self.retention and len(box.log) > 1:
                    kept -= len(box.log.popleft()[1])
                    box.first += 1
                box.announce()

        await asyncio.gather(read("stdout"), read("stderr"), box.process.wait())
        box.ended = True
        box.announce()

    async def _start_clock(self):
        async def expire():
            while True:
                await asyncio.sleep(0.1)
                for box in list(self.boxes.values()):
                    if box.request is not None and box.deadline < time.time():
                        await self.remove(box)

        return asyncio.create_task(expire())


def timestamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")
