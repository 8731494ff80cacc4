"""Lists the readings of a question that account for every one of its words."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from heapq import nsmallest

from sandsmith.core.recipe import Recipe
from sandsmith.questions.conditions import read_conditions
from sandsmith.questions.everyday import everyday_intent
from sandsmith.questions.intent import Intent
from sandsmith.questions.items import MAX_CATEGORIES, Item, Run, Unreadable
from sandsmith.questions.lexicon import GRAMMAR
from sandsmith.questions.named import asked_for, named_intents, take_settings
from sandsmith.questions.names import Names
from sandsmith.questions.quantities import read_quantities, take_decimals
from sandsmith.questions.tagging import Phrase, Sense, Tagger, cost
from sandsmith.questions.terms import read_terms
from sandsmith.tables import Profile

_MOST_SENSES = 200
_MOST_PHRASES = 80


@dataclass(frozen=True)
class Reading:
    """An intent, and the liberties that were taken with words to reach it."""

    intent: Intent
    notes: tuple[str, ...] = field(default=(), compare=False)


class Reader:
    """Reads questions about one table. `title` is the file's name, which may say what a row is."""

    def __init__(self, profile: Profile, recipes: Mapping[str, Recipe], title: str = "") -> None:
        self.names = Names(profile, title)
        self._recipes = recipes
        self._tagger = Tagger(self.names, recipes)

    def phrases(self, question: str) -> list[Phrase]:
        return self._tagger.phrases(question)

    def readings(self, phrases: Sequence[Phrase]) -> list[Reading]:
        """Return the most natural complete readings: none, one, or several that tie."""
        found: list[tuple[float, Reading]] = []
        for price, items in _combinations(phrases) if len(phrases) <= _MOST_PHRASES else ():
            if found and price > found[0][0] + 2:
                break
            notes = tuple(dict.fromkeys(item.note for item in items if item.note))
            for distance, intent in self._intents(Run(items)):
                reading = Reading(intent, notes + _cautions(intent, items))
                found.append((round(price + distance / 10, 6), reading))
            found.sort(key=lambda pair: pair[0])
        best: list[Reading] = []
        for price, reading in found:
            if price == found[0][0] and reading not in best:
                best.append(reading)
        return best

    def _intents(self, given: Run) -> Iterator[tuple[float, Intent]]:
        if given and given[0].kind == "WHICH" and not given[0].lead[:-1]:
            given[0] = replace(given[0], kind="WHO")
        given.rewrite("TO FILLER", _infinitive)
        given.skip(lambda item: item.kind in ("FILLER", "WHICH"))
        decimals = take_decimals(given)
        for distance, intent in self._assemblies(given):
            yield distance, intent.model_copy(update={"decimals": decimals})

    def _assemblies(self, given: Run) -> Iterator[tuple[float, Intent]]:
        for name in (*asked_for(given, self._recipes), None):
            run = Run(given)
            try:
                read_quantities(run)
                settings = take_settings(run, self._recipes[name]) if name else {}
                read_terms(run, self.names)
                read_conditions(run, self.names)
                if name:
                    named = named_intents(run, name, self._recipes[name], settings)
                    yield from ((distance + 5, intent) for distance, intent in named)
                elif (intent := everyday_intent(run)).operation in self._recipes:
                    yield 0, intent
            except Unreadable:
                continue


def _cautions(intent: Intent, items: Sequence[Item]) -> tuple[str, ...]:
    """Warn where a reading is the natural one, but the user may have meant another."""
    labels = [i.field for i in items if i.kind == "COLUMN" and i.field.distinct <= MAX_CATEGORIES]
    labels = [field for field in labels if field.term not in intent.column_names()]
    if intent.operation == "rows" and intent.sort and labels and not labels[0].unique:
        return (f"This ranks single rows. To rank each {labels[0].term}, name a statistic.",)
    verbs = [i.text for i in items if i.kind == "FILLER" and i.text.endswith(("ed", "id"))]
    if verbs and intent.metrics and not intent.column_names() and verbs[0] != "did":
        return (f"Every row was counted. Nothing in the table stands for '{verbs[0]}'.",)
    return ()


def _infinitive(match: Run) -> list[Item] | None:
    return None if match[1].text in GRAMMAR else [replace(match[0], kind="FILLER"), match[1]]


def _combinations(phrases: Sequence[Phrase]) -> list[tuple[float, list[Item]]]:
    """Return the likeliest choices of one sense for each phrase."""
    beam: list[tuple[float, Sense]] = [(0, ())]
    for phrase in phrases:
        longer = ((price + cost(s), items + s) for price, items in beam for s in phrase.senses)
        beam = nsmallest(_MOST_SENSES, longer, key=lambda pair: pair[0])
    return [(price, list(items)) for price, items in beam]
