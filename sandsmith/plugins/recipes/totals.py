"""Counts, statistics, shares and rankings."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import pandas as pd

STATISTICS: dict[str, Callable[[Any], Any]] = {
    "count": lambda values: values.count(),
    "distinct": lambda values: values.nunique(),
    "sum": lambda values: values.sum(min_count=1),
    "mean": lambda values: values.mean(),
    "median": lambda values: values.median(),
    "min": lambda values: values.min(),
    "max": lambda values: values.max(),
    "std": lambda values: values.std(),
    "var": lambda values: values.var(),
    "sem": lambda values: values.sem(),
    "range": lambda values: values.max() - values.min(),
    "iqr": lambda values: values.quantile(0.75) - values.quantile(0.25),
    "skewness": lambda values: values.skew(),
    "kurtosis": lambda values: values.kurt(),
}


def commonest(values: "pd.Series[Any]") -> Any:
    modes = values.mode()
    if len(modes) > 1:
        warnings.warn(f"{values.name} has {len(modes)} modes; this is the lowest.", stacklevel=1)
    return modes.iloc[0] if len(modes) else None


def apart(name: str, group_by: list[str]) -> str:
    """Return a name for a figure that is not also a grouping column's."""
    return apart(f"{name}_", group_by) if name in group_by else name


def unwrapped(cells: "pd.Series[Any]") -> "pd.Series[Any]":
    """Return values that can be added and subtracted without wrapping around."""
    if cells.dtype.kind not in "iub":
        return cells
    floats = cells.astype(float)
    if floats.abs().sum() > 2**62:
        return floats
    return cells if cells.dtype == "int64" else cells.astype("Int64")


def measure(
    df: pd.DataFrame, metrics: list[tuple[Any, ...]], group_by: list[str]
) -> pd.DataFrame | dict[str, Any]:
    """Compute each (function, column, percent): as a dict, or as a table with a row a group."""
    if len(set(group_by)) < len(group_by):
        raise ValueError("The same column is named twice as a group.")
    found: dict[str, Any] = {}
    for function, *about in metrics:
        if not about:
            name = "row_count" if "count" in group_by else "count"
            found[name] = df.groupby(group_by).size() if group_by else len(df)
            continue
        column = about[0]
        cells = df[column]
        if cells.isna().all() and function not in ("count", "distinct"):
            raise ValueError(f"No row has a {column} to compute this from.")
        if gaps := int(cells.isna().sum()):
            warnings.warn(f"{gaps:,} rows have no {column}, and are left out of it.", stacklevel=1)
        if function in ("sum", "range") or (cells.dtype.kind == "b" and function != "mode"):
            cells = unwrapped(cells)
        values: Any = cells.groupby([df[name] for name in group_by]) if group_by else cells
        if function == "percentile":
            found[f"p{about[1]:g}_{column}"] = values.quantile(about[1] / 100)
        elif function == "mode":
            found[f"mode_{column}"] = values.agg(commonest) if group_by else commonest(values)
        else:
            found[f"{function}_{column}"] = STATISTICS[function](values)
    if group_by:
        return pd.DataFrame({apart(n, group_by): found[n] for n in found}).reset_index()
    if all(pd.isna(figure) or figure in (math.inf, -math.inf) for figure in found.values()):
        raise ValueError(f"There is no {', '.join(found)}: the values are too few, or infinite.")
    return found


