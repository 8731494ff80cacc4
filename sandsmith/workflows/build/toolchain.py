"""The steps of `build` that run the toolchain, and the last one, which leaves the result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from sandsmith.core.errors import ServiceError
from sandsmith.core.events import report_progress, report_warning
from sandsmith.core.project import ProjectCommand, ProjectKind
from sandsmith.core.text import counted
from sandsmith.workflows.build import folder
from sandsmith.workflows.build.context import Context
from sandsmith.workflows.build.job import Job, Phase
from sandsmith.workflows.build.project_sandbox import CommandsResult, ProjectSandbox
from sandsmith.workflows.build.validation import validate
from sandsmith.workflows.engine import END, End
from sandsmith.workflows.safe_text import bounded

_MOST_ERRORS = 200
_LONGEST_ERROR = 300
_LIMITS = {"timeout": "build.timeout_seconds", "out_of_memory": "sandbox.memory_limit_mb"}


async def install(context: Context, job: Job) -> tuple[Literal["build", "mend"], str]:
    kind = context.parts.project_kind(job.kind)
    if context.has_packages(job, kind):
        return "build", ""
    result = await context.install(job, kind)
    job.packages = _added_packages(kind, job, job.files)
    if failure := _record(job, "install", result, kind.errors(result.failure or "")):
        return "mend", failure
    return "build", f"added {', '.join(job.packages)}" if job.packages else "no packages were added"


async def build(context: Context, job: Job) -> tuple[Literal["test", "mend", "install"], str]:
    """Run the validators, and then the kind's build."""
    kind = context.parts.project_kind(job.kind)
    if errors := await validate(context.parts, job):
        log = "\n".join(errors)
        return "mend", _record(job, "build", CommandsResult(0, log, log, "error"), errors)
    if not context.has_packages(job, kind):  # the run was resumed
        return "install", ""
    result = await _run_patiently(await context.open_project(job), kind.build(job.files))
    if result.status in _LIMITS:
        raise ServiceError(
            f"The build was stopped by a limit:\n"
            f"{bounded(result.failure or '', 1000)}\nRaise {_LIMITS[result.status]}, and resume."
        )
    if failure := _record(job, "build", result, kind.errors(result.failure or "")):
        return "mend", failure
    return "test", "passed"


async def test(context: Context, job: Job) -> tuple[Literal["deliver", "mend", "install"], str]:
    assert job.contract
    if context.built is None:  # the run was resumed
        return "install", ""
    kind = context.parts.project_kind(job.kind)
    result = await _run_patiently(context.built, kind.test(job.files, job.contract.routes))
    if result.status in _LIMITS:  # the project's own code ran, and may never end
        report_warning(
            "The tests were stopped by a limit, which is taken for a fault in the code. "
            f"If they only need more, raise {_LIMITS[result.status]}."
        )
    if failure := _record(job, "test", result, kind.errors(result.failure or "")):
        return "mend", failure
    job.record("passed", [])
    return "deliver", "passed"


async def deliver(context: Context, job: Job) -> tuple[End, str]:
    """Leave the attempt that got furthest in the project's folder."""
    await context.close()
    job.status = "done" if job.attempts[-1].reached == "passed" else "failed"
    if not job.best:
        return END, "nothing was written"
    folder.mirror(job, job.best)
    job.packages = _added_packages(context.parts.project_kind(job.kind), job, job.best)
    return END, f"attempt {job.kept}, {counted(len(job.best), 'file')}"


async def _run_patiently(
    sandbox: ProjectSandbox, commands: Sequence[ProjectCommand]
) -> CommandsResult:
    """A busy machine can use up the time, so a command that ran out of it gets one more try."""
    first = await sandbox.run(commands, "timeout_seconds")
    if first.status != "timeout":
        return first
    report_progress("  It ran out of time (build.timeout_seconds), and is tried again")
    second = await sandbox.run(commands[first.passed :], "timeout_seconds")
    return replace(second, passed=first.passed + second.passed, log=f"{first.log}\n\n{second.log}")


def _record(job: Job, phase: Phase, result: CommandsResult, errors: Sequence[str]) -> str:
    """Keep the log. If a command failed, record the attempt and return a note that says so."""
    log = folder.save_log(job, phase, result.log) if result.log else None
    if result.failure is None:
        return ""
    lines = errors or result.failure.strip().splitlines()[-1:]
    errors = [" ".join(line.split())[:_LONGEST_ERROR] for line in lines[:_MOST_ERRORS]]
    job.record(phase, errors, commands=result.passed, log=log)
    job.failure = result.failure
    more = f" (and {len(errors) - 1} more)" if len(errors) > 1 else ""
    return f"failed: {errors[0]}{more}"


def _added_packages(kind: ProjectKind, job: Job, files: dict[str, str]) -> dict[str, str]:
    own = kind.packages(job.skeleton or {})
    return {name: version for name, version in kind.packages(files).items() if name not in own}
