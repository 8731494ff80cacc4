"""Timeouts, cancellation and crashes.

A process is known to be alive by a file lock that it holds, which needs no `ps` and no guess about
how long anything takes.
"""

import asyncio
import contextlib
from typing import Any

from sandsmith.conformance_tests.checks import Checklist, NotVerified, expect, same
from sandsmith.conformance_tests.sandbox.backend_under_test import SandboxRig, evaluate, source
from sandsmith.conformance_tests.sandbox.output import Listener, each_way
from sandsmith.core.errors import ServiceError
from sandsmith.core.results import Result
from sandsmith.core.sandbox import Ability, Sandbox

check = Checklist[SandboxRig]()

_HELD = """
    import fcntl
    def held(name):
        with open(name, "a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False
"""
# A child and a daemon, both deaf to polite signals. Each inherits a lock that then is theirs alone.
_FAMILY = f"""{_HELD}
    import subprocess
    for name, ending in (("child", ""), ("daemon", " >/dev/null 2>&1 &")):
        with open(name, "a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            script = "trap '' INT TERM HUP; sleep %s%s" % (SECONDS * 3, ending)
            started = subprocess.Popen(
                ["sh", "-c", script], pass_fds=[lock.fileno()], start_new_session=bool(ending)
            )
        if ending:
            started.wait()
        assert held(name), "file locks do not work here"
"""
_WAIT = """
    import sys, time
    print("partial", flush=True)
    print("warning", file=sys.stderr, flush=True)
    open("reached", "w").close()
    time.sleep(SECONDS)
    open("finished", "w").close()
"""
_STUBBORN = """
    import signal, time
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    open("reached", "w").close()
    end = time.monotonic() + SECONDS
    while time.monotonic() < end:
        try:
            time.sleep(0.05)
        except BaseException:
            pass
    open("finished", "w").close()
"""


async def _exists(box: Sandbox, name: str) -> bool:
    return bool(await evaluate(box, "import os; os.path.exists(NAME)", NAME=name))


async def _timed_out(
    rig: SandboxRig, code: str, way: str = "run", *, by_spec: bool = False
) -> tuple[Sandbox, Result]:
    """Run code into a timeout, which grows until the code gets as far as writing `reached`."""
    for seconds in (0.2, 1.0, 5.0):
        wait = rig.patience + seconds
        box = await rig.open(**({"timeout_seconds": seconds} if by_spec else {}))
        if by_spec:
            result = await box.run(source(code, SECONDS=wait))
        else:
            await evaluate(box, "kept = 1")
            await box.write("kept.txt", b"kept")
            result = await (await each_way(rig, box, code, SECONDS=wait))[way](timeout=seconds)
        if "file locks do not work" in (result.error.message if result.error else result.stderr):
            raise NotVerified("the sandbox has no file locks, by which to tell that a child lives")
        expect(result.status == "timeout", f"status 'timeout' after {seconds} s of {way}", result)
        listing = await box.run("import os; os.listdir()", timeout=rig.patience * 2)
        expect(listing.status == "ok", "the sandbox to work after a timeout", listing)
        names = listing.value or ""
        expect("'finished'" not in names, "the code to be stopped", "it ran to its end")
        if "'reached'" in names:
            return box, result
    raise NotVerified("the code did not start within any timeout tried")


async def _family_is_gone(rig: SandboxRig, box: Sandbox) -> None:
    alive: Any = None

    async def gone() -> bool:
        nonlocal alive
        alive = await evaluate(box, f"{_HELD}\n    [n for n in ('child', 'daemon') if held(n)]")
        return not alive

    await rig.eventually(gone)
    expect(not alive, "every process of the call to be stopped", f"still running: {alive}")


@check("The timeout is ignored, or only stops the waiting and not the code.", guard=True)
async def timeouts_stop_the_code(rig: SandboxRig) -> None:
    """At its timeout a run or a program is stopped, with status `timeout`."""
    for way in rig.ways:
        await _timed_out(rig, _WAIT, way)


@check("Only the timeout argument is looked at, and not spec.timeout_seconds.", guard=True)
async def the_default_timeout_applies(rig: SandboxRig) -> None:
    """A call that gives no timeout gets the spec's."""
    await _timed_out(rig, _WAIT, by_spec=True)


@check("Output is collected only when a call ends by itself.")
async def timeouts_keep_partial_output(rig: SandboxRig) -> None:
    """What was written before a timeout is in the result."""
    for way in rig.ways:
        _, result = await _timed_out(rig, _WAIT, way)
        kept = result.stdout == "partial\n" and result.stderr.startswith("warning\n")
        expect(kept, f"the lines that {way} wrote to each stream", result)