def leading(
    table: pd.DataFrame,
    by: str,
    sort: str | None,
    limit: int | None,
    within: list[str],
    last_only: bool = False,
) -> pd.DataFrame:
    """Sort, and keep the first `limit` rows of each `within` group with any that tie with them.

    With `last_only`, keep only the row in that place, and any that tie with it.
    """
    if limit is not None and limit < 1:
        raise ValueError(f"The limit must be 1 or more, not {limit}.")
    if sort is None:
        if limit is None:
            return table
        parts: Any = table.groupby(within) if within else table
        first: pd.DataFrame = parts.head(limit)
        if last_only:
            first = parts.nth(limit - 1) if within else first.iloc[limit - 1 :]
        return first
    ascending = sort == "ascending"
    order = [True] * len(within) + [ascending]
    table = table.sort_values([*within, by], ascending=order, kind="stable")
    if limit is None:
        return table
    values: Any = table.groupby(within)[by] if within else table[by]
    ranks = values.rank(method="min", ascending=ascending).astype(float)
    kept: pd.DataFrame = table[ranks <= limit]
    if last_only:
        last_ranks = values.rank(method="max", ascending=ascending).astype(float)
        placed: pd.DataFrame = table[(ranks <= limit) & (last_ranks >= limit)]
        if placed.empty:
            raise ValueError(f"There are fewer than {limit} to rank.")
        if ((ranks < limit) & (last_ranks > ranks)).any():
            warnings.warn(f"Equal values of {by} each take a place.", stacklevel=1)
        return placed
    if (kept.groupby(within).size().max() if within else len(kept)) > limit:
        warnings.warn(f"Some rows tie in {by}, so more than {limit} are shown.", stacklevel=1)
    return kept


def gap_between(table: pd.DataFrame, label: str, by: str) -> dict[str, Any]:
    table = table[table[by].notna()]
    if len(table) != 2:
        raise ValueError(f"A difference needs two groups, and {label} has {len(table)}.")
    high, low = table.sort_values(by, ascending=False).to_dict("records")
    return {"difference": high[by] - low[by], "higher": high[label] if high[by] > low[by] else None}


def aggregate(
    df: pd.DataFrame,
    metrics: list[tuple[Any, ...]],
    group_by: list[str] | None = None,
    sort: str | None = None,
    limit: int | None = None,
    within: int = 0,
    percent: bool = False,
    together: bool = False,
    difference: bool = False,
    last_only: bool = False,
) -> dict[str, Any]:
    group_by = group_by or []
    table = measure(df, metrics, group_by)
    if isinstance(table, dict):
        return table
    if table.empty:
        raise ValueError("No rows are left to group.")
    first = table.columns[len(group_by)]
    if percent:
        figures = table[first].astype(float)
        table[apart("percent", group_by)] = 100 * figures / figures.sum()
        table[apart("fraction", group_by)] = figures / figures.sum()
    gap = gap_between(table, group_by[0], first) if difference else {}
    if together:
        gap["together"] = {name: table[name].sum() for name in table.columns[len(group_by) :]}
    table = leading(table, first, sort, limit, group_by[:within], last_only)
    return {**gap, "groups": table.to_dict("records")}


def share(
    df: pd.DataFrame,
    cases: "pd.Series[bool]",
    weight: str | None = None,
    group_by: list[str] | None = None,
    sort: str | None = None,
    limit: int | None = None,
    within: int = 0,
    difference: bool = False,
    last_only: bool = False,
) -> dict[str, Any]:
    whole = unwrapped(df[weight]) if weight else pd.Series(1, index=df.index)
    parts = pd.DataFrame({"matching": whole.where(cases, 0), "out_of": whole})
    if not parts["out_of"].sum():
        raise ValueError("There is nothing to take a share of.")
    table = parts.groupby([df[name] for name in group_by or []] or (lambda _: 0)).sum()
    table.insert(0, "fraction", table["matching"] / table["out_of"])
    table.insert(0, "percent", 100 * table["fraction"])
    if not group_by:
        return {str(name): table[name].iloc[0] for name in table}
    table = table.rename(columns=lambda name: apart(name, group_by)).reset_index()
    first = table.columns[len(group_by)]
    gap = gap_between(table, group_by[0], first) if difference else {}
    table = leading(table, first, sort, limit, group_by[:within], last_only)
    return {**gap, "groups": table.to_dict("records")}


def rows(
    df: pd.DataFrame,
    columns: list[str],
    order_by: str | None = None,
    group_by: list[str] | None = None,
    sort: str | None = None,
    limit: int | None = None,
    last_only: bool = False,
) -> dict[str, Any]:
    if order_by:
        df = df[df[order_by].notna()]
    table = leading(df, order_by or "", sort, limit, group_by or [], last_only)
    shown = table[list(dict.fromkeys([*(group_by or []), *columns]))] if columns else table
    found = shown.to_dict("records")
    return {"rows": found} if limit else {"count": len(table), "rows": found}
