"""The one sandbox of a run. It lives for one call of the graph, and is never in its state."""

import hashlib
import json
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from sandsmith.core.errors import InputError, SandboxFileError
from sandsmith.core.events import report_warning
from sandsmith.core.results import ErrorInfo, Result
from sandsmith.core.sandbox import Sandbox
from sandsmith.workflows.parts import Parts
from sandsmith.workflows.plan.job import Cell, Job
from sandsmith.workflows.plan.rules import split_installs
from sandsmith.workflows.printed import bounded, without_secrets
from sandsmith.workflows.runs import storable

MOST_FILES = 1000

_SURVEY_SECONDS = 120
_KEPT_CHARACTERS = 20_000
_KEPT_DISPLAY_BYTES = 4 * 2**20
_ENDINGS = {
    "timeout": ("TimeoutError", "The code was stopped at sandbox.timeout_seconds."),
    "out_of_memory": ("MemoryError", "The code ran out of memory (sandbox.memory_limit_mb)."),
}

# Each of these runs beside the steps, in a namespace of its own, and sets `found`.
_PLACE = "import os, sys; found = {'workspace': os.getcwd(), 'python': sys.executable}"
_VARIABLES = """
import sys
names = list(vars(sys.modules['__main__']).items())
found = {name: type(value).__name__ for name, value in names if not name.startswith('__')}
"""
_FILES = """
import hashlib, os
found = {{}}
for folder, folders, names in os.walk({root!r}):
    folders[:] = sorted(name for name in folders if name[0] != '.' and name != '__pycache__')
    for path in (os.path.join(folder, name) for name in sorted(names) if name[0] != '.'):
        if len(found) <= {most} and os.path.isfile(path) and not os.path.islink(path):
            name, digest = os.path.relpath(path, {root!r}), hashlib.sha256()
            if name in {inputs!r}:
                with open(path, 'rb') as file:
                    while block := file.read(1 << 20):
                        digest.update(block)
            found[name] = digest.hexdigest()
"""
_MODULES = """
import importlib, importlib.metadata, re
importlib.invalidate_caches()
tidy = lambda name: re.sub('[-_.]+', '-', re.match(r'[\\w.-]*', name or '')[0]).lower()
wanted = set(map(tidy, {packages!r}))
found = {{
    file.parts[0].partition('.')[0]: ''
    for package in importlib.metadata.distributions() if tidy(package.metadata['Name']) in wanted
    for file in package.files or () if file.suffix in ('.py', '.so')
}}
"""


class Workshop:
    """Opens the sandbox and runs cells in it.

    Attributes:
        intact: The interpreter holds the effects of every cell that counts.
        may_replay: The user has agreed, during this call, to repeat steps that had the network.
    """

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._held = AsyncExitStack()
        self._place: dict[str, str] = {}
        self.box: Sandbox | None = None
        self.intact = self.may_replay = False

    async def open(self, job: Job) -> None:
        """Replace the sandbox with a fresh one that holds the user's files."""
        await self.close()
        configured = self._parts.config.sandbox
        settings: dict[str, Any] = {"network": job.network}
        if "preload" not in configured.model_fields_set:
            settings["preload"] = ()  # one sandbox gains nothing from a warm interpreter
        self.box = await self._held.enter_async_context(self._parts.sandbox(**settings))
        for path in map(Path, job.request.files):
            content = read_input(path, self._parts.config.data.max_file_mb)
            digest = hashlib.sha256(content).hexdigest()
            if job.inputs.setdefault(path.name, digest) != digest:
                raise InputError(
                    f"{path} has changed since the run began. Restore it, or start anew."
                )
            await self.box.write(path.name, content)
        self._place = await self._look(_PLACE)

    async def close(self) -> None:
        self.box, self.intact = None, False
        await self._held.aclose()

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
        modules = await self._look(_MODULES.format(packages=packages))
        job.installed = sorted({*job.installed, *filter(str.isidentifier, modules)})
        return None

    async def run(self, job: Job, code: str) -> Cell:
        assert self.box
        result = await self.box.run(split_installs(code)[1])
        if result.state_lost:
            self.intact = False
        else:
            job.variables = await self._look(_VARIABLES)
        return self._cell(code, result)

    async def changed_files(self, job: Job) -> list[str]:
        """Name the workspace's files, but for hidden ones and the user's own, if unchanged."""
        root = self._place.get("workspace", ".")
        found = await self._look(_FILES.format(root=root, most=MOST_FILES, inputs=[*job.inputs]))
        return [name for name, digest in found.items() if job.inputs.get(name) != digest]

    async def _look(self, source: str) -> dict[str, str]:
        """Return the `found` of a survey. The answer comes in a file, which no output cap cuts."""
        assert self.box
        name = ".sandsmith-survey.json"
        where = f"{self._place.get('workspace', '.')}/{name}"
        source += f"\nimport json\nwith open({where!r}, 'w') as file: json.dump(found, file)"
        result = await self.box.run(
            f"__import__('builtins').exec({source!r}, {{}})", timeout=_SURVEY_SECONDS
        )
        try:
            if result.status == "ok":
                found = json.loads(await self.box.read(name))
                checked = TypeAdapter(dict[str, Any]).validate_python(found)
                return {storable(key): storable(str(value)) for key, value in checked.items()}
        except (SandboxFileError, ValidationError, ValueError, RecursionError):
            pass
        self.intact &= not result.state_lost
        report_warning("The sandbox could not list its variables or files.")
        return {}

    def _cell(self, code: str, result: Result) -> Cell:
        def kept(text: str) -> str:
            return bounded(without_secrets(storable(text), self._parts.config), _KEPT_CHARACTERS)

        error = result.error
        if result.status in _ENDINGS and (error is None or error.type == "KeyboardInterrupt"):
            error = ErrorInfo(type=_ENDINGS[result.status][0], message=_ENDINGS[result.status][1])
        elif result.status != "ok" and error is None:
            error = ErrorInfo(type="SystemExit", message="The interpreter was ended.")
        displays, room = [], _KEPT_DISPLAY_BYTES
        for bundle in result.displays:
            # No HTML is kept: in a notebook it could send data out, which the sandbox could not.
            forms = {
                mime: content if mime in ("image/png", "image/jpeg") else kept(content)
                for mime, content in bundle.items()
                if isinstance(content, str) and content.isascii() | mime.startswith("text/")
                if mime in ("image/png", "image/jpeg", "text/plain")
            }
            if (room := room - sum(map(len, forms.values()))) < 0:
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
