"""Reads CSV and its kin. Arrow reads a regular file; anything irregular is read line by line."""

import csv
import os
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from sandsmith.tables.loader.basics import FilePath, Layout, TableError
from sandsmith.tables.loader.columns import TEXT_TYPE, Cells, tidy_cells
from sandsmith.tables.loader.grid import gather_columns
from sandsmith.tables.loader.records import NO_DELIMITER, split_records
from sandsmith.tables.loader.rows import may_be_footer, may_hold_other_rows

_BLOCK = 1 << 20
_MOST_THREADS = 8


def read_delimited(
    path: FilePath, layout: Layout, wanted: list[int], warnings: list[str]
) -> dict[int, Cells]:
    """Return the wanted columns and the first, or all if that is needed to tell data rows apart."""
    everything = list(range(len(layout["names"])))
    columns = None
    plain = layout["delimiter"] and layout["delimiter"].isascii() and layout["delimiter"] != " "
    if plain and layout["quote"] and not layout["escape"]:
        some = sorted({0, *wanted})
        if some != everything and may_be_footer(_last_row(path, layout)):
            some = everything
        columns = _read_regular(path, layout, some)
        if columns and some != everything and may_hold_other_rows(columns, layout):
            columns = _read_regular(path, layout, everything)
    return columns or _read_by_line(path, layout, warnings)


def _read_by_line(path: FilePath, layout: Layout, warnings: list[str]) -> dict[int, Cells]:
    start = layout["data_line"]
    with open(path, encoding=layout["encoding"], newline="") as file:
        try:
            records = split_records(islice(file, start - 1, None), layout, start)
            if layout["delimiter"] is None:
                # In a file of one column, an empty line may be a missing value: have it counted.
                records = ((number, row or [""]) for number, row in records)
            return gather_columns(records, layout, warnings)
        except csv.Error as error:
            raise TableError(f"It is not valid CSV: {error}.") from error


def _last_row(path: FilePath, layout: Layout) -> list[str]:
    if not layout["encoding"].startswith("utf-8"):
        return []
    with open(path, "rb") as file:
        file.seek(max(0, os.path.getsize(path) - 65536))
        lines = file.read().decode("utf-8", "replace").rstrip().splitlines()
    return next(split_records(lines[-1:], layout), (0, []))[1]


def _survey(path: FilePath, layout: Layout) -> tuple[bool, int]:
    """Say whether a file has quotes and, if so, count its lines; 0 if Arrow would misread it."""
    with open(path, "rb") as file:
        while block := file.read(_BLOCK):
            if b'"' in block:
                break
        else:
            return False, 0
    # Arrow takes a quote after a space for text, and the standard library for a quote.
    spaced = f'{layout["delimiter"]} "'.encode()
    breaks, tail = 0, b""
    with open(path, encoding=layout["encoding"], newline="") as text:
        native = layout["encoding"].startswith("utf-8")
        while block := text.buffer.read(_BLOCK) if native else text.read(_BLOCK).encode():
            if b" " in block and (spaced in block or spaced in tail[-2:] + block[:2]):
                return True, 0
            breaks += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            tail = tail[-64:] + block
    return True, breaks + 1 - tail[len(tail.rstrip()) :].count(b"\n")


def _read_regular(path: FilePath, layout: Layout, indexes: list[int]) -> dict[int, Cells] | None:
    """Read a file in which each line is one full row. Return None for any other."""
    quoted, lines = _survey(path, layout)
    if quoted and not lines:
        return None
    names = [str(index) for index in range(len(layout["names"]))]
    skipped = layout["data_line"] - 1
    threads = pa.cpu_count()
    # Each thread counts against a sandbox's limit on processes.
    pa.set_cpu_count(min(threads, _MOST_THREADS))
    try:
        with pa.OSFile(os.fsencode(path)) as file:
            table = arrow_csv.read_csv(
                file,
                arrow_csv.ReadOptions(
                    column_names=names,
                    skip_rows=skipped,
                    encoding=layout["encoding"].replace("utf-8-sig", "utf-8"),
                    use_threads=file.size() > 4 * _BLOCK,
                ),
                arrow_csv.ParseOptions(delimiter=layout["delimiter"] or NO_DELIMITER),
                arrow_csv.ConvertOptions(
                    column_types=dict.fromkeys(names, TEXT_TYPE),
                    include_columns=[names[index] for index in indexes],
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
    except pa.ArrowInvalid:
        return None
    finally:
        pa.set_cpu_count(threads)
    if quoted and table.num_rows != lines - skipped:
        return None
    return {index: tidy_cells(table[names[index]]) for index in indexes}
