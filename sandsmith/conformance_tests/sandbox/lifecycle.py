"""Closing, and what is left after a close or after the host program dies."""

import asyncio
import contextlib
import gc
import os
import pickle
import sys
import warnings
from pathlib import Path

from sandsmith.conformance_tests.checks import (
    Checklist,
    NotVerified,
    Unsupported,
    expect,
    refusal,
    same,
    within,
)
from sandsmith.conformance_tests.sandbox import owner
from sandsmith.conformance_tests.sandbox.backend_under_test import (
    SandboxRig,
    evaluate,
    source,
    token,
)
from sandsmith.core.errors import SandboxClosedError, SandsmithError
from sandsmith.core.results import Result
from sandsmith.core.sandbox import Ability, Capability, Feature

check = Checklist[SandboxRig]()

# Leaves a file named MARK, and a daemon with MARK among its arguments.
_LEAVE_TRACES = """
    import os, subprocess, sys
    open(MARK, "w").close()
    script = "import os, time; os.fork() and os._exit(0); time.sleep(%s)" % SECONDS
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    subprocess.run([sys.executable, "-S", "-c", script, MARK], start_new_session=True, **quiet)
    os.getcwd()
"""
# Gives the interpreter's process, and so any copy that is made of it, the name NAME.
_NAME_PROCESS = "import ctypes; ctypes.CDLL(None).prctl(15, NAME, 0, 0, 0)"
_INVISIBLE = "the sandbox's processes cannot be seen from this machine"


def _is_running(mark: str) -> bool:
    for arguments in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if mark.encode() in arguments.read_bytes().split(b"\0"):
                return True
            if arguments.with_name("comm").read_bytes() == _short(mark) + b"\n":
                return bool(arguments.read_bytes())  # a zombie has no arguments
    return False


def _short(mark: str) -> bytes:
    """Return as much of a mark as a process's name can hold."""
    return mark[-15:].encode()


def _files(rig: SandboxRig, mark: str, workspace: str) -> list[str]:
    """Return the host's copies of a file that a sandbox wrote in its workspace."""
    folders = {workspace, *(folder for folder, _, _ in os.walk(rig.backend.workdir))}
    return [folder for folder in folders if os.path.exists(os.path.join(folder, mark))]


async def _processes_end(rig: SandboxRig, mark: str, after: str) -> None:
    async def ended() -> bool:
        return not _is_running(mark)

    expect(await rig.eventually(ended), f"no process after {after}", "a daemon is still running")


@check("close() does not remember that it has run.")
async def closing_twice_is_harmless(rig: SandboxRig) -> None:
    """A sandbox can be closed again, even at the same moment, and others are unaffected."""
    box, other = await rig.open(), await rig.open()
    await asyncio.gather(rig.start(box.close()), rig.start(box.close()))
    await box.close()
    same("a value in another sandbox", await evaluate(other, "1"), 1)


@check("A closed sandbox starts itself again, or fails with its transport's error.")
async def use_after_close_is_refused(rig: SandboxRig) -> None:
    """Every call on a closed sandbox raises SandboxClosedError."""
    async with await rig.open() as box:
        await box.write("file", b"x")
    await refusal(SandboxClosedError, box.run("1"), "run after close")
    if rig.has(Ability.EXEC):
        await refusal(SandboxClosedError, box.exec(["true"]), "exec after close")
    await refusal(SandboxClosedError, box.read("file"), "read after close")
    await refusal(SandboxClosedError, box.write("file", b"x"), "write after close")


@check("close() waits for the running call, or leaves it waiting for a reply.")
async def closing_ends_a_running_call(rig: SandboxRig) -> None:
    """Closing a busy sandbox ends its call, with a Sandsmith error or a failed result."""
    box = await rig.open()
    await evaluate(box, "import time")
    call = rig.start(box.run(f"time.sleep({rig.patience * 2})"))
    await asyncio.sleep(0.1)
    await within(rig.patience, box.close(), "close() to return")
    ended, _ = await asyncio.wait([call], timeout=rig.patience)
    expect(ended, "the call to end", "it is still waiting")
    expect(not call.cancelled(), "an error or a result", "the caller got CancelledError")
    outcome = call.exception() or call.result()
    stopped = isinstance(outcome, Result) and outcome.status != "ok"
    expect(stopped or isinstance(outcome, SandsmithError), "a Sandsmith error", [outcome])


