"""Turns what a tool returns into JSON data."""

import datetime
import decimal
import math
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd


def to_plain(value: Any) -> Any:
    """Return a value as JSON data, at full precision. What is not a number becomes None."""
    if type(value) in (str, int, bool):  # most of a large result
        return value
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
