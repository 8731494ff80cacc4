"""`start`, for a sandbox that vouches for background programs."""

from sandsmith.conformance_tests.checks import Checklist, expect, refusal, same, within
from sandsmith.conformance_tests.sandbox.backend_under_test import SandboxRig, is_alive
from sandsmith.core.background import BackgroundProgram
from sandsmith.core.sandbox import Feature

check = Checklist[SandboxRig]()


async def _first_line(rig: SandboxRig, program: BackgroundProgram) -> str:
    async def printed() -> bool:
        return "\n" in await program.output()

    expect(await rig.eventually(printed), "output while the program runs", "there was none")
    return await program.output()


@check("The program is run under the timeout of an `exec`, or is stopped with another call.")
async def a_background_program_runs_beside_other_calls(rig: SandboxRig) -> None:
    """It outlasts timeouts, its output can be read meanwhile, and `wait` gives its result."""
    box = await rig.open_with(Feature.BACKGROUND_PROGRAMS, timeout_seconds=0.2)
    script = "echo early; until [ -e go ]; do sleep 0.05; done; echo late >&2; exit 3"
    program = await within(rig.patience, box.start(["sh", "-c", script]), "start() to return")
    same("its output so far", await _first_line(rig, program), "early\n")
    same("a run that times out", (await box.run("import time; time.sleep(9)")).status, "timeout")
    await refusal(TimeoutError, program.wait(0.05), "waiting for a program that still runs")
    await box.write("go", b"")
    result = await program.wait(rig.patience)
    found = (result.status, result.exit_code, result.stdout, result.stderr)
    same("its result", found, ("error", 3, "early\n", "late\n"))


@check("Only the first process is signalled.", guard=True)
async def killing_a_background_program_ends_its_children(rig: SandboxRig) -> None:
    """`kill` stops the program and what it started, and gives its output so far."""
    box = await rig.open_with(Feature.BACKGROUND_PROGRAMS)
    program = await box.start(["sh", "-c", f"sleep {rig.patience * 3} & echo $!; wait"])
    pid = int(await _first_line(rig, program))
    result = await within(rig.patience, program.kill(), "kill() to return")
    same("its status and output", (result.status, result.stdout), ("killed", f"{pid}\n"))

    async def ended() -> bool:
        return not await is_alive(box, pid)

    expect(await rig.eventually(ended), "its child to end", "it is still running")
