"""Dates as people write them. A whole column is read in one order of day, month and year."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta

from sandsmith.tables.loader.layouts import Layout, Reading

_MONTH_NAMES = (
    "january jan januar janvier janv enero ene",
    "february feb februar février févr febrero",
    "march mar märz mär mrz mars marzo",
    "april apr avril avr abril abr",
    "may mai mayo",
    "june jun juni juin junio",
    "july jul juli juillet juil julio",
    "august aug août agosto ago",
    "september sep sept septembre septiembre",
    "october oct oktober okt octobre octubre",
    "november nov novembre noviembre",
    "december dec dezember dez décembre déc diciembre dic",
)
_MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_CLOCK = (
    r"(?:(?:t|,? +| at )(?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d)(?:[.,](?P<part>\d+))?)?"
    r" ?(?P<half>[ap]m)? ?(?P<zone>z|utc|gmt|[-+]\d\d(?::?\d\d)?)?)?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_NAMED = r"(?P<month>[a-zäéû]{3,10})\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_DATE_FORMS = (
    r"(?P<year>\d{4})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
    # Without the lookahead, version 1.2.10 would be a date.
    rf"(?!\d\.\d+\.\d\d$|\d+\.\d\.\d\d$)(?P<one>\d\d?)(?P<mark>[-/.])(?P<two>\d\d?)(?P=mark){_YEAR}",
    rf"{_DAY}\.?(?:[-/ ]| of | de )?{_NAMED},?(?:[-/ ]| de )?{_YEAR}",
    rf"{_NAMED}[-/ ]{_DAY}(?:, ?|[-/ ]){_YEAR}",
    rf"(?P<year>\d{{4}})[-/ ]{_NAMED}[-/ ]{_DAY}",
    r"(?P<year>\d{4})[年년] ?(?P<month>\d\d?)[月월] ?(?P<day>\d\d?)[日일]",
)
_ORDER_WORDS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}

DateParts = dict[str, str]


def split_date(text: str) -> DateParts | None:
    """Return the named parts of something written like a date."""
    if 6 <= len(text) <= 60:
        text = text.lower()
        for form in _DATE_FORMS:
            if match := re.fullmatch(_WEEKDAY + form + _CLOCK, text):
                parts = match.groupdict("")
                month = parts.get("month", "1")
                return parts if month.isdigit() or month in _MONTHS else None
    return None


def _moment(parts: DateParts, order: str) -> datetime | None:
    if "one" in parts:
        placed = dict(zip(order, (parts["one"], parts["two"], parts["year"]), strict=True))
        year, month, day = placed["y"], placed["m"], placed["d"]
    else:
        year, month, day = parts["year"], parts["month"], parts["day"]
    hour = int(parts["hour"] or 0)
    if parts["half"] and hour <= 12:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    try:
        return datetime(
            century + int(year),
            _MONTHS.get(month) or int(month),
            int(day),
            hour,
            int(parts["minute"] or 0),
            int(parts["second"] or 0),
            int(parts["part"][:6].ljust(6, "0")),
        )
    except ValueError:
        return None


def _offset(zone: str) -> timedelta:
    digits = re.sub(r"\D", "", zone).ljust(4, "0")
    return timedelta(hours=int(digits[:2]), minutes=int(digits[2:])) * (-1 if "-" in zone else 1)


def proven_orders(dates: Iterable[DateParts]) -> set[str]:
    """Return the orders that some date needs, by having a day past the twelfth."""
    orders = set()
    for parts in dates:
        if "one" in parts:
            fitting = [order for order in ("dmy", "mdy") if _moment(parts, order)]
            if len(fitting) == 1:
                orders.add(fitting[0])
    return orders


def read_dates(texts: Iterable[str], layout: Layout) -> Reading:
    """Read distinct texts as dates, without a time zone."""
    dates = {text: parts for text in texts if (parts := split_date(text))}
    reading = Reading({})
    order = _choose_order(dates, layout, reading)
    offsets = {zone: _offset(zone) for zone in {parts["zone"] for parts in dates.values()} if zone}
    to_utc = len(set(offsets.values())) > 1
    for text, parts in dates.items():
        if moment := _moment(parts, order):
            shift = to_utc and parts["zone"] and 1 < moment.year < 9999
            reading.values[text] = moment - offsets[parts["zone"]] if shift else moment
    if to_utc:
        reading.notes.append("has several time zones, and is read in UTC.")
    if any(len(parts["year"]) == 2 for parts in dates.values()):
        reading.notes.append("has two-digit years, read as 1969 to 2068.")
    if layout["options"].get("date_order") and len(reading.values) < len(dates):
        unfit = next(text for text in dates if text not in reading.values)
        if "one" in dates[unfit]:
            reading.problem = (
                f"has {unfit!r}, which is no date when read {_ORDER_WORDS[order]}. "
                "Check --date-order, or correct the file."
            )
    return reading


def _choose_order(dates: dict[str, DateParts], layout: Layout, reading: Reading) -> str:
    if given := layout["options"].get("date_order"):
        return str(given)
    unordered = {text: parts for text, parts in dates.items() if "one" in parts}
    proven = proven_orders(unordered.values())
    if len(proven) > 1:
        reading.problem = (
            "has both day-first and month-first dates. Write them one way in the file, "
            "or pass --date-order ymd if they start with the year."
        )
    if proven:
        order = min(proven)
        if all(len(p["year"]) == 2 and _moment(p, "ymd") for p in unordered.values()):
            reading.notes.append(
                f"is read {_ORDER_WORDS[order]}. Pass --date-order ymd if the year is first."
            )
        return order
    doubtful = next((t for t, p in unordered.items() if _moment(p, "dmy") != _moment(p, "mdy")), "")
    if not doubtful:
        return "dmy"
    if hint := layout["hints"].get("date_order"):
        reading.notes.append(
            f"is read {_ORDER_WORDS[hint]}, like the file's other dates. --date-order changes that."
        )
        return str(hint)
    if unordered[doubtful]["mark"] == ".":
        reading.notes.append("is read day first, as is usual with dots. --date-order changes that.")
    else:
        reading.problem = (
            f"has dates such as {doubtful!r}, which may be day first or month first. "
            "Pass --date-order dmy or --date-order mdy."
        )
    return "dmy"
