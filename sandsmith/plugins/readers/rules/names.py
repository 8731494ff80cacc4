"""Finds the columns, cell values and rows that some words name."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date
from math import prod

from sandsmith.core.profile import TableProfile
from sandsmith.core.reading import Filter
from sandsmith.plugins.readers.rules.items import Field, Item
from sandsmith.plugins.readers.rules.lexicon import (
    ADDITIVE,
    ANY_ROW,
    GRAMMAR,
    LEXICON,
    PEOPLE,
    SEXES,
    THINGS,
)
from sandsmith.plugins.readers.rules.tokens import name_words, singular, stem, words

Words = tuple[str, ...]

_KEY_WORDS = {"id", "key", "no", "number"}
_COUNT_WORDS = {"count", "n", "freq", "frequency", "number", "total", "population", "pop"}


class Names:
    """A table's vocabulary, and what its rows stand for."""

    def __init__(self, table: TableProfile) -> None:
        self.table = table
        self.fields = [
            Field(
                column.name,
                column.type,
                column.distinct,
                column.distinct == table.rows,
                tuple(column.values),
                column.minimum,
                column.maximum,
                column.missing > 0,
            )
            for column in table.columns
        ]
        self._values: dict[Words, list[tuple[Field, str]]] = defaultdict(list)
        self._whole: dict[Words, list[Field]] = defaultdict(list)
        for field in self.fields:
            self._whole[words(str(field.term))].append(field)
            for value in field.values if field.type == "text" else ():
                self._values[words(value)].append((field, value))

    @property
    def rows_are_groups(self) -> bool:
        """Each row sums up many things: it has a count, or there is one for each mix of labels."""
        labels = [field.distinct for field in self.fields if field.type == "text"]
        grid = sum(count > 1 for count in labels) > 1 and prod(labels) == self.table.rows
        return grid or any(_COUNT_WORDS.issuperset(f.words) for f in self.fields if f.words)

    @property
    def rows_are_people(self) -> bool:
        return bool(self.named("age")) and self._has_sex and self._nothing_recurs

    @property
    def rows_are_individuals(self) -> bool:
        """Counting rows is a way to count "women" or "Gentoos", with no word for a row."""
        named = self._key_nouns or self._title_nouns
        return self.rows_are_people or (bool(named) and self._nothing_recurs)

    @property
    def _has_sex(self) -> bool:
        return any(field.is_sex for field in self.fields)

    @property
    def _nothing_recurs(self) -> bool:
        """No identifier or name suggests that several rows are about one thing."""
        keys = (f for f in self.fields if f.identifier or f.words[-1:] == ("name",))
        return all(field.unique for field in keys) and not self.rows_are_groups

    @property
    def _key_nouns(self) -> set[str]:
        """What the columns that number the rows say a row is, as `tree_id` does."""
        keys = (field.words for field in self.fields if field.unique and len(field.words) == 2)
        return {singular(noun) for noun, ending in keys if ending in _KEY_WORDS}

    @property
    def _title_nouns(self) -> set[str]:
        """What the file's name says a row is, as `penguins.csv` does."""
        last = name_words(self.table.name)[-1:]
        return {singular(word) for word in last if singular(word) != word and word not in ADDITIVE}

    def row_noun(self, noun: str) -> Item | None:
        """Return a singular noun as a word for rows, if that is what one row stands for."""
        if noun in ANY_ROW or noun in self._key_nouns or (noun == "day" and self._is_daily()):
            return Item("ROWS")
        if any(noun in map(singular, field.words) for field in self.fields):
            return None
        if noun in self._title_nouns:
            keys = (field for field in self.fields if field.words in (("id",), ("name",)))
            distinct = all(field.unique for field in keys) and not self.rows_are_groups
            return Item("ROWS") if distinct else None
        if noun in PEOPLE and self.rows_are_people:
            return Item("ROWS")
        if noun in THINGS and self._nothing_recurs:
            dated = any(field.type == "date" or field.words == ("year",) for field in self.fields)
            taken = self._has_sex or self._key_nouns or self._title_nouns or dated
            return None if taken else Item("ROWS", value="thing")
        return None

    def _is_daily(self) -> bool:
        """Say whether there is one row a day, for most days."""
        for field in self.fields:
            ends = (str(field.minimum), str(field.maximum))
            if field.type == "date" and field.unique and all(len(end) == 10 for end in ends):
                first, last = map(date.fromisoformat, ends)
                return (last - first).days < 2 * self.table.rows
        return False

    def identifies(self, field: Field, filters: Iterable[Filter]) -> bool:
        """Say whether no two rows that pass some tests have the same value in a column.

        That holds for countries in one year, if there is a row for each country in each year.
        """
        fixed = {t.column for t in filters if t.test == "==" and not (t.negated or t.either)}
        periods = (f for f in self.fields if f.term in fixed and f != field)
        return field.unique or any(field.distinct * f.distinct == self.table.rows for f in periods)

    def named(self, name: str) -> list[Field]:
        """Return the columns of numbers that have a name, with or without a unit after it."""
        return [field for field in self.fields if field.numeric and field.bare_words == (name,)]

    def columns(self, said: Words, written: str) -> list[Field]:
        """Return the columns that all of these words together name."""
        if whole := self._whole.get(said):
            return [field for field in whole if field.term == written] or whole
        if not all(word[0].isalnum() for word in said):
            return []
        full = [field for field in self.fields if _is_name(said, field.words)]
        if full or said in LEXICON or said[0] in GRAMMAR:
            return full
        return [f for f in self.fields if _is_name(said, f.bare_words) or _is_inflection(said, f)]

    def values(self, said: Words) -> list[Item]:
        """Return the cell values that these words name. Each item holds all of its spellings."""
        by_field: dict[Field, list[str]] = defaultdict(list)
        for spelling in _spellings(said):
            for field, value in self._values.get(spelling, ()):
                by_field[field].append(value)
            if by_field:
                break
        for field in self.fields:
            if field.is_sex and field not in by_field:
                for sex in SEXES:
                    held = [value for value in field.values if str(value).lower() in sex]
                    if held and len(said) == 1 and len(said[0]) > 1 and said[0] in sex:
                        by_field[field] = held
        return [Item("VALUE", value=tuple(held), field=field) for field, held in by_field.items()]


