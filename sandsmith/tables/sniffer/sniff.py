"""Works out a file's format and layout."""

import csv
import json
import os
import re
import stat
from collections import Counter
from itertools import islice
from typing import Any

from sandsmith.tables.loader.basics import (
    LAYOUT_VERSION,
    FilePath,
    Layout,
    TableError,
    check_limit,
    counted,
    examples_of,
    tidy_text,
    unique_names,
)
from sandsmith.tables.loader.dates import proven_orders, split_date
from sandsmith.tables.loader.numerals import proven_marks, split_numeral
from sandsmith.tables.loader.records import split_records
from sandsmith.tables.loader.workbook import open_workbook, sheet_rows
from sandsmith.tables.sniffer.charsets import find_encoding
from sandsmith.tables.sniffer.dialect import find_dialect
from sandsmith.tables.sniffer.header import Row, find_header, header_names, row_extent

_SAMPLE_ROWS = 500
_HINT_CELLS = 1500
_LOADER_OPTIONS = (
    *("sheet", "decimal", "date_order", "missing", "skip_bad_rows"),
    *("max_rows", "max_columns"),
)
_OTHER_FORMATS = {
    (b"\xd0\xcf\x11\xe0",): "an old or password-protected Excel file. Save it as plain .xlsx",
    (b"\x1f\x8b", b"BZh91AY", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): "compressed. Unpack it first",
    (b"%PDF-",): "a PDF. Export the table as CSV",
    (b"SQLite format 3",): "a SQLite database. Export a table as CSV",
}
# JSON under a comment or a code fence is not valid, but it must not pass for CSV.
_JSON_START = (
    r'\s*(?:(?://|#|```).*\n\s*)*(\{\s*["}]|\[\s*([\[\]{"]|([-\d.]+|null|true|false)\s*,))'
)
_FORMATS = "CSV, TSV, xlsx, Parquet, JSON or JSON Lines"


def sniff_table(path: FilePath, options: dict[str, Any] | None = None) -> Layout:
    """Return the layout that `load_table` needs. `options` holds any keys of the `data` config."""
    options = options or {}
    kept = {key: options[key] for key in _LOADER_OPTIONS if options.get(key)}
    layout: Layout = {"version": LAYOUT_VERSION, "options": kept, "hints": {}, "warnings": []}
    try:
        head = _read_head(path, options)
        if head.startswith(b"PK\x03\x04"):
            _sniff_workbook(path, options, layout)
        elif head.startswith(b"PAR1\x15"):
            _sniff_parquet(path, options, layout)
        else:
            _sniff_text(path, options, layout)
    except FileNotFoundError:
        raise TableError("There is no such file. Check the path.") from None
    except OSError as error:
        raise TableError(f"It cannot be read: {error.strerror or error}.") from error
    if options.get("sheet") and layout["format"] not in ("xlsx", "json"):
        layout["warnings"].append("The file has no sheets, so --sheet is ignored.")
    return layout


def _read_head(path: FilePath, options: dict[str, Any]) -> bytes:
    status = os.stat(path)
    if stat.S_ISDIR(status.st_mode):
        raise TableError("It is a folder. Name one file.")
    if not stat.S_ISREG(status.st_mode):
        raise TableError("It is a pipe or a device. Save the data to a file first.")
    if not status.st_size:
        raise TableError("It is empty. Export the data again.")
    check_limit(status.st_size / 1e6, "max_file_mb", options)
    with open(path, "rb") as file:
        head = file.read(16)
    for signatures, what in _OTHER_FORMATS.items():
        if head.startswith(signatures):
            raise TableError(f"It is {what}.")
    return head


def _sniff_parquet(path: FilePath, options: dict[str, Any], layout: Layout) -> None:
    import pyarrow.parquet as parquet

    try:
        with open(path, "rb") as file:
            stored = parquet.ParquetFile(file)
            meta, names = stored.metadata, stored.schema_arrow.names
    except (ValueError, OSError, NotImplementedError) as error:
        raise TableError(f"It is not a readable Parquet file: {error}") from error
    names = [name for name in names if not re.fullmatch(r"__index_level_\d+__", name)]
    if not names:
        raise TableError("It has no columns.")
    check_limit(meta.num_rows, "max_rows", options)
    check_limit(len(names), "max_columns", options)
    unpacked = sum(meta.row_group(i).total_byte_size for i in range(meta.num_row_groups))
    check_limit(unpacked / 1e6, "max_file_mb", options)
    layout.update(format="parquet", names=unique_names(names), stored_names=names)


