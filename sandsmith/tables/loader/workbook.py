"""Reads the sheets of an Excel workbook as rows of texts."""

import re
import warnings as python_warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime, time
from typing import Any

from sandsmith.tables.loader.basics import FilePath, TableError

_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
# A formula that no spreadsheet program has computed. One that gave "" is marked t="str".
_UNCOMPUTED = re.compile(
    rb'<c r="([A-Z]+\d+)"(?![^>]*t="str")[^>]*><f(?:[^>]*/>|[^>]*>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)


@contextmanager
def open_workbook(path: FilePath) -> Iterator[Any]:
    import openpyxl

    # Given a name, openpyxl would judge the file by its extension.
    with open(path, "rb") as file, python_warnings.catch_warnings():
        python_warnings.filterwarnings("ignore", module="openpyxl")
        try:
            with closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
                yield book
        except (TableError, MemoryError):
            raise
        except Exception as error:  # damage surfaces as zip, XML, key and type errors
            raise TableError(
                f"It is not a readable Excel workbook ({error}). Save it again as .xlsx or CSV."
            ) from error


def native_text(value: Any, options: dict[str, Any]) -> str:
    """Spell a typed value so that it is read back unchanged."""
    if isinstance(value, float):
        text = repr(value)
        # 1.234 could be taken for thousands, and 1.2340 cannot.
        text += "0" * bool(re.fullmatch(r"-?\d{1,3}\.\d{3}", text))
        return text.replace(".", ",") if options.get("decimal") == "comma" else text
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return "" if value is None else str(value)


def sheet_rows(sheet: Any, options: dict[str, Any]) -> Iterator[list[str]]:
    """Yield every row from the first, without its trailing empty cells."""
    sheet.reset_dimensions()  # some programs record a wrong size, which would cut the table short
    for cells in sheet.iter_rows():
        row = []
        for cell in cells:
            text = native_text(cell.value, options)
            if type(cell.value) is int and re.fullmatch("00+", cell.number_format or ""):
                text = text.zfill(len(cell.number_format))
            row.append(text)
        while row and not row[-1].strip():
            row.pop()
        yield row


def sheet_quirks(sheet: Any) -> tuple[list[tuple[int, int, int]], set[int]]:
    """Return the column, first and last row of merged cells, and columns of uncomputed formulas.

    openpyxl's streaming reader reports neither, so they are found in the sheet's XML.
    """
    from openpyxl.utils import range_boundaries

    merged: set[bytes] = set()
    uncomputed: set[bytes] = set()
    tail = b""
    with sheet._get_source() as source:
        while block := source.read(1 << 20):
            block, tail = tail + block, block[-16384:]
            merged.update(_MERGED.findall(block))
            if b"<f" in block:
                uncomputed.update(ref.rstrip(b"0123456789") for ref in _UNCOMPUTED.findall(block))
    boxes = [range_boundaries(ref.decode()) for ref in merged]
    return (
        [(left - 1, top, bottom) for left, top, _, bottom in boxes if bottom > top],
        {range_boundaries(f"{letters.decode()}1")[0] - 1 for letters in uncomputed},
    )