@check("The interpreter is killed at once. Interrupt it first.")
async def interrupted_code_keeps_its_variables(rig: SandboxRig) -> None:
    """Variables survive the timeout of code that can be interrupted."""
    box, result = await _timed_out(rig, _WAIT)
    same("state_lost", result.state_lost, False)
    same("a variable set before", await evaluate(box, "globals().get('kept')"), 1)


@check("An interrupt is not followed by a kill, or state_lost is not set.", guard=True)
async def stubborn_code_is_killed(rig: SandboxRig) -> None:
    """Code that ignores interrupts is killed, `state_lost` says so, and the files remain."""
    box, result = await _timed_out(rig, _STUBBORN)
    lost = await evaluate(box, "'kept' not in globals()")
    same("state_lost", result.state_lost, lost)
    same("a file written before", await box.read("kept.txt"), b"kept")


@check(
    "Only the process or its group is signalled, and a daemon has left the group.",
    guard=True,
    needs=Ability.KILLING_DAEMONS,
)
async def timeouts_stop_the_whole_tree(rig: SandboxRig) -> None:
    """A timeout stops the call's children, detached ones too."""
    for way in rig.ways:
        box, _ = await _timed_out(rig, _FAMILY + _WAIT, way)
        await _family_is_gone(rig, box)


@check(
    "Cancelling only stops the waiting. Catch CancelledError, stop, and re-raise.",
    guard=True,
    needs=Ability.STREAMING,
)
async def cancelling_stops_the_whole_tree(rig: SandboxRig) -> None:
    """Cancelling a call stops its code and its children, and the sandbox still works."""
    code = _FAMILY + _WAIT if rig.has(Ability.KILLING_DAEMONS) else _WAIT
    for way in rig.ways:
        box, listener = await rig.open(), Listener()
        calls = await each_way(rig, box, code, SECONDS=rig.patience)
        call = rig.start(calls[way](on_output=listener))
        if not await listener.hears("partial", call):
            raise NotVerified(f"no output came in time to cancel on: {call.result().stderr}")
        call.cancel()
        await asyncio.wait([call])
        expect(call.cancelled(), f"{way} to raise CancelledError", "it ended in another way")
        after = await box.run("print('next')")
        same("the next call's status and output", (after.status, after.stdout), ("ok", "next\n"))
        expect(not await _exists(box, "finished"), "the code to be stopped", "it ran to its end")
        await _family_is_gone(rig, box)


@check("The end of the interpreter is taken for a failure of the sandbox, or for a timeout.")
async def crashes_are_results(rig: SandboxRig) -> None:
    """A crash or os._exit gives `killed` and `state_lost`; output and files remain."""
    box = await rig.open()
    await box.write("kept.txt", b"kept")
    for ending, code in (("os._exit(7)", 7), ("os._exit(0)", 0), ("os.abort()", 134)):
        no_core = "import os, resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))"
        program = f"{no_core}; kept = 1; print('last words', flush=True); {ending}"
        result = await box.run(program, timeout=rig.patience)
        found = (result.status, result.state_lost, result.exit_code, result.stdout)
        wanted = ("killed", True, code, "last words\n")
        same(f"the status, state_lost, exit code and output after {ending}", found, wanted)
        after = await box.run("'kept' in globals()")
        found_after = (after.status, after.value, after.state_lost)
        same("the next call's status, value and state_lost", found_after, ("ok", "False", False))
    same("a file written before", await box.read("kept.txt"), b"kept")


@check("Sandboxes share a channel, or a bad message raises something unforeseen.", guard=True)
async def garbage_harms_only_its_own_sandbox(rig: SandboxRig) -> None:
    """Code that writes nonsense to every open pipe and socket leaves other sandboxes working."""
    box, bystander = await rig.open(), await rig.open()
    await evaluate(bystander, "kept = 1")
    code = r"""
        import os, stat
        for fd in range(1, 256):
            try:
                mode = os.fstat(fd).st_mode
                if stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode):
                    os.write(fd, b'\x7f\xff\xff\xff{"status": [\n\x00\x80' * 20)
            except OSError:
                pass
    """
    with contextlib.suppress(ServiceError):
        await box.run(source(code), timeout=2)
    with contextlib.suppress(ServiceError):
        await box.run("1", timeout=2)
    await box.close()
    same("a variable in another sandbox", await evaluate(bystander, "kept"), 1)
    same("a value in a new sandbox", await evaluate(await rig.open(), "1"), 1)
