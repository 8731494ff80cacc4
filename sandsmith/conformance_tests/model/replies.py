"""What a working provider gives back."""

import asyncio
import json
import time
from typing import Any

from sandsmith.conformance_tests.checks import Checklist, NotVerified, expect, same, show
from sandsmith.conformance_tests.model.provider_under_test import LONG, ModelRig
from sandsmith.core.model import Message, ModelReply
from sandsmith.core.results import Health

check = Checklist[ModelRig]()

GREETING = "naïve café 東京 🙂"
_SCHEMA = {
    "type": "object",
    "properties": {"greeting": {"type": "string", "enum": [GREETING]}},
    "required": ["greeting"],
    "additionalProperties": False,
}
_PADDING = " ".join(["The lighthouse stands on a grey rock in the northern sea."] * 4)


@check("A field is copied from the service's answer without being converted.")
async def replies_are_well_formed(rig: ModelRig) -> None:
    """A reply has text, a known stop reason and whole token counts."""
    reply = await rig.ask(max_tokens=8)
    expect(isinstance(reply.text, str) and reply.text.strip(), "some text", reply)
    expect(reply.stop_reason in ("stop", "length"), "a stop_reason of stop or length", reply)
    counts = (reply.usage.input_tokens, reply.usage.output_tokens)
    expect(all(type(n) is int and n >= 0 for n in counts), "counts that are whole numbers", reply)
    expect(isinstance(reply.model, str), "the model's name as a string", reply)


@check("check() asks a route that the service lacks, or compares names too strictly.")
async def a_working_model_is_healthy(rig: ModelRig) -> None:
    """check() says that a model which answers is ready."""
    await rig.ask()
    health = await rig.provider.check()
    expect(isinstance(health, Health) and health.ok and health.detail, "ok, with detail", health)


@check("Only the last message is sent, or system messages are left out.")
async def every_role_reaches_the_model(rig: ModelRig) -> None:
    """System, user and assistant turns are all read."""
    turns = [
        Message("system", "Be kind."),
        Message("user", "Hello."),
        Message("assistant", "Hello to you."),
        Message("user", LONG),
    ]
    plain = (await rig.ask(turns)).usage.input_tokens
    if not await _counts_follow_the_prompt(rig):
        raise NotVerified(
            "the conversation was accepted, but the provider's token counts are missing or do not "
            "change with the prompt, so they cannot show what was read"
        )
    for index, turn in enumerate(turns[:-1]):
        longer = [*turns[:index], Message(turn.role, _PADDING), *turns[index + 1 :]]
        read = (await rig.ask(longer)).usage.input_tokens
        expected = f"more than {plain} input tokens after lengthening the {turn.role} turn"
        expect(read > plain, expected, f"{read} were read")


@check("The schema is dropped. Send it to the service, or use request.showing_schema().")
async def schemas_shape_the_reply(rig: ModelRig) -> None:
    """A reply follows the request's JSON Schema, or the model is at least shown it."""
    prompt = "Greet me."
    reply = await rig.ask(prompt, schema=_SCHEMA, max_tokens=96)
    found = _json(reply)
    if isinstance(found, dict) and list(found) == ["greeting"]:
        return
    plain = (await rig.ask(prompt)).usage.input_tokens
    if reply.usage.input_tokens > plain or not await _counts_follow_the_prompt(rig):
        raise NotVerified("the service enforces no schema, and the model did not follow it")
    expect(False, f"JSON that follows {_SCHEMA}", f"the reply was {show(reply.text)}")


@check("Bytes are decoded as Latin-1, or chunk by chunk so that a character is split.")
async def unicode_survives(rig: ModelRig) -> None:
    """Accents, CJK and emoji go in and come back whole, streamed or not."""
    pieces: list[str] = []
    prompt = f"Greet me with exactly these words: {GREETING}"
    for on_token in (None, pieces.append):
        reply = await rig.ask(prompt, schema=_SCHEMA, max_tokens=96, on_token=on_token)
        found = _json(reply)
        text = found.get("greeting") if isinstance(found, dict) else None
        if not (isinstance(text, str) and text.startswith("na") and " caf" in text):
            raise NotVerified("the prompt was accepted, but the model did not repeat its words")
        same("the only string that the schema allows", text, GREETING)
    expect("\ufffd" not in "".join(pieces), "no broken character in the stream", pieces)


