"""Copies a SQLite database that another program has open."""

import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from sandsmith.tables.loader.database import reading_database
from sandsmith.tables.loader.errors import TableError, check_limit
from sandsmith.tables.sniffer.databases import pending_logs

_TRIES = 5


def copy_with_logs(path: Path, copy: Path, options: dict[str, Any]) -> None:
    """Write the committed state of a database to one file, in an empty folder.

    SQLite's own backup would take locks and write to the -shm file beside the original.
    """
    original = path.resolve()

    def stamps() -> dict[str, tuple[int, int]]:
        found = {end: Path(f"{original}{end}").stat() for end in ("", *pending_logs(original))}
        return {end: (status.st_size, status.st_mtime_ns) for end, status in found.items()}

    for _ in range(_TRIES):
        for stale in copy.parent.iterdir():
            stale.unlink()
        with suppress(FileNotFoundError):  # a log goes when its transaction ends
            before = stamps()
            check_limit(sum(size for size, _ in before.values()) / 1e6, "max_file_mb", options)
            for ending in before:
                shutil.copyfile(f"{original}{ending}", f"{copy}{ending}")
            if stamps() == before:
                with reading_database(), closing(sqlite3.connect(copy)) as database:
                    database.execute("PRAGMA journal_mode = DELETE")
                return
    raise TableError("It keeps changing. Make a copy with: sqlite3 FILE '.backup COPY'")
