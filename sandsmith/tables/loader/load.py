"""Loads a table."""

import os
from typing import Any

import pandas as pd


class TableError(ValueError):
    """A file is malformed or ambiguous. The message is for the user."""


def column_type(series: pd.Series) -> str:
    """Return "integer", "number", "boolean", "date" or "text"."""
    kinds = {"i": "integer", "u": "integer", "f": "number", "b": "boolean", "M": "date"}
    return kinds.get(series.dtype.kind, "text")


def load_table(
    path: str | os.PathLike[str], layout: dict[str, Any]
) -> tuple[pd.DataFrame, list[str]]:
    """Return the table, and warnings for the user."""
    try:
        table = pd.read_csv(path)
    except ValueError as error:
        raise TableError(str(error)) from error
    table.attrs["problems"] = {}
    return table, []
