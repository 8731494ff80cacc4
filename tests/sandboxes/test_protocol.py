"""The wire format, and a host that faces a guest which lies."""

import asyncio
import contextlib
import json
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandsmith.backends.docker.attachment import Demultiplexer
from sandsmith.core import GuestConnection, InputError, SandboxSpec, ServiceError
from sandsmith.core.guest import session
from sandsmith.core.guest.program import frames
from sandsmith.core.guest.replies import Reply
from sandsmith.core.guest.sandbox import GuestSandbox

FRAMES = st.tuples(
    st.integers(frames.START, frames.LAST), st.integers(0, 2**32 - 1), st.binary(max_size=60)
)
CUTS = st.lists(st.integers(0, 400))
KEYS = st.sampled_from(
    ["status", "value", "error", "type", "displays", "exit_code", "state_lost", "errno", "reason"]
)
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


def pieces(data, cuts):
    edges = sorted({0, len(data), *(min(cut, len(data)) for cut in cuts)})
    return [data[start:end] for start, end in zip(edges, edges[1:], strict=False)]  # noqa: RUF007


@given(st.lists(FRAMES, max_size=6), CUTS)
def test_frames_survive_any_cutting(sent, cuts):
    decoder = frames.Decoder()
    stream = b"".join(frames.encode(*frame) for frame in sent)
    assert [frame for piece in pieces(stream, cuts) for frame in decoder.feed(piece)] == sent


@given(st.lists(FRAMES, min_size=1, max_size=4), st.integers(0, 300), st.binary(max_size=20))
def test_a_damaged_stream_is_refused_or_read_as_it_stands(sent, at, noise):
    stream = b"".join(frames.encode(*frame) for frame in sent)
    stream = stream[:at] + noise + stream[at:]
    with contextlib.suppress(frames.FrameError):
        found = frames.Decoder().feed(stream)
        assert stream.startswith(b"".join(frames.encode(*frame) for frame in found))


def test_an_oversized_frame_is_refused_from_its_header():
    header = frames.encode(frames.DATA, 1)[:-4] + struct.pack("!I", frames.MAX_PAYLOAD + 1)
    with pytest.raises(frames.FrameError):
        frames.Decoder().feed(header)


@given(st.lists(st.tuples(st.sampled_from([1, 2]), st.binary(max_size=50)), max_size=6), CUTS)
def test_dockers_streams_are_told_apart(sent, cuts):
    stream = b"".join(struct.pack("!B3xI", number, len(data)) + data for number, data in sent)
    streams = Demultiplexer()
    stdout = b"".join(streams.feed(piece) for piece in pieces(stream, cuts))
    assert stdout == b"".join(data for number, data in sent if number == 1)
    assert streams.stderr == b"".join(data for number, data in sent if number == 2)


@given(ANY_JSON, st.dictionaries(KEYS, ANY_JSON, max_size=4))
def test_any_answer_gives_a_well_typed_result(report, outcome):
    async def gather():
        reply = Reply(10)
        reply.take(frames.REPORT, json.dumps(report).encode())
        reply.take(frames.DONE, json.dumps(outcome).encode())
        return reply.result(0)

    result = asyncio.run(gather())
    assert result.status in ("ok", "error", "timeout", "out_of_memory", "killed")
    assert isinstance(result.value, str | None)
    assert isinstance(result.exit_code, int | None)
    assert result.error is None or isinstance(result.error.type, str)
    assert all(isinstance(display, dict) for display in result.displays)


class Liar(GuestConnection):
    """Answers each request with prepared frames."""

    def __init__(self, answer):
        self.answer = answer
        self.queue = asyncio.Queue()
        self.destroyed = 0

    async def send(self, data):
        for kind, call, _ in frames.Decoder().feed(data):
            if kind in (frames.RUN, frames.READ) and (answer := self.answer(call)):
                self.queue.put_nowait(answer)

    async def receive(self):
        return await self.queue.get()

    async def destroy(self):
        self.destroyed += 1


def against(answer, request):
    async def converse():
        liar = Liar(answer)
        spec = SandboxSpec(output_limit_kb=1, read_limit_mb=1)
        try:
            async with GuestSandbox(session.Session(liar, lambda _: None), spec) as box:
                return await request(box)
        finally:
            assert liar.destroyed == 1

    return asyncio.run(converse())


def test_the_host_caps_output_itself():
    def flood(call):
        return frames.encode(frames.STDOUT, call, b"x" * 5000) + frames.encode(frames.DONE, call)

    result = against(flood, lambda box: box.run(""))
    assert (len(result.stdout), result.truncated) == (1024, True)


@pytest.mark.parametrize(
    "answer",
    [
        lambda call: b"Traceback (most recent call last):",
        lambda call: frames.encode(frames.DONE, call + 7),
        lambda call: frames.encode(frames.DONE, call, b"[" * 100_000),
        lambda call: frames.encode(frames.DATA, call, bytes(1 << 20)) * 2,
    ],
    ids=["text", "another call", "deep JSON", "past the read limit"],
)
def test_a_guest_that_breaks_the_protocol_is_destroyed(answer):
    with pytest.raises(ServiceError, match="sandbox is lost: it sent"):
        against(answer, lambda box: box.read("a"))


def test_a_silent_guest_does_not_hang_the_host(monkeypatch):
    monkeypatch.setattr(session, "_STOP_SECONDS", 0.05)
    with pytest.raises(ServiceError, match="did not stop"):
        against(lambda call: b"", lambda box: box.run("", timeout=0.01))


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        (lambda box: box.run(b"1"), "must be a str"),
        (lambda box: box.run("1", timeout=0), "positive number"),
        (lambda box: box.run("1", timeout=float("nan")), "positive number"),
        (lambda box: box.run("#" * (33 << 20)), "over 32 MB"),
        (lambda box: box.exec("ls -l"), "must be a list"),
        (lambda box: box.exec(["ls", "a\0"]), "NUL"),
        (lambda box: box.exec(["ls"], env={"A=B": "c"}), "cannot be the name"),
        (lambda box: box.exec(["cat"], stdin=3), "stdin must be"),
        (lambda box: box.write("a", "text"), "Encode it"),
        (lambda box: box.read(""), "not a usable path"),
    ],
)
def test_bad_arguments_are_explained(request_, message):
    with pytest.raises(InputError, match=message):
        against(lambda call: frames.encode(frames.DONE, call), request_)
