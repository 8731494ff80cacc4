"""Reads CSV and its kin. Arrow reads a regular file; anything irregular is read line by line."""

import csv
import os
import re
import sys
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from sandsmith.tables.loader.cells import TEXT_TYPE, is_exact, tidy_cells
from sandsmith.tables.loader.columns import plain_type
from sandsmith.tables.loader.edges import EDGE_ROWS
from sandsmith.tables.loader.errors import TableError
from sandsmith.tables.loader.files import Content, open_bytes, open_text
from sandsmith.tables.loader.grid import gather_columns
from sandsmith.tables.loader.layouts import Cells, Layout
from sandsmith.tables.loader.records import quotes_hold, split_records
from sandsmith.tables.loader.rows import data_rows, may_have_other_ends, may_hold_other_rows
from sandsmith.tables.loader.texts import tidy_text
from sandsmith.tables.loader.versions_and_choices import may_be_versions

_BLOCK = 1 << 20
_FIRST_ROWS = 100
_MOST_THREADS = 8


def read_delimited(
    content: Content, layout: Layout, wanted: list[int], warnings: list[str]
) -> dict[int, Cells]:
    """Return the data rows of the wanted columns and the first, or of all if that was needed."""
    if not layout["encoding"].startswith("utf-8"):
        with open_text(content, layout["encoding"]) as file:
            content, layout = file.read().encode(), layout | {"encoding": "utf-8"}
    everything = list(range(len(layout["names"])))
    columns = None
    plain = layout["delimiter"] and layout["delimiter"].isascii() and layout["delimiter"] != " "
    lines = _survey(content, layout) if plain and layout["quote"] == '"' else 0
    if lines != 0 and not layout["escape"]:
        head = _first_rows(content, layout)
        footer = may_have_other_ends(_edge_rows(content, layout, head), layout)
        some = everything if footer else sorted({0, *wanted})
        # Parsing straight into numbers is quickest, and fails on the first cell that is none.
        if types := {} if footer else _likely_types(content, layout, head, some, wanted):
            columns = _read_regular(content, layout, some, types, lines)
        columns = columns or _read_regular(content, layout, some, {}, lines)
        if columns and some != everything and may_hold_other_rows(columns, layout):
            columns = _read_regular(content, layout, everything, {}, lines)
    if columns:
        return data_rows(columns, layout, warnings)
    return _read_by_line(content, layout, warnings)


def _likely_types(
    content: Content, layout: Layout, rows: list[list[str]], indexes: list[int], wanted: list[int]
) -> dict[int, Any]:
    """Pick out the columns that start with plain numbers or dates."""
    if layout["options"].get("missing"):
        return {}
    types = {}
    for index in indexes:
        sample = [row[index] for row in rows if row[index:] and row[index]]
        kind = plain_type(sample, layout)
        # Once 17.10 is parsed as a number, nothing tells it from 17.1.
        if kind == pa.float64() and may_be_versions(sample):
            continue
        if layout["names"][index] in layout["options"].get("types", ()):
            continue
        # A repeat of a header such as 2024 must not pass for a number.
        numeric_name = plain_type([row[index] for row in layout["header"] if row[index]], layout)
        if kind is not None and numeric_name is None:
            types[index] = kind
    # A code taken for an integer does no harm in a column that is read only to find the rows.
    if pa.int64() in map(types.get, wanted) and _may_have_codes(content, layout):
        return {index: kind for index, kind in types.items() if kind != pa.int64()}
    return types


