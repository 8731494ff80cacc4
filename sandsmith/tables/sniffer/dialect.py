"""Works out what separates and quotes the cells of a text file."""

import re
from collections import Counter
from typing import Any

from sandsmith.tables.loader.errors import TableError
from sandsmith.tables.loader.layouts import Layout
from sandsmith.tables.loader.numerals import split_numeral
from sandsmith.tables.loader.records import quotes_hold, split_records

# In a tie the first wins: prose and numbers hold commas far more often than tabs.
_DELIMITERS = "\t;|,"
DELIMITER_NAMES = {"tab": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


def find_dialect(lines: list[str], given: str | None) -> dict[str, Any]:
    """Return `delimiter` (None for a single column), `quote` and `escape`."""
    if given is not None:
        given = {**DELIMITER_NAMES, "\\t": "\t"}.get(given.lower(), given)
        if len(given) != 1 or given in '"\r\n':
            raise TableError(f"{given!r} cannot separate columns. Give one character, or 'tab'.")
    elif declared := re.fullmatch(r'"?sep=([^"])"?\s*', lines[0]):
        given = declared[1]
    choices = [_dialect(delimiter) for delimiter in given or _DELIMITERS]
    best = max(choices, key=lambda dialect: _regularity(lines, dialect))
    if not given and _is_one_column(lines, best):
        best = _dialect(" " if _is_spaced_table(lines) else None)
    if _is_single_quoted(lines, best["delimiter"] or ","):
        single = {**best, "quote": "'"}
        return single if _regularity(lines, single) >= _regularity(lines, best) else best
    if any('\\"' in line for line in lines) and not quotes_hold(lines, best):
        escaped = {**best, "escape": "\\"}
        best = escaped if quotes_hold(lines, escaped) else best
    if best["delimiter"] == "\t" and not quotes_hold(lines, best):
        # Many programs write TSV with no quoting at all.
        bare = {**best, "quote": None}
        best = bare if _regularity(lines, bare) == 1 else best
    return best


def _dialect(delimiter: str | None) -> dict[str, Any]:
    return {"delimiter": delimiter, "quote": '"', "escape": None}


def _widths(lines: list[str], dialect: Layout) -> list[int]:
    records = split_records(lines, dialect, checked=False)
    return [len(row) for _, row in records if len(row) > 1 or (row and row[0].strip())]


def _regularity(lines: list[str], dialect: Layout) -> float:
    """Score by the share of rows that have the commonest width above one."""
    widths = _widths(lines, dialect)
    counts = Counter(width for width in widths if width > 1)
    if not counts:
        return 0
    # A mark that the first line lacks may belong to a column's values, such as "red|blue".
    headed = counts.total() if widths[0] > 1 else 0
    return (2 * max(counts.values()) + headed) / (3 * len(widths))


def _is_one_column(lines: list[str], dialect: Layout) -> bool:
    widths = _widths(lines, dialect)
    if not widths or max(widths) == 1:
        return True
    if widths[0] > 1:
        return False
    body = [line.strip() for line in lines[1:] if line.strip()]
    if dialect["delimiter"] == "," and all(map(split_numeral, body)):
        return True
    if lines[1].strip() and all(", " in line and "  " not in line for line in body):
        rows = [line.split(", ") for line in body]  # "Name" over "Lovelace, Ada"
        if max(map(len, rows)) == 2 == max(widths) and not any(split_numeral(r[1]) for r in rows):
            return True
    later = widths[len(widths) // 2 :]
    return later.count(1) * 2 > len(later) or sum(width > 1 for width in widths) < 2


def _is_spaced_table(lines: list[str]) -> bool:
    rows = [line.split() for line in lines if line.strip()]
    if len(rows) < 3 or len({len(row) for row in rows}) > 1 or len(rows[0]) < 2:
        return False
    # "Full name" over "Ada Lovelace" is one column, and so is "Net weight" over "12 kg".
    return all(sum(bool(split_numeral(cell)) for cell in row) >= 2 for row in rows[1:])


def _is_single_quoted(lines: list[str], delimiter: str) -> bool:
    def quoted(quote: str) -> list[bool]:
        mark = re.escape(delimiter)
        cell = re.compile(rf"(?:^|{mark}){quote}[^{quote}]*{quote}(?:{mark}|\r?$)")
        return [cell.search(line) is not None for line in lines]

    singles = quoted("'")
    return (singles[0] or sum(singles) * 2 > len(lines)) and not any(quoted('"'))
