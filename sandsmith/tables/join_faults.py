"""Counts the rows that a join would lose or repeat."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from sandsmith.core.text import counted

if TYPE_CHECKING:
    import pandas as pd


def join_faults(
    table: str, keys: pd.Series[Any], rows: int, other: str, other_keys: pd.Series[Any]
) -> list[str]:
    """Say what goes wrong when each of a table's `rows` is looked up in another table.

    `keys` and `other_keys` are how many rows have each key, as `value_counts` gives them.
    """
    places = other_keys.index.get_indexer(keys.index)
    matched = keys[places >= 0]
    faults = []
    if keyless := rows - int(keys.sum()):
        faults.append(f"the key is missing in {counted(keyless, 'row')} of {table!r}")
    if lost := int(keys.sum() - matched.sum()):
        faults.append(f"no row of {other!r} matches {counted(lost, 'row')} of {table!r}")
    if repeated := int(matched[other_keys.to_numpy()[places[places >= 0]] > 1].sum()):
        faults.append(f"several rows of {other!r} match {counted(repeated, 'row')} of {table!r}")
    return faults
