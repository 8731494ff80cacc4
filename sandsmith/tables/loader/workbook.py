"""Reads the sheets of a workbook as rows of texts."""

import warnings as python_warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from sandsmith.tables.loader.errors import TableError
from sandsmith.tables.loader.files import Content, open_bytes
from sandsmith.tables.loader.texts import native_text
from sandsmith.tables.loader.xlsx import XlsxBook

WORKBOOK_FORMATS = ("xlsx", "xls", "ods")


class CalamineBook:
    """An .xls or .ods workbook, with the attributes of an `XlsxBook`."""

    def __init__(self, file: BinaryIO) -> None:
        try:
            import python_calamine as calamine
        except ImportError:
            raise TableError(
                "Reading .xls and .ods needs the package python-calamine. Install it where the "
                "file is read, which includes a sandbox's image, or save the file as .xlsx."
            ) from None
        self._book = calamine.load_workbook(file)
        self.visible = {
            sheet.name: sheet.visible == calamine.SheetVisibleEnum.Visible
            for sheet in self._book.sheets_metadata
            if sheet.typ == calamine.SheetTypeEnum.WorkSheet
        }

    def rows(self, title: str) -> Iterator[list[Any]]:
        for row in self._book.get_sheet_by_name(title).to_python(skip_empty_area=False):
            # These formats store every number as a float.
            yield [int(v) if isinstance(v, float) and v.is_integer() else v for v in row]

    def quirks(self, title: str) -> tuple[list[tuple[int, int, int]], set[int]]:
        boxes = self._book.get_sheet_by_name(title).merged_cell_ranges or []
        return [(left, top + 1, bottom + 1) for (top, left), (bottom, _) in boxes], set()


Workbook = XlsxBook | CalamineBook


@contextmanager
def reading_workbook() -> Iterator[None]:
    """Report damage, which surfaces as zip, XML, key and type errors, and as Rust's panics."""
    with python_warnings.catch_warnings():
        python_warnings.filterwarnings("ignore", module="openpyxl")
        try:
            yield
        except (TableError, MemoryError, KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:
            raise TableError(
                f"It is not a readable workbook ({error}). "
                "Save it again, with no password, as .xlsx or CSV."
            ) from error


@contextmanager
def open_workbook(content: Content, kind: str) -> Iterator[Workbook]:
    with open_bytes(content) as file:
        with reading_workbook():
            book = XlsxBook(file) if kind == "xlsx" else CalamineBook(file)
        yield book


def sheet_rows(book: Workbook, title: str, options: dict[str, Any]) -> Iterator[list[str]]:
    """Yield every row from the first, without its trailing empty cells."""
    for values in book.rows(title):
        row = [native_text(value, options) for value in values]
        while row and not row[-1].strip():
            row.pop()
        yield row
