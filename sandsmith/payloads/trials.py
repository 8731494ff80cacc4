"""What `ask` does in a sandbox: load the tables once, and then run a tool on them."""

import json
import linecache
import os
import random
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from sandsmith.payloads.runner import call_tool, join_warnings, read_fitting
from sandsmith.tables.dirt import dirt_warnings

ROWS_FOR_EACH_VALUE = 200
LARGEST_READ_WHOLE = 5_000_000  # bytes; of a larger file, only the columns that are used

_tables: dict[str, pd.DataFrame] = {}
_needs: dict[str, list[str]] = {}
_warnings: list[str] = []


def load(tables: list[dict[str, Any]], joins: list[dict[str, Any]], **reading: bool) -> None:
    """Read the tables for `run`. A `ValueError` begins with the label of the one at fault."""
    for table in tables:
        name, needs = table["name"], table["needs"]
        read = read_fitting if table["is_profiled"] else _read_unseen
        try:
            _tables[name], told = read(table["file"], table["layout"], needs, **reading)
        except ValueError as error:
            raise ValueError(f"{table['label']}: {error}") from None
        _needs[name] = list(needs)
        _warnings.extend(f"In {table['given']!r}: {text}" if tables[1:] else text for text in told)
    for file in {table["file"] for table in tables}:
        if isinstance(file, str):
            with suppress(OSError):
                os.remove(file)  # or a snapshot would have to copy it
    _warnings.extend(join_warnings(_tables, joins))


def _read_unseen(
    file: str | int, layout: Any, needs: dict[str, str], *, whole: bool, cleans: bool
) -> tuple[pd.DataFrame, list[str]]:
    """Read a table that the host has not looked at, and warn of its dirt too."""
    is_whole = whole or not needs or os.stat(file).st_size <= LARGEST_READ_WHOLE
    df, told = read_fitting(file, layout, needs, whole=is_whole, cleans=cleans)
    told += dirt_warnings(df, needs or df.columns, is_whole=is_whole)
    unused = [] if whole or not needs else [name for name in df.columns if name not in needs]
    about_unused = tuple(f"Column {name!r} " for name in unused)
    return df.drop(columns=unused), [text for text in told if not text.startswith(about_unused)]


def run(
    code: str,
    parameters: dict[str, Any],
    title: str,
    prepare: str,
    sample: dict[str, Any] | None,
    counts: bool,
) -> None:
    """Run a tool, and leave its outcome in `outcome.json`.

    Args:
        prepare: Source that first changes each table, which it knows as `df`.
        sample: The most `rows` and `cells` to keep of a table, and the `values` to keep rows of.
        counts: The tool's own counts of the rows that it used are to be believed.
    """
    # A snapshot brings these generators back as they were, so chance would seem repeatable.
    random.seed()
    np.random.seed()
    tables = {n: _sample(df, _needs[n], **sample) if sample else df for n, df in _tables.items()}
    read = sum(map(len, tables.values()))
    linecache.cache["tool.py"] = (len(code), None, code.splitlines(keepends=True), "tool.py")
    tables = _prepared(tables, prepare)
    tool: dict[str, Any] = {"__name__": "tool"}
    exec(compile(code, "tool.py", "exec"), tool)
    outcome = call_tool(tool["run"], tables, parameters, title, "figure")
    outcome["warnings"][:0] = _warnings
    own = getattr(tool["run"], "rows", tool.get("ROWS", {})) if counts else {}
    outcome["rows"] = {**own, "read": read}
    with open("outcome.json", "w", encoding="ascii") as file:
        file.write(json.dumps(outcome))


def _prepared(tables: dict[str, pd.DataFrame], prepare: str) -> dict[str, pd.DataFrame]:
    """A change to a column leaves alone the tables that lack it, so long as one has it."""
    changed, lacking = dict(tables), []
    for name, df in tables.items():
        scope: dict[str, Any] = {"df": df, "pd": pd, "np": np}
        try:
            exec(prepare, scope)
        except KeyError as error:
            lacking.append(error)
        else:
            changed[name] = scope["df"]
    if len(lacking) == len(tables):
        raise lacking[0]
    return changed


def _sample(
    df: pd.DataFrame, needed: list[str], rows: int, cells: int, values: list[Any]
) -> pd.DataFrame:
    """Return some random rows, and some that hold each value that is asked about."""
    if len(df) <= rows and df.size <= cells:
        return df
    df = df[needed] if needed else df
    rows = min(rows, cells // df.shape[1])
    if len(df) <= rows:
        return df
    kept = df.sample(rows, random_state=7).index
    for name in df.columns if values else ():
        holding = df.loc[df[name].isin(values), name]
        kept = kept.union(holding.groupby(holding).head(ROWS_FOR_EACH_VALUE).index, sort=False)
    return df.loc[kept].sort_index().reset_index(drop=True)
