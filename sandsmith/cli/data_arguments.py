"""The data that `ask`, `chat` and `tools run` take, and their files of notes and results."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sandsmith.core.errors import InputError

DATA_HELP = "Data files: CSV, Excel, Parquet, JSON, SQLite and others. TABLE=FILE names a table."

DataFiles = Annotated[list[str], Argument(metavar="DATA...", help=DATA_HELP)]
NotesFile = Annotated[
    Path | None,
    Option("--notes", metavar="FILE", help="Definitions to read questions with, one on each line."),
]
OutFile = Annotated[
    Path | None,
    Option("--out", "-o", metavar="FILE", help="Save as .csv, .xlsx, .parquet, .json or .html."),
]


def named(arguments: list[str]) -> list[str | dict[str, str]]:
    """Read `TABLE=FILE`, unless all of that is a file's name or an address."""
    data: list[str | dict[str, str]] = []
    for text in arguments:
        name, _, file = text.partition("=")
        is_named = name and file and "://" not in name and not os.path.lexists(text)
        data.append({name: file} if is_named else text)
    return data


def read_notes(path: Path | None) -> str:
    try:
        return path.expanduser().read_text(encoding="utf-8-sig") if path else ""
    except OSError as error:
        raise InputError(f"Cannot read the notes in {path}: {error.strerror}.") from error
    except UnicodeError:
        raise InputError(f"The notes in {path} are not UTF-8 text. Save them as that.") from None


def check_out(out: Path, data: list[str | dict[str, str]]) -> None:
    """Refuse, before any work is done, a file that cannot be written or that holds the data."""
    from sandsmith.workflows.ask.exports import require_writable

    require_writable(out)
    paths = (text if isinstance(text, str) else next(iter(text.values())) for text in data)
    if out.exists() and any(os.path.exists(path) and out.samefile(path) for path in paths):
        raise InputError(f"{out} holds the data, and is not overwritten. Choose another --out.")
