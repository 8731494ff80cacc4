"""Recognises columns that only look like numbers: versions (17.10) and ticked choices (1,3)."""

import re
from collections.abc import Collection

from sandsmith.tables.loader.dates import split_date
from sandsmith.tables.loader.layouts import Layout
from sandsmith.tables.loader.numerals import split_numeral

# Versions count up from 0, so they seldom reach the 50, 75 or 99 that typed prices have.
VERSION_PATTERN = r"(0|[1-9][0-9]*)(\.[1-4]?[0-9]|(\.[0-9]+){2,})?"
_CHOICES = re.compile(r"[0-9]{1,2}(?:, ?[1-9][0-9]?)*")
_MOST_JUDGED = 200


def may_be_versions(texts: Collection[str]) -> bool:
    return all(re.fullmatch(VERSION_PATTERN, text) for text in texts)


def version_evidence(texts: Collection[str]) -> list[str]:
    """Return some texts that show a column of distinct texts to hold versions, if any do.

    A program writes numbers with fixed decimals or with no zero at the end, and never both.
    """
    if not may_be_versions(texts):
        return []
    if longer := [text for text in texts if text.count(".") > 1][:_MOST_JUDGED]:
        others = [text for text in longer if not (split_numeral(text) or split_date(text))]
        return others[:1] if len(others) * 2 > len(longer) else []
    if not any(re.search(r"\.[0-9]$", text) for text in texts):
        return []
    known = set(texts)
    for text in texts:
        if match := re.fullmatch(r"([0-9]+)\.([1-4]0)", text):
            major, minor = match[1], int(match[2])
            for other in (text[:-1], f"{major}.{minor - 1}", f"{major}.{minor + 1}"):
                if other in known:
                    return [other, text]
    return []


def may_be_choices(texts: Collection[str]) -> bool:
    return all(map(_CHOICES.fullmatch, texts))


def choice_evidence(texts: Collection[str], layout: Layout) -> list[str]:
    """Return a text that shows a column of distinct texts to list ticked choices, if any does."""
    if not may_be_choices(texts):
        return []
    if certain := [text for text in texts if text.count(",") > 1 or ", " in text]:
        return certain[:1]
    pairs = {text: [int(n) for n in text.split(",")] for text in texts if "," in text}
    if not pairs or "comma" in (layout["options"].get("decimal"), layout["hints"].get("decimal")):
        return []
    # Choices are listed in rising order, from a short range. Halves are not choices.
    seconds = {second for _, second in pairs.values()}
    firsts = {int(text.partition(",")[0]) for text in texts}
    rising = all(0 < first < second for first, second in pairs.values())
    if layout.get("delimiter") == ",":
        few = max(firsts | seconds) <= 2 * len(firsts | seconds)
    else:  # a decimal comma is usual here, so more is asked
        few = seconds <= firsts and len(pairs) > 1
    return list(pairs)[:1] if rising and few and seconds != {5} else []