def _sniff_workbook(path: FilePath, options: dict[str, Any], layout: Layout) -> None:
    import zipfile

    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise TableError("It is a damaged workbook or archive. Save or copy it again.") from error
    if not any(re.fullmatch(r"xl/workbook\d*\.xml", member.filename) for member in members):
        raise TableError(
            f"It is an archive but no .xlsx workbook. Unpack it, or save as {_FORMATS}."
        )
    check_limit(sum(member.file_size for member in members) / 1e6, "max_file_mb", options)
    most = _SAMPLE_ROWS + (options.get("skip_rows") or 0)
    with open_workbook(path) as book:
        titles = [sheet.title for sheet in book.worksheets]
        shown = [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]
        asked = options.get("sheet")
        samples = {}
        for title in [_named_sheet(str(asked), titles)] if asked else shown:
            rows = list(islice(sheet_rows(book[title], options), most))
            if any(rows):
                samples[title] = rows
            if sum(len(row) > 1 for row in rows) > 1:  # a table, where a cover sheet has none
                break
        else:
            title = next(iter(samples), None)
    if title is None:
        raise TableError(f"The sheet is empty. --sheet chooses among {examples_of(titles, 20)}.")
    if not asked and (others := [other for other in shown if other != title]):
        layout["warnings"].append(
            f"Read the sheet {title!r}, and not {examples_of(others, 10)}. --sheet chooses another."
        )
    layout.update(format="xlsx", sheet=title, sheets=titles)
    width = max(map(len, samples[title]))
    check_limit(width, "max_columns", options)
    padded = [row + [""] * (width - len(row)) for row in samples[title]]
    _place_table(list(enumerate(padded, 1)), options, layout)


def _named_sheet(asked: str, titles: list[str]) -> str:
    numbered = {str(number): title for number, title in enumerate(titles, 1)}
    known = numbered | {title.strip().casefold(): title for title in titles}
    if title := known.get(asked.strip().casefold()):
        return title
    raise TableError(f"It has no sheet {asked!r}. It has {examples_of(titles, 20)}.")


def _sniff_text(path: FilePath, options: dict[str, Any], layout: Layout) -> None:
    with open(path, "rb") as raw:
        layout["encoding"] = find_encoding(raw, options.get("encoding"), layout["warnings"])
    # Bytes that do not fit the encoding are reported by the loader.
    with open(path, encoding=layout["encoding"], errors="replace", newline="") as file:
        try:
            start = file.read(8192)
        except UnicodeError as error:
            raise TableError(f"It is not {layout['encoding']} text. Check --encoding.") from error
        controls = len(re.findall(r"[\x01-\x08\x0e-\x19]", start)) + start.count("\0") / 10
        if controls > max(2, len(start) / 50) and not options.get("delimiter"):
            raise TableError(f"It is not text. Save the table as {_FORMATS}.")
        if re.match(r"\s*<(\?xml|!doctype|html|table)", start, re.IGNORECASE):
            raise TableError(f"It is HTML or XML. Save the table as {_FORMATS}.")
        file.seek(0)
        if not options.get("delimiter") and re.match(_JSON_START, start):
            first = list(islice(filter(str.strip, file), 2))
            layout["format"] = "jsonl" if len(first) > 1 and _is_json(first[0]) else "json"
            return
        skipped = options.get("skip_rows") or 0
        lines, size = list(islice(file, skipped)), 0
        for line in islice(file, _SAMPLE_ROWS):
            lines.append(line)
            if (size := size + len(line)) > 2_000_000 and len(lines) > skipped + 2:
                break
        whole = not file.read(1)
    if not lines[skipped:]:
        raise TableError("It has no rows" + (" below those skipped." if skipped else "."))
    try:
        layout.update(format="csv", **find_dialect(lines[skipped:], options.get("delimiter")))
        records = [(number, [""]) for number in range(1, skipped + 1)]
        records += split_records(lines[skipped:], layout, skipped + 1, checked=False)
        if not whole and len(records) > skipped + 2:
            records.pop()  # it may be cut short
        check_limit(max(len(row) for _, row in records), "max_columns", options)
        if not skipped and re.match('"?sep=', lines[0]):
            records[0] = 1, []
        _place_table(records, options, layout, len(lines) + 1)
        # A runaway quote above the data would hide rows from the loader's own check.
        list(split_records(lines[skipped : layout["data_line"] - 1], layout, skipped + 1))
    except csv.Error as error:
        raise TableError(f"It is not valid CSV: {error}.") from error


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def _place_table(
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
        hints=_find_hints(body),
    )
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


def _find_hints(body: list[Row]) -> dict[str, str]:
    """Note the decimal mark and date order that the file proves, for columns that prove none."""
    rows = body[: _HINT_CELLS // max(map(len, body), default=1) + 1]
    marks: set[str] = set()
    orders: set[str] = set()
    for index in range(max(map(len, rows), default=0)):
        texts = {row[index] for row in rows if index < len(row) and row[index]}
        texts = {text for text in texts if not text.isdigit()}
        numerals = list(filter(None, map(split_numeral, texts)))
        if len(numerals) * 2 > len(texts):
            marks.update(proven_marks(numerals))
        else:
            orders |= proven_orders(filter(None, map(split_date, texts)))
    found = {"decimal": marks, "date_order": orders}
    return {key: values.pop() for key, values in found.items() if len(values) == 1}
