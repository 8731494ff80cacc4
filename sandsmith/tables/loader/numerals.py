"""Numbers as people write them: 1,234.5 and 1.234,5, $12, (7.50), 12 kg, 45%."""

import re
import unicodedata
from collections.abc import Iterable

from sandsmith.core.text import examples_of
from sandsmith.tables.loader.layouts import Layout, Reading

_CURRENCY = (
    r"(?:US|[ACR]|AU|CA|NZ|HK)?\$|[€£¥₹₩₽₺₪₫฿₱₦₴]|kr\.?|zł|Kč|Rs\.?"
    r"|USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|INR|SEK|NOK|DKK|PLN|CZK|BRL|MXN|ZAR"
)
UNIT_PATTERN = (
    rf"{_CURRENCY}|%|‰|°[CF]?|[kmμ]g|[kcmμn]m|[mck]?m[23]|m[lL]|ms|[kMG]?(?:Wh?|Hz|Pa)|[kKMGT]B"
    r"|lbs?|oz|ft|mi|mph|km/h|m/s|kcal|ppm|pcs|secs?|mins?|hrs?"
    r"|(?:second|minute|hour|day|week|month|year|unit)s?"
)
_NUMERAL = re.compile(
    rf"(?P<open>\()?(?P<sign>[-+])? ?(?P<prefix>{_CURRENCY})? ?(?P<inner>[-(])?"
    r"(?P<digits>[0-9](?:[0-9.,' ]*[0-9])?\.?|[.,][0-9]+)(?P<power>[eE][-+]?[0-9]{1,3})?"
    # One letter is a unit only after a space: 5m may be five million, and 12A a flat.
    rf"(?P<minus>-)?(?: ?(?P<suffix>{UNIT_PATTERN})| (?P<letter>[gmlLshtV]))?(?P<close>\))?"
)
_INFINITY = re.compile(r"[-+]?inf(?:inity)?", re.IGNORECASE | re.ASCII)
# A footnote's number, which normalising would make one more digit.
_RAISED_DIGIT = re.compile(r"[0-9] ?[⁰¹²³⁴-⁹]")
_SIGNS = str.maketrans({"\u2212": "-", "\u2013": "-", "\u2019": "'"})
_GROUPS = r"[1-9]\d{{0,2}}(?:[{0}' ]\d{{3}})+"
_DIGITS = {
    # The second form is India's: 12,34,567.
    "point": re.compile(rf"(?:\d*|{_GROUPS.format(',')}|[1-9]\d?(?:,\d\d)+,\d{{3}})(?:\.\d*)?"),
    "comma": re.compile(rf"(?:\d*|{_GROUPS.format('.')})(?:,\d+)?"),
}
_TO_PLAIN = {"point": str.maketrans("", "", ",' "), "comma": str.maketrans(",", ".", ".' ")}

Numeral = tuple[str, str, str, str]


def split_numeral(text: str) -> Numeral | None:
    """Return the sign, digits, exponent and unit of a number, or None for any other text."""
    if not text.isascii():
        if _RAISED_DIGIT.search(text):
            return None
        text = unicodedata.normalize("NFKC", text).translate(_SIGNS)
    match = _NUMERAL.fullmatch(text) if len(text) < 64 else None
    if match is None:
        return None
    opened, sign, prefix, inner, digits, power, minus, suffix, letter, closed = match.groups("")
    negations = bool(opened) + (sign == "-") + bool(inner) + bool(minus)
    if negations > 1 or bool(opened or inner == "(") != bool(closed) or not decimal_marks(digits):
        return None
    return "-" * negations, digits, power, f"{prefix} {suffix or letter}".strip()


def decimal_marks(digits: str) -> list[str]:
    """Return the decimal marks under which these digits are a number."""
    return [mark for mark, pattern in _DIGITS.items() if pattern.fullmatch(digits)]


def proven_marks(numerals: Iterable[Numeral]) -> dict[str, int]:
    """Count, for each decimal mark, the numbers that can be read with it alone."""
    counts: dict[str, int] = {}
    for _, digits, _, _ in numerals:
        if len(marks := decimal_marks(digits)) == 1:
            counts[marks[0]] = counts.get(marks[0], 0) + 1
    return counts


def is_code(text: str) -> bool:
    """Say whether arithmetic would damage these digits: 00501, +4930123456, a 20-digit key."""
    if re.fullmatch(r"0[0-9]+|\+[0-9]{9,}", text):
        return True
    return re.fullmatch(r"-?[0-9]{19,}", text) is not None and (
        len(text) > 20 or abs(int(text)) >= 2**63
    )


def read_numbers(texts: Iterable[str], layout: Layout) -> Reading:
    """Read distinct texts as numbers, all with one decimal mark and one unit."""
    numerals = {}
    reading = Reading({})
    for text in texts:
        if numeral := split_numeral(text):
            numerals[text] = numeral
        elif _INFINITY.fullmatch(text):
            reading.values[text] = float(text)
    units = sorted({numeral[3] for numeral in numerals.values()} - {""})
    units = [unit for unit in units if len(unit) < 2 or f"{unit}s" not in units]  # 1 year, 2 years
    mark = _choose_mark(numerals, units, layout, reading)
    for text, (sign, digits, power, _) in numerals.items():
        if _DIGITS[mark].fullmatch(digits):
            plain = sign + digits.translate(_TO_PLAIN[mark]) + power
            whole = not power and "." not in plain and abs(int(plain)) < 2**63
            reading.values[text] = int(plain) if whole else float(plain)
    bare_fraction = any(not n[3] and reading.values.get(text) for text, n in numerals.items())
    reading.cleanable = not reading.problem
    if len(units) > 1:
        reading.problem = f"mixes units ({examples_of(units)}). Convert it to one unit in the file."
    elif units == ["%"] and bare_fraction:
        reading.problem = "has numbers with and without %. Write them one way in the file."
    elif units == ["%"]:
        reading.notes.append("is in percent: 25% is read as 25.")
    elif units:
        reading.notes.append(f"is read as numbers in {units[0]}.")
    return reading


def _choose_mark(
    numerals: dict[str, Numeral], units: list[str], layout: Layout, reading: Reading
) -> str:
    if given := layout["options"].get("decimal"):
        return str(given)
    if proven := proven_marks(numerals.values()):
        mark = max(proven, key=proven.__getitem__)
        if mark == "comma" and layout.get("delimiter") == ",":  # "1,2" may be a list
            reading.notes.append("is read as numbers with a decimal comma.")
        return mark
    doubtful = next((text for text, n in numerals.items() if re.search("[.,]", n[1])), None)
    if doubtful is None:
        return "point"
    hint = layout["hints"].get("decimal")
    has_comma = "," in numerals[doubtful][1]
    if hint is None and (layout.get("delimiter") == "," or units in (["$"], ["£"])):
        hint = "point"
    if hint is None and not has_comma and layout.get("delimiter") != ";":
        hint = "point"
    if hint is None:
        reading.problem = (
            f"has numbers such as {doubtful!r}, where the mark may separate thousands or "
            "decimals. Pass --decimal point or --decimal comma to name the decimal mark."
        )
    elif has_comma == (hint == "point"):
        other = "comma" if hint == "point" else "point"
        reading.notes.append(
            f"has numbers such as {doubtful!r}, read as thousands. "
            f"Pass --decimal {other} if those are decimals."
        )
    return hint or "point"
