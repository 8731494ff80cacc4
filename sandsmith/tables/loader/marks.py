"""The marks that statistical tables put in place of a number (: or [x]) and after one (5.5 p)."""

import re

from sandsmith.tables.loader.layouts import Layout
from sandsmith.tables.loader.numerals import read_numbers, split_numeral
from sandsmith.tables.loader.texts import GAP_WORDS

_BRACKETED = r"\([A-Za-z/.]{1,4}\)|\[[A-Za-z/.]{1,4}\]"
_IN_PLACE = re.compile(rf"[-:.*#/_·…–—†‡×]+(?: [a-z]{{1,3}})?|{_BRACKETED}")
_AFTER = re.compile(
    rf"(?P<number>.+?)(?: ?(?:\*{{1,3}}|[†‡]|{_BRACKETED}|\[\d\d?\])| (?P<letters>[a-z]{{1,3}}))"
)
# Flagged numbers are like their neighbours. In "1.2 k" among hundreds, the letter is a scale.
_MOST_UNLIKE = 5


def stands_for_missing(text: str) -> bool:
    return text in GAP_WORDS or _IN_PLACE.fullmatch(text) is not None


def without_flag(text: str) -> str:
    """Return the number in a flagged number, and any other text as it is."""
    match = _AFTER.fullmatch(text) if len(text) < 80 and not split_numeral(text) else None
    return match["number"] if match and split_numeral(match["number"]) else text


def may_hold_marks(sample: list[str]) -> bool:
    return all(stands_for_missing(text) or split_numeral(without_flag(text)) for text in sample)


def without_marks(texts: list[str], layout: Layout) -> dict[str, str | None] | None:
    """Return what each marked text stands for. Return None unless all the rest are numbers."""
    if not may_hold_marks(texts):
        return None
    missing = [text for text in texts if text not in GAP_WORDS and stands_for_missing(text)]
    flagged = {text: number for text in texts if (number := without_flag(text)) != text}
    plain = [text for text in texts if split_numeral(text)]
    # A colon in place of a number shows that the file is of the kind that has flags.
    expected = layout["hints"].get("marks") or any(text[0] == ":" for text in missing)
    lettered = {n for text, n in flagged.items() if text[-1].isalpha()}
    if flagged and not (expected or (plain and _are_flags(lettered, plain, layout))):
        return None
    if flagged:  # beside "5.5 p", the letter in "5.1 s" is no unit
        flagged |= {text: text[:-2] for text in plain if re.fullmatch(r".*\d [a-z]", text)}
    return {**dict.fromkeys(missing), **flagged} or None


def _are_flags(lettered: set[str], plain: list[str], layout: Layout) -> bool:
    if not lettered:
        return True
    if all(re.fullmatch(r"\d{1,3}", text) for text in (*lettered, *plain)):
        return False  # house numbers: 12, 12 a
    sizes = [abs(value) for value in read_numbers(plain, layout).values.values()] or [0]
    low, high = min(sizes) / _MOST_UNLIKE, max(sizes) * _MOST_UNLIKE
    return all(low <= abs(v) <= high for v in read_numbers(lettered, layout).values.values())
