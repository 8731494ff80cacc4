"""The line format, and the host's end of it against a sandbox that does not keep the rules."""

import asyncio
import binascii
import contextlib
from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from sandsmith.core.relay.channel import Channel
from sandsmith.core.relay.program import DATA, EXIT, PIECE, REPEAT, WINDOW, Line, Lines

positions = st.integers(0, 2**40)
lines = st.builds(Line, st.sampled_from([DATA, REPEAT, EXIT]), positions, positions, st.binary())


def decode(stream, size):
    decoder = Lines()
    pieces = (stream[at : at + size] for at in range(0, len(stream), size))
    return [line for piece in pieces for line in decoder.feed(piece)]


@given(st.lists(st.tuples(st.binary(), lines)), st.integers(1, 99))
def test_lines_survive_any_chunking_and_noise(items, size):
    stream = b"".join(noise + line.encode() for noise, line in items)
    assert decode(stream, size) == [line for _, line in items]


@given(lines, lines, st.data())
def test_a_torn_line_is_dropped_and_the_next_is_kept(torn, whole, data):
    kept = data.draw(st.integers(0, len(torn.encode()) - 2))
    assert decode(torn.encode()[:kept] + whole.encode(), 7) == [whole]


@given(st.binary().filter(lambda body: b"\n" not in body))
def test_nonsense_with_a_good_checksum_is_no_error(body):
    assert len(Lines().feed(b"%s %d\n" % (body, binascii.crc32(body)))) <= 1


def test_an_endless_line_is_not_held():
    decoder = Lines()
    for _ in range(20):
        assert decoder.feed(b"x" * PIECE) == []
    assert len(decoder._partial) <= 2 * PIECE


def channel_that_heard(*heard):
    async def running():
        return True

    service = SimpleNamespace(translating=contextlib.nullcontext)
    channel = Channel(service, SimpleNamespace(is_running=running))
    for line in heard:
        channel._hear("stdout", line.encode())
    return channel


@given(st.binary(min_size=1), st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30))))
def test_repeats_and_gaps_never_change_the_stream(stream, spans):
    pieces = [Line(DATA, start, 0, stream[start : start + size]) for start, size in spans]
    channel = channel_that_heard(*pieces, Line(DATA, 0, 0, stream))
    assert asyncio.run(channel.receive()) == stream


def test_a_sandbox_that_ignores_the_window_is_given_up():
    flood = [Line(DATA, at, 0, b"x" * PIECE) for at in range(0, 3 * WINDOW, PIECE)]
    channel = channel_that_heard(*flood)
    assert len(asyncio.run(channel.receive())) == WINDOW
    assert asyncio.run(channel.receive()) == b""
    assert asyncio.run(channel.explain()) == "it sent more than it was allowed to"
