"""Tools from draft to active, rejected or retired.

The index is the truth, and holds each tool's code. A file is written before the index names it,
and one that has gone is written again, unless a person has moved it. A file that the index does not
know is never replaced.
"""

import itertools
import json
import os
import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from sandsmith.core.config.schema import Config
from sandsmith.core.errors import ConfigError, InputError, did_you_mean
from sandsmith.core.events import report_warning
from sandsmith.registry.conflicts import objection
from sandsmith.registry.files import why_unwritable, write_atomically
from sandsmith.registry.folders import content_of, file_name, files_in, keep_other_file
from sandsmith.registry.index import insert_tool, select_tools, set_aside_if_damaged, transaction
from sandsmith.registry.listing import listed, write_listing
from sandsmith.registry.records import Status, Tool, ToolSpec
from sandsmith.registry.strays import strays
from sandsmith.registry.tool_file import digest, encoded, file_content, same_code

_LEAST_LIKENESS = 65
_LIVE = ("draft", "staged", "active")
# People keep these folders in git, so a file there may be news that the index has yet to import.
_SHARED: tuple[Status, ...] = ("active", "retired")
# A tool only moves forward, so a slow process cannot undo what another has done.
_ORDER: dict[Status, int] = {"draft": 0, "staged": 1, "rejected": 2, "active": 3, "retired": 4}


