"""The steps of `build` that get files from the coding model: generate, patch, sanitise, write."""

import asyncio
import posixpath
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

from sandsmith.core.errors import ReplyError
from sandsmith.core.events import Event, ModelCall, listening, report_warning
from sandsmith.core.model import Message
from sandsmith.core.text import counted
from sandsmith.core.validator import Finding
from sandsmith.workflows.build import folder
from sandsmith.workflows.build.blocks import after_thinking, format_blocks, parse_blocks
from sandsmith.workflows.build.context import Context
from sandsmith.workflows.build.job import Job
from sandsmith.workflows.build.paths import refusal
from sandsmith.workflows.build.planning import briefing
from sandsmith.workflows.context import Parts
from sandsmith.workflows.repair import Draft, settle
from sandsmith.workflows.safe_text import bounded, storable

LOG_SHOWN = 4000  # characters
_CHARACTERS_A_TOKEN = 3
_TIMES_ASKED_AGAIN = 2
_UNENDED = "was cut short, with no ===END FILE=== line."
_OUT_OF_ROOM = "was cut short at the reply's length limit (build.reply_tokens)."


def excerpts(parts: Parts, job: Job, paths: Iterable[str]) -> str:
    """Return whole files as blocks: the first, and others up to about the size of a reply."""
    shown: dict[str, str] = {}
    room = parts.config.build.reply_tokens * _CHARACTERS_A_TOKEN
    for path in dict.fromkeys(paths):
        if path in job.files and (not shown or len(job.files[path]) <= room):
            shown[path], room = job.files[path], room - len(job.files[path])
    return format_blocks(shown)


def editable(parts: Parts, job: Job) -> list[str]:
    """Name the files that a model may change, those of the manifest first."""
    kind, paths = parts.project_kind(job.kind), dict.fromkeys([*job.manifest, *job.files])
    return [path for path in paths if path in job.files and not refusal(path, kind)]


def related(parts: Parts, job: Job, paths: Sequence[str]) -> list[str]:
    """Name the other files that these seem to import."""
    text = "\n".join(job.files.get(path, "") for path in paths)
    stems = {path: posixpath.basename(path).partition(".")[0] for path in editable(parts, job)}
    return [path for path, stem in stems.items() if path not in paths and stem and stem in text]


class FileRequest:
    """Files to get from the coding model. Any that is cut short or missing is asked for again.

    Attributes:
        changes: The files that have come whole, and the deletions.
        draft: Its errors say what is still owed.
    """

    def __init__(self, parts: Parts, job: Job, paths: Sequence[str], *, patch: bool) -> None:
        self._parts, self._job, self._paths, self._patch = parts, job, paths, patch
        self._owed = dict.fromkeys(paths, "was not in the reply.")
        self._cut: set[str] = set()
        self._fault: ReplyError | None = None  # of the last reply
        self._one_at_a_time = False
        self.changes: dict[str, str | None] = {}
        self.draft = Draft()

    async def fill(self, template: str, **values: Any) -> None:
        async def ask(reply: str, findings: Sequence[Finding]) -> str:
            prompt = self._parts.prompts.render(
                template,
                **briefing(self._parts, self._job),
                **values,
                paths=list(self._owed)[:1] if self._one_at_a_time else list(self._owed),
                findings=[finding.message for finding in findings],
            )
            return await self._reply(prompt)

        self.draft.code = await ask("", [])
        tries = max(_TIMES_ASKED_AGAIN, len(self._paths))  # a reply may have room for only one
        await settle(self.draft, self._take, ask, tries, patient=True)

    async def _reply(self, prompt: Sequence[Message]) -> str:
        """Return a reply even if it was cut off, since its earlier blocks are whole."""
        heard = [""]

        def hear(event: Event) -> None:
            if isinstance(event, ModelCall):
                heard.append(event.reply)

        model = await self._parts.model("coding")
        with listening(hear):
            try:
                await model.complete(prompt, max_tokens=self._parts.config.build.reply_tokens)
                self._fault = None
            except ReplyError as error:
                self._fault = error
        return after_thinking(storable(heard[-1]), cut_off=self._fault is not None)

    async def _take(self, reply: str) -> list[Finding]:
        blocks, kind = parse_blocks(reply), self._parts.project_kind(self._job.kind)
        for path, text in blocks.changes.items():
            problem = refusal(path, kind, [*self._job.files, *self._job.manifest])
            if problem or path not in self._paths:
                why = problem or "it was not asked for"
                report_warning(f"The path {path[:200]!r} was refused: {why}.")
            elif text is not None or self._patch:
                self.changes[path] = text
                self._owed.pop(path, None)
        if self._fault and not (blocks.changes or blocks.cut):
            self._owed = dict.fromkeys(self._owed, f"was not in the reply. {self._fault}")
            self._one_at_a_time = True
        for path in (path for path in blocks.cut if path in self._paths):
            self.changes.pop(path, None)
            self._owed[path] = _OUT_OF_ROOM if self._fault else _UNENDED
            self._cut.add(path)
        finished = not (self._fault or blocks.broken_off or self._one_at_a_time)
        if self._patch and self.changes and finished:  # a named file may need no change
            self._owed = {path: why for path, why in self._owed.items() if path in self._cut}
        return [Finding(rule="block", message=f"{path} {why}") for path, why in self._owed.items()]


