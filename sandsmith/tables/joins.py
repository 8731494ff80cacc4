"""Finds the columns by which tables are likely to be joined."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel
from rapidfuzz import fuzz, utils

from sandsmith.tables.join_faults import join_faults

if TYPE_CHECKING:
    import pandas as pd

_LEAST_UNIQUE = 0.9
_LEAST_FOUND = 0.6
_LEAST_LIKENESS = 75
_FEWEST_TEXTS = 3
_MOST_LOOKED_UP = 500
_MOST_KEY_COLUMNS = 60
_MOST_LINKS = 60


class Link(BaseModel):
    """A column whose values are keys of another table. `declared`: the database says so."""

    table: str
    column: str
    other_table: str
    other_column: str
    declared: bool
    faults: list[str]


@dataclass(frozen=True)
class Keys:
    """What is kept of a table, so that tables need not be in memory together."""

    table: str
    rows: int
    counts: dict[str, pd.Series[Any]]
    declared: Sequence[Sequence[str]]


def keys_of(name: str, table: pd.DataFrame, declared: Sequence[Sequence[str]]) -> Keys:
    """`declared` holds a column, another table and its column, for each foreign key."""
    names = [column for column in table.columns if _may_be_key(table[column])]
    counts = {column: table[column].value_counts() for column in names[:_MOST_KEY_COLUMNS]}
    return Keys(name, len(table), counts, declared)


def likely_links(tables: Sequence[Keys]) -> list[Link]:
    links = [link for own, other in permutations(tables, 2) for link in _links(own, other)]
    kept: dict[frozenset[tuple[str, str]], Link] = {}
    for link in sorted(links, key=lambda link: (not link.declared, len(link.faults))):
        ends = frozenset([(link.table, link.column), (link.other_table, link.other_column)])
        kept.setdefault(ends, link)
    # A guess is needless where its column plainly joins the same two tables already.
    joined = set()
    for link in filter(_is_plain, links):
        joined.add((link.table, link.column, link.other_table))
        joined.add((link.other_table, link.other_column, link.table))
    return [
        link
        for link in kept.values()
        if _is_plain(link) or (link.table, link.column, link.other_table) not in joined
    ][:_MOST_LINKS]


def _is_plain(link: Link) -> bool:
    return link.declared or link.column == link.other_column


def _may_be_key(column: pd.Series[Any]) -> bool:
    if column.dtype.kind == "f":  # whole numbers with gaps
        return bool((column.dropna() % 1 == 0).all())
    return column.dtype.kind != "b"


def _links(own: Keys, other: Keys) -> Iterator[Link]:
    said = {(column, key) for column, table, key in own.declared if table == other.table}
    for key, known in other.counts.items():
        is_key = len(known) >= _LEAST_UNIQUE * other.rows
        for column, counts in own.counts.items():
            declared = (column, key) in said
            if declared or (is_key and _refers(column, counts, other.table, key, known)):
                yield Link(
                    table=own.table,
                    column=column,
                    other_table=other.table,
                    other_column=key,
                    declared=declared,
                    faults=join_faults(own.table, counts, own.rows, other.table, known),
                )


def _refers(
    column: str, counts: pd.Series[Any], table: str, key: str, known: pd.Series[Any]
) -> bool:
    """Small numbers are found in any column of numbers, so those need like names as well."""
    is_text = counts.index.dtype.kind in "OTU"
    if counts.empty or is_text != (known.index.dtype.kind in "OTU"):
        return False
    names = (key, table, f"{table} {key}")
    likeness = max(fuzz.ratio(column, name, processor=utils.default_process) for name in names)
    if likeness < _LEAST_LIKENESS and not (is_text and len(counts) >= _FEWEST_TEXTS):
        return False
    places = known.index.get_indexer(counts.index[:_MOST_LOOKED_UP])
    return bool((places >= 0).mean() >= _LEAST_FOUND)
