"""Finds the columns and cell values that some words may refer to."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from sandsmith.questions.items import MAX_CATEGORIES, Field, Item
from sandsmith.questions.lexicon import FILLER, GRAMMAR, LEXICON, PLACES, ROW_NOUNS, THINGS
from sandsmith.questions.thesaurus import CHILDREN, COLUMN_SYNONYMS, OPPOSITES, VALUE_SYNONYMS
from sandsmith.questions.tokens import WEEKDAYS, name_words, singular, stem, words
from sandsmith.tables import Profile

Words = tuple[str, ...]

# What each kind of likeness costs.
EXACT, INFLECTED, SHORTENED, PARTIAL, SYNONYM = range(5)

_IDENTIFIERS = {"id", "key", "no", "number"}
_HEADS = {"price", "cost", "date", "time", "rate", "count", "type", "method", "age"}
_SYNONYMS = [{tuple(map(singular, phrase)) for phrase in group} for group in COLUMN_SYNONYMS]
_FLAG_PREFIXES = {"is", "has", "was", "had"}


class Names:
    """A table's vocabulary."""

    def __init__(self, profile: Profile, title: str = "") -> None:
        self.fields = [
            Field(
                column.name,
                column.type,
                column.distinct,
                column.distinct == profile.rows,
                tuple(column.values),
                column.minimum,
                column.maximum,
                column.problem is not None,
                column.missing > 0,
            )
            for column in profile.columns
        ]
        identified = (f.words[:-1] for f in self.fields if f.unique and f.words[-1:] == ("id",))
        self.row_nouns = {singular(w) for said in (name_words(title), *identified) for w in said}
        self._values: dict[Words, list[tuple[Field, str]]] = defaultdict(list)
        self._stemmed: dict[str, Words] = {}
        self._whole: dict[Words, list[Field]] = defaultdict(list)
        for field in self.fields:
            self._whole[words(str(field.term))].append(field)
            for value in field.values if field.type == "text" else ():
                self._values[said := words(value)].append((field, value))
                if field.distinct <= MAX_CATEGORIES and len(said) == 1 and len(value) > 4:
                    self._stemmed[_root(said[0])] = said

    def can_be_row(self, noun: str) -> bool:
        """Say whether a singular noun may be what one row of this table stands for."""
        about_people = any({"sex", "gender"} & {*field.words} for field in self.fields)
        named = any(field.type == "text" and field.unique for field in self.fields)
        known = any(field.identifier and field.unique and field.words[1:] for field in self.fields)
        if noun in PLACES | THINGS and noun not in self.row_nouns:
            listed = any(field.words == (noun,) for field in self.fields)
            return listed or (not (about_people or known) and (named or noun in THINGS))
        return noun in ROW_NOUNS or noun in self.row_nouns

    def columns(self, said: Words, written: str) -> list[Item]:
        """Return the columns that all of these words together may name."""
        if whole := self._whole.get(said):
            same = [field for field in whole if field.term == written] or whole
            return [Item("COLUMN", field=field) for field in same]
        if not (said[0][0].isalnum() and said[-1][0].isalnum()):
            return []
        found = []
        for field in self.fields:
            if field.words and (cost := _likeness(said, field)) is not None:
                note = f"Took '{written}' to mean the column '{field.term}'."
                found.append(Item("COLUMN", field=field, cost=cost, note=note * (cost >= PARTIAL)))
        return found

    def values(self, said: Words, written: str) -> list[Item]:
        """Return the cell values that these words may name. Each item holds all its spellings."""
        young = (singular(said[0]),) if len(said) == 1 else ()
        if young and young[0] in CHILDREN and not (young in self._values or self.measuring("age")):
            return self.values((CHILDREN[young[0]],), written)
        if said in (("weekend",), ("weekends",)) and said not in self._values:
            days = zip(*(self.values((day,), day) for day in WEEKDAYS[5:]), strict=False)
            return [replace(a, value=a.value + b.value) for a, b in days if a.field == b.field]
        kindred = self._stemmed.get(_root(said[0])) if len(said) == 1 else None
        plain = (
            said in LEXICON
            or said[0].endswith("ing")
            or said[0] in FILLER
            or singular(said[0]) in ROW_NOUNS
        )
        for spelling, cost in (*_spellings(said), (() if plain else kindred or (), SHORTENED)):
            by_field: dict[Field, list[str]] = defaultdict(list)
            for field, value in self._values.get(spelling, ()) if spelling else ():
                if cost == EXACT or len(value) > 1 or _holds_initials(field):
                    by_field[field].append(value)
            if by_field:
                return [
                    Item("VALUE", value=(written,) if _case_matters(written, held) else (*held,),
                         field=field, cost=cost)
                    for field, held in by_field.items()
                ]  # fmt: skip
        return []

    def answers(self, said: Words, columns: Sequence[Item]) -> list[Item]:
        """Return these words as the yes or no of a yes-or-no column, as in "smokers"."""
        found = [
            replace(item, kind="FLAG", value=True, cost=item.cost - 0.5)
            for item in columns
            if item.field.yes_no
        ]
        for field in self.fields if len(said) == 1 else ():
            if field.yes_no and field.type != "text" and said[0] in ("true", "false"):
                value = field.yes_no[said[0] == "false"]
                found.append(Item("VALUE", value=(value,), field=field))
            root = _root(field.words[-1]) if field.yes_no and field.words else ""
            joined = said[0].startswith("non") and _root(said[0][3:]) == root
            if root and (joined or said[0] in OPPOSITES.get(root, ())):
                found.append(Item("FLAG", value=False, field=field, cost=INFLECTED))
        return found

    def measuring(self, names: str) -> list[Field]:
        """Return the columns of numbers or dates that have the first of these names in use."""
        measures = [field for field in self.fields if field.type != "text"]
        for name in names.split("|"):
            whole = [f for f in measures if tuple(map(stem, f.words)) == (stem(name),)]
            part = [f for f in measures if stem(name) in map(stem, f.words) or f.type == name]
            if whole or part:
                return whole or part
        return []


