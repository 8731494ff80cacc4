"""Finds the one reading of a question that accounts for every one of its words."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import prod

from sandsmith.core.profile import TableProfile
from sandsmith.core.reader import Reader
from sandsmith.core.reading import Reading
from sandsmith.core.recipe import Recipe
from sandsmith.plugins.readers.rules.conditions import read_conditions
from sandsmith.plugins.readers.rules.doubts import is_doubtful
from sandsmith.plugins.readers.rules.everyday import everyday_reading
from sandsmith.plugins.readers.rules.items import Item, Run, Unreadable
from sandsmith.plugins.readers.rules.lexicon import GRAMMAR
from sandsmith.plugins.readers.rules.named import asked_for, named_readings, take_settings
from sandsmith.plugins.readers.rules.names import Names
from sandsmith.plugins.readers.rules.quantities import read_quantities, take_decimals
from sandsmith.plugins.readers.rules.tagging import Tagger
from sandsmith.plugins.readers.rules.terms import read_terms

_MOST_COMBINATIONS = 200
_MOST_PHRASES = 80
_PLACE_OR_TIME = re.compile(r"\W*(when|where)\b", re.IGNORECASE)


class Rules(Reader):
    """Reads questions about one table that use its own names for columns and values."""

    def read(
        self, question: str, tables: Sequence[TableProfile], recipes: Mapping[str, Recipe]
    ) -> Reading | None:
        if len(tables) != 1 or question.count("?") > 1 or _PLACE_OR_TIME.match(question):
            return None
        names = Names(tables[0])
        phrases = Tagger(names, recipes).phrases(question)
        if len(phrases) > _MOST_PHRASES or prod(map(len, phrases)) > _MOST_COMBINATIONS:
            return None
        found: list[tuple[tuple[int, float], Reading, Run]] = []
        for items in product(*phrases):
            fallbacks = sum(item.fallback for item in items)
            for distance, reading in _readings(Run(items), names, recipes):
                found.append(((fallbacks, round(distance, 6)), reading, Run(items)))
        if not found:
            return None
        least, best, said = min(found, key=lambda entry: entry[0])
        if any(rank == least and reading != best for rank, reading, _ in found):
            return None
        return None if is_doubtful(best, recipes[best.operation], question, said, names) else best


def _readings(
    run: Run, names: Names, recipes: Mapping[str, Recipe]
) -> Iterator[tuple[float, Reading]]:
    """Yield the readings of one sense of each phrase, with how oddly their columns fit."""
    run.rewrite("WHICH", lambda match: replace(match[0], kind="WHO") if _asks(run) else None)
    run.rewrite("TO FILLER", _infinitive)
    run.skip(lambda item: item.kind in ("FILLER", "WHICH"))
    decimals = take_decimals(run)
    for name in (*asked_for(run, recipes), None):
        try:
            found = _assemble(Run(run), name, names, recipes)
        except Unreadable:
            continue
        for distance, reading in found:
            yield distance, reading.model_copy(update={"decimals": decimals})


def _infinitive(match: Run) -> list[Item] | None:
    """Read the "to" of "I want to calculate" as adding nothing."""
    return None if match[1].text in GRAMMAR else [replace(match[0], kind="FILLER"), match[1]]


def _asks(run: Run) -> bool:
    """Say whether the first "which" or "who" asks a question, as it does before any noun."""
    first = run.first("WHICH", "WHO", "ROWS", "VALUE", "FLAG", "COUNT", "SHARE", "STAT")
    return first is not None and first.kind == "WHICH"


def _assemble(
    run: Run, name: str | None, names: Names, recipes: Mapping[str, Recipe]
) -> list[tuple[float, Reading]]:
    """Read a question as asking for the recipe of this name, or with None as naming no method."""
    read_quantities(run)
    settings = take_settings(run, recipes[name]) if name else {}
    read_terms(run, names)
    read_conditions(run, names)
    if name:
        named = named_readings(run, name, recipes[name], settings, names)
        return [(1 + distance, reading) for distance, reading in named]
    reading = everyday_reading(run, names)
    return [(0, reading)] if reading.operation in recipes else []
