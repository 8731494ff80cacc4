"""Standard output and standard error."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any

from sandsmith.conformance_tests.checks import Checklist, expect, same
from sandsmith.conformance_tests.sandbox.backend_under_test import (
    SandboxRig,
    python_in,
    source,
    succeeded,
)
from sandsmith.core.results import Result
from sandsmith.core.sandbox import Ability, Sandbox

check = Checklist[SandboxRig]()

Call = Callable[..., Coroutine[Any, Any, Result]]


class Listener:
    """An `on_output` callback that remembers what it was given."""

    def __init__(self) -> None:
        self.heard = {"stdout": "", "stderr": ""}
        self._changed = asyncio.Event()
        self._loop = asyncio.get_running_loop()

    def __call__(self, stream: str, text: str) -> None:
        self.heard[stream] += text
        self._loop.call_soon_threadsafe(self._changed.set)

    async def hears(self, word: str, call: "asyncio.Task[Result]") -> bool:
        """Wait for a word on stdout, and say whether it came before the call ended."""
        call.add_done_callback(lambda _: self._changed.set())
        while word not in self.heard["stdout"] and not call.done():
            await self._changed.wait()
            self._changed.clear()
        return not call.done()


async def each_way(rig: SandboxRig, box: Sandbox, code: str, /, **names: object) -> dict[str, Call]:
    """Return calls that run the same code through `run` and, if there is one, `exec`."""
    argv = await python_in(box, code, **names)
    calls: dict[str, Call] = {
        "run": lambda **options: box.run(source(code, **names), **options),
        "exec": lambda **options: box.exec(argv, **options),
    }
    return {way: calls[way] for way in rig.ways}


@check("Both streams go to one pipe or a terminal, or text is stripped or split into lines.")
async def streams_stay_apart(rig: SandboxRig) -> None:
    """Stdout and stderr come back apart and exact, in the result and to on_output."""
    box = await rig.open()
    wanted = {"stdout": "  out 東京\r\n\nno newline", "stderr": "err 🙂\n"}
    code = "import sys; sys.stdout.write(stdout); sys.stderr.write(stderr); pass"
    for way, call in (await each_way(rig, box, code, **wanted)).items():
        listener = Listener()
        result = succeeded(await call(on_output=listener))
        same(f"the output of {way}", {"stdout": result.stdout, "stderr": result.stderr}, wanted)
        if rig.has(Ability.STREAMING) or any(listener.heard.values()):
            same(f"what on_output got from {way}", listener.heard, wanted)
    after = await box.run("pass")
    same("the next call's output", after.stdout + after.stderr, "")


@check("Only sys.stdout is replaced. Capture file descriptors 1 and 2.")
async def output_of_c_code_and_children_is_caught(rig: SandboxRig) -> None:
    """What is written to the file descriptors, here or by a child, is output too."""
    box = await rig.open()
    code = """
        import os
        os.write(1, b"raw out\\n")
        os.write(2, b"raw err\\n")
        os.system("echo child out; echo child err >&2")
    """
    result = succeeded(await box.run(source(code)))
    same("stdout", result.stdout, "raw out\nchild out\n")
    same("stderr", result.stderr, "raw err\nchild err\n")


@check("Output is buffered until the call ends.", needs=Ability.STREAMING)
async def output_streams_as_it_is_written(rig: SandboxRig) -> None:
    """on_output hears a line while the code that printed it is still running."""
    code = "import time; print('early', flush=FLUSH); time.sleep(SECONDS); print('late')"
    for way in rig.ways:
        box, listener = await rig.open(), Listener()
        calls = await each_way(rig, box, code, SECONDS=rig.patience, FLUSH=way == "exec")
        call = rig.start(calls[way](on_output=listener))
        in_time = await listener.hears("early", call) and "late" not in listener.heard["stdout"]
        expect(in_time, f"the first line while {way} went on", "it came at the end, or never")


@check("Bytes are decoded strictly, or chunk by chunk so that a character is split.")
async def undecodable_bytes_are_harmless(rig: SandboxRig) -> None:
    """Bytes that are not UTF-8 become U+FFFD, and a character written in halves is whole."""
    box = await rig.open()
    code = r"""
        import os, time
        os.write(1, b"a\xffb\x00c\xe6\x9d")
        time.sleep(0.03)
        os.write(1, b"\xb1")
    """
    for way, call in (await each_way(rig, box, code)).items():
        same(f"the stdout of {way}", succeeded(await call()).stdout, "a\ufffdb\x00c東")


@check("The cap is not applied, or is applied without setting `truncated`.", guard=True)
async def output_is_cut_and_flagged(rig: SandboxRig) -> None:
    """Past the cap a stream is cut and flagged. The other stream and the program go on."""
    cap = 64 * 1024
    box = await rig.open(output_limit_kb=64)
    code = "import sys; print('start' + 'x' * SIZE); print('end', file=sys.stderr)"
    for way, call in (await each_way(rig, box, code, SIZE=cap - 100)).items():
        result = succeeded(await call())
        found = (len(result.stdout), result.truncated)
        same(f"the length and `truncated` just under the cap in {way}", found, (cap - 94, False))
    for way, call in (await each_way(rig, box, code, SIZE=cap * 40)).items():
        listener = Listener()
        result = succeeded(await call(on_output=listener))
        heard = listener.heard["stdout"]
        for text in (
            (result.stdout, heard) if heard or rig.has(Ability.STREAMING) else (result.stdout,)
        ):
            # A note about the cut may be added.
            expect(cap // 2 <= len(text) <= cap + 256, f"about {cap} characters", len(text))
        found_ends = (result.stdout[:5], result.stderr, result.truncated)
        same(f"the start, stderr and `truncated` of {way}", found_ends, ("start", "end\n", True))
    same("`truncated` on the next call", (await box.run("print(1)")).truncated, False)
