"""The one sandbox of a run. It lives for one call of the graph, and is never in its state."""

import hashlib
import json
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from sandsmith.core.errors import InputError, SandboxFileError
from sandsmith.core.events import report_warning
from sandsmith.core.results import ErrorInfo, Result
from sandsmith.core.sandbox import Feature, Sandbox, SnapshotError
from sandsmith.payloads.calling import call
from sandsmith.workflows.context import BaseContext, Parts, open_offline
from sandsmith.workflows.plan.job import Cell, Job, PlanStep
from sandsmith.workflows.plan.validation import split_installs
from sandsmith.workflows.safe_text import bounded, storable, without_secrets

MOST_FILES = 1000

_ANSWER_FILE = ".sandsmith-survey.json"
_SURVEY_SECONDS = 120
_KEPT_CHARACTERS = 20_000
_KEPT_DISPLAY_BYTES = 4 * 2**20
_IMAGES = ("image/png", "image/jpeg")
_ENDINGS = {
    "timeout": ("TimeoutError", "The code was stopped at sandbox.timeout_seconds."),
    "out_of_memory": ("MemoryError", "The code ran out of memory (sandbox.memory_limit_mb)."),
}


class Context(BaseContext):
    """Opens the sandbox and runs cells in it.

    Attributes:
        intact: The interpreter holds the effects of every cell that counts.
        may_replay: The user has agreed, during this call, to repeat steps that had the network.
    """

    def __init__(self, parts: Parts) -> None:
        super().__init__(parts)
        self._held = AsyncExitStack()
        self._place: dict[str, str] = {}
        self.box: Sandbox | None = None
        self.intact = self.may_replay = False

    async def open(self, job: Job) -> None:
        """Replace the sandbox with a fresh one that holds the user's files."""
        await self.close()
        # One sandbox gains nothing from a warm interpreter.
        section = self.parts.config.sandbox
        settings: dict[str, Any] = {} if "preload" in section.model_fields_set else {"preload": ()}
        job.hosts = settings["allow_hosts"] = [
            *dict.fromkeys([*section.allow_hosts, *self.parts.config.plan.allow_hosts])
        ]
        if job.request.network:
            settings["network"] = job.request.network
        if not (job.online or job.request.network or section.secrets):
            self.box, job.network = await open_offline(self.parts, self._held, **settings)
        else:
            self.box = await self._held.enter_async_context(self.parts.sandbox(**settings))
        for path in map(Path, job.request.files):
            content = read_input(path, self.parts.config.data.max_file_mb)
            digest = hashlib.sha256(content).hexdigest()
            if job.inputs.setdefault(path.name, digest) != digest:
                raise InputError(
                    f"{path} has changed since the run began. Restore it, or start anew."
                )
            await self.box.write(path.name, content)
        self._place = await self._survey("place")

    async def close(self) -> None:
        self.box, self.intact = None, False
        await self._held.aclose()

    @asynccontextmanager
    async def undoing_failure(self, job: Job, step: PlanStep) -> AsyncIterator[None]:
        """Put the sandbox back if the enclosed attempt fails, where the backend has snapshots."""
        assert self.box
        snapshot, earlier = None, len(step.cells)
        variables, installed = job.variables, job.installed
        try:
            if Feature.SNAPSHOTS in self.box.features:
                snapshot = await self.box.snapshot()
        except SnapshotError as error:
            report_warning(f"A failed attempt cannot be undone. {error}")
        yield
        if snapshot is None:
            return
        if step.error and (step.cells[earlier:] or job.installed != installed):
            job.variables, job.installed = variables, installed
            for cell in step.cells[earlier:]:
                cell.replay, cell.undone = False, True
            try:
                await self.box.restore(snapshot)
                self.intact = True
            except SnapshotError:  # the earlier steps are run again instead
                self.intact = False
        await self.box.release(snapshot)

    async def install(self, job: Job, code: str) -> Cell | None:
        """Do a step's `%pip install` lines. Return a failed cell if they fail."""
        assert self.box
        if not (packages := split_installs(code)[0]):
            return None
        pip = [self._place.get("python") or "python", "-m", "pip", "install", "--no-input"]
        result = await self.box.exec([*pip, "--quiet", "--disable-pip-version-check", *packages])
        if result.status != "ok":
            said = f"pip install failed ({result.status}).\n{bounded(result.stderr.strip(), 1000)}"
            error = ErrorInfo(type="InstallError", message=said)
            cell = self._cell(code, replace(result, stdout="", stderr="", error=error))
            return cell.model_copy(update={"replay": False})
        modules = await self._survey("modules", packages=packages)
        job.installed = sorted({*job.installed, *filter(str.isidentifier, modules)})
        return None

    async def run(self, job: Job, code: str) -> Cell:
        assert self.box
        result = await self.box.run(split_installs(code)[1])
        if result.state_lost:
            self.intact = False
        else:
            job.variables = await self._survey("variables")
        return self._cell(code, result)

    async def changed_files(self, job: Job) -> list[str]:
        """Name the workspace's files, but for hidden ones and the user's own, if unchanged."""
        root = self._place.get("workspace", ".")
        found = await self._survey("files", root=root, most=MOST_FILES, digested=[*job.inputs])
        return [name for name, digest in found.items() if job.inputs.get(name) != digest]

    async def _survey(self, function: str, **arguments: Any) -> dict[str, str]:
        """Ask about the interpreter. The answer comes in a file, which no output cap cuts."""
        assert self.box
        arguments["answer_file"] = f"{self._place.get('workspace', '.')}/{_ANSWER_FILE}"
        target = f"sandsmith.payloads.surveys:{function}"
        result = await call(self.box, target, arguments, timeout=_SURVEY_SECONDS)
        try:
            if result.status == "ok":
                found = json.loads(await self.box.read(_ANSWER_FILE))
                checked = TypeAdapter(dict[str, Any]).validate_python(found)
                return {storable(key): storable(str(value)) for key, value in checked.items()}
        except (SandboxFileError, ValidationError, ValueError, RecursionError):
            pass
        if result.state_lost:
            self.intact = False
        report_warning("The sandbox could not list its variables or files.")
        return {}

    def _cell(self, code: str, result: Result) -> Cell:
        def kept(text: str) -> str:
            most = max(_KEPT_CHARACTERS, self.parts.config.plan.output_characters)
            return bounded(without_secrets(storable(text), self.parts.config), most)

        error = result.error
        if result.status in _ENDINGS and (error is None or error.type == "KeyboardInterrupt"):
            error = ErrorInfo(type=_ENDINGS[result.status][0], message=_ENDINGS[result.status][1])
        elif result.status != "ok" and error is None:
            error = ErrorInfo(type="SystemExit", message="The interpreter was ended.")
        displays, room = [], _KEPT_DISPLAY_BYTES
        for bundle in result.displays:
            # No HTML is kept: in a notebook it could send data out, which the sandbox could not.
            texts = {mime: text for mime, text in bundle.items() if isinstance(text, str)}
            forms = {
                mime: text for mime, text in texts.items() if mime in _IMAGES and text.isascii()
            }
            if "text/plain" in texts:
                forms["text/plain"] = kept(texts["text/plain"])
            room -= sum(map(len, forms.values()))
            if room < 0:
                report_warning(
                    "Some of a step's figures were too large to keep. Save them as files."
                )
                break
            displays.append(forms)
        return Cell(
            code=code,
            stdout=kept(result.stdout),
            stderr=kept(result.stderr),
            value=result.value and kept(result.value),
            displays=displays,
            error=error and ErrorInfo(**{key: kept(text) for key, text in vars(error).items()}),
            replay=result.status in ("ok", "error") and not result.state_lost,
        )


def read_input(path: Path, most_mb: int) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a regular file. Give each file with its own --file.")
        if path.stat().st_size > most_mb * 2**20:
            raise InputError(f"{path} is larger than data.max_file_mb ({most_mb}).")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
