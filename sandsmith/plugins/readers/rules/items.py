"""The meaningful pieces of a question, and the rewriting of runs of them into larger pieces."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

from sandsmith.core.reading import Term
from sandsmith.plugins.readers.rules.lexicon import ADDITIVE, LEXICON, STANDINGS, YES_AND_NO
from sandsmith.plugins.readers.rules.tokens import name_words, singular

MAX_CATEGORIES = 20


class Unreadable(Exception):
    """This way of taking the words does not account for all of them."""


@dataclass(frozen=True)
class Field:
    """A column of the table, or one derived from others."""

    term: Term
    type: str = "number"
    distinct: int = 10**9
    unique: bool = False
    values: tuple[Any, ...] = ()
    minimum: Any = None
    maximum: Any = None
    gaps: bool = False

    @cached_property
    def words(self) -> tuple[str, ...]:
        return name_words(self.term) if isinstance(self.term, str) else ()

    @cached_property
    def unit(self) -> str | None:
        """The unit that ends its name, as in `body_mass_g` and `term_months`."""
        if not self.numeric or len(self.words) < 2:
            return None
        last = self.words[-1]
        kind, unit = LEXICON.get((last,), ("", None))
        return unit if kind == "UNIT" or (kind == "PERIOD" and last.endswith("s")) else None

    @property
    def bare_words(self) -> tuple[str, ...]:
        """The words of its name, without a unit."""
        return self.words[:-1] if self.unit else self.words

    @cached_property
    def yes_no(self) -> tuple[Any, Any] | None:
        """The column's values for yes and for no, if it holds nothing else."""
        spelt = {str(value).lower().removesuffix(".0"): value for value in self.values}
        for yes, no in YES_AND_NO:
            if spelt.keys() == {yes, no}:
                return spelt[yes], spelt[no]
        return None

    @property
    def numeric(self) -> bool:
        return self.type in ("integer", "number", "boolean")

    @property
    def identifier(self) -> bool:
        return self.words[-1:] == ("id",)

    @property
    def is_sex(self) -> bool:
        return self.words[-1:] in (("sex",), ("gender",))

    @property
    def standing(self) -> bool:
        return not STANDINGS.isdisjoint(self.words)

    @property
    def measure(self) -> bool:
        """Its values are amounts, and not codes."""
        return self.numeric and not self.identifier

    @property
    def categorical(self) -> bool:
        labels = self.type in ("text", "boolean") or self.identifier
        return labels or self.distinct <= MAX_CATEGORIES

    @property
    def additive(self) -> bool:
        """Its values are amounts that people add up, such as sales."""
        per_something = {"per", "price", "rate", "id", "avg", "mean", "average", "margin"}
        named = set(self.words)
        return self.numeric and bool(named & ADDITIVE) and not named & per_something

    @property
    def tally(self) -> bool:
        """Its values are each "a number of" things, such as children."""
        plural = any(singular(word) != word for word in self.words)
        counted = self.words[:1] in (("n",), ("num",), ("no",))
        return self.numeric and (self.additive or plural or counted) and not self.yes_no


@dataclass(frozen=True)
class Item:
    """One piece of a question.

    Attributes:
        text: Its words, folded.
        lead: The words just before it that have no meaning of their own.
        field: The column that it is, or that it is about.
        fallback: The words are taken this way only if no other way gives a reading.
        predicate: It is a test with its own verb, as in "prices are under 20".
        unit: What a number is measured in, where that was said.
    """

    kind: str
    text: str = ""
    value: Any = None
    field: Field = Field("")
    lead: tuple[str, ...] = ()
    fallback: bool = False
    unit: str = ""
    predicate: bool = False

    def after(self, phrases: str) -> bool:
        """Say whether any of these words leads up to it."""
        return not set(phrases.split()).isdisjoint(self.lead)


class Run(list[Item]):
    """Items in the order that they were said."""

    def all(self, *kinds: str) -> list[Item]:
        return [item for item in self if item.kind in kinds]

    def first(self, *kinds: str) -> Item | None:
        return next(iter(self.all(*kinds)), None)

    def one(self, *kinds: str) -> Item:
        """Return the only item of these kinds."""
        if len(found := self.all(*kinds)) != 1:
            raise Unreadable
        return found[0]

    def take(self, *kinds: str) -> list[Item]:
        """Remove and return the items of these kinds."""
        found = self.all(*kinds)
        self[:] = [item for item in self if item.kind not in kinds]
        return found

    def skip(self, unwanted: Callable[[Item], bool]) -> None:
        """Remove items, keeping their words as the lead of what follows."""
        kept, lead = [], tuple[str, ...]()
        for item in self:
            if unwanted(item):
                lead += (*item.lead, *item.text.split())
            else:
                kept.append(replace(item, lead=lead + item.lead) if lead else item)
                lead = ()
        self[:] = kept

    def matches(self, pattern: str) -> bool:
        return _compiled(pattern).search(_tags(self)) is not None

    def rewrite(self, pattern: str, rule: "Rule") -> bool:
        """Replace each run that fits a regular expression over kinds, unless `rule` gives None.

        Returns whether anything changed.
        """
        regex, index, changed = _compiled(pattern), 0, False
        while found := regex.search(tags := _tags(self), len(_tags(self[:index]))):
            index = tags.count("<", 0, found.start())
            end = index + found[0].count("<")
            made = rule(Run(self[index:end]))
            if made is None:
                index += 1
                continue
            new = [made] if isinstance(made, Item) else list(made)
            if new:
                new[0] = replace(new[0], lead=self[index].lead)
            self[index:end] = new
            index, changed = index + len(new), True
        return changed


Rule = Callable[[Run], Item | Sequence[Item] | None]


def _tags(items: Iterable[Item]) -> str:
    return "".join(f"<{item.kind}>" for item in items)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(re.sub(r"[A-Z]{2,}", r"(?:<\g<0>>)", pattern).replace(" ", ""))
