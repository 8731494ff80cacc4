"""Shows values, and reduces them to a form that can be compared between processes."""

from __future__ import annotations

import cmath
import dataclasses
import enum
import re
from collections.abc import Callable, Mapping, Set
from typing import Any, NamedTuple

from sandsmith.payloads.improve.workers import MODULE

Call = tuple[tuple[Any, ...], dict[str, Any]]

_DEEPEST = 60
_SCALARS: tuple[Any, ...] = (int, float, complex, str, bytes)
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")
_MISSING = (("NaTType", "NaT"), ("NAType", "<NA>"))  # as `plain` reduces them
_COLUMN_TYPES = {"i": "int", "u": "int", "f": "float", "b": "bool", "M": "date", "m": "duration"}


def arguments_of(call: Call) -> list[Any]:
    return [*call[0], *call[1].values()]


def is_pandas(value: Any) -> bool:
    """Say whether a value is a DataFrame or a Series, without importing pandas."""
    return _package(value) == "pandas" and hasattr(value, "iloc")


def is_table(value: Any) -> bool:
    """A table is a DataFrame, a Series or a NumPy array."""
    return is_pandas(value) or (_package(value) == "numpy" and getattr(value, "ndim", 0) > 0)


def _package(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def brief(value: Any, most: int = 240) -> str:
    try:
        text, most = (_table_text(value), 3 * most) if is_pandas(value) else (repr(value), most)
    except Exception:  # a broken __repr__, or an integer with too many digits
        text = f"<{type(value).__name__}>"
    return text if len(text) <= most else f"{text[:most]}... ({len(text):,} characters)"


def _table_text(table: Any) -> str:
    """Write a DataFrame or a Series on one line, as the code that would make it."""
    content = table.tolist() if table.ndim == 1 else {k: v.tolist() for k, v in table.items()}
    labels = table.index.tolist()
    index = "" if labels == list(range(len(labels))) else f", index={labels}"
    return f"{type(table).__name__}({content}{index})"


def written(entry: str, call: Call) -> str:
    shown = [*map(brief, call[0]), *(f"{name}={brief(value)}" for name, value in call[1].items())]
    return f"{entry}({', '.join(shown)})"


class _Opaque(NamedTuple):
    """A value that shows nothing of its content, such as a function."""

    kind: str


class _Table(NamedTuple):
    """A DataFrame or a Series. `details` are its names and the types of its columns."""

    kind: str
    columns: tuple[Any, ...]
    labels: tuple[Any, ...]
    cells: tuple[Any, ...]
    details: tuple[str, ...]


def opaque(value: Any) -> str | None:
    """Name the first thing in a reduced value that cannot be compared."""
    if isinstance(value, _Opaque):
        return value.kind
    return next(filter(None, map(opaque, value)), None) if isinstance(value, tuple) else None


def mismatch(old: Any, new: Any, *, exact: bool = True) -> tuple[Any, Any] | None:
    """Return the first parts in which two reduced values differ.

    pandas infers types from the values at hand, so on odd inputs they vary by accident. Unless
    `exact`, numbers count by their value, a table by its labels and cells, and pandas' marks for a
    missing value as one.
    """
    if not exact and _is_missing(old) and _is_missing(new):
        return None
    if not exact and {type(old), type(new)} == {int, float}:
        if abs(old) > 1e300 or abs(new) > 1e300:  # too large to convert
            return None if old == new else (old, new)
        old, new = float(old), float(new)
    if type(old) is not type(new):
        return old, new
    if isinstance(old, _Table) and not exact:
        both_empty = not old.labels and not new.labels
        if both_empty and (old.kind != new.kind or not old.columns):
            return None
        old, new = old._replace(details=()), new._replace(details=())
    if isinstance(old, tuple) and len(old) == len(new):
        parts = (mismatch(a, b, exact=exact) for a, b in zip(old, new, strict=True))
        return next(filter(None, parts), None)
    if isinstance(old, float | complex):
        both_nan = cmath.isnan(old) and cmath.isnan(new)
        same = both_nan or cmath.isclose(old, new, rel_tol=1e-9, abs_tol=1e-12)
        return None if same else (old, new)
    return None if old == new else (old, new)


def _is_missing(value: Any) -> bool:
    return cmath.isnan(value) if isinstance(value, float) else value in _MISSING


def plain(value: Any, within: tuple[int, ...] = ()) -> Any:
    """Reduce a value to scalars and tuples. The order of a set is dropped."""
    if isinstance(value, enum.Enum):
        return ("enum", type(value).__name__, value.name)
    if value is None or isinstance(value, bool):
        return value
    for kind in _SCALARS:
        if isinstance(value, kind):
            return kind(value)
    if id(value) in within or len(within) > _DEEPEST:
        return ("...",)
    within = (*within, id(value))

    def each(items: Any) -> tuple[Any, ...]:
        return tuple(plain(item, within) for item in items)

    name = type(value).__name__
    if isinstance(value, Mapping):
        return (name, *each(value.items()))
    if isinstance(value, Set):
        return ("set", *sorted(each(value), key=lambda item: brief(item, 10**6)))
    if isinstance(value, tuple):
        return (name, tuple(getattr(value, "_fields", ())), *each(value))
    if isinstance(value, list) or name == "deque":
        return (name, *each(value))
    if is_pandas(value):
        return _plain_table(value, each)
    if hasattr(value, "tolist"):
        content = plain(value.tolist(), within)
        return (name, content) if isinstance(content, tuple) else content
    if hasattr(value, "getvalue") and not getattr(value, "closed", False):
        return (name, plain(value.getvalue(), within))
    if dataclasses.is_dataclass(value):
        return (name, *each(getattr(value, f.name, None) for f in dataclasses.fields(value)))
    if _package(value) == MODULE and hasattr(value, "__dict__"):
        return (name, *each(sorted(vars(value).items())))
    text = brief(value, 10**6)
    return _Opaque(name) if _ADDRESS.search(text) else (name, text)


def _plain_table(table: Any, each: Callable[[Any], tuple[Any, ...]]) -> _Table:
    """Every kind of missing cell becomes `None`."""
    columns = [table] if table.ndim == 1 else [column for _, column in table.items()]
    cells, details = [], [f"the index named {list(table.index.names)}"]
    for column in columns:
        pairs = zip(column.tolist(), column.isna().tolist(), strict=True)
        cells.append(each(None if missing else cell for cell, missing in pairs))
        kind = "category" if column.dtype == "category" else _COLUMN_TYPES.get(column.dtype.kind)
        details.append(f"the column {column.name!r} of type {kind or 'object'}")
    return _Table(
        kind=type(table).__name__,
        columns=each(table.columns) if table.ndim == 2 else (),
        labels=each(table.index),
        cells=tuple(cells),
        details=tuple(details) if len(table) else (),
    )
