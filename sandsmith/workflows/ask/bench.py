"""Runs tools on a user's table, each time in a fresh sandbox."""

import asyncio
import base64
import json
from collections.abc import AsyncIterator, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from sandsmith.core.errors import ConfigError, InputError, SandboxFileError, SandsmithError
from sandsmith.core.guest.sandbox import copy_in
from sandsmith.core.results import ErrorInfo, Result
from sandsmith.core.sandbox import Sandbox
from sandsmith.core.validator import TrialOutcome
from sandsmith.payloads import source
from sandsmith.payloads.shake import preloads
from sandsmith.registry import ToolSpec
from sandsmith.tables import loader_source
from sandsmith.workflows.parts import Parts

SAMPLE_ROWS = 100_000
_LARGEST_RESULT = 16 * 2**20
_DEEPEST_RESULT = 20
_MOST_FIGURES = 50

_LOAD = "lambda: _loader['load_table']('table', json.loads({layout!r}), {columns!r})"
# The sample is pickled by our own code in one sandbox, and opened only in others.
_SAMPLE = """
_df = ({load})()[0]
if len(_df) > {rows}:
    _df = _df.sample({rows}, random_state=7).sort_index().reset_index(drop=True)
_df.to_pickle('sample')
"""


class Outcome(BaseModel):
    """What a tool gave. `figures` are PNG files in base64."""

    result: dict[str, Any] = {}
    warnings: list[str] = []
    figures: list[str] = Field(default=[], max_length=_MOST_FIGURES)
    rows: dict[str, int] = {}
    refusal: str | None = None


class Bench:
    """One table and one tool's spec. A trial is on a sample, if the table is larger than one."""

    def __init__(self, parts: Parts, path: Path, layout: Mapping[str, Any], spec: ToolSpec) -> None:
        self._parts = parts
        self._path = path
        self._layout = json.dumps(layout)
        self._spec = spec
        self._sample: bytes | None = None
        self._trials: dict[tuple[str, str, str], tuple[Result, Outcome | None]] = {}

    def for_spec(self, spec: ToolSpec) -> "Bench":
        """Return a bench for another tool, with the sample that this one has taken."""
        other = Bench(self._parts, self._path, json.loads(self._layout), spec)
        other._sample = self._sample
        return other

    def open(self, code: str = "", *, trial: bool = True) -> AbstractAsyncContextManager[Sandbox]:
        """Open a sandbox that is forked with the libraries that `code` imports already loaded."""
        settings: dict[str, Any] = {"preload": preloads(code)}
        if trial:
            settings["timeout_seconds"] = self._parts.config.validation.sandbox_timeout_seconds
        return self._parts.sandbox(**settings)

    async def execute(
        self, code: str, arguments: Mapping[str, Any], *, counts: bool = False
    ) -> tuple[Result, Outcome | None]:
        """Run a tool on the whole file. With `counts`, believe its own counts of rows."""
        needs = self._spec.needs(arguments)
        columns = None if self._spec.whole_table or not needs else list(needs)
        load = _LOAD.format(layout=self._layout, columns=columns)
        async with self._open_with_table(code) as box:
            job = {"needs": needs, "parameters": arguments, "prepare": "", "counts": counts}
            return await self._run(box, load, {**job, "code": code})

    async def trial(
        self, code: str, prepare: str, arguments: Mapping[str, Any]
    ) -> tuple[Result, Outcome | None]:
        """Run a tool on the sample, after the source `prepare` has changed it."""
        key = (code, prepare, json.dumps(arguments))
        if key not in self._trials:
            sample = await self._sampled(code)
            needs = self._spec.needs(arguments)
            job = {"needs": needs, "parameters": arguments, "prepare": prepare, "counts": False}
            async with self.open(code) as box:
                await box.write("sample", sample)
                load = "lambda: (pd.read_pickle('sample'), [])"
                self._trials[key] = await self._run(box, load, {**job, "code": code})
        return self._trials[key]

    async def _sampled(self, code: str) -> bytes:
        if self._sample is None:
            load = _LOAD.format(layout=self._layout, columns=None)
            async with self._open_with_table(code) as box:
                result = await box.run(_SAMPLE.format(load=load, rows=SAMPLE_ROWS))
                if result.error and result.error.type == "TableError":
                    raise InputError(f"Cannot read {self._path}. {result.error.message}")
                if result.status != "ok":
                    raise SandsmithError(f"Reading {self._path} failed. {why(result)}")
                self._sample = await box.read("sample")
        return self._sample

    @asynccontextmanager
    async def _open_with_table(self, code: str) -> AsyncIterator[Sandbox]:
        """Open a sandbox that holds the file and its reader."""
        async with self.open(code, trial=False) as box:
            _, ready = await asyncio.gather(self._send_table(box), box.run(_with_loader()))
            if ready.error and ready.error.type == "ModuleNotFoundError":
                raise ConfigError(f"The sandbox's image lacks a library. {ready.error.message}.")
            if ready.status != "ok":
                raise SandsmithError(f"The sandbox could not load the table reader. {why(ready)}")
            yield box

    async def _send_table(self, box: Sandbox) -> None:
        try:
            with self._path.open("rb") as file:
                await copy_in(box, "table", file)
        except SandsmithError:
            raise
        except OSError as error:
            raise InputError(f"Cannot read {self._path}: {error.strerror}.") from error

    async def _run(
        self, box: Sandbox, load: str, job: Mapping[str, Any]
    ) -> tuple[Result, Outcome | None]:
        result = await box.run(f"{source('runner')}\nrun_job({load}, {json.dumps(job)!r})")
        if result.status != "ok":
            return result, None
        try:
            outcome = _parse(await box.read("outcome.json"))
            files = [await box.read(f"figure{n + 1}.png") for n in range(len(outcome.figures))]
        except (SandboxFileError, ValueError, RecursionError) as error:
            failed = ErrorInfo(type="ResultError", message=str(error)[:300])
            return replace(result, status="error", error=failed), None
        if outcome.refusal is not None:
            raise InputError(f"{self._path}: {outcome.refusal}")
        outcome.figures = [base64.b64encode(file).decode() for file in files]
        return result, outcome


