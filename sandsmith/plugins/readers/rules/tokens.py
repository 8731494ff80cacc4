"""Splits questions, column names and cell values into comparable words."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import date
from functools import lru_cache


def listed(text: str) -> tuple[str, ...]:
    """Return the words of a list that is written with spaces."""
    return tuple(text.split())


def word_set(text: str) -> frozenset[str]:
    return frozenset(listed(text))


MONTHS = listed(
    "january february march april may june july august september october november december"
)
WEEKDAYS = listed("monday tuesday wednesday thursday friday saturday sunday")

_SMALL = listed(
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen twenty"
)
_TENS = listed("thirty forty fifty sixty seventy eighty ninety")
_CARDINALS = {
    **{word: n for n, word in enumerate(_SMALL)},
    **{word: 10 * n for n, word in enumerate(_TENS, 3)},
}
_ORDINALS = {word: n for n, word in enumerate(listed("first second third fourth fifth"), 1)}
_IRREGULAR = {"children": "child", "people": "person", "movies": "movie", "species": "species"}
_SCALES = {"k": 10**3, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}

_TOKEN = re.compile(
    r"""\d{4}-\d\d(?:-\d\d)?(?!\d)
    | (?:(?<![\w)])-)? [$€£]? (?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?<!\w)(?=\.\d)) (?:\.\d+)?
      (?:e-?\d{1,2}\b|(?:st|nd|rd|th|k|s)\b)?
    | n['’]t\b | ['’]s\b | [^\W\d_](?:(?!n['’]t\b)[^\W_])*
    | [<>=!]= | <> | \*\* | (?<!\w)- | -(?=\d|\s|$) | [^\w\s.?!:;'"`’‘“”-]""",
    re.VERBOSE | re.IGNORECASE,
)
_NUMBER = re.compile(r"(-?)[$€£]?([\d,.]*\d(?:e-?\d+)?)(st|nd|rd|th|k)?")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


@dataclass(frozen=True)
class Token:
    """A word, number or sign. `word` is folded for comparison; `start` and `end` locate it."""

    word: str
    start: int
    end: int


def tokenize(text: str) -> list[Token]:
    return [Token(_fold(found[0]), *found.span()) for found in _TOKEN.finditer(text)]


def words(text: str) -> tuple[str, ...]:
    return tuple(token.word for token in tokenize(text))


def name_words(name: str) -> tuple[str, ...]:
    """Return the words of a name such as `lifeExp` or `Body mass (g)`."""
    return tuple(word for word in words(_CAMEL.sub(" ", name)) if word[0].isalnum())


@lru_cache(maxsize=65536)
def stem(word: str) -> str:
    from snowballstemmer.english_stemmer import EnglishStemmer  # slow, and `tools run` needs none

    return str(EnglishStemmer().stemWord(word)) if len(word) < 40 else word


def singular(word: str) -> str:
    if word in _IRREGULAR:
        return _IRREGULAR[word]
    if word.endswith("ies") and len(word) > 4:
        return f"{word[:-3]}y"
    if word.endswith(("sses", "xes", "ches", "shes")):
        return word[:-2]
    return word[:-1] if len(word) > 2 and word.endswith("s") and word[-2] not in "su" else word


def number_at(said: tuple[str, ...]) -> tuple[int, int | float, bool] | None:
    """Read a number from the start: how many words it takes, its value, and if it is ordinal."""
    first, length = said[0], 1
    value: int | float
    if first in _ORDINALS:
        return 1, _ORDINALS[first], True
    if first in _CARDINALS:
        value, ordinal = _CARDINALS[first], False
        if value >= 20 and said[1:2] and 0 < _CARDINALS.get(said[1], 0) < 10:
            value, length = value + _CARDINALS[said[1]], 2
    elif len(first) < 30 and (found := _NUMBER.fullmatch(first)):
        digits = found[1] + found[2].replace(",", "")
        value = int(digits) if digits.lstrip("-").isdigit() else float(digits)
        value *= _SCALES.get(found[3], 1)
        ordinal = found[3] not in (None, "k")
    else:
        return None
    if said[length : length + 1] and said[length] in _SCALES:
        value, length = round(value * _SCALES[said[length]]), length + 1
    return length, value, ordinal


def date_at(said: tuple[str, ...]) -> tuple[int, str] | None:
    """Read a day, month or quarter that has its year: how many words it takes, and ISO text."""
    month = "|".join(f"{name}|{name[:3]}" for name in MONTHS) + "|sept"
    day, year = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>[12]\d{3})"
    forms = (
        rf"{year}-(?P<month>\d\d)(?:-{day})?",
        rf"(?P<month>{month}) {day} (?:, )?{year}",
        rf"(?:{day} (?:of )?)?(?P<month>{month}) (?:of |, )?{year}",
        rf"q(?P<quarter>[1-4]) (?:of )?{year}",
        rf"{year} q(?P<quarter>[1-4])",
        rf"(?:(?P<nth>first|second|third|fourth) quarter) (?:of )?{year}",
    )
    text = " ".join(said[:5])
    for form in forms:
        if found := re.match(rf"{form}(?= |$)", text):
            iso = _iso(found.groupdict())
            return (found[0].count(" ") + 1, iso) if iso else None
    return None


def _iso(parts: dict[str, str | None]) -> str | None:
    if quarter := parts.get("quarter") or _ORDINALS.get(parts.get("nth") or ""):
        return f"{parts['year']}Q{quarter}"
    name = str(parts["month"])
    month = int(name) if name.isdigit() else [m[:3] for m in MONTHS].index(name[:3]) + 1
    try:
        moment = date(int(str(parts["year"])), month, int(parts["day"] or 1))
    except ValueError:
        return None
    return moment.isoformat()[: 10 if parts["day"] else 7]


def _fold(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text.casefold()) if text[0].isalpha() else text.lower()
    return "".join(c for c in letters if not unicodedata.combining(c)).replace("’", "'") or text
