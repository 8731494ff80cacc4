"""What kind of value one cell looks like, for judging which rows are data."""

from sandsmith.tables.loader.dates import split_date
from sandsmith.tables.loader.marks import stands_for_missing, without_flag
from sandsmith.tables.loader.numerals import split_numeral
from sandsmith.tables.loader.texts import BOOLEAN_WORDS, GAP_WORDS
from sandsmith.tables.loader.times import split_duration, time_of_day


def cell_kind(text: str) -> str | None:
    """Return "number", "boolean", "date", "time" or "text", or None for a missing value."""
    # A bracket or a dash under a name is a unit or a rule, which a header may have.
    if text in GAP_WORDS or (text[0] == ":" and "-" not in text and stands_for_missing(text)):
        return None
    if split_numeral(without_flag(text)):
        return "number"
    if text.lower() in BOOLEAN_WORDS:
        return "boolean"
    if split_date(text):
        return "date"
    return "time" if ":" in text and (time_of_day(text) or split_duration(text)) else "text"
