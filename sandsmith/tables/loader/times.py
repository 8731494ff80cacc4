"""Durations and times of day as people write them: 30:15, 1:36.37, 1h 30m, PT45M, 9:05 PM.

A duration becomes a number, so that it sorts and adds up. A time of day stays text, spelled so
that it sorts.
"""

import re
from collections.abc import Iterable
from statistics import median

from sandsmith.tables.loader.layouts import Layout, Reading
from sandsmith.tables.loader.numerals import split_numeral

_SECONDS = {"weeks": 604_800, "days": 86_400, "hours": 3600, "minutes": 60, "seconds": 1}
_AMOUNT = r"\d{1,9}(?:[.,]\d{1,2}|\.\d{4,9}|(?<=\b0)\.\d{3})?"  # 1,500 may be thousands
_WITH_UNITS = re.compile(
    rf"(?P<sign>-)?(?:(?P<weeks>{_AMOUNT}) ?w(?:eeks?|ks?)?,? ?)?"
    rf"(?:(?P<days>{_AMOUNT}) ?d(?:ays?)?,? ?)?"
    rf"(?:(?P<hours>{_AMOUNT}) ?h(?:ours?|rs?)?,? ?)?"
    rf"(?:(?P<minutes>{_AMOUNT}) ?m(?:inutes?|ins?)?,? ?)?"
    rf"(?:(?P<seconds>{_AMOUNT}) ?s(?:econds?|ecs?)?)?",
    re.ASCII,
)
_ISO_DURATION = re.compile(
    r"(?P<sign>-)?P(?:(?P<weeks>\d{1,9})W)?(?:(?P<days>\d{1,9})D)?(?:T(?:(?P<hours>\d{1,9})H)?"
    r"(?:(?P<minutes>\d{1,9})M)?(?:(?P<seconds>\d{1,12}(?:\.\d{1,9})?)S)?)?",
    re.ASCII,
)
# Days may come first, as Python writes them (1 day, 6:00:00) or as .NET does (1.06:00:00).
_WITH_COLONS = re.compile(
    r"(?:(?P<days>-?\d{1,9}) days?,? \+?)?(?P<sign>-)?(?:(?P<dotted>\d{1,9})\.(?=\d\d:\d\d:))?"
    r"(?P<fields>\d{1,6}(?::[0-5]\d){1,2})(?P<fraction>[.,]\d{1,9})?",
    re.ASCII,
)
_TIME_OF_DAY = re.compile(
    r"(?P<hour>[01]?\d|2[0-3]|24(?=[:0]+$))(?P<rest>(?::[0-5]\d){0,2})(?P<fraction>\.\d{1,9})?"
    r"(?: ?(?P<half>[ap])\.?m\.?)?",
    re.ASCII | re.IGNORECASE,
)
_BARE_SECONDS = re.compile(r"[0-5]?\d\.\d{1,9}", re.ASCII)
_FIRST_HOUR_OF_DAY = 6


def split_duration(text: str) -> dict[str, float] | None:
    """Return a duration's amounts by unit. 3:15 does not say its unit, and is {"": 3.25}."""
    if match := _WITH_COLONS.fullmatch(text):
        sign = -1 if match["sign"] else 1
        fields = [sign * float(field) for field in match["fields"].split(":")]
        fields[-1] += sign * float((match["fraction"] or "0").replace(",", "."))
        days = {"days": float(match["days"])} if match["days"] else {}
        if match["dotted"]:
            days["days"] = sign * float(match["dotted"])
        if len(fields) == 3 or days:
            return days | dict(zip(("hours", "minutes", "seconds"), fields, strict=False))
        if match["fraction"]:
            return {"minutes": fields[0], "seconds": fields[1]}
        return {"": fields[0] + fields[1] / 60}
    if match := _WITH_UNITS.fullmatch(text) or _ISO_DURATION.fullmatch(text):
        sign = -1 if match["sign"] else 1
        amounts = {unit: match[unit] for unit in _SECONDS if match[unit]}
        return {unit: sign * float(n.replace(",", ".")) for unit, n in amounts.items()} or None
    return None


