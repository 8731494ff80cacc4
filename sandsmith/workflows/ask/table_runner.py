"""Runs tools on a job's tables, in sandboxes."""

import asyncio
import base64
import json
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from typing import IO, Any

from sandsmith.core.errors import ConfigError, InputError, SandboxFileError, SandsmithError
from sandsmith.core.results import ErrorInfo, Result
from sandsmith.core.sandbox import Feature, Sandbox, Snapshot, SnapshotError
from sandsmith.core.validator import TrialOutcome
from sandsmith.payloads import calling, preloads
from sandsmith.registry import ToolSpec
from sandsmith.tables.binding import Unbound
from sandsmith.workflows.ask.job import Job
from sandsmith.workflows.ask.tool_output import ToolOutput, parse_output
from sandsmith.workflows.context import Parts

SAMPLE_ROWS = 100_000
SAMPLE_CELLS = 2_000_000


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
    outcome: ToolOutput | None = None

    def as_trial(self) -> TrialOutcome:
        if self.outcome is None:
            return TrialOutcome(result=self.result)
        # A chart is a result too, and must respond to the data like any other.
        charts = {"figures": self.outcome.figures} if self.outcome.figures else {}
        return TrialOutcome(result=self.result, value={**self.outcome.result, **charts})


@dataclass(frozen=True)
class Loaded:
    """A sandbox that has read the tables in `request`, and a snapshot of it if it can take one."""

    box: Sandbox
    request: dict[str, Any]
    snapshot: Snapshot | None


