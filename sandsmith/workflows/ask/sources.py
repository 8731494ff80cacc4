"""Turns whatever a user gave as data into files, and those into named tables."""

import os
import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import Any, TypeAlias

from sandsmith.core.config.data import DataConfig
from sandsmith.core.errors import InputError
from sandsmith.core.source import DataSource
from sandsmith.tables.layout import reading, sniff_all, whole_file
from sandsmith.workflows.ask.job import DataFile, Table
from sandsmith.workflows.context import Parts

# A path, a data frame, or whatever else a source accepts; a mapping from tables' names to those;
# or a list of any of these.
Data: TypeAlias = Any


@dataclass(frozen=True)
class Fetched:
    """A file from a source.

    Attributes:
        is_given: The user chose its name.
        path: Where it can be read for now.
        origin: Where it is kept, unless it was made for this job alone.
    """

    name: str
    is_given: bool
    path: Path
    label: str
    origin: Path | None

    def record(self, digest: str = "") -> DataFile:
        path = str(self.origin) if self.origin else None
        return DataFile(label=self.label, path=path, digest=digest)


def entries(data: Data) -> list[tuple[str | None, object]]:
    """Return each thing in `data`, after the name that the user gave it, if any."""
    if isinstance(data, Mapping):
        if not all(isinstance(name, str) and name.strip() for name in data):
            raise InputError("In a mapping of data, each key must be a table's name.")
        return list(data.items())
    if data is None or (isinstance(data, str) and not data):
        return []
    if isinstance(data, list | tuple):
        parts = (entries(item) if isinstance(item, Mapping) else [(None, item)] for item in data)
        return [entry for part in parts for entry in part]
    return [(None, data)]


def as_text(data: Data) -> list[str | dict[str, str]]:
    """Return data as they can be given again from any folder, or [] if some of them cannot."""
    found: list[str | dict[str, str]] = []
    for name, item in entries(data):
        if not isinstance(item, str | os.PathLike):
            return []
        text = os.fsdecode(item)
        path = os.path.expanduser(text)
        text = os.path.abspath(path) if os.path.lexists(path) else text
        found.append({name: text} if name else text)
    return found


@contextmanager
def fetching(parts: Parts, data: Data) -> Iterator[list[Fetched]]:
    """Give the files that hold `data`. Those that a source made are removed afterwards."""
    if not (given := entries(data)):
        raise InputError("No data file was given. Set data_path.")
    with tempfile.TemporaryDirectory(prefix="sandsmith-data-") as scratch, ExitStack() as held:
        fetched = []
        for number, (name, item) in enumerate(given):
            folder = Path(scratch, str(number))
            folder.mkdir()
            paths = _source_of(item, parts.sources).fetch(item, folder)
            if not paths:
                raise InputError(f"There are no tables in {_label(item, name)}.")
            for own, path in paths.items():
                is_given, made = name is not None and len(paths) == 1, path.is_relative_to(folder)
                chosen = name if name and is_given else own
                label = _label(item, chosen) if made else str(path)
                whole = held.enter_context(whole_file(path, parts.config.data))
                origin = None if made else path.absolute()
                fetched.append(Fetched(chosen, is_given, whole, label, origin))
        yield fetched


def _source_of(item: object, sources: Mapping[str, DataSource]) -> DataSource:
    for source in sources.values():
        if source.accepts(item):
            return source
    installed = f"The data sources here are: {', '.join(sources) or 'none'}."
    if not isinstance(item, str | os.PathLike):
        raise InputError(
            f"Data of type {type(item).__name__} cannot be read. Give a file's path, a DataFrame, "
            f"or a list or mapping of those. {installed}"
        )
    scheme, is_address, _ = os.fsdecode(item).partition("://")
    if is_address:  # the rest may hold a password
        raise InputError(f"No data source reads {scheme}:// addresses. {installed}")
    path = Path(os.fsdecode(item)).expanduser()
    if "\0" not in str(path):
        with reading(path):
            path.stat()
    raise InputError(f"No data source reads {path}. {installed}")


def _label(item: object, name: str | None) -> str:
    is_text = isinstance(item, str | os.PathLike)
    return f"the table {name!r}" if is_text else f"the {type(item).__name__} {name!r}"


def find_tables(fetched: Sequence[Fetched], config: DataConfig) -> dict[str, Table]:
    """Return the files' tables by name, not yet profiled."""
    tables: dict[str, Table] = {}
    for number, file in enumerate(fetched):
        for name, layout in _layouts(file, config).items():
            if len(tables) == config.max_tables:
                raise InputError(
                    f"The data hold more than {config.max_tables} tables. Give fewer, or raise "
                    "data.max_tables."
                )
            tables[_free_name(name, file, tables)] = Table(file=number, layout=layout)
    return tables


def _layouts(file: Fetched, config: DataConfig) -> dict[str, dict[str, Any]]:
    """A lone table takes its file's name, unless a database has named it and the user has not."""
    try:
        layouts = sniff_all(file.path, config)
    except InputError as error:  # the path may be that of a temporary file
        raise InputError(str(error).replace(str(file.path), file.label)) from error
    first = next(iter(layouts.values()))
    keeps_names = len(layouts) > 1 or ("foreign_keys" in first and not file.is_given)
    return layouts if keeps_names else {file.name: first}


def _free_name(name: str, file: Fetched, taken: Collection[str]) -> str:
    """A name that is taken gets its file's or folder's name before it, or else a number."""
    qualified = []
    if file.origin:
        qualified = [f"{file.name if file.name != name else file.origin.parent.name}/{name}"]
    numbered = (f"{name} {number}" for number in count(2))
    return next(choice for choice in chain([name], qualified, numbered) if choice not in taken)
