"""The steps that surround every recipe: derive columns, filter, drop gaps, group."""

import operator
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

ROWS: dict[str, int] = {}  # how many rows matched the filters, were used, had gaps or were skipped
ADDED: set[str] = set()  # the columns that are not the table's own

ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "**": operator.pow,
    "log": np.log,
    "log10": np.log10,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "overall_mean": lambda values: values.mean(),
    "overall_median": lambda values: values.median(),
}


def in_order(names: "pd.Series[Any]", numbers: "pd.Series[Any]") -> "pd.Series[Any]":
    """Return names that sort by their numbers, so that Monday comes before Friday."""
    order = numbers.groupby(names).first().sort_values().index
    return names.astype(pd.CategoricalDtype(order, ordered=True))


DATE_PARTS: dict[str, Callable[[Any], Any]] = {
    "year": lambda dates: dates.year.astype("Int64"),
    "quarter": lambda dates: dates.to_period("Q"),
    "month": lambda dates: dates.to_period("M"),
    "week": lambda dates: dates.to_period("W"),
    "day": lambda dates: dates.to_period("D"),
    "hour": lambda dates: dates.hour.astype("Int64"),
    "weekday": lambda dates: in_order(dates.day_name(), dates.dayofweek),
    "month_name": lambda dates: in_order(dates.month_name(), dates.month),
}

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def derive(df: pd.DataFrame, function: str, *of: Any) -> str:
    """Add a column computed from columns and numbers, and return its name."""
    name = f"{function}({of[0]})" if len(of) == 1 else f"({of[0]} {function} {of[1]})"
    given: list[Any] = [df[part] if isinstance(part, str) else part for part in of]
    if all(isinstance(part, pd.Series) and part.dtype.kind == "M" for part in given):
        if function != "-":
            raise ValueError(f"Dates can only be subtracted, so {name} cannot be computed.")
        name, values = f"days in {name}", (given[0] - given[1]) / pd.Timedelta(days=1)
    else:
        # As floats, so that large whole numbers cannot wrap around.
        given = [part.astype(float) if isinstance(part, pd.Series) else part for part in given]
        with np.errstate(all="ignore"):
            values = ARITHMETIC[function](*given)
    add_column(df, name, values)
    df[name] = df[name].where(np.isfinite(df[name]))
    whole = df[[part for part in of if isinstance(part, str)]].notna().all(axis="columns")
    if undefined := int((whole & df[name].isna()).sum()):
        warnings.warn(f"{name} is undefined in {undefined:,} rows.", stacklevel=1)
    return name


def date_part(df: pd.DataFrame, part: str, column: str) -> str:
    """Add the year, month or other part of a column of dates, and return its name."""
    name = f"{part}({column})"
    add_column(df, name, DATE_PARTS[part](df[column].dt.tz_localize(None).dt))
    return name


def add_column(df: pd.DataFrame, name: str, values: Any) -> None:
    if name not in df.columns:
        ADDED.add(name)
    df[name] = values


def own_columns(df: pd.DataFrame, *wanted: str) -> pd.DataFrame:
    """Drop the added columns, but for those that are wanted in the result."""
    return df.drop(columns=list(ADDED - set(wanted)), errors="ignore")


def where(
    df: pd.DataFrame, column: str, test: str, value: Any = None, negated: bool = False
) -> "pd.Series[bool]":
    """Mark the rows that pass a test. A row with no value passes neither it nor its negation."""
    values = df[column]
    known = values.notna()
    if test == "missing":
        return known if negated else ~known
    if isinstance(value, pd.Series):
        known &= value.notna()
    if gaps := int((~known).sum()):
        rows = "1 row" if gaps == 1 else f"{gaps:,} rows"
        warnings.warn(f"The condition on {column!r} leaves out {rows} with no value.", stacklevel=1)
    passing = passes(values, test, value).fillna(False).astype(bool)
    if test in ("==", "in") and not passing.any() and not isinstance(value, pd.Series):
        warnings.warn(f"No row has the {column} {value!r}.", stacklevel=1)
    return known & (passing != negated)


def passes(values: "pd.Series[Any]", test: str, value: Any) -> "pd.Series[Any]":
    if test == "between":
        return passes(values, ">=", value[0]) & passes(values, "<=", value[1])
    if test == "in":
        return pd.concat([passes(values, "==", one) for one in value], axis=1).any(axis=1)
    if test in ("containing", "starting with", "ending with"):
        text, sought = values.str.casefold().str, value.casefold()
        if test == "containing":
            return text.contains(sought, regex=False)
        return text.startswith(sought) if test == "starting with" else text.endswith(sought)
    if values.dtype.kind == "M" and isinstance(value, str):
        if not value[:4].isdigit():
            raise ValueError(f"Write the date {value!r} with its year first, as in 2024-03-31.")
        # "2024-03" is a whole month, so "after" it means from the first of April.
        span = pd.Period(value)
        values, value = values.dt.tz_localize(None).dt.to_period(span.freq), span
    compared: pd.Series[Any] = COMPARISONS[test](values, value)
    return compared


def keep(df: pd.DataFrame, passing: "pd.Series[bool]") -> pd.DataFrame:
    ROWS["matching"] = int(passing.sum())
    return df[passing]


def complete(df: pd.DataFrame, columns: list[str], groups: int = 0) -> pd.DataFrame:
    """Drop the rows that lack a value in any of these columns. The first `groups` form groups."""
    whole = df[list(dict.fromkeys(columns))].notna().all(axis="columns")
    ROWS["used"] = int(whole.sum())
    if whole.all():
        return df
    if groups:
        left = whole.groupby([df[name] for name in columns[:groups]]).any()
        if lost := [str(label) for label in left.index[~left]]:
            names = ", ".join(lost[:10]) + ", ..." * (len(lost) > 10)
            warnings.warn(f"These groups have no values, and are left out: {names}.", stacklevel=1)
    return df[whole]


def count_gaps(df: pd.DataFrame, columns: list[str]) -> None:
    """Count the rows that are kept although they lack a value in one of these columns."""
    ROWS["gaps"] = int(df[columns].isna().any(axis="columns").sum())


def per_group(
    df: pd.DataFrame, group_by: list[str], compute: Callable[[pd.DataFrame], dict[str, Any]]
) -> dict[str, Any]:
    """Compute a result for each group. A group that allows none is named in a warning."""
    groups = []
    for labels, part in df.groupby(group_by):
        named = dict(zip(group_by, labels, strict=True))
        try:
            result = compute(part)
        except ValueError as error:
            warnings.warn(f"No result for {', '.join(map(str, labels))}: {error}", stacklevel=1)
            ROWS["skipped"] = ROWS.get("skipped", 0) + len(part)
            continue
        groups.append(named | {f"{k}_" if k in named else k: v for k, v in result.items()})
    if not groups:
        raise ValueError("No group has enough rows for this.")
    return {"groups": groups}


def rounded(value: Any, decimals: int) -> Any:
    """Round as a spreadsheet does. `round` makes 2.675 into 2.67, and 0.5 into 0."""
    if isinstance(value, dict):
        return {key: rounded(item, decimals) for key, item in value.items()}
    if isinstance(value, list):
        return [rounded(item, decimals) for item in value]
    if not isinstance(value, float):
        return value
    scale = 10.0 ** min(decimals, 15)
    size = float(f"{abs(value) * scale:.15g}")
    if decimals > 15 or not size < 1e14:  # the next digit is past what a float holds
        return round(value, decimals)
    return float(np.copysign(np.floor(size + 0.5) / scale, value))
