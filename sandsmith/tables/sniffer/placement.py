"""Records where a table sits among the rows of a text file or a sheet."""

from collections import Counter
from typing import Any

from sandsmith.core.text import counted, examples_of
from sandsmith.tables.loader.dates import proven_orders, split_date
from sandsmith.tables.loader.layouts import Layout
from sandsmith.tables.loader.marks import may_hold_marks, without_flag
from sandsmith.tables.loader.numerals import proven_marks, split_numeral
from sandsmith.tables.loader.texts import GAP_WORDS, tidy_text, unique_names
from sandsmith.tables.loader.versions_and_choices import choice_evidence, version_evidence
from sandsmith.tables.sniffer.header import (
    Row,
    find_header,
    header_descriptions,
    header_names,
    row_extent,
)

SAMPLE_ROWS = 500
_HINT_CELLS = 1500


def place_table(
    records: list[tuple[int, Row]], options: dict[str, Any], layout: Layout, last: int = 0
) -> None:
    """Record the header, the names and where the data starts. `last` is the line after the end."""
    rows = [[tidy_text(cell) for cell in row] for _, row in records]
    numbers = [number for number, _ in records] + [last or len(records) + 1]
    start, end = find_header(rows, options)
    header, body = rows[start:end], [row for row in rows[end:] if any(row)]
    lengths = Counter(map(len, body))
    width = max(map(len, header)) if header else lengths.most_common(1)[0][0]
    warn = layout["warnings"].append
    if header and set(lengths) == {width + 1} and _has_row_names(body):
        header = [["", *row] for row in header]
        width += 1
        warn("Each row has one cell more than the header, so the first is taken for its label.")
    elif len(lengths) == 1 and min(lengths) > width >= max(map(row_extent, body)):
        width = min(lengths)  # each row ends in a separator
    header = [row + [""] * (width - len(row)) for row in header]
    written = header_names(header, width)
    layout.update(
        names=unique_names(written),
        header=header,
        skip_rows=numbers[start] - 1,
        data_line=numbers[end],
        hints=_find_hints(body, layout),
    )
    if descriptions := header_descriptions(header):
        described = zip(layout["names"], descriptions, strict=True)
        layout["descriptions"] = {name: text for name, text in described if text not in ("", name)}
    if options.get("skip_rows") is None and (above := [row for row in rows[:start] if any(row)]):
        first = examples_of([next(filter(None, above[0]))])
        warn(
            f"Left out {counted(len(above), 'row')} above the table, starting with {first}. "
            "--skip-rows changes that."
        )
    if options.get("header_rows") is None and not header:
        warn(
            "The first row looks like data, so the columns are named column_1, column_2 and so "
            "on. Pass --header-rows 1 if it is a header."
        )
    elif options.get("header_rows") is None and len(header) > 1:
        warn(f"Read {len(header)} rows as the header. --header-rows changes that.")
    if repeats := [name for name, count in Counter(written).items() if name and count > 1]:
        warn(
            f"Several columns are named {examples_of(repeats)}. Later ones end in _2, _3 and so on."
        )


def _has_row_names(body: list[Row]) -> bool:
    """Recognise R's row numbers, which have no cell in the header."""
    return len(body) > 1 and all(row[0] == str(n) and row[-1] for n, row in enumerate(body, 1))


def _find_hints(body: list[Row], layout: Layout) -> dict[str, str]:
    """Note the conventions that some columns prove, for the columns that prove none."""
    rows = body[: _HINT_CELLS // max(map(len, body), default=1) + 1]
    marks: set[str] = set()
    orders: set[str] = set()
    statistical: set[str] = set()
    for index in range(max(map(len, rows), default=0)):
        texts = {row[index] for row in rows if index < len(row) and row[index]}
        if choice_evidence(texts - GAP_WORDS, layout) or version_evidence(texts - GAP_WORDS):
            continue
        if any(text[0] == ":" for text in texts) and may_hold_marks(list(texts)):
            statistical.add(":")
        texts = {without_flag(text) for text in texts if not text.isdigit()}
        numerals = list(filter(None, map(split_numeral, texts)))
        if len(numerals) * 2 > len(texts):
            marks.update(proven_marks(numerals))
        else:
            orders |= proven_orders(filter(None, map(split_date, texts)))
    found = {"decimal": marks, "date_order": orders, "marks": statistical}
    return {key: values.pop() for key, values in found.items() if len(values) == 1}
