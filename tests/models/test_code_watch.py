import asyncio
from pathlib import Path

import pytest

from sandsmith.core import ModelSpec, ReplyError
from sandsmith.core.events import listening
from sandsmith.core.llm.client import ModelClient, NamedModel
from sandsmith.models.scripted import Scripted, ScriptedOptions

CODE = "def run(df):\n    return 1\n"
BLOCK = f"```python\n{CODE}```\n"
PROSE = "".join(f"Sentence number {n} explains nothing at all.\n" for n in range(200))


def written(reply, calls):
    provider = Scripted(ScriptedOptions(replies=[reply]), ModelSpec(name="", workdir=Path()))
    with listening(calls.append):
        return asyncio.run(
            ModelClient([NamedModel("m", provider)]).write_code("go", max_tokens=4000)
        )


@pytest.mark.parametrize("reply", [BLOCK + PROSE, BLOCK * 100])
def test_a_reply_is_ended_after_its_code_and_still_counted(reply):
    calls = []
    assert written(reply, calls).strip() == CODE.strip()
    assert 0 < calls[0].output_tokens < 150


def test_thinking_about_code_is_not_the_reply():
    assert "return 2" in written(f"<think>\n{BLOCK}{PROSE}</think>\n{BLOCK.replace('1', '2')}", [])


def test_code_that_loops_is_never_taken_as_whole():
    calls = []
    with pytest.raises(ReplyError):
        written("```python\n" + "total = total + values.sum() + values.mean()\n" * 500, calls)
    assert calls[0].output_tokens < 150
