"""Turns rows of texts, which may be ragged, into columns."""

from collections.abc import Iterable
from itertools import islice

import pyarrow as pa

from sandsmith.core.text import counted, examples_of
from sandsmith.tables.loader.cells import TEXT_TYPE, text_cells, tidy_cells
from sandsmith.tables.loader.errors import TableError, check_limit
from sandsmith.tables.loader.layouts import Cells, Layout
from sandsmith.tables.loader.rows import data_rows

_BATCH_CELLS = 200_000


def gather_columns(
    rows: Iterable[tuple[int, list[str]]], layout: Layout, warnings: list[str]
) -> dict[int, Cells]:
    """Collect the rows of data. Short ones are padded; a long one is an error unless waived."""
    width = len(layout["names"])
    short: dict[int, int] = {}  # the line of each short row, by its position
    long: list[int] = []

    def fitted() -> Iterable[tuple[int, list[str]]]:
        for number, row in rows:
            if len(row) == width:
                yield 0, row
            elif len(row) < width:
                if any(cell.strip() for cell in row):
                    yield number, row + [""] * (width - len(row))
            elif not any(cell.strip() for cell in row[width:]):
                yield 0, row[:width]
            elif layout["options"].get("skip_bad_rows"):
                long.append(number)
            elif layout["format"] != "csv":
                raise TableError(
                    f"Row {number:,} has a value to the right of the table. Give its column a "
                    "name, or pass --skip-bad-rows to leave such rows out."
                )
            else:
                raise TableError(
                    f"Line {number:,} has {len(row):,} cells, but the table has "
                    f"{counted(width, 'column')}. Put quotes around a value that holds the "
                    "separator, or pass --skip-bad-rows to leave such rows out. If the header "
                    "was misjudged, pass --skip-rows or --delimiter."
                )

    def noted() -> Iterable[list[str]]:
        for position, (line, row) in enumerate(fitted()):
            if line:
                short[position] = line
            yield row

    chunks: list[list[Cells]] = [[] for _ in range(width)]
    remaining, count = iter(noted()), 0
    while batch := list(islice(remaining, _BATCH_CELLS // width + 1)):
        count += len(batch)
        check_limit(count, "max_rows", layout["options"])
        for chunk, texts in zip(chunks, zip(*batch, strict=True), strict=True):
            chunk += text_cells(texts).chunks
    columns = {i: tidy_cells(pa.chunked_array(chunk, TEXT_TYPE)) for i, chunk in enumerate(chunks)}
    lines = pa.array(map(short.get, range(count)), pa.int64()) if short else None
    if long:
        warnings.append(
            f"Left out {counted(len(long), 'row')} with too many cells (line {examples_of(long)})."
        )
    return data_rows(columns, layout, warnings, lines)
