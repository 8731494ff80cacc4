"""Holds the validator under test, and makes the contexts that it is given."""

import ast
import json
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any

from sandsmith.conformance_tests.checks import (
    Conditions,
    Failed,
    NotVerified,
    Rig,
    expect,
    raised,
    show,
)
from sandsmith.conformance_tests.validator import samples
from sandsmith.core.errors import ServiceError
from sandsmith.core.results import Result
from sandsmith.core.sandbox import Sandbox
from sandsmith.core.validator import (
    Candidate,
    Finding,
    Trial,
    TrialOutcome,
    ValidationContext,
    Validator,
)

Opener = Callable[[], AbstractAsyncContextManager[Sandbox]]

_TRIAL_SECONDS = 120


class ValidatorRig(Rig):
    """`examples` are the author's own candidates, shown besides the suite's."""

    def __init__(
        self,
        validator: Validator,
        conditions: Conditions,
        open_sandbox: Opener,
        examples: Sequence[str] = (),
    ) -> None:
        super().__init__(conditions)
        self.validator = validator
        self.open_sandbox = open_sandbox
        self.tools = (*examples, *samples.TOOLS)
        self._trials: dict[tuple[Opener, str, str], TrialOutcome] = {}

    def context(self, opener: Opener | None = None, *, trial: bool = True) -> ValidationContext:
        """Return a context whose sandboxes, those of trials too, come from `opener`."""
        opener = opener or self.open_sandbox

        async def run(code: str, prepare: str) -> TrialOutcome:
            key = (opener, code, prepare)
            if key not in self._trials:
                self._trials[key] = await _try(*key)
            return self._trials[key]

        table = Trial(
            question=samples.QUESTION, columns=["price"], output_schema=samples.SCHEMA, run=run
        )
        return ValidationContext(open_sandbox=opener, trial=table if trial else None)

    async def findings(
        self, code: str, opener: Opener | None = None, *, trial: bool = True
    ) -> list[Finding]:
        """Validate code as a tool for a table, or without `trial` as a plain program."""
        candidate = Candidate(code, samples.ENTRY_POINT if trial else None)
        try:
            found = await self.validator.check(candidate, self.context(opener, trial=trial))
        except ServiceError as error:
            if opener is None:
                raise NotVerified(f"it needs a sandbox, and none could be had: {error}") from error
            raise
        except Exception as error:
            raise Failed(f"findings for {show(code)}", raised(error)) from error
        listed = isinstance(found, Sequence) and not isinstance(found, str)
        expect(listed and all(isinstance(f, Finding) for f in found), "a list of Finding", [found])
        return list(found)


async def _try(opener: Opener, code: str, prepare: str) -> TrialOutcome:
    table = f"import numpy as np, pandas as pd\ndf = pd.DataFrame({samples.TABLE})\n{prepare}"
    program = (
        "import json\ntable, tool = {}, {'__name__': 'tool'}\n"
        f"exec({table!r}, table)\nexec(compile({code!r}, 'tool.py', 'exec'), tool)\n"
        f"json.dumps(tool[{samples.ENTRY_POINT!r}](table['df']))"
    )
    async with opener() as box:
        result = await box.run(program, timeout=_TRIAL_SECONDS)
    value = json.loads(ast.literal_eval(result.value)) if result.value else None
    return TrialOutcome(result=result, value=value)


class Counted:
    """Opens sandboxes that run nothing, and counts them. Whatever runs was run somewhere else."""

    def __init__(self, failure: Exception | None = None) -> None:
        self.opened = self.closed = 0
        self._failure = failure

    @asynccontextmanager
    async def __call__(self) -> AsyncIterator[Sandbox]:
        self.opened += 1
        if self._failure:
            raise self._failure
        box = _Inert()
        try:
            yield box
        except GeneratorExit:  # the garbage collector, not the validator
            raise
        except BaseException:
            self.closed += 1
            raise
        self.closed += 1


class _Inert(Sandbox):
    async def run(self, code: str, **_: Any) -> Result:
        return Result(status="ok")

    async def exec(self, argv: Sequence[str], **_: Any) -> Result:
        return Result(status="ok", exit_code=0)

    async def write(self, path: str, data: bytes) -> None:
        pass

    async def read(self, path: str) -> bytes:
        return b""

    async def close(self) -> None:
        pass
