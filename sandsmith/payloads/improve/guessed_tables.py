"""Makes up a call for a function that takes tables, where no test shows one.

The columns are those that the function's errors ask for. Their types are those with which it gets
furthest.
"""

from __future__ import annotations

import inspect
import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any

from sandsmith.payloads.improve.constants import Constants
from sandsmith.payloads.improve.observation import Observation
from sandsmith.payloads.improve.values import Call

# The type of each column, by its parameter and name. A value that is no DataFrame has no name.
_Layout = dict[tuple[str, str], str]

_TYPES = ("float", "str", "Timestamp", "int", "bool")
_TABLES = ("DataFrame", "Series", "ndarray")
_MOST_COLUMNS = 30


def hinted_types(function: Any) -> dict[str, str]:
    """Name the type of each required parameter, or give an empty name."""
    found = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.default is parameter.empty and "*" not in str(parameter):
            words = re.findall(r"\w+", str(parameter.annotation))
            found[name] = next((kind for kind in (*_TABLES, *_TYPES) if kind in words), "")
    return found


def takes_tables(function: Any) -> bool:
    return any(kind in _TABLES for kind in hinted_types(function).values())


class TableGuesser:
    """Tries calls, through `attempt`, on the earlier version alone."""

    def __init__(
        self, function: Any, constants: Constants, attempt: Callable[[Call], Observation]
    ) -> None:
        self._signature = inspect.signature(function)
        self._hints = hinted_types(function)
        self._texts = [*constants.texts, "first", "second"]
        self._attempt = attempt

    def guess(self) -> Call | None:
        """Return a call on which the function returns, if one can be found."""
        best, seen = self._completed(
            {
                (name, ""): kind if kind in _TYPES else _TYPES[0]
                for name, kind in self._hints.items()
                if kind != "DataFrame"
            }
        )
        while True:
            tried = map(self._completed, self._variants(best, pairs=seen.ending != "returned"))
            better = next((each for each in tried if _score(*each) > _score(best, seen)), None)
            if better is None:
                return self._call(best) if seen.ending == "returned" else None
            best, seen = better

    def _variants(self, layout: _Layout, *, pairs: bool) -> Iterator[_Layout]:
        """Give another type to one column or, as subtracting dates needs, to two."""
        free = [slot for slot in layout if self._hints[slot[0]] not in _TYPES]
        for count, kind in itertools.product((1, 2) if pairs else (1,), _TYPES):
            for slots in itertools.combinations(free, count):
                if any(layout[slot] != kind for slot in slots):
                    yield {**layout, **dict.fromkeys(slots, kind)}

    def _completed(self, layout: _Layout) -> tuple[_Layout, Observation]:
        """Add the columns that errors name, each to a DataFrame where it changes the error."""
        frames = [name for name, kind in self._hints.items() if kind == "DataFrame"]
        seen = self._attempt(self._call(layout))
        while len(layout) < _MOST_COLUMNS:
            slots = itertools.product(frames, self._missing_names(seen))
            wider = [{**layout, slot: _TYPES[0]} for slot in slots if slot not in layout]
            if not wider:
                break
            tried = [(each, self._attempt(self._call(each))) for each in wider]
            layout, seen = next((each for each in tried if each[1].words != seen.words), tried[0])
        return layout, seen

    def _missing_names(self, seen: Observation) -> list[str]:
        if seen.ending == "raised" and seen.value == "KeyError":
            return [t for t in self._texts if re.search(rf"['\s]{re.escape(t)}('|$)", seen.words)]
        return re.findall(r"(?:no attribute|name) '(\w+)'", seen.words)

    def _call(self, layout: _Layout) -> Call:
        import pandas as pd

        columns = {column for _, column in layout}
        texts = [text for text in self._texts if text not in columns] or ["other"]
        rows = range(max(8, len(texts)))
        bound = self._signature.bind_partial()
        for name, hint in self._hints.items():
            cells = {
                column: [_cell(kind, row, place, texts) for row in rows]
                for place, ((owner, column), kind) in enumerate(layout.items())
                if owner == name
            }
            if hint == "DataFrame":
                bound.arguments[name] = pd.DataFrame(cells, index=rows)
            elif hint in _TABLES:
                series = pd.Series(cells[""])
                bound.arguments[name] = series if hint == "Series" else series.to_numpy(copy=True)
            else:
                bound.arguments[name] = "first" if layout[name, ""] == "str" else cells[""][1]
        return bound.args, bound.kwargs


def _cell(kind: str, row: int, place: int, texts: list[str]) -> Any:
    """Values repeat, so that groups and joins have several rows, and differ between columns."""
    import pandas as pd

    number = (row * (place + 1)) % 5 + 1
    return {
        "float": float(number),
        "int": number,
        "bool": number % 2 == 0,
        "str": texts[(row + place) % len(texts)],
        "Timestamp": pd.Timestamp(2024, number, number + place),
    }[kind]


def _score(layout: _Layout, seen: Observation) -> tuple[bool, int, int]:
    return seen.ending == "returned", len(seen.branches), len(layout)
