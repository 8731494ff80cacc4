"""The guest protocol both ways: the host's whole end, and the guest's link and transfers.

An input's first byte chooses the direction, the request and how the stream is cut up. Each later
line is a frame's kind, call and payload, or after `!` raw bytes. No code is ever run.
"""

import asyncio
import contextlib
import json
import os
import shutil
import tempfile

from benchmarks.soak.targets import LOOP, looped
from sandsmith.core.errors import SandboxFileError, ServiceError
from sandsmith.core.guest.connection import GuestConnection
from sandsmith.core.guest.program import frames
from sandsmith.core.guest.program.files import Files
from sandsmith.core.guest.program.reactor import Link, Reactor
from sandsmith.core.guest.program.transfers import Transfers
from sandsmith.core.guest.sandbox import GuestSandbox
from sandsmith.core.guest.session import Session
from sandsmith.core.sandbox import SandboxSpec

_KEYS = "status error type message traceback value displays exit_code errno reason truncated"
WORDS = [
    *(f'"{key}":'.encode() for key in [*_KEYS.split(), "state_lost", "out_of_memory"]),
    *(LOOP, b"\n!", b"\xf5\x01", b"[", b"[]", b"{}", b"null", b"true", b"NaN", b'"ok"', b"\\ud800"),
    *(b"\n%c1" % (96 + kind) for kind in range(1, frames.LAST + 1)),
]
_PATHS = ("a", "b.py", "a/b", "d/e/f", ".", "d/", "\ud800", "x" * 300)
_LOOP = asyncio.new_event_loop()


def seeds():
    report = b'{"value":"1","error":{"type":"E","message":"m"},"displays":[{"a":1}]}'
    return [
        b"\x00\nk1out\xc3\nl1err\nm1" + report + b'\nn1{"status":"ok","exit_code":0}',
        b'\x0a\nj1data\nn1{"errno":"ENOENT","reason":"gone"}',
        b"\x0e\nn1",
        b'\x00\ny1["echo",[1],{}]\ny2["echo",[],{"number":"x"}]\nn1',
        b"\x01\nd1a\nj1data\nf1\ne2a\ng2\n!\xf5\x01\x08\0\0\0\0\0\0\0\0",
    ]


def check(data):
    choice, lines = sum(data[:1]), looped(data[1:]).split(b"\n")
    outgoing, stream, requests = choice & 1, b"", set()
    for line in lines:
        if line.startswith(b"!"):
            stream += line[1:]
        elif len(line) > 1:
            kinds = 16 if outgoing else 48  # of the host's frames, only transfers are tried
            kind, call, payload = line[0] % kinds, line[1] % 4, line[2:]
            if outgoing and kind in (frames.WRITE, frames.READ):
                path = _PATHS[sum(payload[:1]) % len(_PATHS)]
                amounts = dict.fromkeys(("size", "limit"), sum(payload[1:3]))
                payload = json.dumps({"path": path, **amounts}).encode()
                requests.add(payload)
            stream += frames.encode(kind, call, payload)
    step = max((choice >> 3) ** 2, len(stream) // 50, 1)
    pieces = [stream[start : start + step] for start in range(0, len(stream), step)]
    if outgoing:
        _to_guest(pieces, requests)
    else:
        _LOOP.run_until_complete(_to_host(pieces, choice >> 1 & 3))


class _Recording(GuestConnection):
    """Waits for a request, answers with the pieces, and ends."""

    def __init__(self, pieces):
        self.pieces, self.asked, self.destroyed = iter(pieces), asyncio.Event(), 0

    async def send(self, data):
        self.asked.set()

    async def receive(self):
        await self.asked.wait()
        return next(self.pieces, b"")

    async def destroy(self):
        self.destroyed += 1


def _echo(number: int) -> int:
    return number


async def _to_host(pieces, request):
    connection = _Recording(pieces)
    box = GuestSandbox(Session(connection, lambda _: None), SandboxSpec(output_limit_kb=1))
    calls = (
        lambda: box.run("", on_output=lambda *_: None),
        lambda: box.read("a"),
        lambda: box.exec(["a"]),
        lambda: box.write("a", b""),
    )
    async with asyncio.timeout(60), box:
        if request == 0:
            await box.expose({"echo": _echo})
        try:
            result = await calls[request]()
        except SandboxFileError:
            assert request in (1, 3)
        except ServiceError as error:
            # The listener words any exception as a failed connection, and this one never fails.
            if str(error).startswith("The sandbox is lost: its connection failed"):
                raise
        else:
            if request in (0, 2):
                assert result.status in ("ok", "error", "timeout", "out_of_memory", "killed")
                assert max(len(result.stdout), len(result.stderr)) <= 1024
    assert connection.destroyed == 1


def _to_guest(pieces, requests):
    folder, reactor, ended = tempfile.mkdtemp(), Reactor(), []
    (incoming, feed), (answers, outgoing) = os.pipe(), os.pipe()
    os.set_blocking(answers, False)

    def on_frame(kind, call, payload):
        if kind in (frames.WRITE, frames.READ):
            # The host numbers its requests afresh, and only the harmless paths are tried.
            if call in used or payload not in requests:
                return
            used.add(call)
        transfers.handle(kind, call, payload)

    link = Link(reactor, (incoming, outgoing), on_frame, lambda: ended.append(True))
    transfers, used, decoder = (
        Transfers(Files(folder, folder), link, lambda size: None),
        set(),
        frames.Decoder(),
    )
    try:
        for piece in pieces:
            if not ended:
                os.write(feed, piece)
                reactor.turn(0)
        for call in used:
            transfers.handle(frames.STOP, call, b"")
        said = []
        with contextlib.suppress(BlockingIOError):
            while True:
                said += decoder.feed(os.read(answers, 1 << 16))
                reactor.turn(0)
        assert sorted(call for kind, call, _ in said if kind == frames.DONE) == sorted(used)
        left = [name for _, _, names in os.walk(folder) for name in names]
        assert not [name for name in left if name.startswith(".upload-")]
    finally:
        link.close()
        os.close(feed)
        os.close(answers)
        shutil.rmtree(folder)
