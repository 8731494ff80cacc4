"""Leaves out the rows of a sheet or text file that are not data, and reports each kind."""

import re
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from sandsmith.tables.loader.columns import TEXT_TYPE, TypedColumn, is_among
from sandsmith.tables.loader.layouts import Cells, Layout
from sandsmith.tables.loader.wording import counted, examples_of

_TOTAL_WORDS = ("total", "totals", "grand total", "subtotal", "sum", "summe", "gesamt", "合计")
_TOTAL_LABELS = frozenset(
    case(word) + end
    for word in _TOTAL_WORDS
    for case in (str.lower, str.upper, str.title, str.capitalize)
    for end in ("", ":")
)
_TOTAL = re.compile(rf"\b(?:{'|'.join(_TOTAL_WORDS)})\b", re.IGNORECASE)
_FOOTNOTE = re.compile(
    r"[*©]|# |```|\(?\d+ (?:rows?|records?)\b|(?:sources?|notes?|quelle) ?\d*:"
    r"|(?:generated|exported|printed|created) (?:on|by|at|from)\b|end of |totals?:?$",
    re.IGNORECASE,
)
_MOST_FOOTNOTES = 20


def may_be_footer(row: list[str]) -> bool:
    """Say whether a last row needs a closer look, for which every column must be read."""
    filled = [cell for cell in row if cell.strip()]
    return len(filled) <= 1 or _TOTAL.search(filled[0]) is not None


def may_hold_other_rows(columns: dict[int, Cells], layout: Layout) -> bool:
    """Say, from the first column and any others, whether a row may be blank or a header."""
    if all(cells.null_count for cells in columns.values()) and pc.any(_blank(columns)).as_py():
        return True
    return any(pc.any(_equal_to(row, columns)).as_py() for row in layout["header"])


def _blank(columns: dict[int, Cells]) -> Cells:
    return reduce(pc.and_, (cells.is_null() for cells in columns.values()))


def _equal_to(row: list[str], columns: dict[int, Cells]) -> Cells:
    same = None
    if any(row[index] and cells.type != TEXT_TYPE for index, cells in columns.items()):
        return pa.array([], pa.bool_())
    for index, cells in columns.items():
        here = pc.equal(cells, row[index]) if row[index] else cells.is_null()
        same = here if same is None else pc.and_(same, here)
        if not pc.any(same).as_py():
            break
    return pc.fill_null(same, False)


def data_rows(columns: dict[int, Cells], layout: Layout, warnings: list[str]) -> dict[int, Cells]:
    """Return the columns without blank rows, repeats of the header, footnotes and a total."""

    def leave_out(unwanted: Cells, what: str) -> None:
        nonlocal columns
        if count := pc.sum(unwanted).as_py():
            kept = pc.invert(unwanted)
            columns = {index: cells.filter(kept) for index, cells in columns.items()}
            warnings.append(f"Left out {counted(count, what)}.")

    if all(cells.null_count for cells in columns.values()):
        leave_out(_blank(columns), "blank row")
    if len(columns) > 1:
        for row in layout["header"]:
            leave_out(_equal_to(row, columns), "repeated header row")
    texts = all(cells.type == TEXT_TYPE for cells in columns.values())  # as with any footer
    if texts and len(columns) == len(layout["names"]) > 1:
        end = _end_of_data(columns, layout, warnings)
        columns = {index: cells.slice(0, end) for index, cells in columns.items()}
    first = columns[0]
    if first.type == TEXT_TYPE and (count := pc.sum(is_among(first, _TOTAL_LABELS)).as_py()):
        warnings.append(
            f"Kept {counted(count, 'row')} labelled as a total. If such a row adds up others, "
            "remove it from the file, or sums will count those twice."
        )
    return columns


def _end_of_data(columns: dict[int, Cells], layout: Layout, warnings: list[str]) -> int:
    def filled(row: int) -> list[tuple[int, str]]:
        return [(i, text) for i, cells in columns.items() if (text := cells[row].as_py())]

    end = len(columns[0])
    notes: list[str] = []
    while end > 1 and len(notes) < _MOST_FOOTNOTES and len(row := filled(end - 1)) == 1:
        index, text = row[0]
        above = columns[index].slice(0, min(end // 2, 50)).to_pylist()
        # A sentence under a column of single words or numbers is no value of that column.
        sentence = text.count(" ") >= 3 and not any(" " in (cell or "") for cell in above)
        marked = _FOOTNOTE.match(text) and not any(_FOOTNOTE.match(cell or "") for cell in above)
        if not (sentence or marked):
            break
        notes.insert(0, text)
        end -= 1
    if notes:
        warnings.append(
            f"Left out {counted(len(notes), 'note')} below the table: {examples_of(notes)}."
        )
    if end > 2 and _TOTAL.search(label := (row := filled(end - 1))[0][1]):
        sums = [_adds_up(columns[index].slice(0, end), layout) for index, _ in row[1:]]
        # One match may be chance, unless the label leaves no doubt.
        if any(sums) and (label in _TOTAL_LABELS or all(sums)):
            warnings.append(
                f"Left out the last row, {examples_of([label])}: it adds up the others."
            )
            end -= 1
    return end


def _adds_up(cells: Cells, layout: Layout) -> bool:
    numbers = TypedColumn("", cells, layout).cells
    if numbers.type not in (pa.int64(), pa.float64()):
        return False
    numbers = numbers.cast(pa.float64(), safe=False)
    last, rest = numbers[-1].as_py(), pc.sum(numbers[:-1]).as_py()
    # The total of rounded figures may be a little off.
    return bool(last and rest and abs(last - rest) <= abs(rest) * 0.005)
