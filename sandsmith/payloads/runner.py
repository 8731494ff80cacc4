"""Calls a tool on a table and turns what it returns into JSON data."""

import datetime
import decimal
import json
import linecache
import math
import sys
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

ROWS_FOR_EACH_VALUE = 200
DTYPE_KINDS = {"number": "iufb", "date": "M", "text": "OTU"}


class Unfit(Exception):
    """The table is not one that the tool can take."""


def check_fit(df: pd.DataFrame, needs: Mapping[str, str], cleans: bool = False) -> None:
    """Refuse a table that lacks a column, or holds the wrong kind of value in it.

    A dirty column is text. It suits a tool that wants text there, or one that `cleans`.
    """
    for name, kind in needs.items():
        if name not in df.columns:
            raise Unfit(f"The table has no column '{name}'.")
        takes_text = kind == "text" or (cleans and kind == "any")
        usable = takes_text and name in df.attrs.get("cleanable", ())
        if (problem := df.attrs.get("problems", {}).get(name)) and not usable:
            raise Unfit(problem)
        if df[name].dtype.kind not in DTYPE_KINDS.get(kind, df[name].dtype.kind):
            raise Unfit(f"The column '{name}' must hold {kind} values, and it does not.")


def to_plain(value: Any) -> Any:
    """Return a value as JSON data, at full precision. What is not a number becomes None."""
    if value is None or value is pd.NA or value is pd.NaT:
        return None
    if isinstance(value, pd.DataFrame):
        labelled = any(value.index.names) or value.index.dtype.kind not in "iu"
        return to_plain((value.reset_index() if labelled else value).to_dict("records"))
    if isinstance(value, pd.Series):
        return to_plain(value.to_dict() if value.index.is_unique else value.tolist())
    if hasattr(value, "_asdict"):
        return to_plain(value._asdict())
    if isinstance(value, Mapping):
        return {key_text(key): to_plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(to_plain, value), key=str)
    if isinstance(value, np.ndarray) and not value.ndim:
        return to_plain(value[()])
    if isinstance(
        value, list | tuple | range | np.ndarray | pd.Index | pd.api.extensions.ExtensionArray
    ):
        return [to_plain(item) for item in value]
    return scalar(value)


def scalar(value: Any) -> Any:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, datetime.timedelta | np.timedelta64):
        return str(pd.Timedelta(value))
    if isinstance(value, int | np.integer):
        return int(value)
    if isinstance(value, float | np.floating | decimal.Decimal):
        if math.isinf(value):
            warnings.warn("An infinite figure in the result is shown as empty.", stacklevel=1)
        return float(value) if math.isfinite(value) else None
    if isinstance(value, datetime.date | np.datetime64):
        return pd.Timestamp(value).isoformat().removesuffix("T00:00:00")
    if isinstance(value, str | datetime.time | pd.Period | pd.Interval):
        return str(value)
    raise TypeError(
        f"The result holds a {type(value).__name__}. Return only numbers, text, lists and dicts."
    )


def key_text(key: Any) -> str:
    return ", ".join(map(key_text, key)) if isinstance(key, tuple) else str(to_plain(key))


def call_tool(
    run: Callable[..., Any], df: pd.DataFrame, parameters: Mapping[str, Any], figure_stem: str
) -> dict[str, Any]:
    """Return the result, the warnings, and the files in which the figures were saved."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = to_plain(run(df, **parameters))
        figures: list[str] = []
        if pyplot := sys.modules.get("matplotlib.pyplot"):
            for number in pyplot.get_fignums():
                figures.append(f"{figure_stem}{len(figures) + 1}.png")
                pyplot.figure(number).savefig(figures[-1], dpi=120, bbox_inches="tight")
            pyplot.close("all")
    for_users = (UserWarning, RuntimeWarning)
    told = [str(warning.message) for warning in caught if issubclass(warning.category, for_users)]
    return {
        "result": result if isinstance(result, dict) else {"value": result},
        "warnings": list(dict.fromkeys(told)),
        "figures": figures,
    }


def save_sample(load: Callable[[], tuple[pd.DataFrame, list[str]]], job_text: str) -> None:
    """Leave in `sample` some random rows, and some that hold each value that is asked about."""
    job = json.loads(job_text)
    df = load()[0]
    if len(df) > job["rows"]:
        kept = df.sample(job["rows"], random_state=7).index
        for name in df.columns:
            holding = df.loc[df[name].isin(job["values"]), name]
            kept = kept.union(holding.groupby(holding).head(ROWS_FOR_EACH_VALUE).index, sort=False)
        df = df.loc[kept].sort_index().reset_index(drop=True)
    df.to_pickle("sample")


def run_job(load: Callable[[], tuple[pd.DataFrame, list[str]]], job_text: str) -> None:
    """Do one job in a sandbox, and leave its outcome in `outcome.json`."""
    job = json.loads(job_text)
    try:
        df, told = load()
        check_fit(df, job["needs"], job["cleans"])
    except (Unfit, ValueError) as error:
        outcome: dict[str, Any] = {"refusal": str(error)}
    else:
        scope = {"df": df, "pd": pd, "np": np}
        exec(job["prepare"], scope)
        code = job["code"]
        linecache.cache["tool.py"] = (len(code), None, code.splitlines(keepends=True), "tool.py")
        tool: dict[str, Any] = {"__name__": "tool"}
        exec(compile(code, "tool.py", "exec"), tool)
        rows = len(df)
        outcome = call_tool(tool["run"], scope["df"], job["parameters"], "figure")  # type: ignore[arg-type]
        outcome["warnings"][:0] = told
        counts = getattr(tool["run"], "rows", tool.get("ROWS", {})) if job["counts"] else {}
        outcome["rows"] = {**counts, "read": rows}
    with open("outcome.json", "w", encoding="ascii") as file:
        json.dump(outcome, file)