def _is_name(said: Words, name: Words) -> bool:
    """Say whether words are a name, but for spaces, plurals and order, as in "rate of interest"."""
    if not name:
        return False
    if "".join(said) == "".join(name):
        return True
    if said[0] in GRAMMAR or said[-1] in GRAMMAR:
        return False
    if singular("".join(said)) == singular("".join(name)):
        return True
    if len(said) == 3 and said[1] == "of":
        return (singular(said[2]), singular(said[0])) == tuple(map(singular, name))
    return said[0] in ("min", "max") and (*said[1:], said[0]) == name


def _is_inflection(said: Words, field: Field) -> bool:
    """Say whether this is "smoking" for `is_smoker`, "issued" for `issue_date`, or "aged"."""
    if field.yes_no:
        name = [word for word in field.words if word not in ("is", "has")]
        return [_root(word) for word in said] == [_root(word) for word in name]
    if field.type == "date" and field.words[1:] == ("date",) and len(said) == 1:
        return said[0].endswith("ed") and stem(said[0]) == stem(field.words[0])
    return said == ("aged",) and field.bare_words == ("age",)


def _root(word: str) -> str:
    """Return what "smoker", "smokes" and "smoking" have in common."""
    root = stem(word)
    for ending in ("er", "or", "e"):
        if root.endswith(ending) and len(root) - len(ending) > 3:
            return root.removesuffix(ending)
    return root


def _spellings(said: Words) -> Iterator[Words]:
    yield said
    if said[0] in GRAMMAR or said[-1] in GRAMMAR or said in LEXICON:
        return
    *head, last = said
    for form in (singular(last), f"{last}s"):
        if len(form) > 2:
            yield (*head, form)
    if head:
        yield ("".join(said),)
    elif last.endswith("y") and len(last) > 4:  # rainy, sunny
        yield (last[:-2] if last[-2] == last[-3] else last[:-1],)
