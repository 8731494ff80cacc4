"""The texts of cells and of column names, and the spellings of a missing value."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import datetime, time, timedelta
from typing import Any

# These mean "missing" in any column.
NULL_WORDS = frozenset(
    {"NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "NaN", "nan", "NaT", "\\N"}
    | {"#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!"}
)
# These mean it too among numbers, dates or booleans. Among words they may be real values.
GAP_WORDS = NULL_WORDS | {
    *("", "-", "--", "\u2013", "\u2014", "?", ".", "..", "...", "0000-00-00"),
    *("None", "none", "NONE", "Null", "nil", "na", "N/a", "n.a.", "N.A.", "NAN", "missing"),
}
BOOLEAN_WORDS = {"true": True, "false": False}
PADDING = " \t\r\n\x00\x1a\ufeff\u200b"


def tidy_text(text: str) -> str:
    """Remove the differences that nobody can see: padding, no-break spaces, loose accents."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\u202f", " ")
    return text.strip(PADDING)


def unique_names(written: Iterable[str]) -> list[str]:
    """Trim names, number the repeats, and call an unnamed column after its position."""
    names = [" ".join(tidy_text(name).split()) for name in written]
    reserved = set(names)
    chosen: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        stem = candidate = name or f"column_{position}"
        number = 1
        while candidate in chosen or (candidate != name and candidate in reserved):
            number += 1
            candidate = f"{stem}_{number}"
        chosen[candidate] = None
    return list(chosen)


def is_unnamed(name: str) -> bool:
    return re.fullmatch(r"column_\d+", name) is not None


def native_text(value: Any, options: dict[str, Any]) -> str:
    """Spell a typed value so that it is read back unchanged."""
    if isinstance(value, float):
        text = repr(value)
        # 1.234 could be taken for thousands, and 1.2340 cannot.
        text += "0" * bool(re.fullmatch(r"-?\d{1,3}\.\d{3}", text))
        return text.replace(".", ",") if options.get("decimal") == "comma" else text
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, timedelta) and not value.days:
        return f"0 days, {value}"  # so that it is not taken for a time of day
    return "" if value is None else str(value)
