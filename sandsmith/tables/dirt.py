"""Finds repeated rows, and categories that are spelled in two ways. It also runs in sandboxes."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterable
from typing import TYPE_CHECKING

from sandsmith.core.text import counted

if TYPE_CHECKING:
    import pandas as pd

MAX_CATEGORIES = 200
_FIRST_ROWS = 10_000


def spelling_warning(column: str, values: Iterable[object]) -> str | None:
    """Warn of categories that are probably one, such as "Paris" and "paris."."""
    seen: dict[str, object] = {}
    for value in values:
        key = unicodedata.normalize("NFKC", str(value)).casefold().rstrip(".")
        if (other := seen.setdefault(key, value)) != value:
            return f"Column {column!r} has both {other!r} and {value!r}, counted separately."
    return None


def repeats_warning(count: int) -> str:
    return f"The table has {counted(count, 'exact repeat')} of other rows."


def dirt_warnings(table: pd.DataFrame, used: Iterable[str], *, is_whole: bool) -> list[str]:
    """Warn as a table's profile would. Repeated rows show only in a table with all its columns."""
    told = []
    for name in used:
        cells = table[name]
        if cells.dtype == "str" and cells.head(_FIRST_ROWS).nunique() <= MAX_CATEGORIES:
            values = cells.dropna().unique()
            told.append(spelling_warning(name, values) if len(values) <= MAX_CATEGORIES else None)
    if is_whole and not any(table[name].is_unique for name in table.columns):
        distinct = table.drop_duplicates()
        # Where no column identifies a row, equal rows are to be expected.
        has_key = (distinct.nunique() == len(distinct)).any()
        if has_key and len(distinct) < len(table):
            told.append(repeats_warning(len(table) - len(distinct)))
    return list(filter(None, told))
