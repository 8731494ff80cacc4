"""Finds balances and totals among the first and last rows, by how they differ from the rest.

Everything here is judged from a sample: up to `EDGE_ROWS` filled rows from each end of the table.
"""

import math
from typing import NamedTuple

from sandsmith.tables.loader.kinds import cell_kind
from sandsmith.tables.loader.layouts import Layout
from sandsmith.tables.loader.numerals import read_numbers

EDGE_ROWS = 30
_MOST_AT_AN_END = 6
_MOST_COLUMNS = 60


class OddRow(NamedTuple):
    """A row at an end of the table that lacks the date or number which every other starts with.

    Attributes:
        place: Its index, which is negative at the bottom.
        is_summary: Its other cells do not fit their columns either, so it is no data.
        lacks: "date" or "number".
        numbers: Its columns of numbers. If those add up the other rows, it is no data.
    """

    place: int
    is_summary: bool
    lacks: str
    numbers: list[int]


def odd_rows(sample: list[list[str]]) -> list[OddRow]:
    kinds = [[cell_kind(text) for text in row[:_MOST_COLUMNS]] for row in sample]
    usual = [_commonest_kind(column) for column in zip(*kinds, strict=True)]
    if len(usual) < 2 or ("date" not in usual and usual[0] != "number"):
        return []
    key = usual.index("date") if "date" in usual else 0
    fitting = [place for place, row in enumerate(kinds) if row[key] == usual[key]]
    body = kinds[fitting[0] : fitting[-1] + 1]
    places = [*range(fitting[0]), *range(fitting[-1] + 1 - len(kinds), 0)]
    if len(body) > len(fitting) or len(body) < 2 or len(places) > _MOST_AT_AN_END:
        return []
    columns = {i: {row[i] for row in body} for i in range(len(usual)) if i != key}
    always = [index for index, found in columns.items() if None not in found]
    numbers = [index for index, found in columns.items() if found - {None} == {"number"}]
    odd = []
    for place in places:
        row = kinds[place]
        # A label leads the row, and is not one of the values that its column usually has.
        first = next((index for index, kind in enumerate(row) if kind), key)
        seen = {sample[other][first] for other in fitting}
        labelled = row[first] == "text" and sample[place][first] not in seen
        misplaced = any(
            row[index] and row[index] not in found and found - {None}
            for index, found in columns.items()
        )
        gaps = sum(row[index] is None for index in always)
        sparse = gaps * 2 >= len(always) > 0 or (gaps > 1 and usual[key] == "date")
        # Without a date, a row with words of its own is an entry, such as a runner with no rank.
        words = {sample[place][index] for index, kind in enumerate(row) if kind == "text"}
        is_entry = usual[key] != "date" and (first != key or len(words) > 1)
        is_summary = labelled and not is_entry and (misplaced or sparse)
        own_numbers = [index for index in numbers if row[index] == "number"]
        odd.append(OddRow(place, is_summary and "number" in row, str(usual[key]), own_numbers))
    return odd


def _commonest_kind(column: tuple[str | None, ...]) -> str | None:
    return max(dict.fromkeys(column), key=lambda kind: (column.count(kind), kind != "text"))


def possible_total_columns(sample: list[list[str]], layout: Layout) -> list[int]:
    """Return the columns, if there are several, whose last number may be a total of the others."""
    found = []
    if len(sample) > 3 and cell_kind(sample[-1][0]) in ("text", None):
        for index in range(1, min(len(sample[-1]), _MOST_COLUMNS)):
            texts = [row[index] for row in sample]
            values = read_numbers(texts, layout).values
            others = [values[text] for text in texts[:-1] if values.get(text)]
            last = values.get(texts[-1], -math.inf)
            if len(others) > 2 and min(others) > 0 and last >= sum(others) * 0.995:
                found.append(index)
    return found if len(found) > 1 else []
