"""Finds the numbers in a summary that no step produced."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from decimal import Decimal

_WORDS = "two three four five six seven eight nine ten eleven twelve"
_SPELLED = {word: Decimal(value) for value, word in enumerate(_WORDS.split(), 2)}
_SCALES = {"k": 3, "thousand": 3, "m": 6, "million": 6, "bn": 9, "billion": 9}
_NUMBER = re.compile(
    r"(?P<sign>(?<![\w)%])[-\u2212][$£€]?)?(?<![^\W_])"
    r"(?P<digits>(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|\.\d+)(?P<power>e[-+]?\d{1,3})?"
    rf"(?:\s?(?P<unit>%|percent\b|per cent\b|(?:{'|'.join(_SCALES)})\b))?",
    re.IGNORECASE,
)
_NOT_CLAIMS = re.compile(
    r"^\s*\d{1,2}[.)](?=\s)|\bsteps? \d{1,2}\b(?![.,]\d)", re.IGNORECASE | re.MULTILINE
)


def unsupported(summary: str, outputs: Iterable[str], names: Iterable[str] = ()) -> list[str]:
    """Return each number, as written, that is not one of the outputs' numbers, rounded.

    `names` are file names, whose digits are no claim. A fraction may be given as a percentage.
    """
    found: set[Decimal] = set()
    for output in outputs:
        # In a row of CSV, 12,345 is two numbers.
        for match in (*_NUMBER.finditer(output), *_NUMBER.finditer(output.replace(",", " "))):
            found |= {_value(match), abs(_value(match))}
        found |= {_SPELLED[word.lower()] for word in _spelled(output)}
    known = sorted(found)

    def near(value: Decimal, slack: Decimal) -> bool:
        place = bisect_left(known, value - slack)
        return place < len(known) and known[place] <= value + slack

    for name in sorted(names, key=len, reverse=True):
        summary = summary.replace(name, " ") if "." in name else summary
    text, flagged = _NOT_CLAIMS.sub(" ", summary), []
    for match in _NUMBER.finditer(text):
        value, unit = _value(match), (match["unit"] or "").lower()
        slack = Decimal(5).scaleb(int(value.as_tuple().exponent) - 1)
        powers = (0, _SCALES.get(unit, -2)) if unit else (0,)
        if not any(near(value.scaleb(power), slack.scaleb(power)) for power in powers):
            flagged.append(match[0])
    flagged += [word for word in _spelled(text) if _SPELLED[word.lower()] not in found]
    return list(dict.fromkeys(flagged))


def _spelled(text: str) -> list[str]:
    return re.findall(rf"\b(?:{'|'.join(_SPELLED)})\b", text, re.IGNORECASE | re.ASCII)


def _value(match: re.Match[str]) -> Decimal:
    sign = "-" if match["sign"] else ""
    return Decimal(sign + match["digits"].replace(",", "") + (match["power"] or ""))
