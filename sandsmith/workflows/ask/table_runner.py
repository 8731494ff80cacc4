"""Runs tools on one table, each time in a fresh sandbox."""

import asyncio
import base64
import json
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, replace
from typing import IO, Any

from pydantic import BaseModel, Field

from sandsmith.core.errors import ConfigError, InputError, SandboxFileError, SandsmithError
from sandsmith.core.figures import leaves
from sandsmith.core.guest.sandbox import copy_in
from sandsmith.core.results import ErrorInfo, Result
from sandsmith.core.sandbox import Sandbox
from sandsmith.core.validator import TrialOutcome
from sandsmith.payloads import preloads, source
from sandsmith.registry import ToolSpec
from sandsmith.tables import loader_source
from sandsmith.workflows.context import Parts

SAMPLE_ROWS = 100_000
SAMPLE_CELLS = 2_000_000
_LARGEST_RESULT = 16 * 2**20
_DEEPEST_RESULT = 20
_MOST_FIGURES = 50

_LOAD_FILE = "lambda: _loader['load_table']('table', json.loads({layout!r}), {columns!r})"
# The sample is pickled by our own code in one sandbox, and opened only in others.
_LOAD_SAMPLE = "lambda: (pd.read_pickle('sample'), [])"


class Outcome(BaseModel):
    """What a tool gave. `figures` are PNG files in base64."""

    result: dict[str, Any] = {}
    warnings: list[str] = []
    figures: list[str] = Field(default=[], max_length=_MOST_FIGURES)
    rows: dict[str, int] = {}
    refusal: str | None = None

    @property
    def is_blank(self) -> bool:
        """It holds no figure, no text and no chart."""
        return not self.figures and all(leaf is None for leaf in leaves(self.result))

    @property
    def is_answer(self) -> bool:
        """An empty list is blank, and may still be the answer."""
        return not self.is_blank or [] in self.result.values()


@dataclass(frozen=True)
class Call:
    """A tool's code and arguments. `vetted` code counts its own rows, and is believed."""

    code: str
    spec: ToolSpec
    arguments: Mapping[str, Any]
    vetted: bool = False

    @property
    def key(self) -> str:
        return json.dumps([self.code, self.arguments])


@dataclass(frozen=True)
class Run:
    """What the sandbox reported and, if that is `ok`, what the tool gave."""

    result: Result
    outcome: Outcome | None = None

    def as_trial(self) -> TrialOutcome:
        if self.outcome is None:
            return TrialOutcome(result=self.result)
        # A chart is a result too, and must respond to the data like any other.
        charts = {"figures": self.outcome.figures} if self.outcome.figures else {}
        return TrialOutcome(result=self.result, value={**self.outcome.result, **charts})