@check("on_token is ignored, called once at the end, or given the text so far each time.")
async def tokens_stream(rig: ModelRig) -> None:
    """on_token gets the reply in pieces, which add up to its text."""
    pieces: list[str] = []
    reply = await rig.ask(max_tokens=24, on_token=pieces.append)
    same("the pieces, joined,", "".join(pieces), reply.text)
    if len(reply.text.split()) < 4:
        raise NotVerified("the model's reply was too short to come in pieces")
    expect(len(pieces) > 1, "several pieces", pieces)


@check("Counts are constant, swapped or added up, or a stream's last event is not read.")
async def usage_counts_this_request(rig: ModelRig) -> None:
    """Token counts follow the prompt and the reply, streamed or not."""
    longer = (await rig.ask(f"{_PADDING} {LONG}")).usage
    plain = (await rig.ask()).usage
    streamed = (await rig.ask(on_token=lambda _: None)).usage
    if not any(u.input_tokens or u.output_tokens for u in (longer, plain, streamed)):
        raise NotVerified("the provider reports no token counts")
    for usage in (plain, streamed):
        expected = f"between 1 and {longer.input_tokens - 1} input tokens for a shorter prompt"
        expect(0 < usage.input_tokens < longer.input_tokens, expected, usage)
        # Some services count the end-of-text token too.
        expect(0 < usage.output_tokens <= 5, "1 to 5 output tokens with max_tokens=4", usage)


@check("max_tokens is not sent, or the service's finish reason is not read.")
async def cut_off_replies_are_flagged(rig: ModelRig) -> None:
    """A reply stops at max_tokens and then says `length`, streamed or not."""
    if len((await rig.ask(max_tokens=24)).text.split()) < 4:
        raise NotVerified("the model's reply was too short to cut")
    for on_token in (None, lambda _: None):
        reply = await rig.ask(max_tokens=2, on_token=on_token)
        expect(len(reply.text.split()) < 4, "about two tokens with max_tokens=2", reply)
        same("stop_reason with max_tokens=2", reply.stop_reason, "length")


@check("stop_reason is `length` whenever max_tokens is set.")
async def whole_replies_are_not_flagged(rig: ModelRig) -> None:
    """A reply that ended by itself says `stop`."""
    room = 96
    reply = await rig.ask("Say hello.", schema=_SCHEMA, max_tokens=room)
    if reply.stop_reason == "length" and not 0 < reply.usage.output_tokens < room // 2:
        raise NotVerified(f"the model did not finish in {room} tokens")
    same(f"stop_reason after few of {room} tokens", reply.stop_reason, "stop")


@check("The reply is gathered on the provider object instead of in the call.")
async def concurrent_requests_stay_apart(rig: ModelRig) -> None:
    """Requests made at once each get their own stream and their own limit."""
    streams: dict[int, list[str]] = {limit: [] for limit in (3, 6, 9)}
    calls = [rig.start(rig.ask(max_tokens=n, on_token=got.append)) for n, got in streams.items()]
    for (limit, pieces), reply in zip(streams.items(), await asyncio.gather(*calls), strict=True):
        same("a request's text", reply.text, "".join(pieces))
        expect(reply.usage.output_tokens <= limit + 1, f"at most {limit} tokens", reply)


@check("A blocking client is called directly. Use an async one, or asyncio.to_thread.")
async def the_event_loop_keeps_running(rig: ModelRig) -> None:
    """Other work goes on while the model generates."""
    await rig.ask()  # the first request may import a library
    turned = asyncio.Event()
    asyncio.get_running_loop().call_soon(turned.set)
    started = time.monotonic()
    await rig.ask(max_tokens=16)
    took = time.monotonic() - started
    expect(turned.is_set() or took < 0.5, "other tasks to run", f"none did for {took:.1f} s")


async def _counts_follow_the_prompt(rig: ModelRig) -> bool:
    """Some servers report no token counts, and some always report the same ones."""
    short, long = await rig.ask(LONG), await rig.ask(f"{_PADDING} {LONG}")
    return 0 < short.usage.input_tokens < long.usage.input_tokens


def _json(reply: ModelReply) -> Any:
    """Return the outermost object in a reply, which may have thinking or a fence around it."""
    text = reply.text.rpartition("</think>")[2]
    try:
        return json.loads(text[text.find("{") : text.rfind("}") + 1])
    except ValueError:
        return None
