"""Snapshots, for a sandbox that has them."""

from sandsmith.conformance_tests.checks import (
    Checklist,
    NotVerified,
    Unsupported,
    expect,
    refusal,
    same,
)
from sandsmith.conformance_tests.sandbox.backend_under_test import (
    SandboxRig,
    evaluate,
    is_alive,
    source,
)
from sandsmith.core.sandbox import Capability, Feature, Sandbox, SnapshotError

check = Checklist[SandboxRig]()

_DESCRIBE_FILES = """
    import os
    {
        path: os.readlink(path) if os.path.islink(path) else
        (os.stat(path).st_mode & 0o777, os.path.isfile(path) and open(path).read())
        for top, folders, files in os.walk("work")
        for path in (os.path.join(top, name) for name in folders + files)
    }
"""
_TAKE_MEMORY = "import time; block = None; block = b'x' * (SIZE << 20); time.sleep(0.1)"
_LIMIT_MB = 192


@check("Variables are pickled, or earlier code is run again, or a restore uses the snapshot up.")
async def restore_brings_back_the_interpreter(rig: SandboxRig) -> None:
    """Generators, in-memory databases and modules return to what they were, every time."""
    box = await rig.open_with(Feature.SNAPSHOTS)
    prepare = """
        import json, os, random, sqlite3
        numbers = (n for n in range(9))
        next(numbers)
        db = sqlite3.connect(":memory:")
        db.execute("create table t as select 1")
        json.mark = unrepeatable = os.urandom(8)
        unrepeatable
    """
    unrepeatable = await evaluate(box, prepare)
    saved = await box.snapshot()
    look = "next(numbers), len(db.execute('select * from t').fetchall()), json.mark"
    draws = set()
    for _ in range(3):
        same("the state", await evaluate(box, look), (1, 1, unrepeatable))
        draws.add(await evaluate(box, "random.random()"))
        await evaluate(box, "db.execute('insert into t values (2)'); json.mark = later = 0")
        await box.restore(saved)
        same("whether a later variable exists", await evaluate(box, "'later' in dir()"), False)
    expect(len(draws) == 1, "the same random number after each restore", draws)


@check("Only the interpreter is saved, or files are compared by their size and time alone.")
async def restore_brings_back_the_files(rig: SandboxRig) -> None:
    """Changed, removed and added files, with their modes and links, return to what they were."""
    box = await rig.open_with(Feature.SNAPSHOTS)
    for name in ("changed", "removed", "inner/moved", "script"):
        await box.write(f"work/{name}", b"old")
    await evaluate(box, "import os; os.chmod('work/script', 0o755); os.symlink('x', 'work/link')")
    before = await evaluate(box, _DESCRIBE_FILES)
    saved = await box.snapshot()
    change = """
        times = os.stat("work/changed")
        open("work/changed", "w").write("new")
        os.utime("work/changed", ns=(times.st_atime_ns, times.st_mtime_ns))
        os.remove("work/removed")
        os.rename("work/inner", "work/removed")
        os.chmod("work/script", 0o600)
        os.remove("work/link")
    """
    for _ in range(2):
        await evaluate(box, change)
        await box.write("work/added/file", b"new")
        await box.restore(saved)
        same("the files", await evaluate(box, _DESCRIBE_FILES), before)


@check("The snapshot lives in the interpreter, or is killed along with it.")
async def snapshots_outlive_the_interpreter(rig: SandboxRig) -> None:
    """A snapshot can be restored after a crash, a timeout or running out of memory."""
    limited = rig.declares(Capability.MEMORY_LIMIT) and not rig.conditions.stand_in
    box = await rig.open_with(Feature.SNAPSHOTS, memory_limit_mb=_LIMIT_MB if limited else None)
    await evaluate(box, "import os, signal, time; kept = 1")
    saved = await box.snapshot()
    endings = {
        "a crash": ("os._exit(1)", None),
        "a timeout": (f"signal.signal(2, signal.SIG_IGN); time.sleep({rig.patience * 2})", 0.3),
    }
    if limited:
        hold = f"{_TAKE_MEMORY}; time.sleep({rig.patience})"
        endings["running out of memory"] = (source(hold, SIZE=_LIMIT_MB * 2), None)
    for ending, (code, timeout) in endings.items():
        result = await box.run(f"kept = 2\n{code}", timeout=timeout)
        expect(result.status != "ok", ending, result)
        await box.restore(saved)
        result = await box.run("kept")
        same(
            f"a variable and state_lost after {ending}",
            (result.value, result.state_lost),
            ("1", False),
        )


@check("Processes that the code started are left running, and go on changing the files.")
async def restore_stops_what_the_code_started(rig: SandboxRig) -> None:
    """A process that was started after the snapshot does not survive a restore."""
    box = await rig.open_with(Feature.SNAPSHOTS)
    saved = await box.snapshot()
    code = "import subprocess; subprocess.Popen(['sleep', SECONDS], start_new_session=True).pid"
    pid = await evaluate(box, code, SECONDS=str(rig.patience * 3))
    expect(await is_alive(box, pid), "a child process to start", "it did not")
    await box.restore(saved)

    async def ended() -> bool:
        return not await is_alive(box, pid)

    expect(await rig.eventually(ended), "the child to end", "it is still running")


@check("snapshot_limit is ignored, or snapshots are known by a number that each sandbox reuses.")
async def snapshots_are_bounded_and_can_be_released(rig: SandboxRig) -> None:
    """One more than snapshot_limit is refused, as is a released snapshot or another sandbox's."""
    box = await rig.open_with(Feature.SNAPSHOTS, snapshot_limit=2)
    first, second = await box.snapshot(), await box.snapshot()
    await refusal(SnapshotError, box.snapshot(), "a snapshot past the limit")
    await box.release(first)
    await box.release(first)
    await box.snapshot()
    await refusal(SnapshotError, box.restore(first), "restoring a released snapshot")
    await box.restore(second)
    other = await rig.open()
    for _ in range(2):
        await other.snapshot()
    await refusal(SnapshotError, other.restore(second), "restoring another sandbox's snapshot")


@check("Snapshots are kept outside the sandbox's limits.", guard=True)
async def snapshots_count_against_the_memory_limit(rig: SandboxRig) -> None:
    """Snapshots cannot together hold more than the memory limit."""
    if not rig.declares(Capability.MEMORY_LIMIT):
        raise Unsupported(f"{Capability.MEMORY_LIMIT} is not declared")
    box = await rig.open_with(Feature.SNAPSHOTS, memory_limit_mb=_LIMIT_MB)
    if rig.conditions.stand_in:
        raise NotVerified("a stand-in shows the protocol, not what the real service enforces")
    await evaluate(box, _TAKE_MEMORY, SIZE=_LIMIT_MB // 3)
    expect(not await _holds_blocks(box, 6), "a refusal or a kill", "it held twice the limit")


async def _holds_blocks(box: Sandbox, count: int) -> bool:
    """Say whether the sandbox keeps this many snapshots, each with a third of the limit."""
    saved = []
    try:
        for _ in range(count):
            saved.append(await box.snapshot())
            if (await box.run(source(_TAKE_MEMORY, SIZE=_LIMIT_MB // 3))).status != "ok":
                return False
        if (await box.run("time.sleep(1)")).state_lost:  # a watchdog may need time to notice
            return False
        for snapshot in saved:
            await box.restore(snapshot)
    except SnapshotError:
        return False
    return True