def as_trial(run: tuple[Result, Outcome | None]) -> TrialOutcome:
    result, outcome = run
    if outcome is None:
        return TrialOutcome(result=result)
    # A chart is a result too, and must respond to the data like any other.
    charts = {"figures": outcome.figures} if outcome.figures else {}
    return TrialOutcome(result=result, value={**outcome.result, **charts})


def why(result: Result) -> str:
    """Say why a run on the whole file gave nothing, and which setting would let it."""
    if result.status == "out_of_memory":
        return "It ran out of memory. Raise sandbox.memory_limit_mb."
    if result.status == "timeout":
        return "It ran out of time. Raise sandbox.timeout_seconds."
    if result.error is None:
        return f"Its interpreter was killed. {result.stderr[-300:]}".strip()
    plain = result.error.type == "ValueError"
    return (
        result.error.message[:500]
        if plain
        else f"{result.error.type}: {result.error.message[:500]}"
    )


def _with_loader() -> str:
    return (
        f"import json\n_loader = {{'__name__': '__main__'}}\nexec({loader_source()!r}, _loader)\n"
    )


def _parse(content: bytes) -> Outcome:
    """Read what a sandbox wrote, which may be anything."""

    def refuse(constant: str) -> None:
        raise ValueError(f"the result holds {constant}")

    def check(value: Any, depth: int) -> None:
        if depth > _DEEPEST_RESULT:
            raise ValueError("the result is nested too deeply")
        if isinstance(value, int | float) and abs(value) > 1.797e308:
            raise ValueError("a number in the result is too large")
        if isinstance(value, dict | list):
            for item in value.values() if isinstance(value, dict) else value:
                check(item, depth + 1)

    if len(content) > _LARGEST_RESULT:
        raise ValueError(f"the result is larger than {_LARGEST_RESULT >> 20} MB")
    data = json.loads(content, parse_constant=refuse)
    check(data, 0)
    return Outcome.model_validate(data)
