"""Limits on memory, processor time, processes and disk.

Each probe asks for a fixed amount, so it is harmless where the limit does nothing, and it is run
again under a generous limit to show that only the limit stopped it.
"""

from typing import Any

from sandsmith.conformance_tests.checks import Checklist, NotVerified, expect, same
from sandsmith.conformance_tests.sandbox.backend_under_test import (
    SandboxRig,
    evaluate,
    source,
    succeeded,
)
from sandsmith.core.errors import UnsupportedError
from sandsmith.core.sandbox import Ability, Capability, Sandbox

check = Checklist[SandboxRig]()

# Probes hold what they took for HOLD seconds, since a limit may be kept by a watchdog that polls.
_ALLOCATE = """
    import time
    blocks = [b"x" * 2**20 for _ in range(SIZE)]
    time.sleep(HOLD)
    del blocks
    True
"""
_ALLOCATE_IN_CHILDREN = """
    import subprocess, sys, time
    script = "import sys; b = b'x' * (%d << 20); print(flush=True); sys.stdin.read()" % SIZE
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    children = [subprocess.Popen([sys.executable, "-S", "-c", script], **pipes) for _ in range(4)]
    whole = all([child.stdout.readline() for child in children])
    end = time.monotonic() + HOLD
    while whole and time.monotonic() < end:
        time.sleep(0.02)
        whole = all(child.poll() is None for child in children)
    for child in children:
        child.kill()
        child.wait()
    whole
"""
_SPAWN = """
    import subprocess, time
    children = []
    try:
        while len(children) < SIZE:
            children.append(subprocess.Popen(["sleep", str(HOLD + 60)]))
        time.sleep(HOLD)
    except OSError:
        pass
    whole = sum(child.poll() is None for child in children) == SIZE
    for child in children:
        child.kill()
        child.wait()
    whole
"""
_FILL = """
    import os, tempfile, time
    folder = tempfile.gettempdir() if TEMPORARY else "."
    try:
        for number in range(SIZE // 4):
            with open(os.path.join(folder, "fill-%s-%d" % (os.getpid(), number)), "wb") as file:
                file.write(os.urandom(2**16) * 64)
        time.sleep(HOLD)
        whole = True
    except OSError:
        whole = False
    for name in os.listdir(folder):
        if name.startswith("fill-%s-" % os.getpid()):
            os.remove(os.path.join(folder, name))
    whole
"""
_BURN = """
    import os, time
    start, children = time.monotonic(), []
    for _ in range(3):
        children.append(os.fork())
        if not children[-1]:
            while time.monotonic() < start + SECONDS:
                pass
            os._exit(0)
    used = sum(sum(os.wait4(child, 0)[2][:2]) for child in children)
    used / (time.monotonic() - start)
"""


async def _limited(rig: SandboxRig, key: str, *sizes: float) -> tuple[Sandbox, Any]:
    """Open a sandbox under the first of these limits that the backend accepts."""
    reason = ""
    for size in sizes:
        try:
            return await rig.open(**{key: size}), size
        except UnsupportedError as error:
            reason = str(error)
    raise NotVerified(f"the backend refuses every {key} small enough to test: {reason}")


async def _gets(box: Sandbox, probe: str, size: int, hold: float = 0, **names: object) -> bool:
    result = await box.run(source(probe, SIZE=size, HOLD=hold, **names))
    return result.status == "ok" and result.value == "True"


async def _control(
    rig: SandboxRig, key: str, generous: int, probe: str, size: int, **names: object
) -> None:
    box, _ = await _limited(rig, key, generous)
    if not await _gets(box, probe, size, 0, **names):
        raise NotVerified(f"the probe fails even with {key}={generous}")


