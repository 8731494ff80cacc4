"""Gives a column of texts its type. Plain spellings are cast by Arrow; others are read one by one.

A column is converted only if every cell is understood. Otherwise it stays text, and says why.
"""

import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from sandsmith.tables.loader.dates import read_dates, split_date
from sandsmith.tables.loader.layouts import Cells, Layout, Reading
from sandsmith.tables.loader.numerals import is_code, read_numbers, split_numeral
from sandsmith.tables.loader.texts import BOOLEAN_WORDS, GAP_WORDS, NULL_WORDS, PADDING, tidy_text
from sandsmith.tables.loader.vectorized import uniform_moments, uniform_numbers
from sandsmith.tables.loader.wording import counted, examples_of

TEXT_TYPE = pa.large_string()
DATE_TYPE = pa.timestamp("us")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ][\d:.]{5,15})?", re.ASCII)
_PLAIN_NUMBER = re.compile(r"-?(?!0\d)(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_PROVES_POINT = re.compile(r"^-?0\.|\d{4}\.|\.(\d\d?|\d{4,})$")
_SAMPLED = 200
_FEW_STRAYS = 10
_DATE_NAME = re.compile(r"(?<!to.)(?<![a-z])(?:date|datum|fecha)(?![a-z])", re.IGNORECASE)


def text_cells(texts: Iterable[str | None]) -> Cells:
    return pa.chunked_array([pa.array([text or None for text in texts], TEXT_TYPE)])


def is_among(cells: Cells, words: Iterable[str]) -> Cells:
    return pc.is_in(cells, pa.array(list(words), TEXT_TYPE))


def _without(cells: Cells, words: Iterable[str]) -> Cells:
    return pc.if_else(is_among(cells, words), pa.scalar(None, TEXT_TYPE), cells)


def _mapped(cells: Cells, old: Any, new: Any) -> Cells:
    return pc.take(new, pc.index_in(cells, old))


def tidy_cells(cells: Cells) -> Cells:
    """Apply `tidy_text` to every cell, and make the empty ones null."""
    # As signed bytes, white space and all that is not ASCII come before "!".
    buffers = (chunk.buffers()[2] for chunk in cells.chunks)
    lowest = min((np.frombuffer(b, np.int8).min() for b in buffers if b), default=ord("!"))
    if lowest > ord(" "):
        return cells
    if lowest < 0:
        cells.validate(full=True)  # the CSV reader leaves the check for UTF-8 until here
        old = pc.unique(cells.filter(pc.invert(pc.string_is_ascii(cells)))).to_pylist()
        if changed := {text: new for text in old if (new := tidy_text(text)) != text}:
            lists = (pa.array(list(side), TEXT_TYPE) for side in (changed, changed.values()))
            cells = pc.coalesce(_mapped(cells, *lists), cells)
    cells = pc.ascii_trim(cells, PADDING.encode("ascii", "ignore").decode())
    return _without(cells, [""]) if pc.min(pc.binary_length(cells)).as_py() == 0 else cells


def as_series(cells: Cells) -> "pd.Series[Any]":
    """Hand typed cells to pandas, in the types that pandas code expects."""
    kinds: dict[Any, Any] = {TEXT_TYPE: pd.StringDtype("pyarrow", np.nan)}
    if cells.null_count and pa.types.is_boolean(cells.type):
        kinds[cells.type] = pd.BooleanDtype()
    elif cells.null_count and cells.type == pa.int64() and not is_exact(cells):
        kinds[cells.type] = pd.Int64Dtype()
    series: pd.Series[Any] = cells.to_pandas(
        pa.system_memory_pool(), types_mapper=kinds.get, use_threads=False
    )
    # Arrow lends its memory read-only, and users' code assigns to cells.
    lent = isinstance(series.dtype, np.dtype) and cells.num_chunks == 1 and not cells.null_count
    return series.copy() if lent else series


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


def is_exact(numbers: Cells) -> bool:
    """Say whether numbers are small enough for a float to hold every whole digit."""
    return all(abs(bound or 0) < 2**53 for bound in pc.min_max(numbers).as_py().values())


class TypedColumn:
    """A column's typed `cells`, with `notes` and perhaps a `problem`, each ending a sentence."""

    def __init__(self, name: str, cells: Cells, layout: Layout) -> None:
        self.notes: list[str] = []
        self.problem = ""
        self.cleanable = False
        self.spellings: list[str] = []  # of dates, where they are not written as programs do
        self._layout = layout
        self.cells = cells
        if cells.type == TEXT_TYPE:
            if missing := layout["options"].get("missing"):
                cells = _without(cells, map(tidy_text, missing))
            self.cells = self._infer(cells)
        if self.cells.type == pa.int64() and _DATE_NAME.search(name):
            self._read_day_numbers()

    def _infer(self, cells: Cells) -> Cells:
        sample = _spread(cells)
        gaps = [text for text in sample if text in GAP_WORDS]
        if not gaps and (plain := self._cast(cells, sample)) is not None:
            return plain
        if sample and len(gaps) * 2 < len(sample) and _reader_for(sample) is None:
            return self._as_text(cells, sample)
        present = _without(cells, GAP_WORDS)
        sample = _spread(present)
        reader = _reader_for(sample)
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
        if reader is read_numbers and any(map(is_code, sample)):
            return None
        distinct = pc.unique(cells).drop_null()
        texts = distinct.to_pylist()
        if reader is read_numbers and any(map(is_code, texts)):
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
            return _mapped(cells, distinct, pa.array(values))
        return None

    def _report_strays(self, cells: Cells, strays: list[str], distinct: int, reader: Any) -> None:
        if reader is _read_booleans or len(strays) > max(_FEW_STRAYS, distinct / 10):
            return  # this is a column of text
        found = is_among(cells, strays)
        kind = "numbers" if reader is read_numbers else "dates"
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
        return _without(cells, words - real)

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
            self.cells = _mapped(self.cells, distinct, pa.array(days))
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
