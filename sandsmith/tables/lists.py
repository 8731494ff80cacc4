"""Recognises a column whose cells are lists, such as "[red, blue]" or "red; blue"."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

_SEPARATORS = (";", "|", "\n", ",")
_IN_BRACKETS = re.compile(r"""\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^,]+))\s*(?:,|$)""")
_LONGEST_CELL = 2000
_MOST_WORDS = 6


class Lists(NamedTuple):
    """How a column writes its lists, and its items with the number of cells that have each."""

    separator: str
    items: Counter[str]


def find_lists(counts: Mapping[str, int], of_choices: bool) -> Lists | None:
    """Judge from a column's distinct texts, with how often each occurs.

    `of_choices` says that the loader has found numbered choices, such as "1,3".
    """
    counts = {text: count for text, count in counts.items() if len(text) <= _LONGEST_CELL}
    if of_choices:
        return _summed(",", {text: _split(text, ",") for text in counts}, counts)
    bracketed = {text: _in_brackets(text) for text in counts if text[0] + text[-1] in ("[]", "{}")}
    if len(bracketed) * 2 > len(counts):
        records = any(re.search(r"""["']\s*:|^.\s*[\[{]""", text) for text in bracketed)
        return None if records else _summed(",", bracketed, counts)
    for separator in _SEPARATORS:
        cells = {text: _split(text, separator) for text in counts}
        if _items_recur(list(cells.values())):
            return _summed(separator, cells, counts)
    return None


def _in_brackets(text: str) -> list[str]:
    items = ("".join(found).strip() for found in _IN_BRACKETS.findall(text[1:-1]))
    return list(filter(None, items))


def _split(text: str, separator: str) -> list[str]:
    return list(filter(None, map(str.strip, text.split(separator))))


def _items_recur(cells: list[list[str]]) -> bool:
    """Say whether items come both first and later, as the parts of "Paris, France" do not."""
    several = [items for items in cells if len(items) > 1]
    if len(several) < 2 or len(several) * 5 < len(cells):
        return False
    firsts = {items[0] for items in cells if items}
    later = [item for items in several for item in items[1:]]
    short = sum(item.count(" ") < _MOST_WORDS for item in later) * 2 > len(later)
    return short and sum(item in firsts for item in later) * 2 >= len(later)


def _summed(separator: str, cells: dict[str, list[str]], counts: Mapping[str, int]) -> Lists | None:
    items: Counter[str] = Counter()
    for text, found in cells.items():
        items.update(dict.fromkeys(found, counts[text]))
    return Lists(separator, items) if any(len(found) > 1 for found in cells.values()) else None
