"""Reads a tool's tables and calls it, in a sandbox or in an exported script."""

import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pandas as pd

from sandsmith.payloads.charts import save_charts
from sandsmith.payloads.plain import to_plain
from sandsmith.tables.join_faults import join_faults
from sandsmith.tables.loader.load import load_table

DTYPE_KINDS = {"number": "iufb", "date": "M", "text": "OTU"}


class Unfit(ValueError):
    """A table is not one that the tool can take."""


def read_fitting(
    file: str | int, layout: Any, needs: Mapping[str, str], *, whole: bool, cleans: bool
) -> tuple[pd.DataFrame, list[str]]:
    """Return a table and its warnings. Refuse one that lacks a column or has the wrong kind in it.

    A dirty column is text. It suits a tool that wants text there, or one that `cleans`.
    """
    df, told = load_table(file, layout, None if whole or not needs else list(needs))
    for name, kind in needs.items():
        if name not in df.columns:
            raise Unfit(f"The table has no column '{name}'.")
        takes_text = kind == "text" or (cleans and kind == "any")
        usable = takes_text and name in df.attrs.get("cleanable", ())
        if (problem := df.attrs.get("problems", {}).get(name)) and not usable:
            raise Unfit(problem)
        if df[name].dtype.kind not in DTYPE_KINDS.get(kind, df[name].dtype.kind):
            raise Unfit(f"The column '{name}' must hold {kind} values, and it does not.")
    return df, told


def join_warnings(
    tables: Mapping[str, pd.DataFrame], joins: Sequence[Mapping[str, Any]]
) -> list[str]:
    """Tell of the rows that each join loses or repeats, going by the keys as they are written."""
    told = []
    for join in joins:
        sides = [(join["table"], join["columns"]), (join["other_table"], join["other_columns"])]
        keys = [tables[name].groupby(columns).size() for name, columns in sides]
        # The side whose keys repeat less is the one that is looked up, whichever was named first.
        if keys[0].max() == 1 < keys[1].max():
            sides, keys = sides[::-1], keys[::-1]
        (table, columns), (other, _) = sides
        if faults := join_faults(table, keys[0], len(tables[table]), other, keys[1]):
            told.append(
                f"In the join on {', '.join(map(repr, columns))}, {' and '.join(faults)}. "
                "Check that the method allows for that."
            )
    return told


def call_tool(
    run: Callable[..., Any],
    tables: Mapping[str, pd.DataFrame],
    parameters: Mapping[str, Any],
    title: str,
    figure_stem: str,
) -> dict[str, Any]:
    """Return the result, the warnings, and the files in which the charts were saved.

    A tool for one table is given that table. One for several is given them all, by name.
    """
    data = dict(tables) if len(tables) > 1 else next(iter(tables.values()))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.filterwarnings("ignore", "Glyph .* missing from")  # `save_charts` says it once
        result = to_plain(run(data, **parameters))
        figures = save_charts(title, figure_stem) if "matplotlib.pyplot" in sys.modules else []
    for_users = (UserWarning, RuntimeWarning)
    told = [str(warning.message) for warning in caught if issubclass(warning.category, for_users)]
    return {
        "result": result if isinstance(result, dict) else {"value": result},
        "warnings": list(dict.fromkeys(told)),
        "figures": figures,
    }