@check("Only the first process is killed, or the workspace is not removed.", guard=True)
async def closing_leaves_nothing(rig: SandboxRig) -> None:
    """Closing ends every process, daemons and snapshots too, and removes the files."""
    if rig.conditions.stand_in:
        raise NotVerified("a stand-in's clean-up says nothing of the real service's")
    box, mark = await rig.open(), token()
    workspace = await evaluate(box, _LEAVE_TRACES, MARK=mark, SECONDS=rig.patience * 3)
    visible = _is_running(mark)
    if Feature.SNAPSHOTS in box.features:
        await box.run(source(_NAME_PROCESS, NAME=_short(mark)))
        await box.snapshot()
    await box.close()

    async def removed() -> bool:
        return not _files(rig, mark, workspace)

    expect(await rig.eventually(removed), "no file after close", _files(rig, mark, workspace))
    if not rig.has(Ability.KILLING_DAEMONS):
        raise Unsupported("the files go, but the backend says that it lacks killing_daemons")
    if not visible:
        raise NotVerified(_INVISIBLE)
    await _processes_end(rig, mark, "close")


@check("The backend keeps a reference to each sandbox, or has no finalizer for it.")
async def a_dropped_sandbox_is_closed(rig: SandboxRig) -> None:
    """A sandbox that is collected without close() is closed, with a ResourceWarning."""
    box, mark = await rig.backend.open(rig.spec()), token()
    if Feature.CLOSE_WHEN_DROPPED not in box.features:
        await box.close()
        raise Unsupported(f"{Feature.CLOSE_WHEN_DROPPED} is not among the sandbox's features")
    await evaluate(box, _LEAVE_TRACES, MARK=mark, SECONDS=rig.patience * 3)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        del box
        gc.collect()
    warned = any(issubclass(each.category, ResourceWarning) for each in caught)
    expect(warned, "a ResourceWarning", "there was none")
    await _processes_end(rig, mark, "the sandbox was collected")


@check("reap() removes every sandbox with the backend's label, whoever owns it.", guard=True)
async def reaping_spares_live_sandboxes(rig: SandboxRig) -> None:
    """reap() leaves an open sandbox alone, even when another backend object calls it."""
    box = await rig.open()
    await box.write("kept.txt", b"kept")
    await evaluate(box, "kept = 1")
    other = type(rig.backend)(rig.backend.options, rig.backend.workdir)
    rig.cleanup.push_async_callback(other.close)
    for backend in (rig.backend, other):
        count = await backend.reap()
        expect(type(count) is int and count >= 0, "reap() to return a count", [count])
        found = await evaluate(box, "kept, open('kept.txt').read()")
        same("a variable and a file after reap()", found, (1, "kept"))


@check("Clean-up relies on exit handlers, which SIGKILL skips.", Capability.ORPHAN_CLEANUP)
async def nothing_outlives_a_killed_host(rig: SandboxRig) -> None:
    """After SIGKILL of the host program its sandboxes end, and reap() removes their files."""
    backend, mark = rig.backend, token()
    code = source(_LEAVE_TRACES, MARK=mark, SECONDS=rig.patience * 4)
    try:
        job = pickle.dumps((type(backend), backend.options, backend.workdir, rig.spec(), code))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise NotVerified(f"the backend cannot be made again in a new process: {error}") from error
    complaints = rig.folder() / "stderr"
    with complaints.open("wb") as file:
        host = await rig.host_process("-P", owner.__file__, stderr=file)
    assert host.stdin is not None
    assert host.stdout is not None
    host.stdin.write(pickle.dumps(sys.path) + job)
    workspace = (await host.stdout.readline()).decode().strip()
    if not workspace:
        reason = complaints.read_text(errors="replace").strip().rpartition("\n")[2]
        raise NotVerified(f"the backend could not open a sandbox in a new process: {reason}")
    visible = _is_running(mark)
    await backend.reap()
    spared = _is_running(mark) == visible
    expect(spared, "reap() to spare another live program's sandbox", "it was removed")
    host.kill()
    if visible:
        await _processes_end(rig, mark, "its host was killed")

    async def reaped() -> bool:
        await backend.reap()
        return not _files(rig, mark, workspace)

    expect(await rig.eventually(reaped), "no file after reap()", _files(rig, mark, workspace))
    if not visible:
        raise NotVerified(_INVISIBLE)