def _may_have_codes(content: Content, layout: Layout) -> bool:
    """Say whether any cell may start like 007 or 0x1F, which Arrow takes for integers."""
    delimiter = ord(layout["delimiter"])
    with open_bytes(content) as file:
        # Blocks of whole lines, small enough to stay in the processor's cache.
        while block := file.read(_BLOCK // 8) + file.readline():
            data = np.frombuffer(b"\n" + block, np.uint8)
            found = data[:-2] <= ord(",")  # also white space and quotes
            if delimiter > ord(","):
                found |= data[:-2] == delimiter
            found &= data[1:-1] == ord("0")
            found &= data[2:] >= ord("0")
            if found.any() and (data[2:][found] != delimiter).any():
                return True
    return False


def _read_by_line(content: Content, layout: Layout, warnings: list[str]) -> dict[int, Cells]:
    start = layout["data_line"]
    with open_text(content, layout["encoding"]) as file:
        try:
            records = split_records(islice(file, start - 1, None), layout, start)
            if layout["delimiter"] is None:
                # In a file of one column, an empty line may be a missing value: have it counted.
                records = ((number, row or [""]) for number, row in records)
            return gather_columns(records, layout, warnings)
        except csv.Error as error:
            raise TableError(f"It is not valid CSV: {error}.") from error


def _first_rows(content: Content, layout: Layout) -> list[list[str]]:
    with open_text(content, layout["encoding"]) as file:
        records = split_records(islice(file, layout["data_line"] - 1, None), layout, checked=False)
        filled = (row for _, row in records if any(map(tidy_text, row)))
        return list(islice(filled, _FIRST_ROWS))


def _edge_rows(content: Content, layout: Layout, head: list[list[str]]) -> list[list[str]]:
    """Return some filled rows from each end of the file."""
    tail = head[EDGE_ROWS:]
    if len(head) == _FIRST_ROWS:
        with open_bytes(content) as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _BLOCK // 8))
            lines = file.read().decode(errors="replace").splitlines()
        records = split_records(lines[1:][-_FIRST_ROWS:], layout, checked=False)
        tail = [row for _, row in records if any(map(tidy_text, row))]
    width = len(layout["names"])
    rows = [*head[:EDGE_ROWS], *tail[-EDGE_ROWS:]]
    return [[*map(tidy_text, row), *[""] * width][:width] for row in rows]


def _survey(content: Content, layout: Layout) -> int | None:
    """Count the lines of a file that has quotes. Return 0 if Arrow would misread those."""
    with open_bytes(content) as file:
        if not any(b'"' in block for block in iter(lambda: file.read(_BLOCK), b"")):
            return None
    # Arrow takes a quote after a space for text, and the standard library for a quote.
    spaced = re.compile(rb' "(?<=[%s \r\n] ")' % re.escape(layout["delimiter"].encode()))
    breaks, tail = 0, b"\n"
    with open_bytes(content) as file:
        while block := file.read(_BLOCK):
            breaks += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            tail = tail[-64:] + block
            if b" " in tail and spaced.search(tail):
                return 0
    return breaks + 1 - tail[len(tail.rstrip()) :].count(b"\n")


def _quotes_close(content: Content, layout: Layout) -> bool:
    with open_text(content, layout["encoding"]) as file:
        return quotes_hold(islice(file, layout["data_line"] - 1, None), layout)


def _arrow_file(content: Content) -> Any:
    if isinstance(content, bytes):
        return pa.BufferReader(content)
    if isinstance(content, int):
        return pa.PythonFile(open_bytes(content), "r")
    return pa.OSFile(os.fsencode(content))


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _read_regular(
    content: Content, layout: Layout, indexes: list[int], types: dict[int, Any], lines: int | None
) -> dict[int, Cells] | None:
    """Read a file in which every row is full. Return None for any other."""
    names = [str(index) for index in range(len(layout["names"]))]
    skipped = layout["data_line"] - 1
    threads = pa.cpu_count()
    # A sandbox tells libraries to use one thread, and counts each against its limit on processes.
    pa.set_cpu_count(min(_usable_cores(), _MOST_THREADS))
    try:
        with _arrow_file(content) as file:
            table = arrow_csv.read_csv(
                file,
                arrow_csv.ReadOptions(
                    column_names=names,
                    skip_rows=skipped,
                    use_threads=file.size() > 4 * _BLOCK,
                ),
                arrow_csv.ParseOptions(
                    delimiter=layout["delimiter"], newlines_in_values=lines is not None
                ),
                arrow_csv.ConvertOptions(
                    column_types={name: types.get(i, TEXT_TYPE) for i, name in enumerate(names)},
                    check_utf8=False,
                    include_columns=[names[index] for index in indexes],
                    null_values=[""],
                    strings_can_be_null=True,
                ),
                memory_pool=pa.system_memory_pool(),  # Arrow's own is slower to touch new memory
            )
        columns = dict(zip(indexes, table.columns, strict=True))
        columns |= {index: tidy_cells(columns[index]) for index in indexes if index not in types}
    except pa.ArrowInvalid:
        return None
    finally:
        pa.set_cpu_count(threads)
    # Fewer rows than lines means a line break in quotes, perhaps those of a runaway quote.
    if (
        lines is not None
        and table.num_rows != lines - skipped
        and not _quotes_close(content, layout)
    ):
        return None
    floats = (columns[index] for index, kind in types.items() if kind == pa.float64())
    return columns if all(map(is_exact, floats)) else None
