"""Finds where a table starts, and names its columns.

The evidence is the body of the table: a header has words where the body has numbers or dates.
"""

import re
from collections import Counter
from itertools import pairwise
from typing import Any

from sandsmith.tables.loader.errors import TableError
from sandsmith.tables.loader.kinds import cell_kind
from sandsmith.tables.loader.numerals import UNIT_PATTERN

Row = list[str]

_MOST_TITLE_ROWS = 200
_MOST_HEADER_ROWS = 4
# A line under the names, or dashes in place of units.
_RULE = r":?[-=][-=:]*"
_UNIT = re.compile(rf"[(\[].*[)\]]|(?:in )?(?:{UNIT_PATTERN}|[gmlLshtVK])(?:/\w{{1,3}})?")


def row_extent(row: Row) -> int:
    """Count the cells up to the last that is filled."""
    return max((index for index, cell in enumerate(row, 1) if cell), default=0)


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _is_year(text: str) -> bool:
    return re.fullmatch(r"(18|19|20)\d\d", text) is not None


class _Body:
    """What the later rows of a sample look like."""

    def __init__(self, rows: list[Row]) -> None:
        rows = [row for row in rows if any(row)]
        later = rows[len(rows) // 2 :][:60]
        self.rows = [row for row in later if _filled(row) > 1] or later
        self.filled = sorted(map(_filled, self.rows))[len(self.rows) // 2]
        self.extent = sorted(map(row_extent, self.rows))[len(self.rows) // 2]
        self.kinds: dict[int, str] = {}
        for index in range(max(map(len, self.rows))):
            kinds = Counter(filter(None, map(cell_kind, self.column(index))))
            typed = next((kind for kind, _ in kinds.most_common() if kind != "text"), None)
            if typed and kinds[typed] * 2 >= kinds.total():
                self.kinds[index] = typed
        self.lengths = set(map(len, self.rows))
        fitting = next(row for row in rows if len(row) in self.lengths)
        self.has_fitting_header = 0 < len(self.split(fitting)[0]) == len(self.kinds)

    def column(self, index: int) -> list[str]:
        return [row[index] for row in self.rows if index < len(row) and row[index]]

    def split(self, row: Row) -> tuple[dict[int, str], dict[int, str]]:
        """Sort a row's cells in typed columns into labels, and values that fit."""
        labels: dict[int, str] = {}
        values: dict[int, str] = {}
        for index, kind in self.kinds.items():
            if index < len(row) and (found := cell_kind(row[index])):
                (values if found == kind else labels)[index] = row[index]
        return labels, values

    def is_labels(self, row: Row) -> bool:
        labels, values = self.split(row)
        return bool(labels) and not values

    def is_prose(self, row: Row) -> bool:
        """Recognise a title that is split at its commas, above a header of the right length."""
        wordy = row[0].startswith("# ") or any(cell.count(" ") >= 2 for cell in row)
        return wordy and self.has_fitting_header and len(row) not in self.lengths

    def is_data(self, row: Row) -> bool:
        """Say whether the table's first row is data, so that there is no header."""
        labels, values = self.split(row)
        if not self.kinds:
            recurring = [c for i, c in enumerate(row) if c and self.column(i).count(c) > 1]
            return len(self.rows) > 3 and len(recurring) * 2 > len(row) > 1
        if labels or not values:
            return False
        # Wide tables are headed by years, or by other evenly spaced numbers.
        years = [index for index, text in values.items() if _is_year(text)]
        if len(years) == len(values) and not any(all(map(_is_year, self.column(i))) for i in years):
            return False
        numbers = [int(text) for text in values.values() if re.fullmatch("[0-9]{1,9}", text)]
        steps = {after - before for before, after in pairwise(numbers)}
        if len(numbers) == len(values) > 2 and len(steps) == 1 and min(steps) > 0:
            return numbers[0] != 0 and len(values) == len(row)
        return row != ["0", "1"] and row[0] != ""


def find_header(rows: list[Row], options: dict[str, Any]) -> tuple[int, int]:
    """Return the index of the first row of the table, and of its first row of data."""
    skipped = options.get("skip_rows")
    if not any(map(any, rows[skipped:])):
        raise TableError("It has no rows" + (" below those skipped." if skipped else "."))
    body = _Body(rows[skipped:])
    start = _first_row(rows, body) if skipped is None else skipped
    while not any(rows[start]):
        start += 1
    if (given := options.get("header_rows")) is not None:
        if skipped is None and given > 1 and start and _is_groups(rows[start - 1], rows[start]):
            start -= 1
        return start, min(start + given, len(rows))
    if body.is_data(rows[start]):
        return start, start
    end = start + 1
    while end < min(len(rows) - 1, start + _MOST_HEADER_ROWS):
        if not _continues_header(rows[start:end], rows[end], body):
            break
        end += 1
    # A survey of words alone has no numbers to show where its header ends, but its metadata does.
    for below in range(end, min(len(rows) - 1, start + _MOST_HEADER_ROWS)):
        if _is_metadata(rows[below]) and not any(map(_is_metadata, body.rows[-1:])):
            end = below + 1
    if skipped is None and start and _is_groups(rows[start - 1], rows[start]):
        start -= 1
    return start, end


def _first_row(rows: list[Row], body: _Body) -> int:
    filled = [(index, row) for index, row in enumerate(rows[:_MOST_TITLE_ROWS]) if any(row)]
    if body.extent == 1:
        # Above a single column, a title is told by its mark or by the gap below it.
        for (index, row), (below, under) in pairwise(filled):
            titled = below > index + 1 and body.is_labels(under)
            if not (titled or (row[0].startswith(("#", "```")) and not body.is_data(under))):
                return index
    widest = values = 0
    for index, row in filled:
        extent = row_extent(row)
        after_gap = index > 0 and not any(rows[index - 1])
        # Titles and export details are narrower than the row of labels that follows them.
        wider = extent > widest or (after_gap and extent == widest == 2 and index < 30)
        complete = extent >= body.extent and _filled(row) * 2 > body.filled
        labels = body.is_labels(row) if body.kinds else after_gap and extent > widest
        if widest and wider and complete and labels and row != filled[0][1]:
            return index
        values += bool(body.split(row)[1])
        if values > 1 and body.is_labels(filled[0][1]) and widest >= body.extent:
            break  # these rows are a table themselves
        if not body.is_prose(row):
            widest = max(widest, extent if _filled(row) > 1 else 1)
        widest = max(widest, 1)
        if widest >= max(body.extent, 3) and not row[0].startswith("#"):
            break
    for index, row in filled:
        # pandas heads one column and its index with ",name".
        spans = (_filled(row) > 1 or not row[0]) and row_extent(row) >= body.extent
        if (spans or _filled(row) * 2 > body.filled) and not body.is_prose(row):
            return index
    return filled[0][0] if filled else 0


def _is_groups(above: Row, names: Row) -> bool:
    """Say whether a row spans the names below it, as in "2023,,2024," over "Q1,Q2,Q1,Q2"."""
    spread = _filled(above) < row_extent(above) <= len(names)
    return spread and (_filled(above) > 1 or not _can_name(names))


def _can_name(row: Row) -> bool:
    row = row[: row_extent(row)]
    return all(row[1:]) and len(set(row)) == len(row)


def _continues_header(header: list[Row], row: Row, body: _Body) -> bool:
    if row == header[-1] or re.fullmatch(_RULE, "".join(row)):
        return True
    if not body.is_labels(row):
        return False
    labels, _ = body.split(row)
    if any(text in body.column(index) for index, text in labels.items()) and len(body.rows) > 2:
        return False
    if _is_units(list(labels.values())):
        return True
    # A first row of "Bob, absent" is data, and its stray word is reported later.
    if len(labels) < len(body.kinds):
        return False
    asks = any(" " in text and text.endswith("?") for text in labels.values())
    return asks or len(set(labels.values())) > 2 or not _can_name(header[-1])


def _is_units(row: Row) -> bool:
    return sum(bool(_UNIT.fullmatch(cell)) for cell in row) * 2 >= _filled(row) > 0


def _is_metadata(row: Row) -> bool:
    return _filled(row) > 1 and all(re.fullmatch(r'\{".*\}', cell) for cell in row if cell)


def header_descriptions(header: list[Row]) -> Row:
    """Return the second row, if the first names each column and the second explains the names."""
    rows = [row for row in header if not _is_metadata(row)]
    if len(rows) != 2 or rows[0] == rows[1] or _is_units(rows[1]):
        return []
    names, below = rows
    if not _can_name(names) or row_extent(names) < row_extent(below):
        return []
    repeats = any(a and a == b for a, b in zip(names, below, strict=False))
    terse = not any(name.count(" ") >= 3 for name in names)
    sentences = terse and any(cell.count(" ") >= 3 or cell.endswith("?") for cell in below)
    return below if len(rows) < len(header) or repeats or sentences else []


def header_names(header: list[Row], width: int) -> list[str]:
    """Name columns from the header's rows, each `width` long. Repeats are not yet numbered."""
    if header_descriptions(header):
        return header[0]
    rows = [row for row in header if not re.fullmatch(_RULE, "".join(row))]
    rows = [row for row in rows if not _is_metadata(row)] or header
    rows = list({tuple(row): row for row in rows}.values())
    used = max(map(row_extent, rows), default=0)
    enough = [row for row in rows if _can_name(row) and row_extent(row) == used]
    enough = [row for row in enough if not _is_units(row)]
    if len(enough) == 1 or len(rows) == 1:
        chosen = (enough or rows)[0]
        return [
            name or next((row[index] for row in rows if row[index]), "")
            for index, name in enumerate(chosen)
        ]
    parts: list[list[str]] = [[] for _ in range(width)]
    for number, row in enumerate(rows, 1):
        group = ""
        for index, cell in enumerate(row[:used]):
            spans = number < len(rows) and rows[number][index] and not _is_units(rows[number])
            group = cell or (group if spans else "")
            if group and group not in parts[index]:
                parts[index].append(group)
    return [" ".join(words) for words in parts]
