"""Cuts a question into phrases, and lists what each may mean for one table."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from sandsmith.core.recipe import Recipe
from sandsmith.questions.items import Item
from sandsmith.questions.lexicon import (
    ABOUT_THE_FILE,
    ANY_ROW,
    BESIDE_A_COLUMN,
    FILLER,
    GRAMMAR,
    LEXICON,
    PEOPLE,
    ROW_NOUNS,
)
from sandsmith.questions.names import EXACT, INFLECTED, PARTIAL, SYNONYM, Names, Words, identifies
from sandsmith.questions.thesaurus import DIRECT_SCALES, SCALES, VERBS
from sandsmith.questions.tokens import date_at, number_at, singular, tokenize, words

Sense = tuple[Item, ...]

_LONGEST_PHRASE = 12
_QUOTED = re.compile(r"""(?<!\w)(?:"[^"]+"|'[^']+'|`[^`]+`|“[^”]+”|‘[^’]+’)(?!\w)""")
_JOINERS = ("AND", "OR", "TO", "BY", "NOT", "PLUS", "TIMES", "COMPARE", "OPEN", "CLOSE", "WHICH")


@dataclass(frozen=True)
class Phrase:
    """Some words as the user wrote them, and their possible senses, likeliest first."""

    written: str
    senses: tuple[Sense, ...]

    @property
    def likeliest(self) -> Item:
        return self.senses[0][0]


def cost(sense: Sense) -> float:
    return sum(item.cost for item in sense)


def vocabulary(recipe: Recipe) -> set[str]:
    """Return every phrase that a recipe accounts for, folded."""
    settings = (phrase for s in recipe.settings for phrase in (*s.choices, *s.near))
    return {fold(p) for p in (*recipe.phrases, *recipe.hints, *recipe.words, *settings)}


def fold(phrase: str) -> str:
    return " ".join(words(phrase))