def time_of_day(text: str) -> str | None:
    """Spell a time of day on the 24-hour clock, with two digits for the hour."""
    match = _TIME_OF_DAY.fullmatch(text)
    if match is None or not (match["rest"] or match["half"]):
        return None
    hour = int(match["hour"])
    if (match["fraction"] and len(match["rest"]) < 6) or (match["half"] and hour > 12):
        return None
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"] in "pP")
    return f"{hour:02}{match['rest'] or ':00'}{match['fraction'] or ''}"


def holds_times(sample: list[str]) -> bool:
    """Say whether most texts are times or durations, and not numbers that share one unit."""
    times = [text for text in sample if time_of_day(text) or split_duration(text)]
    if not times or len(times) * 2 < len(sample):
        return False
    numerals = list(map(split_numeral, times))
    if all(numerals):
        return len({unit for text in times for unit in split_duration(text) or ()}) > 1
    # One number and one letter may be a decade, a seat, a million or a part: 1980s, 4d, 5m, P2D.
    lettered = [re.fullmatch(r"-?P?[\d.,]+ ?([A-Za-z])", text) for text in times]
    letters = {match[1] for match in lettered if match}
    return not all(lettered) or (len(letters) > 1 and letters != {"W", "D"})


def are_times_of_day(texts: Iterable[str]) -> bool:
    """Tell times of day from durations: they fit on a clock, and most are not in the night."""
    times = []
    for text in texts:
        if spelled := time_of_day(text):
            if text[-1] in "mM.":
                return True
            times.append(spelled)
        elif split_duration(text):
            return False
    hours = [int(spelled[:2]) for spelled in times]
    return median(hours or [0]) >= _FIRST_HOUR_OF_DAY or not "".join(times).strip("0:")


def read_times_of_day(texts: list[str], name: str) -> Reading:
    """Respell the texts that are times of day, and keep the others."""
    times = {text: spelled for text in texts if (spelled := time_of_day(text))}
    reading = Reading({text: times.get(text, text) for text in texts})
    if changed := next((text for text, spelled in times.items() if text != spelled), None):
        reading.notes.append(
            f"holds times of day, read as text that sorts: {changed!r} is {times[changed]!r}."
        )
        if max(times.values()) < "13" and changed[-1].isdigit():
            reading.notes[0] += f" If they are durations, pass --type {f'{name}=number'!r}."
    return reading


def read_durations(texts: list[str], layout: Layout) -> Reading:
    """Read distinct texts as numbers in one unit, which follows from how they are written."""
    durations = {text: amounts for text in texts if (amounts := split_duration(text))}
    units = {unit for amounts in durations.values() for unit in amounts}
    if units == {"minutes", "seconds"}:  # 58.21 beside 1:02.40
        durations |= {t: {"seconds": float(t)} for t in texts if _BARE_SECONDS.fullmatch(t)}
    if units <= {""}:
        unit = ""
    elif units <= {"weeks", "days"}:
        unit = "days"
    elif units & {"weeks", "days", "hours"}:
        unit = "hours"
    else:
        unit = "seconds" if "seconds" in units else "minutes"
    # Beside 1:02:03 or 1:02.40, 59:30 is minutes and seconds.
    scale = _SECONDS | {"": (60 if "seconds" in units else _SECONDS[unit]) if unit else 1}
    reading = Reading({"0": 0.0})
    for text, amounts in durations.items():
        reading.values[text] = sum(n * scale[name] for name, n in amounts.items()) / scale[unit]
    example = next((text for text in durations if reading.values[text]), "0")
    unit = unit or "the unit before the colon (hours or minutes)"
    reading.notes.append(
        f"holds durations, read as numbers in {unit}: {example!r} is {reading.values[example]:.6g}."
    )
    return reading
