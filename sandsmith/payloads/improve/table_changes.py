"""Changes, enlarges and shrinks DataFrames, Series and NumPy arrays.

pandas and NumPy are imported late, since a sandbox may lack them when no call holds a table.
"""

from __future__ import annotations

import random
from collections.abc import Callable
from typing import Any

from sandsmith.payloads.improve.values import is_pandas

_SIZES = (0, 1, 2, 3, 5, 5, 8, 8, 8, 13, 13, 13, 30, 30)


def cells_of(table: Any) -> list[Any]:
    """Return the values in the first rows, without the missing ones."""
    if not is_pandas(table):
        return [cell for cell in table.ravel()[:100].tolist() if cell == cell]
    columns = [table] if table.ndim == 1 else [column for _, column in table.items()]
    return [cell for column in columns for cell in column.iloc[:30].dropna().tolist()]


def with_rows(table: Any, rows: list[int]) -> Any:
    """Return the rows at these positions. Their labels stay in order, and do not repeat."""
    if not is_pandas(table):
        return table[rows]
    if table.index.dtype.kind == "i" and table.index.name is None:
        return table.iloc[rows].reset_index(drop=True)
    rows = rows[: len(table)]
    return table.iloc[rows].set_axis(table.index[: len(rows)], axis=0)


def resampled(table: Any, size: int, chance: random.Random) -> Any:
    """Return `size` of the rows, some of them repeated."""
    return with_rows(table, chance.choices(range(len(table)), k=size)) if len(table) else table


def changed_table(table: Any, change: Callable[[Any], Any], chance: random.Random) -> Any:
    """Return other rows of a table, with some cells changed by `change` or left empty."""
    if len(table) > max(_SIZES) or chance.random() < 0.6:
        table = resampled(table, chance.choice(_SIZES), chance)
    if not is_pandas(table):
        return _changed_array(table, change, chance)
    if table.ndim == 1:
        table = _changed_column(table, change, chance)
    elif width := table.shape[1]:
        table = table.copy()
        for place in chance.sample(range(width), chance.randint(1, width)):
            table.isetitem(place, _changed_column(table.iloc[:, place], change, chance))
    # Labels that are not positions, as in a table that has been filtered and sorted.
    if table.index.dtype.kind == "i" and table.index.name is None and chance.random() < 0.15:
        table = table.set_axis([100 + 2 * n for n in reversed(range(len(table)))], axis=0)
    return table


def _changed_column(column: Any, change: Callable[[Any], Any], chance: random.Random) -> Any:
    import pandas as pd

    known, dtype = column.dropna().tolist(), column.dtype
    if dtype == "category":
        known, change = dtype.categories.tolist(), lambda value: value
    if not known:
        return column
    gaps = dtype.kind != "b" and chance.random() < 0.2
    cells = _changed_cells(column.tolist(), known, change, chance, gaps)
    if gaps and str(dtype).startswith(("int", "uint")):
        dtype = "float64"  # as reading a file with gaps gives
    return pd.Series(cells, index=column.index, dtype=dtype, name=column.name)


def _changed_array(array: Any, change: Callable[[Any], Any], chance: random.Random) -> Any:
    import numpy as np

    if not (known := cells_of(array)):
        return array
    gaps = array.dtype.kind == "f" and chance.random() < 0.2
    cells = _changed_cells(array.ravel().tolist(), known, change, chance, gaps)
    return np.array(cells, dtype=array.dtype).reshape(array.shape)


def _changed_cells(
    cells: list[Any],
    known: list[Any],
    change: Callable[[Any], Any],
    chance: random.Random,
    gaps: bool,
) -> list[Any]:
    """New values come from a small set, so that ties and groups are common."""
    count = chance.choice((1, 3, 10))
    values = [float("nan")] if gaps else [change(chance.choice(known)) for _ in range(count)]
    share = chance.choice((0.2, 0.4, 0.7, 1.0))
    return [chance.choice(values) if chance.random() < share else cell for cell in cells]