class Registry:
    def __init__(self, config: Config) -> None:
        self._config = config
        self.listing = config.path("registry")
        self._index = self.listing.with_name(f"{self.listing.stem}.index.sqlite")
        self._unsaved: dict[str, str] = {}  # choices that a read-only registry could not take

    def why_read_only(self) -> str | None:
        """Say why no tool can be added or changed, if that is so."""
        if self._config.tools.read_only:
            return "The registry is read-only (tools.read_only)."
        if self._index.exists() and not os.access(self._index, os.W_OK):
            return f"The registry's index {self._index} is read-only."
        for folder in (self._index.parent, self._config.path("active_dir")):
            if reason := why_unwritable(folder):
                return f"The registry's folder {folder} cannot be written: {reason}."
        return None

    def require_writable(self, occasion: str = "") -> None:
        """Refuse a change to a read-only registry. `occasion` says what called for one."""
        if reason := self.why_read_only():
            raise ConfigError(
                f"{occasion} {reason} It serves the tools that it has, and none can be made or "
                "changed. Do that in a writable registry, and ship its tools.".lstrip()
            )

    def unknown_files(self) -> list[Path]:
        """Return the files among the active tools of which the index knows nothing."""
        with transaction(self._index) as index:
            known = set(index.execute("SELECT name, version FROM tools"))
        folder = self._config.path("active_dir")
        return sorted(folder / file_name(*key) for key in files_in(folder) if key not in known)

    def path(self, tool: Tool) -> Path:
        return self._config.path(f"{tool.status}_dir") / file_name(tool.name, tool.version)

    def tools(self, status: Status | None = None) -> list[Tool]:
        with transaction(self._index) as index:
            return select_tools(index, "status = coalesce(?, status)", status)

    def matching(self, signature: str) -> list[Tool]:
        """Return the active tools with a signature."""
        with transaction(self._index) as index:
            return select_tools(index, "signature = ? AND status = 'active'", signature)

    def versions(self, name: str) -> list[Tool]:
        with transaction(self._index) as index:
            return select_tools(index, "name = ?", name)

    def described_as(self, description: str) -> list[Tool]:
        """Return the active tools whose spec has this description."""
        with transaction(self._index) as index:
            clause = "status = 'active' AND json_extract(record, '$.spec.description') = ?"
            return select_tools(index, clause, description)

    def near(self, question: str, most: int) -> list[Tool]:
        """Return the active, model-written tools whose own questions are most like this one."""
        from rapidfuzz import fuzz, process, utils

        query = """
            SELECT name, json_extract(record, '$.question') FROM tools
            WHERE status = 'active' AND json_extract(record, '$.origin') NOT LIKE 'recipe:%'
        """
        with transaction(self._index) as index:
            index.text_factory = lambda text: text.decode(errors="replace")
            found = process.extract(
                question,
                dict(index.execute(query).fetchall()),
                scorer=fuzz.token_sort_ratio,
                processor=utils.default_process,
                score_cutoff=_LEAST_LIKENESS,
                limit=most,
            )
            clause = "name = ? AND status = 'active'"
            return [tool for _, _, name in found for tool in select_tools(index, clause, name)]

    def get(self, name: str, version: int | None = None) -> Tool:
        """Return a version of a tool: by default the active one, or else the latest."""
        with transaction(self._index) as index:
            clause = "name = ? AND version = coalesce(?, version)"
            if found := select_tools(
                index, clause, name.encode(errors="replace").decode(), version
            ):
                return next((tool for tool in found if tool.status == "active"), found[-1])
            names = [row[0] for row in index.execute("SELECT DISTINCT name FROM tools")]
        if name in names:
            raise InputError(f"The tool {name} has no version {version}.")
        raise InputError(f"There is no tool named '{name}'. {did_you_mean(name, names)}")

    def draft(
        self, spec: ToolSpec, code: str, origin: str, question: str, name: str | None = None
    ) -> Tool:
        """Add a draft, or return the tool that already has this code for this purpose."""
        with self._writing() as index:
            kin = select_tools(index, "signature = ?", spec.signature)
            for tool in kin:
                # A recipe's code says all of what it does. A model's needs its spec beside it.
                alike_in_purpose = tool.spec == spec or not origin.startswith("model:")
                if tool.status in _LIVE and tool.code == code and alike_in_purpose:
                    return tool
            # Taking a name retires the tool that has it, so that must be for the same question.
            others = {t.name for t in kin if t.trust and _purpose(t.spec) != _purpose(spec)}
            alike = (t.name for t in kin if t.name not in others)
            name = name or next(alike, None) or self._free_name(index, spec.name)
            tool = Tool(
                name=name,
                version=self._next_version(index, name),
                status="draft",
                spec=spec,
                code=code,
                origin=origin,
                question=question,
                created=_now(),
            )
            return self._save(index, tool)

    def move(self, tool: Tool, status: Status, **changes: Any) -> Tool:
        """Advance a tool and return it as it now is. A new active version retires the last."""
        stale: list[Path] = []
        with self._writing() as index:
            known = select_tools(index, "name = ? AND version = ?", tool.name, tool.version)
            current = known[0] if known else tool
            if _overtaken(current, status, tool.model_copy(update=changes)):
                version = self._next_version(index, tool.name)
                current = tool.model_copy(update={"version": version, "digest": ""})
            if _ORDER[status] < _ORDER[current.status] or status == current.status == "active":
                return current
            if status == "active":
                stale = self._retire(index, tool.name)
            moved = self._save(index, current, status, changes)
            if "active" in (status, current.status):
                self._write_listing(index)
        for path in {*stale, self.path(current)} - {self.path(moved)}:
            path.unlink(missing_ok=True)
        return moved

    def repair(self) -> Path | None:
        """Rename an index that is damaged, so that a new one can be made. Return its new path."""
        self.require_writable()
        return set_aside_if_damaged(self._index)

    def add(self, tools: Iterable[tuple[Tool, bytes]]) -> list[tuple[str, str]]:
        """Adopt tools with their files' content, and return an outcome and a reason for each.

        An outcome is `imported`, `retired`, `unchanged`, `superseded` or `conflict`. Only the first
        two change anything.
        """
        outcomes = []
        stale: list[Path] = []
        with self._writing() as index:
            for tool, content in tools:
                versions = select_tools(index, "name = ?", tool.name)
                if tool.status == "retired" and (moved := self._moved(tool, versions)):
                    insert_tool(index, moved.model_copy(update={"status": "retired"}))
                    stale += {self.path(moved)} - {self.path(tool)}
                    outcomes.append(("retired", "Its file was moved to the retired tools."))
                    continue
                refusal = objection(tool, content, versions, self.path(tool))
                outcomes.append(refusal or ("imported", ""))
                if not refusal:
                    stale += self._retire(index, tool.name) if tool.status == "active" else []
                    if content_of(self.path(tool)) != content:
                        write_atomically(self.path(tool), content)
                    insert_tool(index, tool)
            self._write_listing(index)
        for path in stale:
            path.unlink(missing_ok=True)
        return outcomes

    def approve(self, name: str) -> Tool:
        """Make active the latest staged version that has run on a whole file."""
        ran = {run["version"] for run in self.runs(name)}
        waiting = [t for t in self.tools("staged") if t.name == name and t.version in ran]
        if not waiting:
            raise InputError(f"The tool {name} is {self.get(name).status}, and awaits no approval.")
        return self.move(waiting[-1], "active")

    def edited_text(self, tool: Tool) -> str | None:
        """Return the content of a tool's file if someone has altered it. Restore a lost file."""
        path = self.path(tool)
        if not os.path.exists(path):
            places = [folder / path.name for folder in self._folders(_SHARED)]
            if moved := next(filter(os.path.exists, places), None):
                report_warning(
                    f"The tool {tool.name} is {tool.status} in the index, but its file is now "
                    f"{moved}. To bring the index up to date, run: sandsmith tools import"
                )
            elif not self.why_read_only():
                write_atomically(path, file_content(tool))
        return self._edits(tool)

    def _edits(self, tool: Tool) -> str | None:
        path = self.path(tool)
        try:
            content = path.read_bytes()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise InputError(f"Cannot read the tool {path}: {error.strerror}.") from error
        altered = digest(content) != tool.digest and content != file_content(tool)
        return content.decode("utf-8-sig", "replace") if altered else None

    def record_run(self, tool: Tool, output: Path) -> None:
        """Note a run that gave an answer."""
        run = (tool.name, tool.version, _now(), json.dumps(str(output)))
        self._note("INSERT INTO runs VALUES (?, ?, ?, ?)", run)

    def remember(self, key: str, choice: Any) -> None:
        """Keep what a model chose, as JSON data, so that it need not be asked again."""
        text = json.dumps(choice)
        if not self._note("INSERT OR REPLACE INTO choices VALUES (?, ?)", (key, text)):
            self._unsaved[key] = text

    def runs(self, name: str) -> list[dict[str, Any]]:
        with transaction(self._index) as index:
            query = "SELECT version, time, output FROM runs WHERE name = ? ORDER BY rowid"
            rows = index.execute(query, (name,)).fetchall()
        return [{"version": v, "time": time, "output": json.loads(path)} for v, time, path in rows]

    def choice(self, key: str) -> Any:
        """Return what a model chose when it was asked the same before, or None."""
        if key in self._unsaved:
            return json.loads(self._unsaved[key])
        with transaction(self._index) as index:
            row = index.execute("SELECT choice FROM choices WHERE key = ?", (key,)).fetchone()
        return json.loads(row[0]) if row else None

    def remove_drafts(self, older_than: timedelta) -> int:
        """Clear up after interrupted runs, and return how many drafts they had left.

        Stray files of that age go too, and the listing is made to agree with the index.
        """
        cutoff = datetime.now(UTC) - older_than
        if self.why_read_only():
            return 0
        with transaction(self._index) as index:
            if not any(self._leavings(index, cutoff)):
                return 0
        with transaction(self._index, write=True) as index:
            old, left, misleading = self._leavings(index, cutoff)
            for path in (*left, *map(self.path, old)):
                path.unlink(missing_ok=True)
            keys = [(tool.name, tool.version) for tool in old]
            index.executemany("DELETE FROM tools WHERE name = ? AND version = ?", keys)
            if misleading:
                self._write_listing(index)
        return len(old)

    def _leavings(
        self, index: sqlite3.Connection, cutoff: datetime
    ) -> tuple[list[Tool], list[Path], bool]:
        """Return the old drafts, the stray files, and whether the listing is out of step."""
        tools = {self.path(tool): tool for tool in select_tools(index, "1")}
        old = [t for t in tools.values() if t.status == "draft" and t.created < cutoff.isoformat()]
        folders = [self.listing.parent, *self._folders()]
        drafts, shared = self._config.path("draft_dir"), self._folders(_SHARED)
        left = strays(folders, drafts, shared, tools, cutoff.timestamp())
        active = {(t.name, t.version) for t in tools.values() if t.status == "active"}
        return old, list(left), bool(tools) and listed(self.listing) != active

    def _writing(self) -> AbstractContextManager[sqlite3.Connection]:
        self.require_writable()
        return transaction(self._index, write=True)

    def _note(self, statement: str, values: tuple[object, ...]) -> bool:
        """Write what a read-only registry can do without, and say whether it was written."""
        if self._config.tools.read_only:
            return False
        try:
            with transaction(self._index, write=True) as index:
                index.execute(statement, values)
        except ConfigError:
            if not self.why_read_only():
                raise
            return False
        return True

    def _moved(self, retired: Tool, versions: Iterable[Tool]) -> Tool | None:
        """Return the version, still in use here, that someone has retired by moving its file."""
        for known in (known for known in versions if known.version == retired.version):
            if known.status == "active" and not self.path(known).exists():
                return known
            if known.status == "staged":
                return known if same_code(self._edits(known) or known.code, retired.code) else None
        return None

    def _folders(self, statuses: Iterable[Status] = tuple(_ORDER)) -> list[Path]:
        return [self._config.path(f"{status}_dir") for status in statuses]

    def _free_name(self, index: sqlite3.Connection, wanted: str) -> str:
        files = {name for name, _ in files_in(self._config.path("active_dir"), wanted)}
        for name in itertools.chain([wanted], (f"{wanted}_{n}" for n in itertools.count(2))):
            if index.execute("SELECT 1 FROM tools WHERE name = ?", (name,)).fetchone():
                continue
            if name not in files:
                break
            report_warning(
                f"The tool {name} has a file, but no entry in the index, so it is not used. To "
                "adopt it, run: sandsmith tools import"
            )
        return name

    def _next_version(self, index: sqlite3.Connection, name: str) -> int:
        (last,) = index.execute("SELECT max(version) FROM tools WHERE name = ?", (name,)).fetchone()
        for version in itertools.count((last or 0) + 1):
            if not any((folder / file_name(name, version)).exists() for folder in self._folders()):
                break
        return version

    def _retire(self, index: sqlite3.Connection, name: str) -> list[Path]:
        """Retire a name's active version, and return the file to remove after the transaction."""
        active = select_tools(index, "name = ? AND status = 'active'", name)
        for old in active:
            self._save(index, old, "retired")
        return [self.path(old) for old in active]

    def _save(
        self,
        index: sqlite3.Connection,
        tool: Tool,
        status: Status = "draft",
        changes: Mapping[str, Any] | None = None,
    ) -> Tool:
        saved = tool.model_copy(update={**(changes or {}), "status": status})
        content = file_content(saved)
        saved.digest = digest(content)
        # A person's changes move with the file, and still count as changes.
        edited = self._edits(tool) if tool.digest else None
        content = content if edited is None else encoded(edited)
        if not tool.digest or self.path(saved) != self.path(tool):
            keep_other_file(self.path(saved), content)
        write_atomically(self.path(saved), content)
        if status == "rejected":
            report = self.path(saved).with_suffix(".report.json")
            write_atomically(report, json.dumps({"format": 1, **saved.report}, indent=2))
        insert_tool(index, saved)
        return saved

    def _write_listing(self, index: sqlite3.Connection) -> None:
        def describe(name: str, version: int) -> dict[str, Any]:
            return self.summary(select_tools(index, "name = ? AND version = ?", name, version)[0])

        query = "SELECT name, version FROM tools WHERE status = 'active' ORDER BY name"
        active = index.execute(query).fetchall()
        write_listing(self.listing, self._config.path("active_dir"), active, describe)

    def summary(self, tool: Tool) -> dict[str, Any]:
        return {
            **tool.model_dump(include={"name", "version", "status", "trust", "origin", "created"}),
            "description": tool.spec.describe(),
            "path": str(self.path(tool)),
            "parameters": tool.spec.defaults(),
            "input_schema": tool.spec.input_schema(),
            "output_schema": tool.spec.output_schema,
        }


def _purpose(spec: ToolSpec) -> object:
    return [value for value, _ in spec.slots] or spec.defaults()


def _overtaken(current: Tool, status: Status, wanted: Tool) -> bool:
    """Say whether another run has made something else of the version that this one holds."""
    if current.status == "draft" or status not in ("staged", "rejected"):
        return False
    if (status, current.status) == ("staged", "rejected"):
        return True
    return (wanted.code, wanted.second_program) != (current.code, current.second_program)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
