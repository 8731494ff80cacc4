"""What every reader shares: errors, limits, names, and the spellings of a missing value."""

import os
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

Layout = dict[str, Any]
# A pyarrow.ChunkedArray, which has no type stubs.
Cells = Any
FilePath = str | os.PathLike[str]

LAYOUT_VERSION = 1

# These mean "missing" in any column.
NULL_WORDS = frozenset(
    {"NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "NaN", "nan", "NaT", "\\N"}
    | {"#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
)
# These mean it too among numbers, dates or booleans. Among words they may be real values.
GAP_WORDS = NULL_WORDS | {
    *("", "-", "--", "\u2013", "\u2014", "?", ".", "..", "...", "0000-00-00"),
    *("None", "none", "NONE", "Null", "nil", "na", "N/a", "n.a.", "N.A.", "NAN", "missing"),
}
BOOLEAN_WORDS = {"true": True, "false": False}
PADDING = " \t\r\n\x00\x1a\ufeff\u200b"


class TableError(ValueError):
    """A file is malformed or past a limit. The message is for the user."""


def tidy_text(text: str) -> str:
    """Remove the differences that nobody can see: padding, no-break spaces, loose accents."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\u202f", " ")
    return text.strip(PADDING)


def unique_names(written: Iterable[str]) -> list[str]:
    """Trim names, number the repeats, and call an unnamed column after its position."""
    names = [" ".join(tidy_text(name).split()) for name in written]
    reserved = set(names)
    chosen: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        stem = candidate = name or f"column_{position}"
        number = 1
        while candidate in chosen or (candidate != name and candidate in reserved):
            number += 1
            candidate = f"{stem}_{number}"
        chosen[candidate] = None
    return list(chosen)


def is_unnamed(name: str) -> bool:
    return re.fullmatch(r"column_\d+", name) is not None


def check_limit(amount: float, key: str, options: dict[str, Any]) -> None:
    """Refuse an amount past the limit that the `data` config key sets."""
    limit = options.get(key)
    if limit is not None and amount > limit:
        unit = {"max_file_mb": "MB of data", "max_rows": "rows", "max_columns": "columns"}[key]
        raise TableError(
            f"It has more than {limit:,} {unit}, which is the limit. "
            f"Raise data.{key} (SANDSMITH_DATA__{key.upper()}) to read it."
        )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def examples_of(values: Sequence[object], most: int = 3) -> str:
    """Quote the first few values, each cut short."""
    shown = [repr(f"{v[:40]}..." if isinstance(v, str) and v[40:] else v) for v in values[:most]]
    return ", ".join(shown) + (f" and {len(values) - most:,} more" if len(values) > most else "")


class Reading:
    """What a column's distinct texts mean. `values` lacks those that could not be read."""

    def __init__(self, values: dict[str, Any], note: str = "", problem: str = "") -> None:
        self.values = values
        self.notes = [note] if note else []
        self.problem = problem
        self.cleanable = False  # the problem can be seen in the cells, and needs no decision
