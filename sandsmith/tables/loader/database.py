"""Reads a table or view of a SQLite file, without changing the file or making another."""

import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from sandsmith.tables.loader.errors import TableError, check_limit
from sandsmith.tables.loader.files import Content
from sandsmith.tables.loader.layouts import Layout

SQLITE_SIGNATURE = b"SQLite format 3\0"


def quoted_name(name: str) -> str:
    """Quote with backticks. In double quotes, SQLite takes an unknown name for a string."""
    return "`" + name.replace("`", "``") + "`"


@contextmanager
def open_database(content: Content, options: dict[str, Any]) -> Iterator[Any]:
    """Yield a connection that sees the file's own bytes, and no log or journal beside it."""
    import sqlite3

    # Even a read-only connection makes two files beside a database in WAL mode; this one does not.
    address = ":memory:"
    assert not isinstance(content, int), "SQLite opens a file only by its name"
    if not isinstance(content, bytes):
        address = f"{Path(os.path.abspath(content)).as_uri()}?mode=ro&immutable=1"
    with reading_database(), closing(sqlite3.connect(address, uri=True)) as database:
        if isinstance(content, bytes):
            # Bytes 18 and 19 mark WAL mode, which a database in memory cannot be in.
            database.deserialize(content[:18] + b"\1\1" + content[20:])
        database.text_factory = lambda text: text.decode("utf-8", "backslashreplace")
        if megabytes := options.get("max_file_mb"):
            database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, min(megabytes, 1000) * 10**6)
        yield database


@contextmanager
def reading_database() -> Iterator[None]:
    import sqlite3

    try:
        yield
    except (sqlite3.Error, UnicodeError) as error:
        if str(error) == "interrupted":
            raise TableError(
                "It is a view that takes too long to compute. "
                "Raise data.view_seconds, or store its rows as a table."
            ) from None
        raise TableError(f"SQLite cannot read it: {error}.") from error


def stored_rows(database: Any, layout: Layout, indexes: list[int]) -> Iterator[tuple[Any, ...]]:
    """Yield some columns of each row. A view may never end, so it is held to every limit."""
    options = layout["options"]
    names = ", ".join(quoted_name(layout["stored_names"][index]) for index in indexes)
    source = quoted_name(layout["sheet"])
    if not layout["is_view"]:
        # Without NOT INDEXED, the order of the rows would depend on the columns that are read.
        yield from database.execute(f"SELECT {names} FROM {source} NOT INDEXED")
        return
    deadline = time.thread_time() + options.get("view_seconds", float("inf"))
    database.set_progress_handler(lambda: time.thread_time() > deadline, 1000)
    size = 0
    try:
        for count, row in enumerate(database.execute(f"SELECT {names} FROM {source}"), 1):
            size += sum(len(value) if isinstance(value, str | bytes) else 8 for value in row)
            check_limit(size / 1e6, "max_file_mb", options)
            check_limit(count, "max_rows", options)
            yield row
    finally:
        database.set_progress_handler(None, 0)
