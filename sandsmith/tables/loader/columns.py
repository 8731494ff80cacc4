"""Gives a column of texts its type. Plain spellings are cast by Arrow; others are read one by one.

A column is converted only if every cell is understood. Otherwise it stays text, and says why.
"""

import re
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sandsmith.core.text import counted, examples_of
from sandsmith.tables.loader.cells import (
    DATE_TYPE,
    TEXT_TYPE,
    distinct_texts,
    has_byte,
    is_among,
    is_exact,
    mapped,
    replaced,
    without,
)
from sandsmith.tables.loader.dates import read_dates, split_date
from sandsmith.tables.loader.layouts import Cells, Layout, Reading
from sandsmith.tables.loader.marks import may_hold_marks, without_marks
from sandsmith.tables.loader.numerals import is_code, read_numbers, split_numeral
from sandsmith.tables.loader.texts import BOOLEAN_WORDS, GAP_WORDS, NULL_WORDS, tidy_text
from sandsmith.tables.loader.times import (
    are_times_of_day,
    holds_times,
    read_durations,
    read_times_of_day,
    time_of_day,
)
from sandsmith.tables.loader.vectorized import uniform_moments, uniform_numbers
from sandsmith.tables.loader.versions_and_choices import (
    VERSION_PATTERN,
    choice_evidence,
    may_be_choices,
    may_be_versions,
    version_evidence,
)

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ][\d:.]{5,15})?", re.ASCII)
_PLAIN_NUMBER = re.compile(r"-?(?!0\d)(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_PROVES_POINT = re.compile(r"^-?0\.|\d{4}\.|\.(\d\d?|\d{4,})$")
_SAMPLED = 200
_FEW_STRAYS = 10
_DATE_NAME = re.compile(r"(?<!to.)(?<![a-z])(?:date|datum|fecha)(?![a-z])", re.IGNORECASE)


def plain_type(sample: list[str], layout: Layout) -> Any:
    """Return the Arrow type of texts that are spelled as programs spell it, or None."""
    if not sample:
        return None
    if all(map(_ISO_DATE.fullmatch, sample)):
        return DATE_TYPE
    if not all(map(_PLAIN_NUMBER.fullmatch, sample)):
        return None
    if all(text.lstrip("-").isdigit() for text in sample):
        return pa.int64()
    mark = layout["options"].get("decimal")
    doubt = layout.get("delimiter") == ";" or layout["hints"].get("decimal") == "comma"
    if mark is None and (not doubt or any(map(_PROVES_POINT.search, sample))):
        mark = "point"
    return pa.float64() if mark == "point" else None


class TypedColumn:
    """A column's typed `cells`, with `notes` and perhaps a `problem`, each ending a sentence."""

    def __init__(self, name: str, cells: Cells, layout: Layout) -> None:
        self.notes: list[str] = []
        self.problem = ""
        self.cleanable = False
        self.spellings: list[str] = []  # of dates, where they are not written as programs do
        self.holds_lists = False
        self._name = name
        self._layout = layout
        self._asked = layout["options"].get("types", {}).get(name)
        if self._asked == "text" and cells.type != TEXT_TYPE:
            cells = cells.cast(TEXT_TYPE)
        self.cells = cells
        if cells.type == TEXT_TYPE:
            if missing := layout["options"].get("missing"):
                cells = without(cells, map(tidy_text, missing))
            self.cells = self._typed(cells)
        if self.cells.type == pa.int64() and _DATE_NAME.search(name) and not self._asked:
            self._read_day_numbers()

    def _typed(self, cells: Cells) -> Cells:
        sample = _spread(cells)
        filled = [text for text in sample if text not in GAP_WORDS]
        timed = holds_times(filled)
        if timed and self._asked != "number" and are_times_of_day(texts := distinct_texts(cells)):
            reading = read_times_of_day(texts, self._name)
            self.notes += reading.notes
            return self._as_text(replaced(cells, reading.values) if self.notes else cells, sample)
        if self._asked == "text" or (not self._asked and self._only_looks_numeric(cells, filled)):
            return self._as_text(cells, sample)
        typed = self._infer(cells, sample, read_durations if timed else None)
        if timed and typed.type != TEXT_TYPE and not self._asked and all(map(time_of_day, filled)):
            self.notes.append(
                f"may hold times of day. If so, pass --type {f'{self._name}=text'!r}."
            )
        if typed.type == TEXT_TYPE and filled and may_hold_marks(filled):
            return self._read_marked(cells) or typed
        return typed

    def _only_looks_numeric(self, cells: Cells, sample: list[str]) -> bool:
        fix = f"If they are numbers, pass --type {f'{self._name}=number'!r}."
        if sample and may_be_choices(sample) and has_byte(cells, ","):
            texts = distinct_texts(without(cells, GAP_WORDS))
            if found := choice_evidence(texts, self._layout):
                self.holds_lists = True
                self.notes.append(f"holds lists of choices, such as {found[0]!r}, as text. {fix}")
                return True
        if sample and may_be_versions(sample) and has_byte(cells, "."):
            distinct = without(pc.unique(cells), GAP_WORDS).drop_null()
            fitting = pc.all(pc.match_substring_regex(distinct, f"^{VERSION_PATTERN}$")).as_py()
            if fitting and (found := version_evidence(distinct.to_pylist())):
                self.notes.append(
                    f"holds versions or codes, such as {examples_of(found)}, so it is read as "
                    f"text, whose order is not that of the versions. {fix}"
                )
                return True
        return False

    def _read_marked(self, cells: Cells) -> Cells | None:
        """Read numbers that have statistical marks among them."""
        changes = without_marks(distinct_texts(cells), self._layout)
        if changes is None:
            return None
        unmarked = TypedColumn(self._name, replaced(cells, changes), self._layout)
        if unmarked.cells.type == TEXT_TYPE:
            return None
        self.notes, self.problem, self.cleanable = unmarked.notes, "", False
        if gaps := [text for text, number in changes.items() if number is None]:
            self._note_missing(cells.filter(is_among(cells, gaps)))
        if flagged := [text for text, number in changes.items() if number is not None]:
            count = pc.sum(is_among(cells, flagged)).as_py()
            self.notes.append(
                f"has a flag after {counted(count, 'number')} ({examples_of(flagged)}). "
                "The numbers are read without their flags."
            )
        return unmarked.cells

    def _infer(self, cells: Cells, sample: list[str], reader: Any) -> Cells:
        gaps = [text for text in sample if text in GAP_WORDS]
        if not gaps and (plain := self._cast(cells, sample)) is not None:
            return plain
        if sample and len(gaps) * 2 < len(sample) and not (reader or _reader_for(sample)):
            return self._as_text(cells, sample)
        present = without(cells, GAP_WORDS)
        sample = _spread(present)
        reader = reader or _reader_for(sample)
        typed = self._cast(present, sample)
        if typed is None and reader is not None:
            typed = self._read(present, sample, reader)
        if typed is None:
            return self._as_text(cells, sample)
        if present.null_count > cells.null_count:
            self._note_missing(cells.filter(is_among(cells, GAP_WORDS)))
        return typed

    def _cast(self, cells: Cells, sample: list[str]) -> Cells | None:
        """Convert a column whose cells are all spelled as programs spell them."""
        kind = plain_type(sample, self._layout)
        if kind is None or (kind != DATE_TYPE and _has_padding_zero(cells)):
            return None
        typed = _try_cast(cells, kind)
        if kind == pa.float64() and typed is not None and not is_exact(typed):
            return None
        return typed

    def _read(self, cells: Cells, sample: list[str], reader: Any) -> Cells | None:
        if reader is read_dates:
            dates = sorted(filter(split_date, sample), key=lambda text: (len(text), text))
            self.spellings = list(dict.fromkeys([dates[0], dates[-1]]))
        shortcut = {read_numbers: uniform_numbers, read_dates: uniform_moments}.get(reader)
        if shortcut and (found := shortcut(cells, sample, self._layout)):
            self.notes += found[1]
            return found[0]
        keeps_codes = reader is read_numbers and not self._asked
        if keeps_codes and any(map(is_code, sample)):
            return None
        distinct = pc.unique(cells).drop_null()
        texts = distinct.to_pylist()
        if keeps_codes and any(map(is_code, texts)):
            return None
        reading: Reading = reader(texts, self._layout)
        strays = [text for text in texts if text not in reading.values]
        if reading.problem:
            self.problem, self.cleanable = reading.problem, reading.cleanable
        elif strays:
            self._report_strays(cells, strays, len(texts), reader)
        else:
            self.notes += reading.notes
            values = [reading.values[text] for text in texts]
            if reader is read_numbers and any(isinstance(value, float) for value in values):
                values = [float(value) for value in values]
            return mapped(cells, distinct, pa.array(values))
        return None

    def _report_strays(self, cells: Cells, strays: list[str], distinct: int, reader: Any) -> None:
        if reader is _read_booleans or len(strays) > max(_FEW_STRAYS, distinct / 10):
            return  # this is a column of text
        found = is_among(cells, strays)
        kind = {read_numbers: "numbers", read_dates: "dates", read_durations: "durations"}[reader]
        first = pc.index(found, True).as_py() + 1
        message = (
            f"holds {kind}, but also {examples_of(strays)} "
            f"({counted(pc.sum(found).as_py(), 'cell')}, the first in data row "
            f"{first:,}), so it is read as text. To read it as {kind}, "
            "correct the file or pass --missing with each value that means missing."
        )
        if first == 1 and "header" in self._layout:
            message += " If that row is part of the header, pass --header-rows."
        # Categories (1, 2, 3+) and keys (536365, C536379) are of use as text.
        categories = distinct <= 20 and len(cells) >= 5 * distinct
        keys = all(re.fullmatch(r"[A-Z]+-?\d+|\d+-?[A-Z]+\d*", text) for text in strays)
        if categories or keys or len(strays) > _FEW_STRAYS:
            self.notes.append(message)
        else:
            self.problem, self.cleanable = message, True

    def _as_text(self, cells: Cells, sample: list[str]) -> Cells:
        suspect = is_among(cells, NULL_WORDS | {"None"})
        if not pc.any(suspect).as_py():
            return cells
        found = cells.filter(suspect)
        words = set(pc.unique(found).to_pylist())
        others = [text for text in sample if text not in NULL_WORDS]
        # Among EU and APAC, NA is North America; among DE and ZA, it is Namibia.
        among_codes = others and all(re.fullmatch("[A-Z]{2,5}", text) for text in others)
        real = words & ({"None", "NA"} if among_codes else {"None"})
        for word in sorted(real):
            self.notes.append(f"keeps {word!r} as a value. Pass --missing {word} if it is not one.")
        if words == real:
            return cells
        self._note_missing(found.filter(is_among(found, words - real)))
        return without(cells, words - real)

    def _note_missing(self, found: Cells) -> None:
        words = examples_of(pc.unique(found).to_pylist())
        self.notes.append(f"has {words} in {counted(len(found), 'cell')}, read as missing.")

    def _read_day_numbers(self) -> None:
        """Read 20240131, or a spreadsheet's 45322, in a column that is named as a date."""
        low, high = pc.min_max(self.cells).as_py().values()
        if low is not None and 25_569 <= low <= high <= 62_093:  # 1970 to 2069
            micros = pc.multiply(pc.subtract(self.cells, 25_569), 86_400_000_000)
            self.cells = micros.cast(DATE_TYPE)
            self.notes.append("holds spreadsheet day numbers, which are read as dates.")
        elif low is not None and 1800_01_01 <= low <= high <= 2200_12_31:
            distinct = pc.unique(self.cells).drop_null()
            try:
                days = [datetime.strptime(str(day), "%Y%m%d") for day in distinct.to_pylist()]
            except ValueError:
                return
            self.cells = mapped(self.cells, distinct, pa.array(days))
            self.notes.append("holds numbers such as 20240131, which are read as dates.")


def _spread(cells: Cells) -> list[str]:
    """Return some filled cells from the start, middle and end."""
    if cells.null_count * 2 > len(cells):
        cells = cells.drop_null()
    step = max(len(cells) // 8, _SAMPLED // 8)
    pieces = (cells.slice(start, _SAMPLED // 8) for start in range(0, len(cells), step))
    return [text for piece in pieces for text in piece.to_pylist() if text is not None]


def _reader_for(sample: list[str]) -> Any:
    """Return the reader that understands at least half of a sample, if one does."""
    texts = [text for text in sample if text not in GAP_WORDS]
    for reader, understands in (
        (_read_booleans, lambda text: text.lower() in BOOLEAN_WORDS),
        (read_numbers, split_numeral),
        (read_dates, split_date),
    ):
        if texts and sum(bool(understands(text)) for text in texts) * 2 >= len(texts):
            return reader
    return None


def _read_booleans(texts: list[str], layout: Layout) -> Reading:
    return Reading({t: BOOLEAN_WORDS[t.lower()] for t in texts if t.lower() in BOOLEAN_WORDS})


def _has_padding_zero(cells: Cells) -> bool:
    """Find 007 and 0x1F, both of which Arrow would take for numbers."""
    for chunk in cells.chunks:
        _, bounds, texts = chunk.buffers()
        if texts:
            starts = np.frombuffer(bounds, np.int64)[chunk.offset :][: len(chunk) + 1]
            data = np.frombuffer(texts, np.uint8)
            zeros = np.flatnonzero(data.take(starts[:-1], mode="clip") == ord("0"))
            longer = starts[zeros][starts[zeros + 1] - starts[zeros] > 1]
            if (data[longer + 1] != ord(".")).any():
                return True
    return False


def _try_cast(cells: Cells, kind: Any) -> Cells | None:
    try:
        return cells.cast(kind)
    except pa.ArrowInvalid:
        return None
