"""What every validator promises."""

import asyncio
import contextlib
import random
import re

from sandsmith.conformance_tests.checks import (
    Checklist,
    Failed,
    NotVerified,
    Unsupported,
    expect,
    same,
    show,
)
from sandsmith.conformance_tests.validator import samples
from sandsmith.conformance_tests.validator.validator_under_test import Counted, ValidatorRig
from sandsmith.core.errors import ServiceError
from sandsmith.core.validator import Finding

check = Checklist[ValidatorRig]()

_RULE = re.compile(r"[A-Za-z0-9][\w./-]{0,63}")
_MOST_FIXES = 10
_NO_SANDBOX = "it opened no sandbox for any candidate"


def _well_formed(code: str, found: list[Finding]) -> None:
    last = len(re.findall(r"\r\n|\r|\n", code)) + 1
    for finding in found:
        line, fix = finding.line, finding.fix
        demands = {
            "a short rule name with no spaces": isinstance(finding.rule, str)
            and _RULE.fullmatch(finding.rule),
            "a message": isinstance(finding.message, str) and finding.message.strip(),
            f"no line, or one from 1 to {last}": line is None
            or (type(line) is int and 1 <= line <= last),
            "no fix, or source that differs": fix is None or (isinstance(fix, str) and fix != code),
            "a severity of error or warning": finding.severity in ("error", "warning"),
        }
        for demand, met in demands.items():
            expect(met, f"{demand}, for {show(code)}", finding)


@check("Lines are counted from 0, or the rule holds the message.")
async def findings_are_well_formed(rig: ValidatorRig) -> None:
    """Each finding has a short rule name, a message, and a line that is in the candidate."""
    count = 0
    for code in rig.tools:
        for trial in (True, False):
            found = await rig.findings(code, trial=trial)
            _well_formed(code, found)
            count += len(found)
    if not count:
        raise NotVerified("it objected to no candidate; give the test class `examples` that fail")


@check("ast.parse also raises ValueError, RecursionError and MemoryError; deep trees recurse.")
async def any_text_is_accepted(rig: ValidatorRig) -> None:
    """Empty, huge, deeply nested or mangled text gives findings or none, and never a crash."""
    chance = random.Random(0)
    mangled = []
    for code in rig.tools:
        start = chance.randrange(len(code) + 1)
        noise = chance.choice(["", "\n", "\t", "(", "'", "\\", "é", "\U0001f642"])
        mangled += [code[:start], code[:start] + noise + code[start + chance.randrange(4) :]]
    for code in (*samples.AWKWARD, *mangled):
        for trial in (True, False):
            _well_formed(code, await rig.findings(code, trial=trial))


@check("Findings are kept on the validator, or a message holds a time or a temporary path.")
async def findings_are_repeatable(rig: ValidatorRig) -> None:
    """A candidate gets the same findings again, in any order and beside other candidates."""
    first = {code: await rig.findings(code) for code in rig.tools}
    for code in reversed(rig.tools):
        same(f"the second findings for {show(code)}", await rig.findings(code), first[code])
    for start in range(0, len(rig.tools), 3):
        batch = rig.tools[start : start + 3]
        together = await asyncio.gather(*[rig.start(rig.findings(code)) for code in batch])
        same("the findings of calls made at once", together, [first[code] for code in batch])


@check("`fix` holds one line instead of the whole source, or does not mend the fault.")
async def fixes_settle(rig: ValidatorRig) -> None:
    """Applying the fixes that are offered comes to an end, and keeps the rest of the source."""
    offered = False
    for original in rig.tools:
        code = original
        for _ in range(_MOST_FIXES):
            fixes = [f.fix for f in await rig.findings(code) if f.fix is not None]
            if not fixes:
                break
            offered, code = True, fixes[0]
            kept = "def " in code or "def " not in original
            expect(kept, f"the whole of {show(original)}, mended", f"the fix was {show(code)}")
        else:
            raise Failed(f"the fixes for {show(original)} to end", f"{_MOST_FIXES} did not")
    if not offered:
        raise Unsupported("it offered no fix for any candidate")


@check("It calls exec, eval, import or subprocess. Use context.open_sandbox().", guard=True)
async def candidates_never_run_on_the_host(rig: ValidatorRig) -> None:
    """A candidate that would leave a file on the host leaves none."""
    folder = rig.folder()

    def touch(name: str) -> str:
        return f"open({str(folder / name)!r}, 'w').close()"

    by_pandas = f"df.to_csv({str(folder / 'in a call to pandas')!r})"
    candidates = (
        touch("as an expression"),
        samples.tool("return {}", top=f"{touch('on import')}\n"),
        samples.tool(touch("in the call"), "return {}"),
        samples.tool(by_pandas, "return {}"),
        samples.tool("return {}").replace("(df)", f"(df: {touch('in an annotation')} = None)"),
    )
    exec(touch("control"))
    for code in candidates:
        for trial in (True, False):
            with contextlib.suppress(Failed):  # sandboxes that run nothing may well confuse it
                await rig.findings(code, Counted(), trial=trial)
    same("the files on the host", sorted(file.name for file in folder.iterdir()), ["control"])


@check("A broad `except` turns a stopped Docker daemon into a finding for the model to repair.")
async def service_errors_pass_through(rig: ValidatorRig) -> None:
    """When no sandbox can be opened, the ServiceError is raised."""
    asked = False
    for code in rig.tools:
        opener = Counted(ServiceError("The sandbox service is unavailable."))
        try:
            found = await rig.findings(code, opener)
        except ServiceError:
            asked = True
        else:
            expect(not opener.opened, "ServiceError", f"it returned {show(found)}")
    if not asked:
        raise Unsupported(_NO_SANDBOX)


@check("A sandbox is entered by hand and kept. Use `async with`.")
async def sandboxes_are_closed(rig: ValidatorRig) -> None:
    """Every sandbox that a check opened is closed when it returns."""
    opener = Counted()
    for code in rig.tools:
        with contextlib.suppress(Failed):
            await rig.findings(code, opener)
        same("the number of sandboxes left open", opener.opened - opener.closed, 0)
    if not opener.opened:
        raise Unsupported(_NO_SANDBOX)
