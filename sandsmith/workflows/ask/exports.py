"""Hands an answer on: as a data frame, or as a file. Nothing is rounded or cut."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sandsmith.core.errors import InputError
from sandsmith.registry.files import write_atomically
from sandsmith.workflows.ask.answer import Answer, answer_fields
from sandsmith.workflows.ask.display import Grid, grids, main_grid, single_values
from sandsmith.workflows.ask.page import page

if TYPE_CHECKING:
    import pandas as pd

_DATE = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d:\d\d(\.\d+)?)?")
_FORMULA_MARKS = ("=", "+", "-", "@", "\t", "\r")
_EXCEL_ROWS = 1_048_575
_EXCEL_TEXT = 32_767
_EXCEL_WHOLE = 10**15


def frame_of(grid: Grid) -> pd.DataFrame:
    import pandas as pd

    frame = pd.DataFrame(grid.rows, columns=grid.header)
    for name, column in frame.items():
        known = column.dropna()
        if len(known) and all(isinstance(text, str) and _DATE.fullmatch(text) for text in known):
            dates = pd.to_datetime(column, format="ISO8601", errors="coerce")
            frame[name] = dates if dates.count() == len(known) else column
    return frame


def require_writable(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"Cannot tell what to write to {path}. End it in {', '.join(_FORMATS)}.")
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: name a file in a folder that exists.")


def save(answer: Answer, path: Path) -> None:
    require_writable(path)
    if answer.result is None:
        raise InputError(f"There is no answer to save. {' '.join(answer.errors[:1])}")
    write_atomically(path, _FORMATS[path.suffix.lower()](answer, answer.result))


def left_out(answer: Answer, path: Path) -> list[str]:
    """Return the fields of a result that a file of one table has no place for."""
    result = answer.result or {}
    if path.suffix.lower() not in (".csv", ".parquet") or not grids(result):
        return []
    return [name for name in result if name != main_grid(result).title]


def _csv(answer: Answer, result: dict[str, Any]) -> bytes:
    """A spreadsheet would run text that looks like a formula, unless a quote mark precedes it."""
    grid, text = main_grid(result), io.StringIO()
    for row in (grid.header, *grid.rows):
        cells = map(_flat, row)
        csv.writer(text).writerow(
            f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_MARKS) else cell
            for cell in cells
        )
    content = text.getvalue()
    # Excel takes a file for UTF-8 only if it has the mark.
    return content.encode("ascii" if content.isascii() else "utf-8-sig", "backslashreplace")


def _parquet(answer: Answer, result: dict[str, Any]) -> bytes:
    frame = frame_of(main_grid(result))
    for name in frame.columns[frame.dtypes == "object"]:  # a Parquet column has one type
        if set(map(type, frame[name].dropna())) != {bool}:
            frame[name] = frame[name].map(lambda cell: str(_flat(cell)), na_action="ignore")
    return frame.to_parquet(index=False)


def _xlsx(answer: Answer, result: dict[str, Any]) -> bytes:
    from openpyxl import Workbook

    singles = single_values(result)
    tables = grids(result) + [main_grid(singles)] * bool(singles)
    about = [["Question", answer.question], ["Method", answer.method], ["Trust", answer.trust]]
    about += [["Warning", warning] for warning in answer.warnings]
    book = Workbook()
    book.remove(book.worksheets[0])
    for grid in (*tables, Grid("About", ["About", "This answer"], about)):
        _add_sheet(book, grid)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def _add_sheet(book: Any, grid: Grid) -> None:
    from openpyxl.styles import Font

    if len(grid.rows) > _EXCEL_ROWS:
        raise InputError(f"A sheet holds {_EXCEL_ROWS:,} rows. Save this as CSV or Parquet.")
    sheet = book.create_sheet(" ".join(re.findall(r"\w+", grid.title))[:28] or "Figures")
    frame = frame_of(grid)
    is_date = [kind.kind == "M" for kind in frame.dtypes]
    for number, row in enumerate((grid.header, *grid.rows), 1):
        for place, value in enumerate(row):
            cell = sheet.cell(number, place + 1)
            if value and number > 1 and is_date[place]:
                moment = datetime.fromisoformat(value)
                cell.value = moment if "T" in value else moment.date()
            else:
                _fill(cell, _flat(value))
    for place, cell in enumerate(sheet[1]):
        cell.font = Font(bold=True)
        widths = (len(str(row[place])) for row in (grid.header, *grid.rows[:200]))
        sheet.column_dimensions[cell.column_letter].width = min(max(widths) + 3, 80)
    sheet.freeze_panes = "A2"


def _fill(cell: Any, value: Any) -> None:
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE

    if isinstance(value, int) and abs(value) >= _EXCEL_WHOLE:  # Excel would lose its last digits
        value = str(value)
    if not isinstance(value, str):
        cell.value = value
        return
    if len(value) > _EXCEL_TEXT:
        raise InputError(f"A cell holds {_EXCEL_TEXT:,} characters. Save this as CSV or Parquet.")
    cell.value = ILLEGAL_CHARACTERS_RE.sub(lambda found: f"_x{ord(found[0]):04X}_", value)
    cell.data_type = "s"


def _flat(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value


_FORMATS: dict[str, Callable[[Answer, dict[str, Any]], bytes | str]] = {
    ".csv": _csv,
    ".xlsx": _xlsx,
    ".parquet": _parquet,
    ".json": lambda answer, result: json.dumps(answer_fields(answer), indent=2),
    ".html": lambda answer, result: page(answer, whole=True),
}