class TableRunner:
    """Each run is made only once, and starts from tables that no other run has touched."""

    def __init__(self, parts: Parts, job: Job, files: Sequence[IO[bytes]]) -> None:
        self._parts = parts
        self._job = job
        self._files = files
        self._runs: dict[str, Run] = {}
        self._turn = asyncio.Lock()
        self._sandbox = AsyncExitStack()
        self._loaded: Loaded | None = None
        self._sharing = False

    def close(self) -> None:
        for file in self._files:
            file.close()

    def open_for_validator(self) -> AbstractAsyncContextManager[Sandbox]:
        timeout = self._parts.config.validation.sandbox_timeout_seconds
        return self._parts.sandbox(preload=preloads(""), timeout_seconds=timeout)

    @asynccontextmanager
    async def one_candidate(self) -> AsyncIterator[None]:
        """Let the enclosed runs, which must all be of one program, share a sandbox."""
        self._sharing = True
        try:
            yield
        finally:
            self._sharing = False
            await self._close_sandbox()

    async def run(self, call: Call) -> Run:
        """Run a tool on the whole of its tables."""
        return await self._run(call, "", None, trial=False)

    async def trials_sample(self, call: Call, values: Sequence[Any]) -> dict[str, Any] | None:
        """Say how to sample the tables for a tool's trials, or return None to use them whole.

        They are used whole if the tool finds nothing in a sample, which may lack the rows that
        it is about.
        """
        if call.vetted or self._is_small(call):
            return None
        sample = {"rows": SAMPLE_ROWS, "cells": SAMPLE_CELLS, "values": values}
        run = await self.trial(call, "", sample)
        too_slow = run.result.status == "timeout"
        return sample if too_slow or (run.outcome and not run.outcome.is_blank) else None

    async def trial(self, call: Call, prepare: str, sample: dict[str, Any] | None) -> Run:
        """Run a tool after the source `prepare` has changed its tables."""
        is_quick = sample is not None or (self._is_small(call) and not call.vetted)
        return await self._run(call, prepare, sample, trial=is_quick)

    def _is_small(self, call: Call) -> bool:
        """The tables are known to be no larger than their samples."""
        profiles = [self._job.tables[name].profile for name in self._bound(call)]
        return all(
            0 < table.rows <= SAMPLE_ROWS and table.rows * len(table.columns) <= SAMPLE_CELLS
            for table in profiles
        )

    def _bound(self, call: Call) -> list[str]:
        try:
            return self._job.tables_for(call.spec, call.arguments)
        except Unbound as error:
            raise InputError(str(error)) from None

    async def _run(
        self, call: Call, prepare: str, sample: dict[str, Any] | None, *, trial: bool
    ) -> Run:
        request = self._load_request(call)
        key = json.dumps([call.key, self._bound(call), prepare, sample])
        arguments = {
            "code": call.code,
            "parameters": call.arguments,
            "title": call.spec.describe(call.arguments),
            "prepare": prepare,
            "sample": sample,
            "counts": call.vetted,
        }
        timeout = self._parts.config.validation.sandbox_timeout_seconds if trial else None
        async with self._turn:
            if key not in self._runs:
                try:
                    box = await self._sandbox_with(request, call.code)
                    target = "sandsmith.payloads.trials:run"
                    result = await calling.call(box, target, arguments, timeout=timeout)
                    self._runs[key] = await _collect(box, result)
                finally:
                    if not self._sharing:
                        await self._close_sandbox()
        return self._runs[key]

    def _load_request(self, call: Call) -> dict[str, Any]:
        spec, tables = call.spec, []
        wanted = spec.needs_by_table(call.arguments)
        for (name, needs), given in zip(wanted.items(), self._bound(call), strict=True):
            table = self._job.tables[given]
            label = self._job.files[table.file].label
            tables.append(
                {
                    "name": name,
                    "given": given,
                    "label": f"{label} ({given})" if len(self._job.tables) > 1 else label,
                    "file": table.file,
                    "layout": table.layout,
                    "needs": needs,
                    "is_profiled": bool(table.profile.columns),
                }
            )
        joins = [join.model_dump() for join in spec.joins]
        return {
            "tables": tables,
            "joins": joins,
            "whole": spec.whole_table,
            "cleans": bool(spec.answer),
        }

    async def _sandbox_with(self, request: dict[str, Any], code: str) -> Sandbox:
        """Return a sandbox that has just read these tables, or was put back to that moment."""
        if (loaded := self._loaded) and loaded.snapshot and loaded.request == request:
            # The last run may have killed the snapshot's process. A new sandbox then serves.
            with suppress(SnapshotError):
                await loaded.box.restore(loaded.snapshot)
                return loaded.box
        await self._close_sandbox()
        box = await self._sandbox.enter_async_context(self._parts.sandbox(preload=preloads(code)))
        files = await self._hand_over(box, request["tables"])
        tables = [{**table, "file": files[table["file"]]} for table in request["tables"]]
        target = "sandsmith.payloads.trials:load"
        _require_read(await calling.call(box, target, {**request, "tables": tables}))
        snapshot = None
        if self._sharing and Feature.SNAPSHOTS in box.features:
            with suppress(SnapshotError):
                snapshot = await box.snapshot()
        self._loaded = Loaded(box, request, snapshot)
        return box

    async def _hand_over(self, box: Sandbox, tables: list[dict[str, Any]]) -> dict[int, str | int]:
        """Return where the sandbox finds each file. Only our loader runs while one is lent."""
        databases = {table["file"] for table in tables if table["layout"]["format"] == "sqlite"}
        places: dict[int, str | int] = {}
        for number in {table["file"] for table in tables}:
            file, path = self._files[number], f"table{number}"
            if number in databases:  # SQLite opens a file only by its name
                await box.upload(file, path)
                places[number] = path
            else:
                places[number] = await box.lend(file, path)
        return places

    async def _close_sandbox(self) -> None:
        self._loaded = None
        await self._sandbox.aclose()


def _require_read(result: Result) -> None:
    """That the tables could not be read is no fault of a tool's."""
    error = result.error if result.status == "error" else None
    if error and error.type == "ModuleNotFoundError":
        raise ConfigError(f"The sandbox's image lacks a library. {error.message}.")
    if error and error.type == "ValueError":
        raise InputError(error.message)
    if result.status != "ok":
        raise SandsmithError(f"The sandbox could not read the data. {why(result)}")


async def _collect(box: Sandbox, result: Result) -> Run:
    if result.status != "ok":
        return Run(result)
    try:
        output = parse_output(await box.read("outcome.json"))
        files = [await box.read(f"figure{n + 1}.png") for n in range(len(output.figures))]
    except (SandboxFileError, ValueError, RecursionError) as error:
        failed = ErrorInfo(type="ResultError", message=str(error)[:300])
        return Run(replace(result, status="error", error=failed))
    output.figures = [base64.b64encode(file).decode() for file in files]
    return Run(result, output)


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
