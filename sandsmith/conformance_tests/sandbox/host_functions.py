"""Functions of the host's that the code calls by name, for a sandbox that has them."""

import asyncio
import threading
from pathlib import Path

from sandsmith.conformance_tests.checks import Checklist, expect, same, within
from sandsmith.conformance_tests.sandbox.backend_under_test import MB, SandboxRig, evaluate
from sandsmith.core.sandbox import Feature

check = Checklist[SandboxRig]()


@check("Only JSON or only ordinary functions are handled, or a new interpreter is not told.")
async def host_functions_are_called_by_name(rig: SandboxRig) -> None:
    """Ordinary and async functions take and return JSON data and bytes, also after a crash."""

    def describe(name: str, *, times: int = 1) -> dict[str, list[str]]:
        return {"names": [name] * times}

    async def reverse(data: bytes) -> bytes:
        await asyncio.sleep(0)
        return data[::-1]

    box = await rig.open_with(Feature.HOST_FUNCTIONS)
    await box.expose({"describe": describe, "reverse": reverse})
    for _ in range(2):
        found = await evaluate(box, r"describe('東京', times=2), reverse(b'\xff\x00a')")
        same("what the functions returned", found, ({"names": ["東京"] * 2}, b"a\x00\xff"))
        await box.run("import os; os._exit(1)")


@check("Arguments are passed on as they come, or travel as pickles.", guard=True)
async def arguments_of_host_functions_are_validated(rig: SandboxRig) -> None:
    """Arguments that break the type hints, are not data, or are huge never reach the function."""
    received: list[str] = []

    def count(numbers: list[int]) -> None:
        received.append(repr(numbers)[:80])

    def take(anything: object) -> None:
        received.append(repr(anything)[:80])

    box = await rig.open_with(Feature.HOST_FUNCTIONS)
    await box.expose({"count": count, "take": take})
    for call in ("count(['x'])", "count(None)", "take(object())", f"take('x' * {33 * MB})"):
        result = await box.run(call)
        expect(not received, f"{call} to be refused", f"the function got {received}")
        same(f"the status of {call}", result.status, "error")
    await evaluate(box, "count([1])")
    same("the arguments of a valid call", received, ["[1]"])


@check("The host's traceback is formatted into the message, or the error is returned.", guard=True)
async def host_exceptions_arrive_without_a_traceback(rig: SandboxRig) -> None:
    """The code can catch a function's exception, and learns only its type and message."""

    def fail() -> None:
        raise LookupError("no such order")

    box = await rig.open_with(Feature.HOST_FUNCTIONS)
    await box.expose({"fail": fail})
    result = await box.run("fail()")
    leaked = Path(__file__).name in repr(result)
    expect(not leaked, "nothing of the host's source", "the host's traceback came along")
    code = """
        caught = None
        try:
            fail()
        except LookupError as error:
            caught = str(error)
        caught
    """
    same("the message that was caught", await evaluate(box, code), "no such order")


@check("Functions are called on the event loop or under one lock, or a run waits for them to end.")
async def a_slow_host_function_holds_nothing_up(rig: SandboxRig) -> None:
    """While a function blocks, other sandboxes work, and its run can time out or be cancelled."""
    entered, released = threading.Semaphore(0), threading.Event()
    rig.cleanup.callback(released.set)

    def block() -> str:
        entered.release()
        released.wait(rig.patience * 3)
        return "late"

    async def blocking() -> bool:
        return entered.acquire(blocking=False)

    box, other = await rig.open_with(Feature.HOST_FUNCTIONS), await rig.open()
    for each in (box, other):
        await each.expose({"block": block, "quick": lambda: "quick"})
    call = rig.start(box.run("block()"))
    expect(await rig.eventually(blocking), "the function to be called", "it never was")
    found = await within(rig.patience, evaluate(other, "quick()"), "another sandbox's call to end")
    same("its answer, and whether the slow call had ended", (found, call.done()), ("quick", False))
    call.cancel()
    result = await within(rig.patience, box.run("block()", timeout=0.2), "the run to time out")
    same("the status", result.status, "timeout")
    released.set()
    same("the next call's answer", await evaluate(box, "quick()"), "quick")
