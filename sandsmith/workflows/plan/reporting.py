"""The steps of `plan` that end a run: collect, summarise and clean up."""

import binascii
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Literal

from sandsmith.core.config.loading import CONFIG_FILE, POLICY_FILE
from sandsmith.core.errors import ReplyError, SandboxFileError
from sandsmith.core.events import report_warning
from sandsmith.core.text import counted
from sandsmith.workflows.engine import END, End
from sandsmith.workflows.plan.context import MOST_FILES, Context
from sandsmith.workflows.plan.job import Job
from sandsmith.workflows.plan.notebook import notebook
from sandsmith.workflows.plan.numbers import unsupported
from sandsmith.workflows.plan.planning import briefing
from sandsmith.workflows.safe_text import storable
from sandsmith.workflows.saving import save_beside

_MOST_BYTES = 4 * 2**30


async def collect(
    context: Context, job: Job
) -> tuple[Literal["summarise", "cleanup", "restore"], str]:
    """Copy out what the steps made. Nothing that is already in the folder is overwritten."""
    if context.box is None:  # the run was resumed
        job.held = "collect"
        return "restore", ""
    names, room = await context.changed_files(job), _MOST_BYTES
    for count, name in enumerate(names):
        if count >= MOST_FILES or room <= 0:
            report_warning(f"Only the first {count} files were copied out.")
            break
        try:
            content = await context.box.read(name)
        except SandboxFileError as error:
            report_warning(f"{name} was not copied out: {error}")
        else:
            room -= len(content)
            _deliver(job, name, content)
    for number, step in job.numbered("done"):
        images = (b["image/png"] for b in step.cells[-1].displays if "image/png" in b)
        for count, image in enumerate(images, 1):
            with suppress(ValueError):
                _deliver(job, f"step-{number}-figure-{count}.png", binascii.a2b_base64(image))
    note = counted(len(job.made), "file") if job.made else ""
    return "cleanup" if job.errors else "summarise", note


def _deliver(job: Job, name: str, content: bytes) -> None:
    """The name came from the sandbox, so it is believed only where it stays in the folder."""
    folder, pieces = Path(job.folder), PurePosixPath(name).parts
    target = folder.joinpath(*pieces)
    parents = [folder.joinpath(*pieces[:depth]) for depth in range(1, len(pieces))]
    if (
        not name.isprintable()
        or any(piece.startswith((".", "/")) or "\\" in piece for piece in pieces)
        or any(each.is_symlink() or each.is_file() for each in parents)
        or not pieces
        or pieces[-1].lower() in (CONFIG_FILE, POLICY_FILE)  # a later run would obey it
    ):
        report_warning(f"{name!r} was not copied out: that name is not safe in {folder}.")
        return
    saved = save_beside(target, content)
    if saved != target:
        report_warning(f"{target} was there already, so the new one is {saved.name}.")
    job.made.append(str(saved))


async def summarise(context: Context, job: Job) -> tuple[Literal["cleanup"], str]:
    parts = context.parts
    outputs = [step.output for _, step in job.numbered("done")]
    made = [str(Path(file).relative_to(job.folder)) for file in job.made]
    if not any(outputs):
        report_warning("No step printed anything, so there is no summary.")
        return "cleanup", ""
    model = await parts.model("reasoning")
    prompt = parts.prompts.render("plan_summary", made=made, **await briefing(parts, job, model))
    try:
        reply = await model.complete(prompt)
    except ReplyError as error:
        report_warning(f"There is no summary. {error}")
        return "cleanup", ""
    job.summary = storable(reply.text.strip()) or None
    claims = partial(unsupported, job.summary or "", names=[*made, *job.inputs])
    # A number that the task gave and the code used, as in "the last 90 days", is no result.
    code = [step.cells[-1].code for _, step in job.numbered("done")]
    not_given = {*claims([job.request.task]), *claims(code)}
    job.unsupported = [number for number in claims(outputs) if number in not_given]
    if job.unsupported:
        report_warning(
            f"No step produced these numbers in the summary: {'; '.join(job.unsupported)}"
        )
    return "cleanup", ""


async def cleanup(context: Context, job: Job) -> tuple[End, str]:
    await context.close()
    job.status = "failed" if job.errors else "done"
    job.notebook = str(save_beside(Path(job.folder, "run.ipynb"), notebook(job).encode()))
    return END, ""
