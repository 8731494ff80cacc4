"""Keeps runs, so that another process can continue them. Each run is one SQLite file."""

import json
import os
import re
import secrets
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver

from sandsmith.core.errors import ConfigError, InputError

# SQLite's `user_version`. It covers the tables and the records that the graphs keep in them.
FORMAT = 1

_ID = re.compile(r"[0-9a-f]{8}")


@dataclass(frozen=True)
class SavedRun:
    """A run that this process holds. `settings` are those that it was started with."""

    id: str
    settings: dict[str, Any]
    saver: SqliteSaver


class Checkpoints:
    """The runs of one workflow."""

    def __init__(self, home: Path, workflow: str) -> None:
        self._folder = home / "runs" / workflow
        self._workflow = workflow

    def create(self, settings: Mapping[str, Any]) -> str:
        """Start a run's file and return its id. No secret belongs in `settings`."""
        run = secrets.token_hex(4)
        with self._explained(run):
            self._folder.mkdir(parents=True, exist_ok=True)
            self._file(run).touch(0o600, exist_ok=False)  # it will hold the user's code and data
            with closing(sqlite3.connect(self._file(run))) as database, database:
                database.execute("CREATE TABLE run (settings TEXT NOT NULL)")
                database.execute("INSERT INTO run VALUES (?)", [json.dumps(settings)])
                database.execute(f"PRAGMA user_version = {FORMAT}")
        return run

    @contextmanager
    def open(self, run: str) -> Iterator[SavedRun]:
        """Hold a run for this process alone. One in a newer format is refused, and not touched."""
        if not (_ID.fullmatch(run) and self._file(run).is_file()):
            files = sorted(self._folder.glob("*.sqlite"), key=os.path.getmtime, reverse=True)
            latest = f"The latest are: {', '.join(file.stem for file in files[:5])}."
            raise InputError(
                f"There is no {self._workflow} run '{run}' in {self._folder}. "
                + (latest if files else "Resume it from the folder in which it was started.")
            )
        with self._explained(run), ExitStack() as held:
            self._check_format(run)
            try:
                held.enter_context(FileLock(self._file(run).with_suffix(".lock"), timeout=0))
            except Timeout:
                raise InputError(f"Run {run} is open in another process. End that first.") from None
            database = sqlite3.connect(self._file(run), check_same_thread=False)
            held.callback(database.close)
            (settings,) = database.execute("SELECT settings FROM run").fetchone()
            # A run holds plain data only, so loading one never has to import or call anything.
            saver = SqliteSaver(database, serde=JsonPlusSerializer(allowed_msgpack_modules=None))
            saver.setup()
            releasing = held.pop_all()
        with releasing, self._explained(run, sqlite3.Error):
            yield SavedRun(run, json.loads(settings), saver)

    def remove(self, run: str) -> None:
        for file in self._folder.glob(f"{run}.*"):
            file.unlink(missing_ok=True)

    def _check_format(self, run: str) -> None:
        address = f"{self._file(run).as_uri()}?immutable=1"  # takes no lock, and makes no journal
        with closing(sqlite3.connect(address, uri=True)) as database:
            (found,) = database.execute("PRAGMA user_version").fetchone()
        if found > FORMAT:
            raise ConfigError(
                f"Run {run} was saved by a newer Sandsmith (format {found}; this one reads "
                f"{FORMAT}). Upgrade Sandsmith to resume it."
            )

    def _file(self, run: str) -> Path:
        return self._folder / f"{run}.sqlite"

    @contextmanager
    def _explained(self, run: str, also: type[Exception] = OSError) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, also) as error:
            raise ConfigError(
                f"Cannot use {self._file(run)}: {getattr(error, 'strerror', None) or error}. "
                "Check that the disk is writable and has room; if the file is damaged, start anew."
            ) from error