@check("The limit is not applied, or the kill is reported as a crash.", Capability.MEMORY_LIMIT)
async def memory_is_limited(rig: SandboxRig) -> None:
    """Taking more than the limit gives `out_of_memory`, and the sandbox still works."""
    box, limit = await _limited(rig, "memory_limit_mb", 128, 512, 1024)
    await evaluate(box, _ALLOCATE, SIZE=limit // 8, HOLD=0)
    await evaluate(box, "kept = 1")
    size = limit * 2
    result = await box.run(source(_ALLOCATE, SIZE=size, HOLD=rig.patience / 3))
    expected = f"status 'out_of_memory' for {size} MB under a limit of {limit}"
    expect(result.status == "out_of_memory", expected, result)
    same("state_lost", result.state_lost, await evaluate(box, "'kept' not in globals()"))
    await _control(rig, "memory_limit_mb", limit * 4, _ALLOCATE, size)


@check("The limit is for each process, as RLIMIT_AS and RLIMIT_DATA are.", Capability.MEMORY_LIMIT)
async def memory_is_limited_for_the_whole_tree(rig: SandboxRig) -> None:
    """Children that each fit the limit cannot pass it together."""
    box, limit = await _limited(rig, "memory_limit_mb", 128, 512, 1024)
    got = await _gets(box, _ALLOCATE_IN_CHILDREN, limit // 2, rig.patience / 3)
    expect(not got, f"at most {limit} MB in all", f"four children held {limit // 2} MB each")
    same("a value afterwards", await evaluate(box, "1"), 1)
    await _control(rig, "memory_limit_mb", limit * 4, _ALLOCATE_IN_CHILDREN, limit // 2)


@check("The limit is RLIMIT_AS, which counts what is never used.", Capability.MEMORY_LIMIT)
async def reserved_address_space_is_free(rig: SandboxRig) -> None:
    """Address space can be reserved far past the memory limit, as Node.js and the JVM do."""
    box, _ = await _limited(rig, "memory_limit_mb", 512, 1024)
    code = """
        import mmap, shutil
        mmap.mmap(-1, 8 << 30, flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS, prot=0).close()
        shutil.which("node")
    """
    if (node := await evaluate(box, code)) and rig.has(Ability.EXEC):
        result = await box.exec([node, "-e", "console.log(6 * 7)"])
        same("the output of Node.js", succeeded(result).stdout, "42\n")


@check("The limit is a share or a priority, and not a ceiling.", Capability.CPU_LIMIT)
async def processor_time_is_limited(rig: SandboxRig) -> None:
    """Busy children together get no more processor time than the limit."""
    box, limit = await _limited(rig, "cpu_limit", 0.2, 1.0)
    most = limit * 1.25 + 0.1
    used = 0.0
    for seconds in (0.6, 3.0):  # a short measurement can be mostly the burst before a throttle
        if (used := await evaluate(box, _BURN, SECONDS=seconds)) <= most:
            break
    expect(used <= most, f"about {limit} cores' worth", f"three children used {used:.2f}")
    # With a margin, or a machine that was merely busy a moment ago would look like a limit.
    free, more = await rig.open(), max(most, used * 1.6)
    for _ in range(3):
        if await evaluate(free, _BURN, SECONDS=0.3) > more:
            return
    raise NotVerified(f"the machine is too busy to give over {more:.2f} cores even with no limit")


@check("The limit is not applied. RLIMIT_NPROC does not bind root.", Capability.PROCESS_LIMIT)
async def processes_are_limited(rig: SandboxRig) -> None:
    """Code cannot keep more processes than the limit, and the sandbox still works."""
    box, limit = await _limited(rig, "process_limit", 16, 64)
    expect(await _gets(box, _SPAWN, 2), f"two children to fit a limit of {limit}", "they did not")
    got = await _gets(box, _SPAWN, limit * 2, rig.patience / 3)
    expect(not got, f"at most {limit} processes", f"{limit * 2} ran at once")
    same("a value afterwards", await evaluate(box, "1"), 1)
    await _control(rig, "process_limit", limit * 4, _SPAWN, limit * 2)


@check("The limit is for each file, or misses the temporary folder.", Capability.DISK_LIMIT)
async def disk_is_limited(rig: SandboxRig) -> None:
    """Small files cannot together pass the limit, in the workspace or the temporary folder."""
    for folder, temporary in (("the workspace", False), ("the temporary folder", True)):
        box, limit = await _limited(rig, "disk_limit_mb", 16, 256)
        fits = await _gets(box, _FILL, 4, TEMPORARY=temporary)
        expect(fits, f"4 MB in {folder} to fit a limit of {limit}", "they did not")
        got = await _gets(box, _FILL, limit * 2, rig.patience / 3, TEMPORARY=temporary)
        expect(not got, f"at most {limit} MB", f"{limit * 2} MB were kept in {folder}")
        await _control(rig, "disk_limit_mb", limit * 8, _FILL, limit * 2, TEMPORARY=temporary)
