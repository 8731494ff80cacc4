"""Finds the cells and column names, anywhere in a table, that resemble a question's words."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from typing import TYPE_CHECKING

from pydantic import BaseModel
from rapidfuzz import fuzz, process, utils

if TYPE_CHECKING:
    import pandas as pd

_LONGEST_PHRASE = 6
_MOST_PHRASES = 400
# Shared among the columns. Of a column with more values, those that share a word are compared.
_MOST_COMPARED = 60_000
_LEAST_COMPARED = 300
_MOST_PER_COLUMN = 6
_MOST_MATCHES = 24
_LEAST_LIKENESS = 82
_SHORTEST_LOOSE = 4
_CLOSE = 92
_EXACT = 100
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")


class Match(BaseModel):
    """A cell's text, how many rows have it, and how like the question's words it is, up to 100."""

    column: str
    value: str
    rows: int
    likeness: float

    @property
    def is_close(self) -> bool:
        """The question has all of the cell's text, give or take its case and an ending."""
        return self.likeness >= _CLOSE and len(self.value) > 2


def matching_cells(table: pd.DataFrame, question: str) -> list[Match]:
    """Return the closest cells of the text columns, closest first."""
    phrases = _phrases(question)
    found: list[Match] = []
    names = [name for name in table.columns if table[name].dtype.kind in "OTU"]
    for name in names:
        counts = table[name].value_counts()
        if len(counts) > (most := max(_MOST_COMPARED // len(names), _LEAST_COMPARED)):
            counts = _sharing_a_word(counts, phrases, most)
        found += _closest(list(_matches(name, counts, phrases)), _MOST_PER_COLUMN)
    return _closest(found, _MOST_MATCHES)


def named_cells(cells: Sequence[Match]) -> list[Match]:
    """Return the cells that a question names, without lookalikes such as the next order number."""
    return [
        cell
        for cell in cells
        if cell.is_close
        and all(cell.likeness >= c.likeness for c in cells if c.column == cell.column)
    ]


def matching_names(names: Sequence[str], question: str) -> list[str]:
    """Return the names that resemble some words of the question, closest first."""
    phrases = [phrase.replace(" ", "") for phrase in _phrases(question)]
    scores = {}
    for name in names:
        squashed = _plain(name).replace(" ", "")
        least = _LEAST_LIKENESS if len(squashed) >= _SHORTEST_LOOSE else _EXACT
        if best := process.extractOne(squashed, phrases, scorer=fuzz.ratio, score_cutoff=least):
            scores[name] = best[1]
    return sorted(scores, key=lambda name: -scores[name])


def likeliest_names(
    names: Sequence[str], question: str, only_in_full: Container[str] = ()
) -> list[str]:
    """Return one name for each part of the question that points to one, likeliest first.

    "Income" points to `MonthlyIncome`, unless it fits another name equally well. A name that lies
    within a longer one in the question, as `Rent` does in "rent per room", is left out.
    """
    asked = set(_plain(question).split())
    phrases = [phrase.replace(" ", "") for phrase in _phrases(question)]
    pointers: dict[str, frozenset[str]] = {}
    fit: dict[str, tuple[float, int, int]] = {}
    for name in names:
        words = _plain(_WORD_START.sub(" ", name)).split()
        found = [word for word in words if any(_is_alike(word, other) for other in asked)]
        pointers[name] = frozenset(a for a in asked if any(_is_alike(word, a) for word in found))
        exact = len(asked.intersection(words))
        if words and (found == words or "".join(words) in phrases):
            fit[name] = (1, len(words), exact)
        elif name not in only_in_full and any(len(word) >= _SHORTEST_LOOSE for word in found):
            fit[name] = (len(found) / len(words), len(found), exact)
    equals = Counter((fit[name], pointers[name]) for name in fit)
    chosen: list[str] = []
    used: set[str] = set()
    for name in sorted(fit, key=fit.__getitem__, reverse=True):
        if not pointers[name] or (equals[fit[name], pointers[name]] == 1 and pointers[name] - used):
            chosen.append(name)
        used |= pointers[name]
    return chosen


def _is_alike(word: str, asked: str) -> bool:
    """Say whether a word of a name and a word of the question differ only in their endings."""
    shorter, longer = sorted((word, asked), key=len)
    if len(shorter) < _SHORTEST_LOOSE or shorter.isdigit():
        return word == asked or (len(word) > 2 and word.isalpha() and word == asked[:-1])
    return longer.startswith(shorter[: max(len(shorter) - 1, _SHORTEST_LOOSE)])


def _matches(name: str, counts: pd.Series, phrases: list[str]) -> Iterator[Match]:
    texts = [_plain(text[:200]) for text in counts.index.tolist()]
    padded, everything = [f" {text}" for text in texts], " ".join(["", *texts])
    scores: dict[int, float] = {}
    for phrase in phrases:
        loose = len(phrase) >= _SHORTEST_LOOSE and not phrase.isdigit()
        least = _LEAST_LIKENESS if loose else _EXACT
        for _, score, at in process.extract(phrase, texts, scorer=fuzz.ratio, score_cutoff=least):
            scores[at] = max(score, scores.get(at, 0))
        # A phrase may also be part of a longer cell, as a surname is of a name.
        sought = f" {phrase}"
        if not loose or sought not in everything:
            continue
        holding = [at for at, text in enumerate(padded) if sought in text]
        for at in holding[:_MOST_PER_COLUMN]:
            share = len(phrase) / len(texts[at])
            scores[at] = max(60 + 20 * share + 15 / len(holding), scores.get(at, 0))
    for at, score in scores.items():
        yield Match(column=name, value=counts.index[at][:200], rows=counts.iloc[at], likeness=score)


def _sharing_a_word(counts: pd.Series, phrases: list[str], most: int) -> pd.Series:
    """Keep the values that hold a word of the question. Rarer words come first."""
    import pandas as pd

    lowered = counts.index.str.lower()
    words = sorted((phrase for phrase in phrases if " " not in phrase), key=len, reverse=True)
    found = [counts[lowered.str.contains(word, regex=False)] for word in words[:30]]
    kept: pd.Series = pd.concat([counts[:0], *sorted(found, key=len)])[:most]
    return kept[~kept.index.duplicated()]


def _closest(matches: list[Match], most: int) -> list[Match]:
    return sorted(matches, key=lambda m: (-m.likeness, -len(m.value), m.value))[:most]


def _phrases(question: str) -> list[str]:
    """Return the question's runs of words, shortest first."""
    words = _plain(question).split()
    runs = (
        " ".join(words[start : start + length])
        for length in range(1, _LONGEST_PHRASE + 1)
        for start in range(len(words) - length + 1)
    )
    return list(dict.fromkeys(runs))[:_MOST_PHRASES]


def _plain(text: str) -> str:
    return " ".join(utils.default_process(text).split())