def identifies(field: Field, noun: str) -> bool:
    """Say whether a column is the identifier of what a noun names, as `order_id` of orders."""
    return {singular(word) for word in field.words} - _IDENTIFIERS == {singular(noun)}


def _likeness(said: Words, field: Field) -> float | None:
    name = field.words
    joined, squashed = "".join(said), "".join(name)
    if joined == squashed:
        return EXACT
    if said[0] in GRAMMAR or said[-1] in GRAMMAR:
        return None
    stems = [stem(word) for word in said]
    if stems == [stem(word) for word in name] or singular(joined) == singular(squashed):
        return INFLECTED
    core = [word for word in name if word not in _FLAG_PREFIXES]
    if field.yes_no and [_root(word) for word in said] == [_root(word) for word in core]:
        return INFLECTED
    if _abbreviates(said, name):
        return SHORTENED
    if len(name) > 2 and said == ("".join(word[0] for word in name),) and said not in LEXICON:
        return SHORTENED
    if _is_part(said, name):
        # The last word of `unit_price` or `order_date` says what it is, so "units" is hardly it.
        return PARTIAL + 1.5 * (name[-1] in _HEADS and stem(name[-1]) not in stems)
    if len(said) > 1 and sorted(map(_usual, said)) == sorted(map(_usual, name)):
        return SHORTENED
    return SYNONYM if _is_synonym(said, name) else None


def _abbreviates(said: Words, name: Words) -> bool:
    if len(said) < 2:
        return False
    if len(said) > 2 and name == ("".join(word[0] for word in said),):
        return sum(word in GRAMMAR or (word,) in LEXICON for word in said) < 2 and not (
            (said[0],) in LEXICON or (said[-1],) in LEXICON
        )
    if len(said) == len(name):
        return all(
            word == part or (len(part) > 2 and word.startswith(part))
            for word, part in zip(said, name, strict=True)
        )
    before = "".join(said[:-1])
    squashed = "".join(name)
    return len(squashed) >= len(before) + 3 and "".join(said).startswith(squashed)


def _is_part(said: Words, name: Words) -> bool:
    content = [word for word in said if word not in ("of", "the")]
    if len(content) == 1 and (len(content[0]) < 3 or content[0].isdigit()):
        return False
    logic = [word for word in content if LEXICON.get((word,), ("PERIOD",))[0] != "PERIOD"]
    if len(logic) == len(content) or any(word not in name for word in logic):
        return False
    stems = [stem(word) for word in content]
    if len(set(stems)) == len(stems) and set(stems) <= {stem(word) for word in name}:
        return True
    # One word of a name that is written without a break, as in Pclass or modelyear.
    word = singular(said[0])
    if len(said) > 1 or len(name) > 1 or len(word) < 4 or not name[0].endswith(word):
        return False
    rest = name[0].removesuffix(word)
    return len(rest) == 1 or rest in ROW_NOUNS or rest in FILLER


def _is_synonym(said: Words, name: Words) -> bool:
    plain = tuple(map(singular, said))
    core = [singular(w) for w in name if w != "in" and LEXICON.get((w,), ("",))[0] != "UNIT"]
    endings = {tuple(core[start:]) for start in range(len(core))}
    return said not in LEXICON and any(plain in group and group & endings for group in _SYNONYMS)


def _usual(word: str) -> str:
    """Return one spelling for a word and its synonyms."""
    one = (singular(word),)
    return next((" ".join(min(group)) for group in _SYNONYMS if one in group), one[0])


def _root(word: str) -> str:
    """Return what "smoker", "smokes" and "smoking" have in common."""
    root = stem(word)
    for ending in ("er", "or", "e"):
        if root.endswith(ending) and len(root) - len(ending) > 3:
            return root.removesuffix(ending)
    return root


def _spellings(said: Words) -> Iterator[tuple[Words, int]]:
    yield said, EXACT
    if said[0] in GRAMMAR or said[-1] in GRAMMAR or (said in LEXICON and len(said[0]) < 6):
        return
    *head, last = said
    one = singular(last)
    for form in (one, f"{last}s"):
        if len(form) > 2:
            yield (*head, form), INFLECTED
    if head:
        yield ("".join(said),), INFLECTED
    for group in VALUE_SYNONYMS:
        if len(last) > 1 and (said in group or (*head, one) in group):
            yield from ((phrase, SHORTENED) for phrase in group)
    for ending in ("n", "an", "ian", "ese", "y", "ny", "gy"):  # Asian, Japanese, rainy, sunny
        if one.endswith(ending) and len(one) - len(ending) > (2 if ending[1:] == "y" else 3):
            yield (*head, one.removesuffix(ending)), SHORTENED


def _holds_initials(field: Field) -> bool:
    """A letter stands for a word only in a column such as one of M and F."""
    return {str(value).lower() for value in field.values} <= {"m", "f", "x", "u", "o"}


def _case_matters(written: str, held: list[str]) -> bool:
    """Short codes that differ only in case are different values. Longer words are the same."""
    return len(written) < 3 and written in held
