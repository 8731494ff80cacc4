"""Splits the lines of a text file into cells, with the standard library's parser."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import Any

from sandsmith.tables.loader.basics import Layout, TableError

# A file of one column is split at a character that text does not contain.
NO_DELIMITER = "\x1f"


def split_records(
    lines: Iterable[str], layout: Layout, first: int = 1, checked: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Yield each record with the number of its first line."""
    csv.field_size_limit(2**31 - 1)
    dialect: dict[str, Any] = {
        "delimiter": layout["delimiter"] or NO_DELIMITER,
        "skipinitialspace": True,
        "escapechar": layout["escape"],
        "quotechar": layout["quote"],
        "quoting": csv.QUOTE_MINIMAL if layout["quote"] else csv.QUOTE_NONE,
    }
    pending: list[str] = []

    def remembered() -> Iterator[str]:
        for line in lines:
            pending.append(line)
            yield line

    for row in csv.reader(remembered(), **dialect):
        if checked and len(pending) > 1:
            _check_quotes(pending, dialect, first)
        yield first, row
        first += len(pending)
        pending.clear()


def _check_quotes(lines: list[str], dialect: dict[str, Any], number: int) -> None:
    """Refuse a quote that runs on by mistake, since it would swallow the rows below it."""
    padded = re.compile(rf'" +(?={re.escape(dialect["delimiter"])}|\r?$)')
    try:
        list(csv.reader((padded.sub('"', line) for line in lines), strict=True, **dialect))
    except csv.Error:
        raise TableError(
            f"A quote that opens on line {number:,} is not closed properly, and would swallow the "
            "lines below it. Close it, and double any quote inside a value."
        ) from None
