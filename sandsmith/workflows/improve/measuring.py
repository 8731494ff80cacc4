"""Has `payloads.improve` test and compare versions, each time in a fresh sandbox."""

from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from sandsmith.core.errors import InputError, SandboxFileError
from sandsmith.payloads.calling import call
from sandsmith.workflows.context import Parts
from sandsmith.workflows.improve.evidence import Comparison, Trial
from sandsmith.workflows.improve.job import Job, Version
from sandsmith.workflows.safe_text import without_secrets

M = TypeVar("M", bound=BaseModel)

_REPORT = "report.json"
_LARGEST_REPORT = 2**20
_PRELOAD = ("hypothesis", "unittest", "asyncio", "multiprocessing.connection", "tracemalloc")
_STOPPED = {
    "timeout": "It was stopped at validation.sandbox_timeout_seconds.",
    "out_of_memory": "It ran out of memory (sandbox.memory_limit_mb).",
}


async def try_out(parts: Parts, job: Job, code: str, *, smoke: bool = False) -> Trial:
    trial = await _run(parts, job, "trial", {"code": code, "smoke": smoke}, Trial, "error")
    if trial.tests and trial.tests.unusable:
        raise InputError(f"The tests cannot be used. {trial.tests.unusable}")
    return trial


async def compare(parts: Parts, job: Job, old: Version, new: Version) -> Comparison:
    finish = [bool(each.trial.tests and each.trial.tests.finished) for each in (old, new)]
    work = {"old": old.code, "new": new.code, "tests_finish": finish}
    return await _run(parts, job, "compare", work, Comparison, "gap")


async def _run(
    parts: Parts, job: Job, function: str, work: dict[str, Any], kind: type[M], trouble: str
) -> M:
    """Return the function's report or, without one, the reason in the field `trouble`."""
    asked = job.request
    work |= {"entry": job.entry_point, "tests": asked.tests, "alias": asked.module_name}
    preload = (*_PRELOAD, "pandas") if "pandas" in str(work) else _PRELOAD
    work |= parts.config.improve.model_dump(exclude={"extra_libraries"})
    seconds = parts.config.validation.sandbox_timeout_seconds
    async with parts.sandbox(preload=preload, timeout_seconds=seconds) as box:
        target = f"sandsmith.payloads.improve.main:{function}"
        result = await call(box, target, {**work, "report_file": _REPORT})
        if result.status == "ok":
            try:
                text = (await box.read(_REPORT))[:_LARGEST_REPORT].decode(errors="replace")
                return kind.model_validate_json(without_secrets(text, parts.config))
            except (SandboxFileError, ValidationError):
                return kind.model_validate({trouble: "The run left no usable report."})
    crash = f": {result.error.type}: {result.error.message[:300]}" if result.error else "."
    reason = _STOPPED.get(result.status, f"It ended the test run{crash}")
    return kind.model_validate({trouble: without_secrets(reason, parts.config)})
