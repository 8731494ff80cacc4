"""Shortcuts for columns in which every cell has one form, such as $1,234.50 or 1/31/2024 8:30.

Reading a million distinct texts one by one takes seconds. Each shortcut gives what that reading
would give, or None if any cell has another form or there is any doubt.
"""

import re
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sandsmith.tables.loader.dates import read_dates
from sandsmith.tables.loader.layouts import Cells, Layout
from sandsmith.tables.loader.numerals import proven_marks, read_numbers, split_numeral

Shortcut = tuple[Cells, list[str]] | None


def _all_match(cells: Cells, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(cells, f"^{pattern}$")).as_py())


def uniform_numbers(cells: Cells, sample: list[str], layout: Layout) -> Shortcut:
    """Read decimals that share their marks and their unit."""
    reading = read_numbers(sample, layout)
    marks = list(proven_marks(filter(None, map(split_numeral, sample))))
    form = re.fullmatch(r"-?([^\d(.,+-]*)[\d.,]+([^\d).,-]*)", sample[0])
    fractional = any(isinstance(value, float) for value in reading.values.values())
    if not (form and fractional and len(marks) == 1 and sample[0] in reading.values):
        return None
    if reading.problem or layout["options"].get("decimal", marks[0]) != marks[0]:
        return None
    group, point = ",." if marks == ["point"] else ".,"
    digits = rf"(0|[1-9]\d{{0,14}}|[1-9]\d{{0,2}}([{group}]\d{{3}}){{1,4}})([{point}]\d+)?"
    if not _all_match(cells, rf"-?\Q{form[1]}\E{digits}\Q{form[2]}\E"):
        return None
    for old, new in ((form[1], ""), (form[2], ""), (group, ""), (point, ".")):
        if old and old != new:
            cells = pc.replace_substring(cells, old, new)
    return cells.cast(pa.float64()), reading.notes


def uniform_moments(cells: Cells, sample: list[str], layout: Layout) -> Shortcut:
    """Read dates with times, by reading the days, which are few, and adding the times."""
    form = re.search(r"[T ]\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AP]M)?(Z|[-+]\d\d:?\d\d)?$", sample[0])
    if form is None:
        return None
    hours = r"0?[1-9]|1[0-2]" if form[3] else r"[01]?\d|2[0-3]"
    parts = pc.extract_regex(
        cells,
        rf"^(?P<day>[^:]*\d)[T ](?P<hour>{hours}):(?P<minute>[0-5]\d)"
        r"(?::(?P<second>[0-5]\d)(?:\.(?P<part>\d{1,6})\d*)?)?"
        rf"(?P<half>{' ?[AP]M' if form[3] else ''})\Q{form[4] or ''}\E$",
    )
    if parts.null_count > cells.null_count:
        return None

    def field(name: str, width: int = 1) -> Any:
        return pc.ascii_rpad(pc.struct_field(parts, name), width, "0").cast(pa.int64())

    days = pc.struct_field(parts, "day")
    distinct = pc.unique(days).drop_null()
    reading = read_dates(texts := distinct.to_pylist(), layout)
    if reading.problem or len(reading.values) < len(texts):
        return None
    hour = field("hour")
    if form[3]:
        afternoon = pc.ends_with(pc.struct_field(parts, "half"), "PM")
        hour = pc.add(pc.if_else(pc.equal(hour, 12), 0, hour), pc.if_else(afternoon, 12, 0))
    clock = hour
    for scale, value in ((60, field("minute")), (60, field("second")), (10**6, field("part", 6))):
        clock = pc.add(pc.multiply(clock, scale), value)
    midnights = pa.array([reading.values[text] for text in texts])
    start = pc.take(midnights, pc.index_in(days, distinct))
    return pc.add(start, clock.cast(pa.duration("us"))), reading.notes
