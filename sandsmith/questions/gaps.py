"""Finds the words of a question that stand for something the table does not have."""

from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import product

from sandsmith.questions.items import Field, Item
from sandsmith.questions.names import SYNONYM, Names
from sandsmith.questions.reader import Reader
from sandsmith.questions.tagging import Phrase, cost
from sandsmith.questions.tokens import word_set

_MOST_GAPS = 2
_BEFORE_A_VALUE = word_set("in from for of among at on are is were was with to")
_BEFORE_A_COLUMN = ("BY", "DISTINCT", "COMMONEST", "BETWEEN")
_BEFORE_A_NOUN = ("COUNT", "SHARE", "NOT", "BETWEEN", "COMPARE")


def gaps(reader: Reader, phrases: Sequence[Phrase]) -> list[int]:
    """Return the places of unknown words that would complete the question as columns or values.

    Unknown words that would not, such as "Gini coefficient of", name a calculation.
    """
    places = [n for n in range(len(phrases)) if _unknown(reader.names, phrases, n)]
    if not any(
        sense[-1].field.term and cost(sense) <= SYNONYM
        for p in phrases
        for sense in p.senses
        if p.likeliest.kind != "ROWS"
    ):
        # With no column named, the word after "how many" or "average" has to be one.
        asking = ("COUNT", "STAT", "BY", "EXTREME")
        if wanted := [n for n in places if n and phrases[n - 1].likeliest.kind in asking]:
            return wanted[:1]
    kinds = {sense[-1].kind for p in phrases for sense in p.senses if p.likeliest.kind != "ROWS"}
    if "MODIFIER" in kinds and not kinds & {"COLUMN", "COUNT", "EXTREME"}:
        return places[:1]  # "how deep do they dive on average" has nothing else to average
    if not 0 < len(places) <= _MOST_GAPS:
        return []
    for senses in product(*(_guesses(phrases, n) for n in places)):
        guessed = list(phrases)
        for n, sense in zip(places, senses, strict=True):
            guessed[n] = Phrase(phrases[n].written, ((sense,),))
        for reading in reader.readings(guessed):
            if (
                reading.intent.operation != "rows"
                or reading.intent.sort
                or _is_placed(phrases, places)
            ):
                return places
    return []


def nearest(names: Names, written: str) -> str:
    """Return a sentence that offers the columns and values most like some words."""

    def likeness(text: object) -> float:
        return SequenceMatcher(None, written.lower(), str(text).lower()).ratio()

    columns = sorted((str(field.term) for field in names.fields), key=likeness, reverse=True)
    values = [(v, f.term) for f in names.fields if f.type == "text" for v in f.values[:200]]
    value, column = max(values, key=lambda pair: likeness(pair[0]), default=("", ""))
    hint = f" The column '{column}' has the value '{value}'." if likeness(value) > 0.75 else ""
    if unlisted := [f for f in names.fields if f.type == "text" and f.distinct > len(f.values)]:
        example = f'{unlisted[0].term} is "{written}"'
        hint += f" Only a column's commonest values are searched. For a rare one, write: {example}"
    return f"The nearest columns are {', '.join(map(repr, columns[:3]))}.{hint}"


def _unknown(names: Names, phrases: Sequence[Phrase], place: int) -> bool:
    item = phrases[place].likeliest
    if len(phrases[place].senses) > 1:
        return False
    before = phrases[place - 1].likeliest.kind if place else ""
    if item.kind in ("ROWS", "COMBINE", "SHARE", "TERM"):  # as in "by country" and "by product"
        return before in _BEFORE_A_COLUMN
    undated = before != "NUMBER" and all(field.type != "date" for field in names.fields)
    return item.kind in ("UNKNOWN", "QUOTE", "BESIDE") or (item.kind == "PERIOD" and undated)


def _is_placed(phrases: Sequence[Phrase], places: Sequence[int]) -> bool:
    """Say whether a name in capitals or quotes is asked about, as in "the area of Atlantis"."""
    return all(
        n and (phrases[n].written[0].isupper() or phrases[n].likeliest.kind == "QUOTE")
        and phrases[n - 1].likeliest.text in _BEFORE_A_VALUE
        for n in places
    )  # fmt: skip


def _guesses(phrases: Sequence[Phrase], place: int) -> Iterator[Item]:
    text = phrases[place].likeliest.text
    later = [p.likeliest for p in phrases[place + 1 :] if p.likeliest.text != "the"][:2]
    leading = all(phrase.likeliest.kind in ("FILLER", "LIST") for phrase in phrases[:place])
    if leading and later[1:] and later[0].text == "of" and later[1].kind == "COLUMN":
        return  # as in "the entropy of region"
    yield Item("COLUMN", text, field=Field(f"?{text}"))
    for kinds in (2, 3):
        yield Item("COLUMN", text, field=Field(f"?{text}", "text", distinct=kinds))
    earlier = [p.likeliest for p in phrases[:place] if p.likeliest.text not in ("the", "a", "an")]
    following = [phrase.likeliest for phrase in phrases[place + 1 : place + 2]]
    if following and following[0].kind == "COLUMN" and following[0].field.type == "text":
        if phrases[place].written[0].isupper() and place:  # "the Manchester branch"
            yield Item("VALUE", text, (text,), following[0].field)
        return
    if any(item.kind in ("STAT", "TERM", "COLUMN", "COMBINE") for item in following):
        return  # it qualifies a statistic or a column, as in "geometric mean"
    listing = [item.kind for item in earlier[-2:]] in (["VALUE", "AND"], ["VALUE", "OR"])
    if any(item.kind == "ROWS" for item in following) or any(
        item.text in _BEFORE_A_VALUE or item.kind in (*_BEFORE_A_NOUN, "ROWS") or listing
        for item in earlier[-1:]
    ):
        beside = [item.field for item in earlier[-2:] if item.field.type == "text"]
        for field in (*beside, Field(f"?{text}", "text", distinct=3)):
            yield Item("VALUE", text, (text,), field)