class Tagger:
    """Takes the longest phrase that it knows at each point of a question."""

    def __init__(self, names: Names, recipes: Mapping[str, Recipe]) -> None:
        self._names = names
        self._terms = {phrase for recipe in recipes.values() for phrase in vocabulary(recipe)}

    def phrases(self, question: str) -> list[Phrase]:
        tokens = tokenize(question)
        said = tuple(token.word for token in tokens)
        quoted = [found.span() for found in _QUOTED.finditer(question)]
        found: list[Phrase] = []
        start = 0
        while start < len(tokens):
            begin = tokens[start].start
            quote = next((span for span in quoted if span[0] <= begin < span[1]), None)
            if quote:
                end = sum(token.start < quote[1] for token in tokens)
                written = question[quote[0] + 1 : quote[1] - 1]
                senses = self._quoted(said[start:end], written)
            else:
                for end in range(min(len(tokens), start + _LONGEST_PHRASE), start, -1):
                    written = question[begin : tokens[end - 1].end]
                    if question.startswith("_", tokens[end - 1].end) and end < len(tokens):
                        continue  # half of a name such as avg_cost means nothing
                    senses = self._senses(said[start:end], written, start == 0)
                    if senses and not _cuts_a_comparison(senses, said[end:]):
                        break
                else:
                    while end < len(tokens) and question.startswith("_", tokens[end - 1].end):
                        end += 1
                    written, senses = question[begin : tokens[end - 1].end], [(Item("UNKNOWN"),)]
            text = " ".join(said[start:end])
            named = [tuple(replace(i, text=i.text or text) for i in sense) for sense in senses]
            found.append(Phrase(written, tuple(sorted(named, key=cost))))
            start = end
        return _join_unknown(_without_false_fillers(found))

    def _quoted(self, said: Words, written: str) -> list[Sense]:
        named = [*self._names.columns(said, written), *self._names.values(said, written)]
        close = [(item,) for item in named if item.cost <= INFLECTED]
        return [*close, (Item("QUOTE", value=written, cost=PARTIAL),)]

    def _senses(self, said: Words, written: str, opens: bool) -> list[Sense]:
        english = list(self._english(said))
        own = self._own(said, written, opens)
        senses: list[Sense] = [(item,) for item in own]
        if any(item.kind == "COLUMN" for item in own) and len(said) > 1:
            senses += self._with_statistic(said, own)
        senses += self._scales(said)
        if len(said) == 1 and re.fullmatch(r"(18|19|20)\d0s", said[0]):
            ends = [
                Item("NUMBER", str(year), year) for year in (int(said[0][:4]), int(said[0][:4]) + 9)
            ]
            senses.append((ends[0], Item("TO"), ends[1]))
        if english:
            capital = written[0].isupper() and not opens
            stronger = any(i.cost <= INFLECTED and (i.kind != "VALUE" or capital) for i in own)
            senses += [(replace(item, cost=1.5 if stronger else -0.75),) for item in english]
        return senses + list(self._light(said, own, bool(english)))

    def _english(self, said: Words) -> Iterator[Item]:
        if (when := date_at(said)) and when[0] == len(said):
            yield Item("WHEN", value=when[1])
        elif (number := number_at(said)) and number[0] == len(said):
            yield Item("ORDINAL" if number[2] else "NUMBER", value=number[1])
        elif said in LEXICON:
            kind, value = LEXICON[said]
            yield Item(kind, value=value)
        elif " ".join(said) in self._terms and not (len(said) == 1 and said[0] in GRAMMAR):
            yield Item("TERM")

    def _own(self, said: Words, written: str, opens: bool) -> list[Item]:
        """Return the senses that come from the table."""
        columns = self._names.columns(said, written)
        values = self._names.values(said, written)
        joiner = LEXICON.get(said, ("",))[0] in _JOINERS
        if len(said) == 1 and (said[0] in GRAMMAR or joiner):
            emphatic = written != written.lower() and not opens
            columns = [replace(i, cost=0 if emphatic else SYNONYM + 1) for i in columns]
            values = [replace(i, cost=0 if emphatic else SYNONYM + 1) for i in values]
        return [*columns, *values, *self._names.answers(said, columns)]

    def _with_statistic(self, said: Words, own: Sequence[Item]) -> list[Sense]:
        """ "Total bill" may name the column `total_bill` and also ask for its sum."""
        kind, value = LEXICON.get(said[:1], ("", None))
        if kind != "STAT":
            return []
        statistic = Item(kind, said[0], value, cost=PARTIAL)
        return [(statistic, item) for item in own if item.kind == "COLUMN"]

    def _scales(self, said: Words) -> Iterator[Sense]:
        """Read words such as "older than" and "cheapest", which imply a column."""
        text = " ".join(said)
        for names, (more, less, most, least) in SCALES.items():
            for listed, form, kind, value in (
                (more, "{} than", "COMPARE", ">"),
                (less, "{} than", "COMPARE", "<"),
                (more, "or {}", "ONWARD", ">="),
                (more, "and {}", "ONWARD", ">="),
                (less, "or {}", "ONWARD", "<="),
                (less, "and {}", "ONWARD", "<="),
                (most, "{}", "EXTREME", "descending"),
                (least, "{}", "EXTREME", "ascending"),
            ):
                if listed and text in map(form.format, listed.split("|")):
                    fields = self._names.measuring(names)
                    yield from ((Item(kind, value=value, field=field),) for field in fields)
                    if names.startswith(DIRECT_SCALES):  # the question may name the column
                        yield (Item(kind, value=value, cost=PARTIAL),)

    def _light(self, said: Words, own: Sequence[Item], known: bool) -> Iterator[Sense]:
        """Return the senses in which a word adds nothing. A word for a value has none."""
        word = said[0]
        if len(said) > 1:
            return
        if word in GRAMMAR:
            if not any(item.cost == EXACT for item in own):
                yield (Item("FILLER"),)
            return
        if any(item.kind in ("VALUE", "FLAG") and item.cost < PARTIAL - 1 for item in own):
            return
        close = any(item.cost <= INFLECTED for item in own)
        repeats = any(identifies(item.field, word) and not item.field.unique for item in own)
        measured = singular(word) in ROW_NOUNS and any(
            item.field.measure and singular(item.field.words[-1]) == singular(word) for item in own
        )
        price = (
            SYNONYM + 1 if close or repeats or measured else PARTIAL - 0.5 if own or known else 0
        )
        noun = singular(word)
        if noun == "day" and any(f.type == "date" and f.unique for f in self._names.fields):
            yield (Item("ROWS", cost=-1),)
        if self._names.can_be_row(noun) and (noun in ROW_NOUNS or not known):
            certain = noun in self._names.row_nouns or noun in ANY_ROW
            note = "" if certain or noun in PEOPLE else f"Took each row to be one {noun}."
            yield (Item("ROWS", value=certain, cost=price, note=note),)
        elif word in FILLER and not close:
            yield (Item("FILLER", cost=price),)
        elif noun in BESIDE_A_COLUMN and not close:
            yield (Item("BESIDE", cost=price),)
        for names, verbs in VERBS.items():
            if word in verbs.split("|") and not own:
                for field in self._names.measuring(names):
                    note = f"Took '{word}' to refer to the column '{field.term}'."
                    yield (
                        Item(
                            "COLUMN",
                            field=field,
                            cost=-0.5 if word == "sold" else SYNONYM,
                            note=note,
                        ),
                    )


