"""Reads an .xlsx workbook's cells with openpyxl, which is shown none of the styling.

`openpyxl.load_workbook` refuses a whole workbook over one fill, font or page margin that it does
not know. So only its readers of the list of sheets and of a row are used.
"""

import re
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from typing import Any, BinaryIO
from xml.etree import ElementTree

_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
# A formula that no spreadsheet program has computed. One that gave "" is marked t="str".
_UNCOMPUTED = re.compile(
    rb'<c r="([A-Z]+\d+)"(?![^>]*t="str")[^>]*><f(?:[^>]*/>|[^>]*>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)
_CLOCK_FORMAT = re.compile(r"[hm]{1,2}(:[ms]{2}){1,2}(\.0+)?(;@)?", re.IGNORECASE)
_LAST_ROW = 1 << 20


def _past_a_day(moment: datetime, days: float) -> datetime | timedelta:
    """A cell that shows 6:00 may hold 30 hours, or a whole date and time."""
    return timedelta(seconds=round(days * 86_400, 3)) if days < 1000 else moment


def _on_twelve_hour_clock(moment: time) -> str:
    """Spell a time as its cell shows it, so that 1:30 AM is not taken for a duration."""
    half = "AM" if moment.hour < 12 else "PM"
    return f"{moment.hour % 12 or 12}{moment.isoformat()[2:]} {half}"


class XlsxBook:
    """`visible` says of each sheet, by title, whether it is shown."""

    def __init__(self, file: BinaryIO) -> None:
        from openpyxl.reader.excel import ExcelReader
        from openpyxl.styles.numbers import BUILTIN_FORMATS
        from openpyxl.xml.constants import ARC_STYLE, SHARED_STRINGS

        reader = ExcelReader(file, read_only=True, keep_links=False)
        reader.read_manifest()
        reader.read_workbook()
        self._archive, self._epoch = reader.archive, reader.wb.epoch
        sheets = [(s, part) for s, part in reader.parser.find_sheets() if "chart" not in part.Type]
        self.visible = {sheet.name: sheet.state == "visible" for sheet, _ in sheets}
        self._parts = {sheet.name: part.target for sheet, part in sheets}
        strings = reader.package.find(SHARED_STRINGS)
        self._strings = [
            "".join(t.text or "" for t in item.findall("{*}t") + item.findall("{*}r/{*}t"))
            for item in (self._elements(strings.PartName[1:], "si") if strings else ())
        ]
        self._strings = [text.replace("x005F_", "") for text in self._strings]
        self._formats: list[str] = []
        if ARC_STYLE in reader.valid_files:
            styles = ElementTree.fromstring(self._archive.read(ARC_STYLE))
            codes = {str(number): code for number, code in BUILTIN_FORMATS.items()}
            for own in styles.findall("{*}numFmts/{*}numFmt"):
                codes[own.get("numFmtId", "")] = own.get("formatCode", "")
            used = styles.findall("{*}cellXfs/{*}xf")
            self._formats = [codes.get(style.get("numFmtId", ""), "") for style in used]

    def _elements(self, part: str, tag: str) -> Iterator[ElementTree.Element]:
        ending = "}" + tag
        with self._archive.open(part) as source:
            for _, element in ElementTree.iterparse(source):
                if element.tag.endswith(ending):
                    yield element
                    element.clear()

    def rows(self, title: str) -> Iterator[list[Any]]:
        """Yield the values of every row from the first."""
        from openpyxl.styles.numbers import is_date_format, is_timedelta_format
        from openpyxl.utils.datetime import to_excel
        from openpyxl.worksheet._reader import WorkSheetParser

        formats = dict(enumerate(self._formats))
        padded = {style: len(code) for style, code in formats.items() if re.fullmatch("00+", code)}
        clocks = {style for style, code in formats.items() if _CLOCK_FORMAT.fullmatch(code)}
        halves = {style for style, code in formats.items() if "AM/PM" in code.upper()}
        parser = WorkSheetParser(
            None,
            self._strings,
            data_only=True,
            epoch=self._epoch,
            date_formats={style for style, code in formats.items() if is_date_format(code)},
            timedelta_formats={s for s, code in formats.items() if is_timedelta_format(code)},
        )
        last = 0
        for element in self._elements(self._parts[title], "row"):
            element.attrib = {key: value for key, value in element.items() if key == "r"}
            number, cells = parser.parse_row(element)
            yield from ([] for _ in range(last + 1, min(number, _LAST_ROW)))
            last = max(last, number)
            row: list[Any] = []
            for cell in cells:
                if (value := cell["value"]) is not None:
                    if type(value) is int and cell["style_id"] in padded:
                        value = str(value).zfill(padded[cell["style_id"]])
                    elif isinstance(value, datetime) and cell["style_id"] in clocks:
                        value = _past_a_day(value, to_excel(value, self._epoch))
                    elif isinstance(value, time) and cell["style_id"] in halves:
                        value = _on_twelve_hour_clock(value)
                    row += [None] * (cell["column"] - len(row))
                    row[cell["column"] - 1] = value
            yield row

    def quirks(self, title: str) -> tuple[list[tuple[int, int, int]], set[int]]:
        """Return merged cells' column, first and last row, and columns of uncomputed formulas."""
        from openpyxl.utils import range_boundaries

        merged: set[bytes] = set()
        uncomputed: set[bytes] = set()
        tail = b""
        with self._archive.open(self._parts[title]) as source:
            while block := source.read(1 << 20):
                block, tail = tail + block, block[-16384:]
                merged.update(_MERGED.findall(block))
                if b"<f" in block:
                    uncomputed.update(r.rstrip(b"0123456789") for r in _UNCOMPUTED.findall(block))
        boxes = [range_boundaries(ref.decode()) for ref in merged]
        return (
            [(left - 1, top, bottom) for left, top, _, bottom in boxes],
            {range_boundaries(f"{letters.decode()}1")[0] - 1 for letters in uncomputed},
        )
