"""Splits the lines of a text file into cells, with the standard library's parser."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from sandsmith.tables.loader.errors import TableError
from sandsmith.tables.loader.layouts import Layout

# A file of one column is split at a character that text does not contain.
_NO_DELIMITER = "\x1f"


def _csv_reader(lines: Iterable[str], layout: Layout, strict: bool) -> Any:
    csv.field_size_limit(2**31 - 1)
    return csv.reader(
        lines,
        delimiter=layout["delimiter"] or _NO_DELIMITER,
        skipinitialspace=True,
        escapechar=layout["escape"],
        quotechar=layout["quote"],
        quoting=csv.QUOTE_MINIMAL if layout["quote"] else csv.QUOTE_NONE,
        strict=strict,
    )


def quotes_hold(lines: Iterable[str], layout: Layout) -> bool:
    """Say whether every quote that opens a cell is closed at the end of a cell."""
    try:
        deque(_csv_reader(lines, layout, strict=True), maxlen=0)
    except csv.Error:
        return False
    return True


def split_records(
    lines: Iterable[str], layout: Layout, first: int = 1, checked: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Yield each record with the number of its first line."""
    padded = re.compile(rf'" +(?={re.escape(layout["delimiter"] or _NO_DELIMITER)}|\r?$)')
    pending: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            pending.append(line)
            yield line

    for row in _csv_reader(remembered(), layout, strict=False):
        spans = checked and len(pending) > 1
        if spans and not quotes_hold((padded.sub('"', line) for line in pending), layout):
            raise TableError(
                f"A quote that opens on line {first:,} is not closed properly, and would swallow "
                "the lines below it. Close it, and double any quote inside a value."
            )
        yield first, row
        first += len(pending)
        pending.clear()
