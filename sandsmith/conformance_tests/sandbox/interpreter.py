"""The persistent interpreter: values, errors, state and displays."""

import asyncio
import base64

from sandsmith.conformance_tests.checks import Checklist, expect, same, within
from sandsmith.conformance_tests.sandbox.backend_under_test import (
    SandboxRig,
    evaluate,
    has_modules,
    source,
    succeeded,
)
from sandsmith.core.results import Health, Result
from sandsmith.core.sandbox import Capability

check = Checklist[SandboxRig]()


@check("The code is run with exec() alone, or the value is passed through str().")
async def the_final_expression_is_the_value(rig: SandboxRig) -> None:
    """`value` is the repr of a final expression, and None after a statement."""
    box = await rig.open()
    cases = {
        "6 * 7": "42",
        "word = 'é'\nword * 2": "'éé'",
        "y = 1": None,
        "None": None,
        "": None,
        "'Distribution of io and os'  # no policy applies": "'Distribution of io and os'",
        "import datetime; datetime.date(2024, 2, 29)": "datetime.date(2024, 2, 29)",
    }
    for code, value in cases.items():
        result = await box.run(code)
        expect(isinstance(result, Result), "run() to return a Result", [result])
        same(f"the value of {code!r}", succeeded(result).value, value)
        quiet = (result.stdout, result.stderr, result.error, result.truncated, result.state_lost)
        expect(quiet == ("", "", None, False, False), "no output, error or flag", result)


@check("Each call starts a new interpreter, or globals and locals are different mappings.")
async def state_lasts_between_calls(rig: SandboxRig) -> None:
    """Variables, imports, functions and files are there for the next call."""
    box = await rig.open()
    first = """
        import math
        radius = 2
        def area():
            return math.floor(math.pi * radius**2)
        with open("kept.txt", "w") as file:
            file.write("kept")
    """
    await evaluate(box, first)
    found = await evaluate(box, "radius = 3; area(), open('kept.txt').read(), __name__")
    same("what the next call sees", found, (28, "kept", "__main__"))


@check("The exception escapes to the host, or restarts the interpreter.")
async def exceptions_are_results(rig: SandboxRig) -> None:
    """An exception gives `error` with its type, message and traceback, and keeps the state."""
    box = await rig.open()
    code = "kept = 1\nprint('before')\ndef faulty():\n    raise ValueError('naïve')\nfaulty()"
    result = await box.run(code)
    found = result.error and (result.status, result.error.type, result.error.message)
    same("the status and the error", found, ("error", "ValueError", "naïve"))
    expect(result.error and "faulty" in result.error.traceback, "the code's own frames", result)
    same("the output before the exception", result.stdout, "before\n")
    for code, kind in (("def broken(:", "SyntaxError"), ("raise SystemExit(3)", "SystemExit")):
        result = await box.run(code)
        ended = result.error and (result.status, result.error.type, result.state_lost)
        same(f"status, error type and state_lost for {code!r}", ended, ("error", kind, False))
    same("a variable set before the errors", await evaluate(box, "kept"), 1)


@check("The code is passed as an argument, which the kernel caps at 128 KB.")
async def long_code_runs(rig: SandboxRig) -> None:
    """A program of a megabyte arrives whole."""
    box = await rig.open()
    text = "'\"\\$`é\n" * 100_000
    same("the length of a long literal", await evaluate(box, "len(TEXT)", TEXT=text), len(text))


@check("Stdin is left open, or is the control channel.")
async def stdin_is_at_its_end(rig: SandboxRig) -> None:
    """Code that reads stdin gets end-of-file at once, as do its children."""
    box = await rig.open()
    code = "import os, sys; sys.stdin.read(), os.read(0, 1), os.system('cat')"
    result = await box.run(code, timeout=rig.patience)
    same("the result of reading stdin", succeeded(result).value, "('', b'', 0)")
    result = await box.run("input()", timeout=rig.patience)
    expect(result.error and result.error.type == "EOFError", "input() to raise EOFError", result)


