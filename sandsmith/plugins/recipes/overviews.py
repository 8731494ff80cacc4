"""Descriptions of a table and its columns."""

import math
import warnings
from typing import Any

import pandas as pd


def shape(df: pd.DataFrame) -> dict[str, Any]:
    return {"columns": len(df.columns), "rows": len(df), "names": list(df.columns)}


def missing(df: pd.DataFrame, columns: list[str]) -> dict[str, Any]:
    gaps = (df[columns] if columns else df).isna()
    counts = gaps.sum().sort_values(ascending=False, kind="stable")
    return {
        "missing_values": counts.sum(),
        "rows_with_missing_values": gaps.any(axis="columns").sum(),
        "columns_with_missing_values": (counts > 0).sum(),
        "columns": [
            {"column": name, "missing": count, "percent": 100 * count / max(len(df), 1)}
            for name, count in counts.items()
        ],
    }


def duplicates(df: pd.DataFrame, columns: list[str]) -> dict[str, Any]:
    repeated = df[columns].dropna().duplicated() if columns else df.duplicated()
    return {"duplicates": repeated.sum(), "distinct": (~repeated).sum()}


def described(cells: "pd.Series[Any]") -> dict[str, Any]:
    values = cells.dropna()
    found: dict[str, Any] = {"count": len(values), "missing": len(cells) - len(values)}
    if cells.dtype.kind in "iuf":
        found |= {"mean": values.mean(), "std": values.std(), "min": values.min()}
        found |= {"p25": values.quantile(0.25), "median": values.median()}
        return found | {"p75": values.quantile(0.75), "max": values.max()}
    if cells.dtype.kind == "M":
        return found | {"min": values.min(), "max": values.max()}
    counts = values.value_counts()
    if len(counts):
        found |= {"distinct": len(counts), "mode": counts.index[0], "mode_count": counts.iloc[0]}
    return found


def summary(df: pd.DataFrame, columns: list[str]) -> dict[str, Any]:
    if df.empty:
        raise ValueError("No rows are left to describe.")
    if len(columns) != 1:
        return {"columns": [{"column": n, **described(df[n])} for n in columns or df.columns]}
    cells = df[columns[0]]
    if cells.nunique() > 12 or cells.dtype.kind == "f":
        return described(cells)
    counts = cells.value_counts().items()
    return described(cells) | {"values": [{"value": v, "count": n} for v, n in counts]}


def outliers(
    df: pd.DataFrame, column: str, rule: str = "iqr", threshold: float | None = None
) -> dict[str, Any]:
    values: Any = df[column].astype(float)
    if len(values) < 4:
        raise ValueError("Finding outliers needs at least four values.")
    if threshold is not None and threshold <= 0:
        raise ValueError("The threshold must be above zero.")
    if rule == "iqr":
        threshold = threshold or 1.5
        low, high = values.quantile(0.25), values.quantile(0.75)
        reach = threshold * (high - low)
    else:
        threshold = threshold or 3
        low = high = values.mean()
        reach = threshold * values.std(ddof=0)
    if not math.isfinite(reach):
        raise ValueError(f"{column} holds infinite values, so this rule gives no bounds.")
    if not reach:
        warnings.warn(
            f"Most values of {column} are equal, so every other one counts.", stacklevel=1
        )
    found = df.loc[~values.between(low - reach, high + reach), [column]].sort_values(column)
    return {
        "outliers": len(found),
        "percent": 100 * len(found) / len(values),
        "rule": f"{threshold:g} × IQR" if rule == "iqr" else f"|z| > {threshold:g}",
        "lower_bound": low - reach,
        "upper_bound": high + reach,
        "values": found[column].tolist(),
    }
