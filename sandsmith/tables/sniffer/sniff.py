"""Works out the layouts of the tables in a file."""

import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from sandsmith.core.text import examples_of
from sandsmith.tables.loader.errors import TableError, check_limit
from sandsmith.tables.loader.files import FilePath
from sandsmith.tables.loader.layouts import Layout
from sandsmith.tables.sniffer.contents import Candidate, Contents
from sandsmith.tables.sniffer.databases import pending_logs


def sniff_table(path: FilePath, options: dict[str, Any] | None = None) -> Layout:
    """Return the layout that `load_table` needs, of the file's first table or of `sheet`.

    `options` holds any keys of the `data` config.
    """
    options = options or {}
    with _candidates(path, options) as candidates:
        # A cover sheet or a list may come before the table that is meant.
        name, layout = next(iter(_sniff_each(candidates, first_wide=True)[0].items()))
    if others := [one.name for one in candidates if one.name != name]:
        layout["warnings"].append(
            f"Read the {candidates[0].part} {name!r}, and not {examples_of(others, 10)}. "
            "--sheet chooses another."
        )
    return layout


def sniff_tables(path: FilePath, options: dict[str, Any] | None = None) -> dict[str, Layout]:
    """Return the layout of every table in a file, by name and in the file's order.

    There is at least one. The first one's warnings name the parts that were left out.
    """
    options = options or {}
    with _candidates(path, options) as candidates:
        check_limit(len(candidates), "max_tables", options)
        layouts, left_out = _sniff_each(candidates, first_wide=False)
    next(iter(layouts.values()))["warnings"] += left_out
    for one in candidates:
        for key in layouts.get(one.name, {}).get("foreign_keys", ()):
            key[1] = one.prefix + key[1]
    for layout in layouts.values():
        if "foreign_keys" in layout:
            layout["foreign_keys"] = [key for key in layout["foreign_keys"] if key[1] in layouts]
    return layouts


@contextmanager
def _candidates(path: FilePath, options: dict[str, Any]) -> Iterator[list[Candidate]]:
    """Yield the visible parts of a file under names that differ, or the one that `sheet` names."""
    try:
        _check_file(path, options)
        with ExitStack() as opened:
            found: dict[str, Candidate] = {}
            for one in Contents(options, opened).of(path, os.path.basename(path), []):
                name, number = one.name, 1
                while name in found:
                    number += 1
                    name = f"{one.name}_{number}"
                found[name] = one._replace(name=name)
            yield _chosen(found, options.get("sheet"))
    except FileNotFoundError:
        raise TableError("There is no such file. Check the path.") from None
    except OSError as error:
        raise TableError(f"It cannot be read: {error.strerror or error}.") from error


def _check_file(path: FilePath, options: dict[str, Any]) -> None:
    status = os.stat(path)
    if stat.S_ISDIR(status.st_mode):
        raise TableError("It is a folder. Name the files in it.")
    if not stat.S_ISREG(status.st_mode):
        raise TableError("It is a pipe or a device. Save the data to a file first.")
    check_limit(status.st_size / 1e6, "max_file_mb", options)
    if logs := pending_logs(path):
        raise TableError(
            f"Some of the database is in the {logs[0]} file beside it. Close the program that "
            "has it open, or make a whole copy with: sqlite3 FILE '.backup COPY'"
        )


def _chosen(found: dict[str, Candidate], asked: object) -> list[Candidate]:
    candidates = list(found.values())
    if not candidates:
        raise TableError("It holds no table.")
    part, names = candidates[0].part, examples_of(list(found), 20)
    if not asked:
        if visible := [one for one in candidates if one.visible]:
            return visible
        raise TableError(f"Every sheet is hidden. --sheet chooses among {names}.")
    if not part:
        layout = candidates[0].sniff()
        if layout["format"] != "json":
            layout["warnings"].append("The file has no sheets, so --sheet is ignored.")
        return [candidates[0]._replace(sniff=lambda: layout)]
    known = {str(number): one for number, one in enumerate(candidates, 1)}
    known |= {name.strip().casefold(): one for name, one in found.items()}
    if one := found.get(str(asked)) or known.get(str(asked).strip().casefold()):
        return [one]
    raise TableError(f"It has no {part} {asked!r}. It has {names}.")


def _sniff_each(
    candidates: list[Candidate], first_wide: bool
) -> tuple[dict[str, Layout], list[str]]:
    """Return at least one layout, and a warning for each part that was left out."""
    layouts: dict[str, Layout] = {}
    prose: dict[str, Layout] = {}
    reasons: dict[str, str] = {}
    for one in candidates:
        try:
            layout = one.sniff()
        except TableError as error:
            if not one.part:
                raise
            reasons[one.name] = str(error)
            continue
        if layout.pop("is_prose", False):
            prose[one.name] = layout
            reasons[one.name] = "It holds a title or notes. --sheet reads it all the same."
        elif first_wide and ("names" not in layout or len(layout["names"]) > 1):
            return {one.name: layout}, []
        else:
            layouts[one.name] = layout
    part = candidates[0].part
    if not (layouts := layouts or prose):
        name, reason = next(iter(reasons.items()))
        raise TableError(f"The {part} {name!r} cannot be used. {reason}")
    left_out = (name for name in reasons if name not in layouts)
    return layouts, [f"Left out the {part} {name!r}. {reasons[name]}" for name in left_out]
