"""What a table holds, in brief."""

from __future__ import annotations

import math
import unicodedata
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel

from sandsmith.tables.layout import reading

if TYPE_CHECKING:
    import pandas as pd

MAX_TEXT_VALUES = 2000
MAX_OTHER_VALUES = 20
MAX_CATEGORIES = 200
MAX_VALUE_LENGTH = 200


class Column(BaseModel):
    """One column. `problem` says why no question should be answered from it, and the fix."""

    name: str
    type: Literal["integer", "number", "boolean", "date", "text"]
    missing: int
    distinct: int
    values: list[str | int | float | bool] = []
    minimum: int | float | str | None = None
    maximum: int | float | str | None = None
    problem: str | None = None


class Profile(BaseModel):
    """A whole table."""

    rows: int
    columns: list[Column]
    warnings: list[str] = []


def profile(path: Path, layout: dict[str, Any]) -> Profile:
    """Read the whole file, with the code that sandboxes use, and describe it."""
    from sandsmith.tables.loader.load import column_type, load_table

    with reading(path):
        table, warnings = load_table(path, layout)
    problems = table.attrs["problems"]
    columns = [
        _describe(name, table[name], column_type(table[name]), problems.get(name))
        for name in table.columns
    ]
    warnings += filter(None, map(_near_duplicates, columns))
    return Profile(rows=len(table), columns=columns, warnings=warnings)


def _near_duplicates(column: Column) -> str | None:
    """Warn of categories that are probably one, such as "Paris" and "paris."."""
    if column.type != "text" or column.distinct > MAX_CATEGORIES:
        return None
    seen: dict[str, object] = {}
    for value in column.values:
        key = unicodedata.normalize("NFKC", str(value)).casefold().rstrip(".")
        if (other := seen.setdefault(key, value)) != value:
            return f"Column {column.name!r} has both {other!r} and {value!r}, counted separately."
    return None


def _describe(name: str, series: pd.Series, kind: Any, problem: str | None) -> Column:
    present = series.dropna()
    column = Column(
        name=name,
        type=kind,
        missing=len(series) - len(present),
        distinct=present.nunique(),
        problem=problem,
    )
    if present.empty:
        return column
    if kind == "text":
        commonest = present.value_counts().index[:MAX_TEXT_VALUES]
        column.values = list(dict.fromkeys(text[:MAX_VALUE_LENGTH] for text in commonest))
    elif kind == "date":
        column.minimum, column.maximum = (
            moment.isoformat().removesuffix("T00:00:00")
            for moment in (present.min(), present.max())
        )
    else:
        if column.distinct <= MAX_OTHER_VALUES:
            column.values = [v for v in present.value_counts().index.tolist() if math.isfinite(v)]
        if kind != "boolean":
            # JSON has no infinity.
            column.minimum, column.maximum = (
                bound.item() if math.isfinite(bound) else None
                for bound in (present.min(), present.max())
            )
    return column
