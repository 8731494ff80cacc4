"""Tells a small model from a capable one, by a short test of reading whose answers are known.

A capable model writes a full spec and may choose recipes and stored tools. A small one does those
things fluently but wrongly, so it gets short prompts, and more of its programs must agree.
"""

from datetime import UTC, datetime

from sandsmith.core.concurrency import claim, release
from sandsmith.core.errors import ReplyError
from sandsmith.core.llm.client import ModelClient
from sandsmith.workflows.ask.job import fingerprint
from sandsmith.workflows.context import Parts
from sandsmith.workflows.schemas import object_of

# The questions and their answers belong together, so this is no template that could be replaced.
TEST = """\
order,buyer,total
1,Ana,30
2,Bo,45
3,Ana,25
4,Cy,10
5,Bo,20
6,Ana,5

Answer each question about this table with a whole number, as JSON.
a: How many different buyers are there?
b: How many buyers spent over 50 in all?
c: What is the total of the order after Cy's?
d: How much more did Bo spend than Cy?
e: What is the second highest total?
f: How many orders did the buyer of order 3 place?"""
ANSWERS = {"a": 3, "b": 2, "c": 20, "d": 55, "e": 30, "f": 3}
_PASS_MARK = 5
_SCHEMA = object_of(**{key: {"type": "integer"} for key in ANSWERS})


async def is_small(parts: Parts) -> bool:
    """Say whether the reasoning model or the coding model is small."""
    if (size := parts.config.ask.model_size) != "auto":
        return size == "small"
    for model in (await parts.model("reasoning"), await parts.model("coding")):
        if not await _passes(parts, model):
            return True
    return False


async def _passes(parts: Parts, model: ModelClient) -> bool:
    """The verdict is kept for the day, since the same name may later lead to another model."""
    names = [named.name for named in model.models]
    key, today = fingerprint("reading test", TEST, names), f"{datetime.now(UTC):%F}"
    await claim(key)
    try:
        verdict = parts.registry.choice(key)
        if not verdict or verdict["day"] != today:
            verdict = {"day": today, "passed": await _score(model) >= _PASS_MARK}
            parts.registry.remember(key, verdict)
    finally:
        release(key)
    return bool(verdict["passed"])


async def _score(model: ModelClient) -> int:
    try:
        given = await model.extract_json(TEST, _SCHEMA)
    except ReplyError:
        return 0
    return sum(given[key] == answer for key, answer in ANSWERS.items())
