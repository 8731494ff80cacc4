"""The SQLite index: its format, and transactions on it."""

import json
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from sandsmith.core.errors import ConfigError
from sandsmith.registry.records import Tool

# Entry N takes the index from format N to N + 1. A released entry never changes.
_MIGRATIONS = (
    """
    CREATE TABLE tools (
        name TEXT NOT NULL, version INTEGER NOT NULL, status TEXT NOT NULL,
        signature TEXT NOT NULL, record TEXT NOT NULL, PRIMARY KEY (name, version));
    CREATE INDEX tools_by_signature ON tools (signature, status);
    CREATE TABLE runs (
        name TEXT NOT NULL, version INTEGER NOT NULL, time TEXT NOT NULL, output TEXT NOT NULL);
    CREATE INDEX runs_by_tool ON runs (name);
    CREATE TABLE choices (key TEXT PRIMARY KEY, choice TEXT NOT NULL)
    """,
)
FORMAT = len(_MIGRATIONS)


@contextmanager
def transaction(path: Path, *, write: bool = False) -> Iterator[sqlite3.Connection]:
    """Open the index. Writers take turns. Reading one that does not exist creates no file."""
    try:
        if write:
            path.parent.mkdir(parents=True, exist_ok=True)
        # It is empty if its first write failed, and setting it up now might fail too.
        target = path if write or (path.exists() and path.stat().st_size) else ":memory:"
        with closing(sqlite3.connect(target, timeout=60, isolation_level=None)) as index:
            _migrate(index, path)
            index.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield index
            index.execute("COMMIT")
    except (sqlite3.Error, OSError) as error:
        if _is_damage(error):
            raise ConfigError(
                f"Cannot use the registry {path}: {error}. Nothing in it was changed. To make a "
                "new index from the tools' files, run: sandsmith tools import"
            ) from error
        raise ConfigError(
            f"Cannot use the registry {path}: {error}. Nothing in it was changed. Check its "
            "permissions and the free space, or point paths.registry elsewhere."
        ) from error


def select_tools(index: sqlite3.Connection, clause: str, *values: object) -> list[Tool]:
    rows = index.execute(f"SELECT record FROM tools WHERE {clause} ORDER BY name, version", values)
    return [Tool.model_validate(json.loads(record)) for (record,) in rows]


def insert_tool(index: sqlite3.Connection, tool: Tool) -> None:
    row = (tool.name, tool.version, tool.status, tool.spec.signature, json.dumps(tool.model_dump()))
    index.execute("INSERT OR REPLACE INTO tools VALUES (?, ?, ?, ?, ?)", row)


def set_aside_if_damaged(path: Path) -> Path | None:
    """Rename an index that SQLite finds damaged, and return its new path."""
    try:
        with transaction(path) as index:
            if index.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",):
                return None
    except ConfigError as error:
        if not _is_damage(error.__cause__):
            raise
    kept = path.with_name(f"{path.name}.damaged-{time.time_ns()}")
    with suppress(FileNotFoundError):
        path.with_name(f"{path.name}-journal").rename(f"{kept}-journal")
    return path.rename(kept)


def _is_damage(error: BaseException | None) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _migrate(index: sqlite3.Connection, path: Path) -> None:
    def current() -> int:
        return int(index.execute("PRAGMA user_version").fetchone()[0])

    if (found := current()) > FORMAT:
        raise ConfigError(
            f"The registry {path} has format {found}, and this Sandsmith reads up to {FORMAT}. "
            "Upgrade Sandsmith. Nothing was changed."
        )
    if found < FORMAT:
        index.execute("BEGIN IMMEDIATE")
        for script in _MIGRATIONS[current() :]:
            for statement in script.split(";"):
                index.execute(statement)
        index.execute(f"PRAGMA user_version = {FORMAT}")
        index.execute("COMMIT")
