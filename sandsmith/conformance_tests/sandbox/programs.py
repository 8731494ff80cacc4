"""`exec`: programs run without a shell."""

import hashlib
import random

from sandsmith.conformance_tests.checks import Checklist, expect, same
from sandsmith.conformance_tests.sandbox.backend_under_test import (
    MB,
    SandboxRig,
    evaluate,
    python_in,
    succeeded,
)
from sandsmith.core.sandbox import Ability

check = Checklist[SandboxRig]()


@check("The arguments are joined into a shell command without quoting.", needs=Ability.EXEC)
async def arguments_reach_no_shell(rig: SandboxRig) -> None:
    """Each argument arrives as it was given."""
    box = await rig.open()
    words = ["two words", "", "$HOME", "$(echo x)", "a;b", "*", "'", '"', "\\", "a\nb", "東京"]
    result = await box.exec(["printf", "[%s]", *words])
    same("the arguments, printed", succeeded(result).stdout, "".join(f"[{w}]" for w in words))


@check(
    "A non-zero exit is raised or ignored, or a signal is reported as a negative code.",
    needs=Ability.EXEC,
)
async def exit_codes_are_reported(rig: SandboxRig) -> None:
    """Zero is `ok`, another code is `error`, and death by signal N is `killed` with 128 + N."""
    box = await rig.open()
    await evaluate(box, "kept = 1")
    cases = {"true": ("ok", 0), "exit 3": ("error", 3), "kill -TERM $$": ("killed", 143)}
    for script, wanted in cases.items():
        result = await box.exec(["sh", "-c", script])
        same(f"the status and exit code of {script!r}", (result.status, result.exit_code), wanted)
        same(f"state_lost after {script!r}", result.state_lost, False)
    same("a variable set before", await evaluate(box, "kept"), 1)


@check("The OSError from starting the program escapes to the host.", needs=Ability.EXEC)
async def programs_that_cannot_start_are_results(rig: SandboxRig) -> None:
    """A missing program gives exit code 127, and a file that is not executable 126."""
    box = await rig.open()
    await box.write("notes.txt", b"not a program")
    for program, code in (("sandsmith-no-such-program", 127), ("./notes.txt", 126)):
        result = await box.exec([program])
        same(f"the result of {program}", (result.status, result.exit_code), ("error", code))


@check(
    "Stdin is not closed after writing, or is written in full before output is read.",
    needs=Ability.EXEC,
)
async def stdin_is_given_and_closed(rig: SandboxRig) -> None:
    """A program gets the text or bytes given, then end-of-file; with none, end-of-file at once."""
    box = await rig.open()
    for given, wanted in ((None, ""), ("", ""), ("東京\n" * 40_000, "東京\n" * 40_000)):
        result = await box.exec(["cat"], stdin=given, timeout=rig.patience)
        same("what cat printed", succeeded(result).stdout, wanted)
    data = random.Random(0).randbytes(2 * MB)
    code = "import hashlib, sys; print(hashlib.sha256(sys.stdin.buffer.read()).hexdigest())"
    result = await box.exec(await python_in(box, code), stdin=data, timeout=rig.patience)
    same("the input's digest", succeeded(result).stdout.strip(), hashlib.sha256(data).hexdigest())
    succeeded(await box.exec(["true"], stdin=data, timeout=rig.patience))


@check(
    "cwd or env is dropped, or is applied to the interpreter instead of the one program.",
    needs=Ability.EXEC,
)
async def cwd_and_env_last_for_one_call(rig: SandboxRig) -> None:
    """`cwd` is relative to the workspace and `env` adds to the sandbox's variables."""
    box = await rig.open(env={"GIVEN": "by the spec"})
    await box.write("where.txt", b"top ")
    await box.write("a folder/where.txt", b"inner ")
    argv = ["sh", "-c", 'cat where.txt; printf "%s/%s" "$GIVEN" "$ADDED"']
    result = await box.exec(argv, cwd="a folder", env={"ADDED": "$x 'é'"})
    same("the output with cwd and env", succeeded(result).stdout, "inner by the spec/$x 'é'")
    same("the next call's output", succeeded(await box.exec(argv)).stdout, "top by the spec/")
    found = await evaluate(box, "import os; os.environ.get('GIVEN'), os.environ.get('ADDED')")
    expect(found == ("by the spec", None), "the interpreter to see only the spec's", [found])