class TableRunner:
    """Each run is made only once. `size` is the table's rows and columns, where they are known."""

    def __init__(
        self,
        parts: Parts,
        file: IO[bytes],
        name: str,
        layout: Mapping[str, Any],
        size: tuple[int, int] | None,
    ) -> None:
        self._parts = parts
        self._file = file
        self._reading_file = asyncio.Lock()
        self._name = name
        self._layout = json.dumps(layout)
        self._size = size
        self._samples: dict[str, bytes | None] = {}
        self._runs: dict[tuple[str, str, bool], Run] = {}

    def close(self) -> None:
        self._file.close()

    def open(self, code: str = "", *, trial: bool = True) -> AbstractAsyncContextManager[Sandbox]:
        """Open a sandbox that is forked with the libraries that `code` imports already loaded."""
        settings: dict[str, Any] = {"preload": preloads(code)}
        if trial:
            settings["timeout_seconds"] = self._parts.config.validation.sandbox_timeout_seconds
        return self._parts.sandbox(**settings)

    async def run(self, call: Call) -> Run:
        """Run a tool on the whole file."""
        return await self._on_file(call, "", trial=False)

    async def trials_sample(self, call: Call, values: Sequence[Any]) -> bytes | None:
        """Return the sample for a tool's trials, or None if they need the whole file.

        They do if the tool finds nothing in the sample, which may lack the rows that it is about.
        """
        if call.vetted:
            return None
        sample = await self._sample(call, values)
        if self._is_small:
            return sample
        run = await self.trial(call, "", sample)
        too_slow = run.result.status == "timeout"
        return sample if too_slow or (run.outcome and not run.outcome.is_blank) else None

    async def trial(self, call: Call, prepare: str, sample: bytes | None) -> Run:
        """Run a tool on a sample or the whole file, after the source `prepare` has changed it."""
        if sample is None or (self._is_small and not prepare):
            return await self._on_file(call, prepare, trial=self._is_small and not call.vetted)
        key = (call.key, prepare, True)
        if key not in self._runs:
            async with self.open(call.code) as box:
                await box.write("sample", sample)
                self._runs[key] = await self._call(box, _LOAD_SAMPLE, call, prepare)
        return self._runs[key]

    @property
    def _is_small(self) -> bool:
        """The table is its own sample."""
        if self._size is None:
            return False
        rows, columns = self._size
        return rows <= SAMPLE_ROWS and rows * columns <= SAMPLE_CELLS

    async def _on_file(self, call: Call, prepare: str, *, trial: bool) -> Run:
        key = (call.key, prepare, False)
        if key not in self._runs:
            needs = call.spec.needs(call.arguments)
            columns = None if call.spec.whole_table or not needs else list(needs)
            load = _LOAD_FILE.format(layout=self._layout, columns=columns)
            async with self._open_with_file(call.code, trial=trial) as box:
                self._runs[key] = await self._call(box, load, call, prepare)
        return self._runs[key]

    async def _sample(self, call: Call, values: Sequence[Any]) -> bytes | None:
        """Return some rows of the columns that a tool needs. None: even those are too large."""
        needed = [] if self._is_small else list(call.spec.needs(call.arguments))
        width = len(needed) or (self._size[1] if self._size else 1)
        job = json.dumps({"rows": min(SAMPLE_ROWS, SAMPLE_CELLS // width), "values": values})
        load = _LOAD_FILE.format(layout=self._layout, columns=needed or None)
        program = f"save_sample({load}, {job!r})"
        if program not in self._samples:
            async with self._open_with_file(call.code, trial=False) as box:
                result = await box.run(f"{source('runner')}\n{program}")
                if result.error and result.error.type == "TableError":
                    raise InputError(f"Cannot read {self._name}. {result.error.message}")
                if result.status != "ok":
                    raise SandsmithError(f"Reading {self._name} failed. {why(result)}")
                try:
                    self._samples[program] = await box.read("sample")
                except SandboxFileError:
                    self._samples[program] = None
        return self._samples[program]

    @asynccontextmanager
    async def _open_with_file(self, code: str, *, trial: bool) -> AsyncIterator[Sandbox]:
        """Open a sandbox that holds the file and its reader."""
        async with self.open(code, trial=trial) as box:
            _, ready = await asyncio.gather(self._send_file(box), box.run(_with_loader()))
            if ready.error and ready.error.type == "ModuleNotFoundError":
                raise ConfigError(f"The sandbox's image lacks a library. {ready.error.message}.")
            if ready.status != "ok":
                raise SandsmithError(f"The sandbox could not load the table reader. {why(ready)}")
            yield box

    async def _send_file(self, box: Sandbox) -> None:
        try:
            async with self._reading_file:
                self._file.seek(0)
                await copy_in(box, "table", self._file)
        except SandsmithError:
            raise
        except OSError as error:
            raise InputError(f"Cannot read {self._name}: {error.strerror}.") from error

    async def _call(self, box: Sandbox, load: str, call: Call, prepare: str) -> Run:
        job = {
            "code": call.code,
            "needs": call.spec.needs(call.arguments),
            "parameters": call.arguments,
            "prepare": prepare,
            "counts": call.vetted,
            "cleans": bool(call.spec.answer),
        }
        result = await box.run(f"{source('runner')}\nrun_job({load}, {json.dumps(job)!r})")
        if result.status != "ok":
            return Run(result)
        try:
            outcome = _parse(await box.read("outcome.json"))
            files = [await box.read(f"figure{n + 1}.png") for n in range(len(outcome.figures))]
        except (SandboxFileError, ValueError, RecursionError) as error:
            failed = ErrorInfo(type="ResultError", message=str(error)[:300])
            return Run(replace(result, status="error", error=failed))
        if outcome.refusal is not None:
            raise InputError(f"{self._name}: {outcome.refusal}")
        outcome.figures = [base64.b64encode(file).decode() for file in files]
        return Run(result, outcome)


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
