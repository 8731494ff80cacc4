"""Loads a table, whatever its format."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import pandas as pd
import pyarrow as pa

from sandsmith.tables.loader.cells import as_series, text_cells, tidy_cells
from sandsmith.tables.loader.columns import TypedColumn
from sandsmith.tables.loader.delimited import read_delimited
from sandsmith.tables.loader.documents import read_document
from sandsmith.tables.loader.errors import TableError, check_limit
from sandsmith.tables.loader.files import Content, File, unpacked
from sandsmith.tables.loader.grid import gather_columns
from sandsmith.tables.loader.layouts import LAYOUT_VERSION, Cells, Layout
from sandsmith.tables.loader.numerals import split_numeral
from sandsmith.tables.loader.rows import notes_on_last_value
from sandsmith.tables.loader.texts import is_unnamed, unique_names
from sandsmith.tables.loader.typed import read_database, read_parquet
from sandsmith.tables.loader.workbook import (
    WORKBOOK_FORMATS,
    open_workbook,
    reading_workbook,
    sheet_rows,
)


def column_type(series: "pd.Series[Any]") -> str:
    """Return "integer", "number", "boolean", "date" or "text"."""
    kinds = {"i": "integer", "u": "integer", "f": "number", "b": "boolean", "M": "date"}
    return kinds.get(series.dtype.kind, "text")


def load_table(
    path: File, layout: Layout, columns: Iterable[str] | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """Return the table, and warnings for the user.

    `attrs["problems"]` maps each column that could not be read to the reason and the fix.
    `attrs["cleanable"]` lists those of them that only have stray cells or mixed units.
    `attrs["descriptions"]` has what the header says of a column below its name.
    `attrs["lists"]` names the columns that hold lists of numbered choices.
    `attrs["spellings"]` has examples of how the file writes each column of dates.
    With `columns`, the table has the same rows but only those of the columns that exist.
    """
    if layout.get("version") != LAYOUT_VERSION:
        raise TableError("Its layout was recorded by another version of Sandsmith.")
    wanted = None if columns is None else set(columns)
    warnings = list(layout["warnings"])
    problems: dict[str, str] = {}
    try:
        found = _read_columns(unpacked(path, layout), layout, wanted, warnings, problems)
    except UnicodeError as error:
        raise TableError(
            f"It is not {layout['encoding']} text throughout. Name its encoding with --encoding."
        ) from error
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise TableError(f"It is damaged, or has an unsupported type: {error}") from error
    except RecursionError:
        raise TableError("It is nested too deeply to be a table.") from None
    rows = len(next(iter(found.values())))
    check_limit(rows, "max_rows", layout["options"])
    series, spellings, cleanable, lists = {}, {}, [], []
    for name in layout["options"].get("types", {}).keys() - {*found, *layout.get("names", ())}:
        warnings.append(f"--type names {name!r}, which is not a column of this table.")
    for name in list(found):
        cells = found.pop(name)  # so that each column's texts are freed once it is typed
        if wanted is not None and name not in wanted:
            continue
        if layout.get("header") and is_unnamed(name) and cells.null_count == rows:
            continue
        column = TypedColumn(name, cells, layout)
        if "header" in layout and "footer_rows" not in layout["options"]:
            column.notes += notes_on_last_value(column.cells)
        series[name] = as_series(column.cells)
        spellings[name] = column.spellings
        warnings += [f"Column {name!r} {note}" for note in column.notes]
        if column.holds_lists:
            lists.append(name)
        if column.cleanable and name not in problems:
            cleanable.append(name)
        if column.problem:
            problems[name] = f"Column {name!r} {column.problem}"
    table = pd.DataFrame(series, index=pd.RangeIndex(rows), copy=False)
    table.attrs["problems"] = {name: why for name, why in problems.items() if name in series}
    table.attrs["descriptions"] = layout.get("descriptions", {})
    table.attrs["lists"] = lists
    table.attrs["cleanable"] = cleanable
    table.attrs["spellings"] = {name: texts for name, texts in spellings.items() if texts}
    return table, warnings


def _read_columns(
    content: Content,
    layout: Layout,
    wanted: set[str] | None,
    warnings: list[str],
    problems: dict[str, str],
) -> dict[str, Cells]:
    """Return at least one column, and at least the wanted ones."""
    if layout["format"] in ("json", "jsonl"):
        fields = read_document(content, layout, warnings)
        cells = (tidy_cells(text_cells(texts)) for texts in fields.values())
        return dict(zip(unique_names(fields), cells, strict=True))
    names = layout["names"]
    indexes = [i for i, name in enumerate(names) if wanted is None or name in wanted]
    if layout["format"] == "parquet":
        return read_parquet(content, layout, indexes or [0], warnings)
    if layout["format"] == "sqlite":
        return read_database(content, layout, indexes or [0])
    if layout["format"] in WORKBOOK_FORMATS:
        found = _read_sheet(content, layout, warnings, problems)
    else:
        found = read_delimited(content, layout, indexes, warnings)
    return {names[index]: cells for index, cells in found.items()}


def _read_sheet(
    content: Content, layout: Layout, warnings: list[str], problems: dict[str, str]
) -> dict[int, Cells]:
    names, start = layout["names"], layout["data_line"]
    with open_workbook(content, layout["format"]) as book, reading_workbook():
        merged, uncomputed = book.quirks(layout["sheet"])
        tops: dict[int, list[tuple[int, int]]] = {}
        for index, top, bottom in merged:
            tops.setdefault(top, []).append((index, bottom))

        def filled() -> Iterator[tuple[int, list[str]]]:
            labels: dict[int, tuple[str, int]] = {}
            rows = enumerate(sheet_rows(book, layout["sheet"], layout["options"]), 1)
            for number, row in islice(rows, start - 1, None):
                if not row:
                    continue
                row += [""] * (len(names) - len(row))
                for index, bottom in tops.get(number, ()):
                    # A merged label belongs to each of its rows. A merged amount counts once.
                    text = row[index] if index < len(names) else ""
                    if not split_numeral(text) or re.fullmatch(r"(19|20)\d\d", text):
                        labels[index] = text, bottom
                for index, (text, bottom) in labels.items():
                    if text and number <= bottom:
                        row[index] = text
                yield number, row

        columns = gather_columns(filled(), layout, warnings)
    for index in uncomputed & {index for index, cells in columns.items() if cells.null_count}:
        problems[names[index]] = (
            f"Column {names[index]!r} has formulas that were never computed. "
            "Open the workbook in a spreadsheet program and save it."
        )
    return columns
