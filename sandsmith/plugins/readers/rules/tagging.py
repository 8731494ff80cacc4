"""Cuts a question into phrases, and lists what each may mean for one table."""

import re
from collections.abc import Mapping
from dataclasses import replace

from sandsmith.core.recipe import Recipe
from sandsmith.plugins.readers.rules.items import Item
from sandsmith.plugins.readers.rules.lexicon import FILLER, GRAMMAR, LEXICON, PLACING, SCALES
from sandsmith.plugins.readers.rules.names import Names, Words
from sandsmith.plugins.readers.rules.tokens import date_at, number_at, singular, tokenize, words

_LONGEST_PHRASE = 12
_QUOTED = re.compile(r"""(?<!\w)(?:"[^"]+"|'[^']+'|`[^`]+`|“[^”]+”|‘[^’]+’)(?!\w)""")
_JOINERS = ("AND", "OR", "TO", "BY", "NOT", "PLUS", "TIMES", "COMPARE", "OPEN", "CLOSE", "WHICH")
_PREPOSITIONS = ("in", "from", "to", "at", "between")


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

    def phrases(self, question: str) -> list[list[Item]]:
        """Return the senses of each phrase. The list stops at a word that has none."""
        tokens = tokenize(question)
        said = tuple(token.word for token in tokens)
        quoted = [found.span() for found in _QUOTED.finditer(question)]
        found: list[list[Item]] = []
        start = 0
        while start < len(tokens):
            begin = tokens[start].start
            quote = next((span for span in quoted if span[0] <= begin < span[1]), None)
            senses: list[Item] = []
            if quote:
                end = sum(token.start < quote[1] for token in tokens)
                written = question[quote[0] + 1 : quote[1] - 1]
                senses = self._own(said[start:end], written)
                senses.append(Item("QUOTE", value=written, fallback=True))
            else:
                for end in range(min(len(tokens), start + _LONGEST_PHRASE), start, -1):
                    if question.startswith("_", tokens[end - 1].end):
                        continue  # half of a name such as avg_cost means nothing
                    written = question[begin : tokens[end - 1].end]
                    if senses := self._senses(said[start:end], written, said[end:]):
                        break
            text = " ".join(said[start:end])
            continues_a_term = bool(found) and found[-1][0].kind == "TERM" and text in self._terms
            if continues_a_term and all(item.kind == "COLUMN" for item in senses):
                # A column may be called "plot", and a "scatter plot" is still a chart.
                senses.append(Item("TERM", fallback=True))
            found.append([replace(item, text=text) for item in senses])
            if not senses:
                break
            start = end
        return found

    def _senses(self, said: Words, written: str, rest: Words) -> list[Item]:
        """Return a phrase's senses. The table's own meaning of a word displaces the English one."""
        own = self._own(said, written)
        english = self._english(said, rest)
        if english and english.kind in (*_JOINERS, "NUMBER", "ORDINAL", "WHEN"):
            return [english, *own]
        if len(said) == 1 and said[0] in GRAMMAR:
            return [Item("FILLER"), *(item for item in own if not written.islower())]
        if own:
            return own
        noun = self._names.row_noun(singular(said[0])) if len(said) == 1 else None
        if noun:
            return [noun, replace(english, fallback=True)] if english else [noun]
        return [english] if english else []

    def _own(self, said: Words, written: str) -> list[Item]:
        """Return the senses that come from the table."""
        senses = self._names.values(said)
        for field in self._names.columns(said, written):
            # "Smokers" is sooner the rows that say yes than the column `smoker`.
            senses.append(Item("COLUMN", field=field, fallback=bool(field.yes_no)))
            if field.yes_no:
                senses.append(Item("FLAG", field=field))
        if said in (("true",), ("false",)):
            for field in self._names.fields:
                if field.yes_no and field.type != "text":
                    value = field.yes_no[said == ("false",)]
                    senses.append(Item("VALUE", value=(value,), field=field))
        return senses

    def _english(self, said: Words, rest: Words) -> Item | None:
        text = " ".join(said)
        if (when := date_at(said)) and when[0] == len(said):
            return Item("WHEN", value=when[1])
        if (number := number_at(said)) and number[0] == len(said):
            decade = rest[:1] == ("'s",)
            return None if decade else Item("ORDINAL" if number[2] else "NUMBER", value=number[1])
        if text in SCALES:
            name, kind, value = SCALES[text]
            fields = self._names.named(name)
            item = Item(kind, value=value, field=fields[0]) if len(fields) == 1 else None
            return None if item is None or _cuts_a_comparison(item, rest) else item
        if said in LEXICON:
            kind, value = LEXICON[said]
            item = Item(kind, value=value)
            return None if _cuts_a_comparison(item, rest) or self._in_a_name(item, text) else item
        if text in self._terms and text not in GRAMMAR:
            return Item("TERM")
        placing = text in PLACING and bool(rest) and rest[0] in _PREPOSITIONS
        return Item("FILLER") if text in FILLER or placing else None

    def _in_a_name(self, item: Item, text: str) -> bool:
        """Say whether "the rate" or "the year" may be short for `tax_rate` or `model_year`."""
        names = [field.bare_words for field in self._names.fields]
        return item.kind in ("SHARE", "PERIOD") and any(singular(text) in name for name in names)


def _cuts_a_comparison(item: Item, rest: Words) -> bool:
    """Say whether "or older" was found in "under 20 or older than 60"."""
    if item.kind != "ONWARD" or not rest:
        return False
    return rest[0] == "than" or bool(number_at(rest) or date_at(rest))
