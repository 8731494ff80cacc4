"""The steps of `build` that run the toolchain, and the last one, which leaves the result."""

from sandsmith.core.text import counted
from sandsmith.workflows.build import folder
from sandsmith.workflows.build.bay import Outcome
from sandsmith.workflows.build.job import Job, Phase
from sandsmith.workflows.build.rules import breaches
from sandsmith.workflows.build.workshop import workshop
from sandsmith.workflows.parts import Parts

_MOST_ERRORS = 200
_LONGEST_ERROR = 300


def _judge(parts: Parts, job: Job, phase: Phase, outcome: Outcome, onward: str) -> str:
    """Keep the log, and send the run on or to recovery. Return a note if it failed."""
    log = folder.save_log(job, phase, outcome.log) if outcome.log else None
    if outcome.failure is None:
        job.onward = onward
        return ""
    found = parts.project_kind(job.kind).errors(outcome.failure)
    lines = found or outcome.failure.strip().splitlines()[-1:]
    errors = [" ".join(line.split())[:_LONGEST_ERROR] for line in lines[:_MOST_ERRORS]]
    job.record(phase, errors, commands=outcome.passed, log=log)
    job.failure, job.onward = outcome.failure, "mend"
    more = f" (and {len(errors) - 1} more)" if len(errors) > 1 else ""
    return f"failed: {errors[0]}{more}"


def _added(parts: Parts, job: Job, files: dict[str, str]) -> dict[str, str]:
    kind = parts.project_kind(job.kind)
    own = kind.packages(job.skeleton or {})
    return {name: version for name, version in kind.packages(files).items() if name not in own}


async def install(parts: Parts, job: Job) -> str:
    kind = parts.project_kind(job.kind)
    if workshop().has_packages(job, kind):
        job.onward = "build"
        return ""
    outcome = await workshop().install(job, kind)
    job.packages = _added(parts, job, job.files)
    note = f"added {', '.join(job.packages)}" if job.packages else "no packages were added"
    return _judge(parts, job, "install", outcome, "build") or note


async def build(parts: Parts, job: Job) -> str:
    kind = parts.project_kind(job.kind)
    if not workshop().has_packages(job, kind):  # the run was resumed
        job.onward = "install"
        return ""
    if forbidden := "\n".join(breaches(job.files, parts.config.policy)):
        outcome = Outcome(0, forbidden, forbidden)
    else:
        outcome = await workshop().build(job, kind)
    return _judge(parts, job, "build", outcome, "test") or "passed"


async def test(parts: Parts, job: Job) -> str:
    assert job.contract
    if (bay := workshop().built) is None:  # the run was resumed
        job.onward = "install"
        return ""
    commands = parts.project_kind(job.kind).test(job.files, job.contract.routes)
    outcome = await bay.run(commands, "timeout_seconds")
    if failed := _judge(parts, job, "test", outcome, "deliver"):
        return failed
    job.record("passed", [])
    return "passed"


async def deliver(parts: Parts, job: Job) -> str:
    """Leave the attempt that got furthest in the project's folder."""
    await workshop().close()
    job.status = "done" if job.attempts[-1].reached == "passed" else "failed"
    if not job.best:
        return "nothing was written"
    folder.mirror(job, job.best)
    job.packages = _added(parts, job, job.best)
    return f"attempt {job.kept}, {counted(len(job.best), 'file')}"
