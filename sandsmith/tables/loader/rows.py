"""Leaves out the rows of a sheet or text file that are not data, and reports each kind."""

import re
from collections.abc import Callable
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from sandsmith.core.text import counted, examples_of
from sandsmith.tables.loader.cells import TEXT_TYPE, is_among
from sandsmith.tables.loader.columns import TypedColumn
from sandsmith.tables.loader.edges import EDGE_ROWS, odd_rows, possible_total_columns
from sandsmith.tables.loader.layouts import Cells, Layout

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


def may_have_other_ends(sample: list[list[str]], layout: Layout) -> bool:
    """Say whether the rows at the table's ends need a closer look, which needs every column."""
    filled = list(filter(None, sample[-1])) if sample else []
    if len(filled) <= 1 or _TOTAL.search(filled[0]) or layout["options"].get("footer_rows"):
        return True
    return bool(odd_rows(sample) or possible_total_columns(sample, layout))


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


def data_rows(
    columns: dict[int, Cells], layout: Layout, warnings: list[str], short: Cells = None
) -> dict[int, Cells]:
    """Return the columns without blank rows, repeats of the header, notes, totals and balances.

    `short` has the line number of each row that had too few cells, and null for the others.
    """

    def keep(choose: Callable[[Cells], Cells]) -> None:
        nonlocal columns, short
        columns = {index: choose(cells) for index, cells in columns.items()}
        short = short and choose(short)

    def leave_out(unwanted: Cells, what: str) -> None:
        if count := pc.sum(unwanted).as_py():
            kept = pc.invert(unwanted)
            keep(lambda cells: cells.filter(kept))
            warnings.append(f"Left out {counted(count, what)}.")

    earlier = len(warnings)
    if all(cells.null_count for cells in columns.values()):
        leave_out(_blank(columns), "blank row")
    if len(columns) > 1:
        for row in layout["header"]:
            leave_out(_equal_to(row, columns), "repeated header row")
    texts = all(cells.type == TEXT_TYPE for cells in columns.values())  # as with any footer
    if (given := layout["options"].get("footer_rows")) is not None:
        keep(lambda cells: cells.slice(0, max(len(cells) - given, 0)))
    elif texts and len(columns) == len(layout["names"]) > 1:
        end = _end_of_data(columns, layout, warnings)
        keep(lambda cells: cells.slice(0, end))
        start, stop = _between_summaries(columns, layout, warnings)
        keep(lambda cells: cells.slice(start, stop - start))
    if lines := short and short.drop_null().to_pylist():
        warnings.insert(
            earlier,
            f"Found {counted(len(lines), 'row')} with too few cells (line {examples_of(lines)}). "
            "The last cells are read as missing.",
        )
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


def _between_summaries(
    columns: dict[int, Cells], layout: Layout, warnings: list[str]
) -> tuple[int, int]:
    """Return where the data starts and stops, between balances or totals under any label."""
    count = len(columns[0])
    places = [*range(min(count, EDGE_ROWS)), *range(max(EDGE_ROWS, count - EDGE_ROWS), count)]
    if not places:
        return 0, 0
    taken = (cells.take(places).fill_null("").to_pylist() for cells in columns.values())
    sample = list(map(list, zip(*taken, strict=True)))

    def adding_up(indexes: list[int], stop: int) -> int:
        return sum(_adds_up(columns[index].slice(0, stop), layout) for index in indexes)

    def label(place: int) -> str:
        return str(next(filter(None, sample[place])))

    odd = odd_rows(sample)
    start, stop = 0, count
    for row in odd:
        if row.place == start and row.is_summary:
            start += 1
    for row in reversed(odd):
        if row.place != stop - count - 1:
            break
        sums = adding_up(row.numbers, stop) if stop > 3 else 0
        if row.is_summary or sums * 2 > len(row.numbers) or sums > 1:
            stop -= 1
        elif row.lacks == "date" and row.numbers and stop > 3:
            warnings.append(
                f"Kept the last row, {examples_of([label(row.place)])}, though only it has no "
                f"date. If it is a balance or a total, pass --footer-rows {-row.place}."
            )
    if stop == count and adding_up(possible_total_columns(sample, layout), stop) > 1:
        stop -= 1
    if left_out := [label(place) for place in (*range(start), *range(stop - count, 0))]:
        warnings.append(
            f"Left out {counted(len(left_out), 'row')} with a balance or a total, and not data: "
            f"{examples_of(left_out)}. --footer-rows 0 keeps every row."
        )
    return start, stop


def _adds_up(cells: Cells, layout: Layout) -> bool:
    # The total of rounded figures may be a little off.
    return _ends_in_sum(TypedColumn("", cells, layout).cells, 0.005)


def _ends_in_sum(numbers: Cells, tolerance: float) -> bool:
    if numbers.type not in (pa.int64(), pa.float64()):
        return False
    last, rest = numbers[-1].as_py(), pc.sum(numbers[:-1]).as_py()
    return bool(last and rest and abs(last - rest) <= abs(rest) * tolerance)


def notes_on_last_value(cells: Cells) -> list[str]:
    """Point out a total in a row that looks like any other. Small numbers add up by chance."""
    if len(cells) - cells.null_count < 4 or not _ends_in_sum(cells, 1e-12):
        return []
    last = cells[-1].as_py()
    if len(f"{abs(last):.10g}".strip("0.")) < 3 or pc.index(cells, last).as_py() < len(cells) - 1:
        return []
    return [
        f"ends in {last:.10g}, which is the sum of the values above it. "
        "If that row is a total or a balance, pass --footer-rows 1."
    ]
