"""Tools from draft to active, rejected or retired.

The index is the truth, and holds each tool's code. A file is written before the index names it,
and one that has gone is written again.
"""

import hashlib
import itertools
import json
import sqlite3
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from sandsmith.core.config.schema import Config
from sandsmith.core.errors import InputError, did_you_mean
from sandsmith.registry.files import write_atomically
from sandsmith.registry.index import transaction
from sandsmith.registry.litter import litter
from sandsmith.registry.records import Status, Tool, ToolSpec

_LEAST_LIKENESS = 65
_LIVE = ("draft", "staged", "active")
# A tool only moves forward, so a slow process cannot undo what another has done.
_ORDER: dict[Status, int] = {"draft": 0, "staged": 1, "rejected": 2, "active": 3, "retired": 4}


class Registry:
    def __init__(self, config: Config) -> None:
        self._config = config
        self.listing = config.path("registry")
        self._index = self.listing.with_name(f"{self.listing.stem}.index.sqlite")

    def path(self, tool: Tool) -> Path:
        return self._config.path(f"{tool.status}_dir") / f"{tool.name}_v{tool.version}.py"

    def tools(self, status: Status | None = None) -> list[Tool]:
        with transaction(self._index) as index:
            return _select(index, "status = coalesce(?, status)", status)

    def matching(self, signature: str) -> list[Tool]:
        """Return the active tools with a signature."""
        with transaction(self._index) as index:
            return _select(index, "signature = ? AND status = 'active'", signature)

    def versions(self, name: str) -> list[Tool]:
        with transaction(self._index) as index:
            return _select(index, "name = ?", name)

    def described_as(self, description: str) -> list[Tool]:
        """Return the active tools whose spec has this description."""
        with transaction(self._index) as index:
            clause = "status = 'active' AND json_extract(record, '$.spec.description') = ?"
            return _select(index, clause, description)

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
            return [tool for _, _, name in found for tool in _select(index, clause, name)]

    def get(self, name: str, version: int | None = None) -> Tool:
        """Return a version of a tool: by default the active one, or else the latest."""
        with transaction(self._index) as index:
            clause = "name = ? AND version = coalesce(?, version)"
            if found := _select(index, clause, name.encode(errors="replace").decode(), version):
                return next((tool for tool in found if tool.status == "active"), found[-1])
            names = [row[0] for row in index.execute("SELECT DISTINCT name FROM tools")]
        if name in names:
            raise InputError(f"The tool {name} has no version {version}.")
        raise InputError(f"There is no tool named '{name}'. {did_you_mean(name, names)}")

    def draft(
        self, spec: ToolSpec, code: str, origin: str, question: str, name: str | None = None
    ) -> Tool:
        """Add a draft, or return the tool that already has this code for this purpose."""
        with transaction(self._index, write=True) as index:
            kin = _select(index, "signature = ?", spec.signature)
            for tool in kin:
                # A recipe's code says all of what it does. A model's needs its spec beside it.
                alike_in_purpose = tool.spec == spec or not origin.startswith("model:")
                if tool.status in _LIVE and tool.code == code and alike_in_purpose:
                    return tool
            # Taking a name retires the tool that has it, so that must be for the same question.
            others = {t.name for t in kin if t.trust and _purpose(t.spec) != _purpose(spec)}
            alike = (t.name for t in kin if t.name not in others)
            name = name or next(alike, None) or _free_name(index, spec.name)
            versions = (tool.version for tool in kin if tool.name == name)
            tool = Tool(
                name=name,
                version=max(versions, default=0) + 1,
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
        stale = []
        with transaction(self._index, write=True) as index:
            known = _select(index, "name = ? AND version = ?", tool.name, tool.version)
            current = known[0] if known else tool
            if _overtaken(current, status, tool.model_copy(update=changes)):
                latest = _select(index, "name = ?", tool.name)[-1]
                current = tool.model_copy(update={"version": latest.version + 1, "digest": ""})
            if _ORDER[status] < _ORDER[current.status] or status == current.status == "active":
                return current
            if status == "active":
                for old in _select(index, "name = ? AND status = 'active'", tool.name):
                    stale.append(self.path(old))
                    self._save(index, old, "retired")
            moved = self._save(index, current, status, changes)
            if "active" in (status, current.status):
                self._write_listing(index)
        for path in {*stale, self.path(current)} - {self.path(moved)}:
            path.unlink(missing_ok=True)
        return moved

    def approve(self, name: str) -> Tool:
        """Make active the latest staged version that has run on a whole file."""
        ran = {run["version"] for run in self.runs(name)}
        waiting = [t for t in self.tools("staged") if t.name == name and t.version in ran]
        if not waiting:
            raise InputError(f"The tool {name} is {self.get(name).status}, and awaits no approval.")
        return self.move(waiting[-1], "active")

    def edited_text(self, tool: Tool) -> str | None:
        """Return the content of a tool's file if someone has altered it."""
        path = self.path(tool)
        try:
            content = path.read_bytes()
        except FileNotFoundError:
            write_atomically(path, tool.text())
            return None
        except OSError as error:
            raise InputError(f"Cannot read the tool {path}: {error.strerror}.") from error
        altered = _digest(content) != tool.digest and content != _encoded(tool.text())
        return content.decode("utf-8-sig", "replace") if altered else None

    def record_run(self, tool: Tool, output: Path) -> None:
        """Note a run that gave an answer."""
        with transaction(self._index, write=True) as index:
            run = (tool.name, tool.version, _now(), json.dumps(str(output)))
            index.execute("INSERT INTO runs VALUES (?, ?, ?, ?)", run)

    def remember(self, key: str, choice: Any) -> None:
        """Keep what a model chose, as JSON data, so that it need not be asked again."""
        with transaction(self._index, write=True) as index:
            index.execute("INSERT OR REPLACE INTO choices VALUES (?, ?)", (key, json.dumps(choice)))

    def runs(self, name: str) -> list[dict[str, Any]]:
        with transaction(self._index) as index:
            query = "SELECT version, time, output FROM runs WHERE name = ? ORDER BY rowid"
            rows = index.execute(query, (name,)).fetchall()
        return [{"version": v, "time": time, "output": json.loads(path)} for v, time, path in rows]

    def choice(self, key: str) -> Any:
        """Return what a model chose when it was asked the same before, or None."""
        with transaction(self._index) as index:
            row = index.execute("SELECT choice FROM choices WHERE key = ?", (key,)).fetchone()
        return json.loads(row[0]) if row else None

    def remove_drafts(self, older_than: timedelta) -> int:
        """Clear up after interrupted runs, and return how many drafts they had left.

        Stray files of that age go too, and the listing is made to agree with the index.
        """
        cutoff = datetime.now(UTC) - older_than
        with transaction(self._index) as index:
            if not any(self._leavings(index, cutoff)):
                return 0
        with transaction(self._index, write=True) as index:
            old, strays, misleading = self._leavings(index, cutoff)
            for path in (*strays, *map(self.path, old)):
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
        tools = {self.path(tool): tool for tool in _select(index, "1")}
        old = [t for t in tools.values() if t.status == "draft" and t.created < cutoff.isoformat()]
        folders = [self.listing.parent, *(self._config.path(f"{status}_dir") for status in _ORDER)]
        strays = litter(folders, self._config.path("draft_dir"), tools, cutoff.timestamp())
        active = {(t.name, t.version) for t in tools.values() if t.status == "active"}
        listed = set()
        with suppress(OSError, ValueError, LookupError, TypeError):
            listed = {
                (t["name"], t["version"]) for t in json.loads(self.listing.read_bytes())["tools"]
            }
        return old, list(strays), bool(tools) and listed != active

    def _save(
        self,
        index: sqlite3.Connection,
        tool: Tool,
        status: Status = "draft",
        changes: Mapping[str, Any] | None = None,
    ) -> Tool:
        saved = tool.model_copy(update={**(changes or {}), "status": status})
        saved.digest = _digest(_encoded(saved.text()))
        # A person's changes move with the file, and still count as changes.
        edited = self.edited_text(tool) if tool.digest else None
        write_atomically(self.path(saved), saved.text() if edited is None else edited)
        if status == "rejected":
            report = self.path(saved).with_suffix(".report.json")
            write_atomically(report, json.dumps({"format": 1, **saved.report}, indent=2))
        record = json.dumps(saved.model_dump())
        row = (saved.name, saved.version, status, saved.spec.signature, record)
        index.execute("INSERT OR REPLACE INTO tools VALUES (?, ?, ?, ?, ?)", row)
        return saved

    def _write_listing(self, index: sqlite3.Connection) -> None:
        active = [self.summary(tool) for tool in _select(index, "status = 'active'")]
        write_atomically(self.listing, json.dumps({"format": 1, "tools": active}, indent=2))

    def summary(self, tool: Tool) -> dict[str, Any]:
        return {
            **tool.model_dump(include={"name", "version", "status", "trust", "origin", "created"}),
            "description": tool.spec.describe(),
            "path": str(self.path(tool)),
            "parameters": tool.spec.defaults(),
            "input_schema": tool.spec.input_schema(),
            "output_schema": tool.spec.output_schema,
        }


def _select(index: sqlite3.Connection, clause: str, *values: object) -> list[Tool]:
    rows = index.execute(f"SELECT record FROM tools WHERE {clause} ORDER BY name, version", values)
    return [Tool.model_validate(json.loads(record)) for (record,) in rows]


def _purpose(spec: ToolSpec) -> object:
    return [value for value, _ in spec.slots] or spec.defaults()


def _overtaken(current: Tool, status: Status, wanted: Tool) -> bool:
    """Say whether another run has made something else of the version that this one holds."""
    if current.status == "draft" or status not in ("staged", "rejected"):
        return False
    if (status, current.status) == ("staged", "rejected"):
        return True
    return (wanted.code, wanted.second_program) != (current.code, current.second_program)


def _free_name(index: sqlite3.Connection, wanted: str) -> str:
    names = itertools.chain([wanted], (f"{wanted}_{n}" for n in itertools.count(2)))
    query = "SELECT 1 FROM tools WHERE name = ?"
    return next(name for name in names if not index.execute(query, (name,)).fetchone())


def _encoded(text: str) -> bytes:
    return text.encode("utf-8", "backslashreplace")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")
