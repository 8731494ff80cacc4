"""One sandbox with a project's folder in it. Whatever comes back from it is hostile."""

import ast
import re
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import IO, Any

from pydantic import TypeAdapter, ValidationError

from sandsmith.core.config.schema import Config
from sandsmith.core.errors import SandboxFileError, ServiceError
from sandsmith.core.events import report_progress, report_warning
from sandsmith.core.project import ProjectCommand
from sandsmith.core.results import Status
from sandsmith.core.sandbox import Sandbox
from sandsmith.payloads.calling import call
from sandsmith.payloads.project_files import LISTING, PARTS, PROJECT
from sandsmith.workflows.build.credentials import Credentials
from sandsmith.workflows.build.paths import LARGEST_FILE, path_problem
from sandsmith.workflows.safe_text import bounded, storable, without_secrets

_MOST_FILES = 500
_MOST_TEXT = 8 * 2**20
_LONGEST_LOG = 60_000
_STYLES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f]")


@dataclass(frozen=True)
class CommandsResult:
    """How some commands went. `failure` and `status` are of the one that failed, if one did."""

    passed: int
    log: str
    failure: str | None = None
    status: Status = "ok"


class ProjectSandbox:
    def __init__(self, box: Sandbox, config: Config, credentials: Credentials) -> None:
        self.box = box
        self.root = ""
        self._config = config
        self._credentials = credentials
        self._part_size = min(32, config.sandbox.read_limit_mb) << 20

    async def prepare(self) -> None:
        self.root = str(await self._call("prepare"))

    async def put(self, files: Mapping[str, str], absent: Collection[str] = ()) -> None:
        if absent:
            await self._call("remove", paths=list(absent))
        for path, text in files.items():
            await self.box.write(f"{PROJECT}/{path}", text.encode())

    async def run(self, commands: Sequence[ProjectCommand], limit: str) -> CommandsResult:
        """Run commands until one fails. `limit` is the setting that gives them all their time."""
        seconds = getattr(self._config.build, limit)
        deadline, logs = time.monotonic() + seconds, []
        for passed, command in enumerate(commands):
            report_progress(f"  {command.title}")
            left = max(deadline - time.monotonic(), 0.01)
            result = await self.box.exec(command.argv, cwd=PROJECT, env=command.env, timeout=left)
            ending = {
                "timeout": f"Error: it was stopped after {seconds:g} s (build.{limit}).",
                "out_of_memory": "Error: it ran out of memory (sandbox.memory_limit_mb).",
                "killed": "Error: it was killed.",
            }.get(result.status, "")
            said = (f"$ {command.title}", result.stdout.rstrip(), result.stderr.rstrip(), ending)
            logs.append(bounded(self._clean("\n".join(filter(None, said))), _LONGEST_LOG))
            if result.status != "ok":
                return CommandsResult(passed, "\n\n".join(logs), logs[-1], result.status)
        return CommandsResult(len(commands), "\n\n".join(logs))

    async def fetch(self, skipped: Sequence[str], only: Collection[str] = ()) -> dict[str, str]:
        """Return the project's text files. Links, special files and odd paths stay behind."""
        await self._call("survey", skipped=list(skipped))
        try:
            listing = TypeAdapter(dict[str, bool]).validate_json(await self.box.read(LISTING))
        except (ValidationError, SandboxFileError):
            raise ServiceError("The sandbox could not list the project's files.") from None
        wanted = {path: plain for path, plain in listing.items() if not only or path in only}
        files: dict[str, str] = {}
        for path, regular in wanted.items():
            if len(wanted) > _MOST_FILES or sum(map(len, files.values())) > _MOST_TEXT:
                raise ServiceError(
                    f"The toolchain made more than {_MOST_FILES} files or {_MOST_TEXT >> 20} MB "
                    "outside the project kind's installed_folders."
                )
            try:
                if not regular:
                    raise ValueError("it is not a regular file")
                if problem := path_problem(path, files):
                    raise ValueError(problem)
                content = await self.box.read(f"{PROJECT}/{path}")
                if len(content) > LARGEST_FILE or b"\0" in content:
                    raise ValueError(f"it is not text of up to {LARGEST_FILE >> 20} MB")
                files[path] = self._credentials.hide(content.decode())
            except (ValueError, SandboxFileError) as error:
                report_warning(self._clean(f"{path[:200]!r} was left in the sandbox: {error}."))
        return files

    async def pack(self, folders: Sequence[str], archive: IO[bytes]) -> None:
        """Pack folders into `archive`, without the credentials that an installer wrote in them."""
        count = await self._call("pack", folders=list(folders), part_size=self._part_size)
        most, tail = self._config.build.max_install_mb, b""
        for number in range(count if isinstance(count, int) else 0):
            try:
                part = await self.box.read(f"{PARTS}/{number}")
            except SandboxFileError as error:
                raise ServiceError(f"The installed packages cannot be copied: {error}") from error
            if not part or archive.tell() + len(part) > most << 20:
                raise ServiceError(f"The packages take over {most} MB. Raise build.max_install_mb.")
            data = self._credentials.blank(tail + part)
            edge = max(len(data) - self._credentials.longest, 0)  # one may span two parts
            archive.write(memoryview(data)[:edge])
            tail = data[edge:]
        archive.write(tail)
        await self._call("discard")

    async def unpack(self, archive: IO[bytes]) -> None:
        archive.seek(0)
        try:
            for number, part in enumerate(iter(lambda: archive.read(self._part_size), b"")):
                await self.box.write(f"{PARTS}/{number}", part)
        except SandboxFileError as error:
            raise ServiceError(
                f"The installed packages cannot be copied: {error}. Check sandbox.disk_limit_mb."
            ) from error
        await self._call("unpack")

    async def _call(self, function: str, **arguments: object) -> Any:
        target, seconds = (
            f"sandsmith.payloads.project_files:{function}",
            self._config.build.install_seconds,
        )
        result = await call(self.box, target, arguments, timeout=seconds)
        try:
            if result.status == "ok":
                return ast.literal_eval((result.value or "None")[:5000])
        except (ValueError, SyntaxError, RecursionError):
            pass
        cause = self._clean(result.error.message if result.error else result.status)[:500]
        raise ServiceError(
            f"The sandbox could not {function} the project's files: {cause}. "
            "Check sandbox.disk_limit_mb and build.install_seconds."
        )

    def _clean(self, text: str) -> str:
        """Make output fit to keep: plain, with no secret, and with the project's own paths."""
        text = self._credentials.hide(_STYLES.sub("", storable(text)))
        if self.root:
            text = text.replace(f"{self.root}/{PROJECT}/", "")
        return without_secrets(text, self._config)
