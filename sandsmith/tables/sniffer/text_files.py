"""Works out the layout of a text file: delimited text, JSON or JSON Lines."""

import csv
import json
import re
from itertools import islice
from typing import Any

from sandsmith.tables.loader.errors import TableError, check_limit
from sandsmith.tables.loader.files import Content, open_bytes, open_text
from sandsmith.tables.loader.layouts import Layout
from sandsmith.tables.loader.records import split_records
from sandsmith.tables.sniffer.charsets import find_encoding
from sandsmith.tables.sniffer.dialect import find_dialect
from sandsmith.tables.sniffer.placement import SAMPLE_ROWS, place_table

# JSON under a comment or a code fence is not valid, but it must not pass for CSV.
_JSON_START = (
    r'\s*(?:(?://|#|```).*\n\s*)*(\{\s*["}]|\[\s*([\[\]{"]|([-\d.]+|null|true|false)\s*,))'
)
_FORMATS = "CSV, TSV, xlsx, Parquet, SQLite, JSON or JSON Lines"


def sniff_text(content: Content, options: dict[str, Any], layout: Layout) -> None:
    with open_bytes(content) as raw:
        layout["encoding"] = find_encoding(raw, options.get("encoding"), layout["warnings"])
    # Bytes that do not fit the encoding are reported by the loader.
    with open_text(content, layout["encoding"], "replace") as file:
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
        for line in islice(file, SAMPLE_ROWS):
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
        place_table(records, options, layout, len(lines) + 1)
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


def is_regular_text(content: Content, layout: Layout) -> bool:
    """Say whether delimited text starts with rows of one width, as prose does not."""
    with open_text(content, layout["encoding"], "replace") as file:
        lines = islice(file, layout["data_line"] - 1, layout["data_line"] + 50)
        widths = [len(row) for _, row in split_records(lines, layout, checked=False) if row]
    return len(widths) > 1 and set(widths) == {len(layout["names"])} != {1}