def _apply(job: Job, changes: Mapping[str, str | None]) -> list[str]:
    changed = [path for path, text in changes.items() if job.files.get(path) != text]
    merged = {**job.files, **changes}
    job.files = {path: text for path, text in merged.items() if text is not None}
    return changed


async def generate(
    context: Context, job: Job
) -> tuple[Literal["generate", "sanitise", "regenerate"], str]:
    """Write as many groups as may be asked for at once. The run is saved after each such wave."""
    parts = context.parts
    size, width = parts.config.build.group_size, parts.config.build.concurrency
    wave, job.pending = job.pending[: size * width], job.pending[size * width :]
    groups = [wave[start : start + size] for start in range(0, len(wave), size)]
    requests = [FileRequest(parts, job, group, patch=False) for group in groups]
    done = [path for path in job.manifest if path not in (*wave, *job.pending)]
    tasks = [
        asyncio.create_task(request.fill("build_files", sources=excerpts(parts, job, group + done)))
        for request, group in zip(requests, groups, strict=True)
    ]
    try:
        await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    for request in requests:
        _apply(job, request.changes)
    note = f"{counted(sum(len(request.changes) for request in requests), 'file')} in "
    note += counted(len(groups), "group")
    if again := sum(request.draft.repairs for request in requests):
        note += f", asked again {counted(again, 'time')}"
    if owed := [finding.message for request in requests for finding in request.draft.errors]:
        parts.project_kind(job.kind).sanitise(job.files, job.skeleton or {})
        job.record("generate", owed, log=folder.save_log(job, "generate", "\n".join(owed)))
        return "regenerate", f"{note}; {' '.join(owed)}"
    return "generate" if job.pending else "sanitise", note


async def patch(context: Context, job: Job) -> tuple[Literal["sanitise", "regenerate"], str]:
    """Have the files that the diagnosis named changed: all that were meant to be, or none."""
    parts = context.parts
    request, attempt = FileRequest(parts, job, job.named, patch=True), job.attempts[-1]
    current = {path: job.files[path] for path in job.named if path in job.files}
    await request.fill(
        "build_patch",
        log=bounded(job.failure, LOG_SHOWN),
        diagnosis=attempt.reason,
        current=format_blocks(current),
        sources=excerpts(parts, job, related(parts, job, job.named)),
    )
    owed = " ".join(finding.message for finding in request.draft.errors)
    attempt.changed = [] if owed else _apply(job, request.changes)
    if attempt.changed:
        return "sanitise", ", ".join(attempt.changed)
    attempt.reason = owed or "The fix changed nothing."
    return "regenerate", attempt.reason


async def sanitise(context: Context, job: Job) -> tuple[Literal["write"], str]:
    notes = context.parts.project_kind(job.kind).sanitise(job.files, job.skeleton or {})
    return "write", "; ".join(notes)


async def write(context: Context, job: Job) -> tuple[Literal["install"], str]:
    return "install", counted(folder.mirror(job, job.files), "file")
