"""Lists the tables and views of a SQLite file, with their columns and keys."""

import os
from collections import deque
from typing import Any

from sandsmith.tables.loader.database import quoted_name, reading_database, stored_rows
from sandsmith.tables.loader.errors import check_limit
from sandsmith.tables.loader.files import FilePath
from sandsmith.tables.loader.layouts import Layout
from sandsmith.tables.loader.texts import unique_names


def pending_logs(path: FilePath) -> list[str]:
    """Return the endings of the files beside a database without which it is not whole."""
    found = []
    for ending in ("-wal", "-journal"):
        if os.path.isfile(log := os.path.realpath(path) + ending):
            with open(log, "rb") as file:
                if any(file.read(4)):  # a finished one is emptied, or its start is zeroed
                    found.append(ending)
    return found


def database_tables(database: Any) -> dict[str, bool]:
    """Say of each table and view, in the file's order, whether it is a view."""
    internal = {row[1] for row in database.execute("PRAGMA table_list") if row[2] == "shadow"}
    listed = database.execute(
        "SELECT name, type = 'view' FROM sqlite_master WHERE type IN ('table', 'view') "
        "AND substr(name, 1, 7) != 'sqlite_' ORDER BY rowid"
    )
    return {name: bool(is_view) for name, is_view in listed if name not in internal}


def sniff_database_table(database: Any, name: str, layout: Layout) -> None:
    options, tables = layout["options"], database_tables(database)
    with reading_database():
        names, primary_key = _stored_columns(database, name)
        check_limit(len(names), "max_columns", options)
        layout.update(
            format="sqlite",
            sheet=name,
            sheets=list(tables),
            is_view=tables[name],
            names=list(names.values()),
            stored_names=list(names),
            primary_key=primary_key,
            foreign_keys=_foreign_keys(database, name, tables),
        )
        if tables[name]:
            deque(stored_rows(database, layout, list(range(len(names)))), maxlen=0)
        else:
            rows = database.execute(f"SELECT count(*) FROM {quoted_name(name)}").fetchone()[0]
            check_limit(rows, "max_rows", options)


def _stored_columns(database: Any, table: str) -> tuple[dict[str, str], list[str]]:
    """Return what each stored column is called once it is read, and the primary key."""
    query = "SELECT name, pk FROM pragma_table_xinfo(?) WHERE hidden != 1"
    places = dict(database.execute(query, [table]))
    names = dict(zip(places, unique_names(places), strict=True))
    key = sorted(filter(places.get, places), key=places.__getitem__)
    return names, [names[column] for column in key]


def _foreign_keys(database: Any, table: str, tables: dict[str, bool]) -> list[list[str]]:
    """A key may spell names in any case, leave out the other's column, or name what is gone."""

    def folded(names: dict[str, str]) -> dict[str, str]:
        return {stored.lower(): name for stored, name in names.items()}

    titles = {name.lower(): name for name, is_view in tables.items() if not is_view}
    own = folded(_stored_columns(database, table)[0])
    query = 'SELECT seq, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY -id, seq'
    keys = []
    for place, written, column, target in database.execute(query, [table]).fetchall():
        if other := titles.get(written.lower()):
            names, primary_key = _stored_columns(database, other)
            implied = dict(enumerate(primary_key)).get(place)
            if found := folded(names).get(target.lower()) if target else implied:
                keys.append([own[column.lower()], other, found])
    return keys
