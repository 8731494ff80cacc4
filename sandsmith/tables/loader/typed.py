"""Reads the formats that store each value's type: Parquet and SQLite."""

import json
from datetime import timedelta
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sandsmith.tables.loader.cells import DATE_TYPE, TEXT_TYPE, text_cells, tidy_cells
from sandsmith.tables.loader.database import open_database, stored_rows
from sandsmith.tables.loader.errors import TableError
from sandsmith.tables.loader.files import Content, open_bytes
from sandsmith.tables.loader.layouts import Cells, Layout
from sandsmith.tables.loader.texts import native_text

_ROWS_AT_ONCE = 20_000
_LONGEST_BLOB = 64


def read_database(content: Content, layout: Layout, indexes: list[int]) -> dict[str, Cells]:
    options = layout["options"]
    chunks: list[list[Any]] = [[] for _ in indexes]
    with open_database(content, options) as database:
        rows = stored_rows(database, layout, indexes)
        while batch := list(islice(rows, _ROWS_AT_ONCE)):
            for found, values in zip(chunks, zip(*batch, strict=True), strict=True):
                found.append(_database_chunk(values, options))
    names = (layout["names"][index] for index in indexes)
    return {name: _joined(found, options) for name, found in zip(names, chunks, strict=True)}


def _database_chunk(values: Any, options: dict[str, Any]) -> Any:
    """SQLite lets one column hold values of any types. A mixture is read as texts."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds <= {int}:
        return pa.array(values)
    if kinds <= {int, float}:
        return pa.array([None if value is None else float(value) for value in values])
    if kinds != {str}:
        values = [_blob(v) if isinstance(v, bytes) else native_text(v, options) for v in values]
    return text_cells(values).chunk(0)


def _blob(value: bytes) -> str:
    return f"0x{value.hex()}" if len(value) <= _LONGEST_BLOB else f"<{len(value)} bytes>"


def _joined(chunks: list[Any], options: dict[str, Any]) -> Cells:
    kinds = {chunk.type for chunk in chunks} - {pa.null()}
    if kinds and TEXT_TYPE not in kinds:
        kind = pa.float64() if pa.float64() in kinds else pa.int64()
        return pa.chunked_array([chunk.cast(kind, safe=False) for chunk in chunks], kind)
    texts = [
        chunk
        if chunk.type == TEXT_TYPE
        else text_cells(native_text(value, options) for value in chunk.to_pylist()).chunk(0)
        for chunk in chunks
    ]
    return tidy_cells(pa.chunked_array(texts, TEXT_TYPE))


def read_parquet(
    content: Content, layout: Layout, indexes: list[int], warnings: list[str]
) -> dict[str, Cells]:
    import pyarrow.parquet as parquet

    stored = [layout["stored_names"][index] for index in indexes]
    try:
        with open_bytes(content) as file:
            table = parquet.ParquetFile(file).read(list(dict.fromkeys(stored)), use_threads=False)
    except OSError as error:
        raise TableError(f"It is not a readable Parquet file: {error}") from error
    columns = {}
    for index, name in zip(indexes, stored, strict=True):
        repeat = layout["stored_names"][:index].count(name)
        cells = table.column(table.schema.get_all_field_indices(name)[repeat])
        if zone := getattr(cells.type, "tz", None):
            warnings.append(f"Column {layout['names'][index]!r} is in {zone} time.")
            cells = pc.local_timestamp(cells)
        columns[layout["names"][index]] = _common_type(cells)
    return columns


def _common_type(cells: Cells) -> Cells:
    """Bring Parquet's many types down to the five that other files give."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    kind = cells.type
    if pa.types.is_boolean(kind):
        return cells
    if pa.types.is_integer(kind) and kind != pa.uint64():
        return cells.cast(pa.int64())
    if pa.types.is_floating(kind):
        return cells.cast(pa.float64())
    if pa.types.is_decimal(kind) and kind.scale:
        return cells.cast(pa.string()).cast(pa.float64())
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return cells.cast(DATE_TYPE, safe=False)
    if kind in (pa.string(), TEXT_TYPE):
        cells = cells.cast(TEXT_TYPE)
        return tidy_cells(pc.if_else(pc.equal(cells, ""), pa.scalar(None, TEXT_TYPE), cells))
    return tidy_cells(text_cells(map(_spelled, cells.to_pylist())))


def _spelled(value: Any) -> str | None:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if isinstance(value, bytes):
        return value.decode("utf-8", "backslashreplace")
    return native_text(value, {}) if isinstance(value, timedelta) or value is None else str(value)
