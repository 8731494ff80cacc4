"""Finds the plainer questions that a model is apt to answer in place of the one that was asked.

A weak model writes `.mean()` for "geometric mean" every time, so a second program agrees with it.
"""

from collections.abc import Iterator
from itertools import dropwhile

from sandsmith.questions.intent import Intent
from sandsmith.questions.items import Item
from sandsmith.questions.reader import Reader
from sandsmith.questions.tagging import Phrase
from sandsmith.questions.tokens import word_set

_CHANGE_NOTHING = word_set(
    """exact precise approximate rough estimate estimated simple plain ordinary unweighted raw
    true computed calculated final current global general full complete"""
)


def lookalikes(reader: Reader, question: str) -> Iterator[tuple[str, Intent]]:
    """Yield the words that name an unknown calculation, with each intent that passes over them."""
    phrases = reader.phrases(question)
    for start, phrase in enumerate(phrases):
        word = phrase.likeliest
        if word.kind != "UNKNOWN" or _CHANGE_NOTHING.issuperset(word.text.split()):
            continue
        # The name may go on in words that recipes use, as "Gini coefficient" does.
        rest = list(dropwhile(lambda p: p.likeliest.kind == "TERM", phrases[start + 1 :]))
        stand_ins: list[list[Phrase]] = []
        if rest and rest[0].likeliest.kind == "STAT":  # "the trimmed mean"
            stand_ins = [[]]
        elif rest and rest[0].likeliest.text == "of":  # "the entropy of"
            stand_ins = [[Phrase(s, ((Item("STAT", s, s),),))] for s in ("mean", "sum")]
        for stand_in in stand_ins:
            for reading in reader.readings([*phrases[:start], *stand_in, *rest]):
                yield phrase.written, reading.intent
