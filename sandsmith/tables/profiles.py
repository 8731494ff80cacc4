"""Describes a table: each column's type, gaps, range, values and dirt."""

from __future__ import annotations

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sandsmith.core.profile import ColumnProfile, TableProfile
from sandsmith.core.text import examples_of
from sandsmith.tables.dirt import MAX_CATEGORIES, spelling_warning
from sandsmith.tables.layout import reading
from sandsmith.tables.lists import find_lists

if TYPE_CHECKING:
    import pandas as pd

MAX_TEXT_VALUES = 2000
MAX_OTHER_VALUES = 20
MAX_VALUE_LENGTH = 200
_MOST_FORMS = 8
_MOST_SEARCHED_FOR_FORMS = 50_000
_LIST = r"^\[.*\]$|\S ?[;|] ?\S|\pL, \pL.*, \pL"


def profile(path: Path, layout: dict[str, Any]) -> TableProfile:
    """Read the whole file, with the code that sandboxes use, and describe it."""
    return describe(path.stem, *load(path, layout))


def load(path: Path, layout: dict[str, Any]) -> tuple[pd.DataFrame, list[str]]:
    """Return a file's table, and warnings for the user."""
    from sandsmith.tables.loader.load import load_table

    with reading(path):
        return load_table(path, layout)


def describe(name: str, table: pd.DataFrame, warnings: list[str]) -> TableProfile:
    choices = table.attrs["lists"]
    columns = [_describe_column(table[key], key, key in choices) for key in table.columns]
    for column in columns:
        column.problem = table.attrs["problems"].get(column.name)
        column.cleanable = column.name in table.attrs["cleanable"]
        column.description = table.attrs["descriptions"].get(column.name, "")[:MAX_VALUE_LENGTH]
        if column.type == "date":
            column.unusual = table.attrs["spellings"].get(column.name, [])
    has_key = any(column.distinct == len(table) for column in columns)
    return TableProfile(
        name=name,
        rows=len(table),
        columns=columns,
        repeated_rows=0 if has_key else int(table.duplicated().sum()),
        warnings=[
            *warnings,
            *filter(None, map(_near_duplicates, columns)),
            *(_note_on_lists(c) for c in columns if c.items and c.name not in choices),
        ],
    )


def _note_on_lists(column: ColumnProfile) -> str:
    return (
        f"Column {column.name!r} holds lists, as text, of items such as "
        f"{examples_of(column.items[:3])}, separated by {column.separator!r}. Unless the cells "
        "are split, each whole list counts as one value."
    )


def _near_duplicates(column: ColumnProfile) -> str | None:
    if column.type != "text" or column.distinct > MAX_CATEGORIES:
        return None
    return spelling_warning(column.name, column.values)


def _describe_column(series: pd.Series, name: str, of_choices: bool) -> ColumnProfile:
    from sandsmith.tables.loader.load import column_type

    present = series.dropna()
    kind: Any = column_type(series)
    column = ColumnProfile(
        name=name, type=kind, missing=len(series) - len(present), distinct=present.nunique()
    )
    if present.empty:
        return column
    if kind == "text":
        counts = _commonest_first(present)
        texts = counts.index
        column.values = list(dict.fromkeys(t[:MAX_VALUE_LENGTH] for t in texts[:MAX_TEXT_VALUES]))
        column.unusual = _one_of_each_form(texts)
        column.holds_lists = bool(texts[:MAX_TEXT_VALUES].str.contains(_LIST).mean() > 0.3)
        commonest = dict(zip(texts[:MAX_TEXT_VALUES], counts, strict=False))
        if lists := find_lists(commonest, of_choices):
            column.holds_lists, column.separator = True, lists.separator
            column.items = [item[:MAX_VALUE_LENGTH] for item, _ in lists.items.most_common(50)]
        return column
    if kind == "date":
        column.minimum, column.maximum = (
            moment.isoformat().removesuffix("T00:00:00")
            for moment in (present.min(), present.max())
        )
    elif column.distinct <= MAX_OTHER_VALUES:
        column.values = [v for v in _commonest_first(present).index.tolist() if math.isfinite(v)]
    if kind in ("integer", "number"):
        # JSON has no infinity.
        column.minimum, column.maximum = (
            bound.item() if math.isfinite(bound) else None
            for bound in (present.min(), present.max())
        )
    if column.distinct > 2 and present.is_monotonic_increasing:
        column.order = "ascending"
    elif column.distinct > 2 and present.is_monotonic_decreasing:
        column.order = "descending"
    return column


def _commonest_first(values: pd.Series) -> pd.Series:
    """Ties are sorted by value. In the file's order, the columns' lists would line up as rows."""
    return values.value_counts().sort_index().sort_values(ascending=False, kind="stable")


def _one_of_each_form(texts: pd.Index) -> list[str]:
    """Return a text for each pattern of words, digits and marks: the commonest, and the rarest."""
    searched = texts[:: len(texts) // _MOST_SEARCHED_FOR_FORMS + 1].to_series()
    forms = searched.str.replace(r"\pL[\pL\pM ]*", "a", regex=True)
    forms = forms.str.replace(r"\d+", "9", regex=True)
    ranked = forms.value_counts().index.tolist()
    half = _MOST_FORMS // 2
    chosen = dict.fromkeys([*ranked[:half], *ranked[-half:]])
    return [searched[forms == form].iloc[0][:MAX_VALUE_LENGTH] for form in chosen]