def _without_false_fillers(phrases: list[Phrase]) -> list[Phrase]:
    """In "age and experience", a word that is elsewhere an idle verb stands for a column."""
    kept = list(phrases)
    for n, (before, phrase) in enumerate(pairwise(phrases), 1):
        word, last = phrase.likeliest.text, before.likeliest
        following = [later.likeliest.text for later in phrases[n + 1 : n + 2]]
        listed = last.kind == "AND" and following in ([], ["and"], [","], ["by"], ["of"], ["per"])
        placed = last.kind in ("BY", "BETWEEN", "VERSUS") or last.text in ("of", "with", "on")
        nounlike = word not in GRAMMAR | ABOUT_THE_FILE and not word.endswith(("ed", "ly"))
        if (listed or placed) and nounlike:
            senses = tuple(sense for sense in phrase.senses if sense[0].kind != "FILLER")
            kept[n] = Phrase(phrase.written, senses or ((Item("UNKNOWN", word),),))
    return kept


def _cuts_a_comparison(senses: Sequence[Sense], rest: Words) -> bool:
    """Say whether "or older" was found in "under 20 or older than 60"."""
    onward = any(sense[0].kind == "ONWARD" for sense in senses)
    return onward and bool(rest) and (rest[0] == "than" or bool(number_at(rest) or date_at(rest)))


def _join_unknown(phrases: list[Phrase]) -> list[Phrase]:
    """Make one phrase of neighbouring unknown words, and of a loose match beside one.

    So "bill width" is one thing that the table lacks, though "bill" is in a column's name.
    """

    def loose(phrase: Phrase) -> bool:
        item = phrase.likeliest
        return item.kind == "BESIDE" or (item.kind == "COLUMN" and item.cost >= PARTIAL)

    joined: list[Phrase] = []
    for phrase in phrases:
        pair = [*joined[-1:], phrase]
        unknown = [p.likeliest.kind == "UNKNOWN" for p in pair]
        if (
            len(pair) == 2
            and any(unknown)
            and all(u or loose(p) for u, p in zip(unknown, pair, strict=True))
        ):
            text = " ".join(p.likeliest.text for p in pair)
            joined[-1] = Phrase(" ".join(p.written for p in pair), ((Item("UNKNOWN", text),),))
        else:
            joined.append(phrase)
    return joined