@check("The host waits for the output pipes to close, and a background child holds them open.")
async def background_work_does_not_hold_a_call(rig: SandboxRig) -> None:
    """A call returns when its code ends, though a thread and a child process go on."""
    box = await rig.open()
    code = """
        import subprocess, threading, time
        child = subprocess.Popen(["sleep", str(SECONDS)])
        thread = threading.Thread(target=time.sleep, args=(SECONDS,), daemon=True)
        thread.start()
    """
    await evaluate(box, code, SECONDS=rig.patience)
    running = await evaluate(box, "child.poll() is None, thread.is_alive()")
    same("whether the child and the thread outlasted the call", running, (True, True))


@check("The end of a call is inferred from its output, or its last message can be missed.")
async def no_call_is_left_waiting(rig: SandboxRig) -> None:
    """Silent calls return, in quick succession and after the sandbox has been idle."""
    box = await rig.open()
    for number in range(21):
        await asyncio.sleep(0.3 if number == 20 else 0)
        call = evaluate(box, f"last = {number}")
        await within(rig.patience, call, f"call {number + 1}, which prints nothing, to return")
    same("the last call's variable", await evaluate(box, "last"), 20)


@check("duration_s is never set, or is in another unit.")
async def duration_is_measured(rig: SandboxRig) -> None:
    """`duration_s` is the wall-clock time of the call."""
    box = await rig.open()
    clock = asyncio.get_running_loop().time
    started = clock()
    result = await box.run("import time; time.sleep(0.05)")
    most = clock() - started + 0.01
    expect(0.04 <= result.duration_s <= most, f"between 0.05 and {most:.2f} s", result.duration_s)


@check("Calls share one channel with no lock, so they take each other's replies.")
async def concurrent_runs_take_turns(rig: SandboxRig) -> None:
    """Calls made at once on one sandbox run one by one, and each gets its own result."""
    box = await rig.open()
    await evaluate(box, "import time; count = 0")
    code = "seen = count; time.sleep(0.01); count = seen + 1; print({0}); {0}"
    calls = [rig.start(box.run(code.format(n), timeout=rig.patience)) for n in range(5)]
    found = [(result.value, result.stdout) for result in await asyncio.gather(*calls)]
    same("the calls' values and output", found, [(f"{n}", f"{n}\n") for n in range(5)])
    same("a counter that each call raised", await evaluate(box, "count"), 5)


@check("One lock covers the whole backend, or a blocking call holds up the event loop.")
async def sandboxes_work_side_by_side(rig: SandboxRig) -> None:
    """A busy sandbox holds up neither the event loop nor other sandboxes."""
    opening = [rig.start(rig.open()) for _ in range(3)]
    busy, *others = await asyncio.gather(*opening)
    slow = rig.start(busy.run(f"import time; time.sleep({rig.patience})"))
    await asyncio.sleep(0.05)
    calls = [rig.start(evaluate(box, f"{n} + 1")) for n, box in enumerate(others)]
    same("the other sandboxes' values", await asyncio.gather(*calls), [1, 2])
    expect(not slow.done(), "them to answer while the first was busy", "they waited for it")


@check(
    "Figures are not closed once collected, or are collected from a shared folder.",
    Capability.DISPLAYS,
)
async def figures_and_tables_are_displays(rig: SandboxRig) -> None:
    """A figure comes back as a PNG and a table as HTML, only from the call that made it."""
    box = await rig.open()
    await has_modules(box, "matplotlib", "pandas")
    drawn = succeeded(await box.run("import matplotlib.pyplot as plt\nplt.plot([1, 2]);x = 1"))
    images = [base64.b64decode(d["image/png"])[:4] for d in drawn.displays if "image/png" in d]
    same("the first bytes of the call's images", images, [b"\x89PNG"])
    same("the next call's displays", len(succeeded(await box.run("x")).displays), 0)
    table = """
        import pandas as pd
        pd.DataFrame({"when": pd.to_datetime(["2024-02-29", None]), "size": [1.5, float("nan")]})
    """
    shown = succeeded(await box.run(source(table))).displays
    found = ["2024-02-29" in display.get("text/html", "") for display in shown]
    expect(found == [True], "one display, with the table as text/html", shown)


@check("check() is overridden and tests something that open() does not need.")
async def a_working_backend_is_healthy(rig: SandboxRig) -> None:
    """check() says that a backend which opens sandboxes is ready."""
    await evaluate(await rig.open(), "1")
    health = await rig.backend.check()
    expect(isinstance(health, Health) and health.ok and health.detail, "ok, with detail", health)
