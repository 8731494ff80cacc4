"""Reads JSON and JSON Lines as columns of texts."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from sandsmith.core.text import examples_of
from sandsmith.tables.loader.errors import TableError, check_limit
from sandsmith.tables.loader.files import Content, open_text
from sandsmith.tables.loader.layouts import Layout
from sandsmith.tables.loader.texts import native_text, unique_names


def read_document(content: Content, layout: Layout, warnings: list[str]) -> dict[str, list[str]]:
    """Return each field's texts. Nested objects give names such as `address.city`."""
    options = layout["options"]
    columns: dict[str, list[str]] = {}
    count = 0
    with open_text(content, layout["encoding"]) as file:
        if layout["format"] == "jsonl":
            records: Iterable[Any] = (
                _parse_json(line, number) for number, line in enumerate(file, 1) if line.strip()
            )
        else:
            records = _find_records(_parse_json(file.read(), 1), options, warnings)
        for count, record in enumerate(records, 1):
            check_limit(count, "max_rows", options)
            for name, value in _fields(record):
                while len(columns.get(name, ())) == count:  # {"a.b": 1, "a": {"b": 2}}
                    name += "_2"
                if name not in columns:
                    check_limit(len(columns) + 1, "max_columns", options)
                texts = columns.setdefault(name, [])
                texts += [""] * (count - 1 - len(texts))
                if isinstance(value, list):
                    value = json.dumps(value, ensure_ascii=False)
                texts.append(_encodable(native_text(value, options)))
    if not columns:
        raise TableError("It holds no records.")
    # {"address": null} beside {"address": {"city": ...}} is a missing city, and no column itself.
    parents = {name[:i] for name in columns for i, mark in enumerate(name) if mark == "."}
    return {
        name: texts + [""] * (count - len(texts))
        for name, texts in columns.items()
        if name not in parents or any(texts)
    }


def _encodable(text: str) -> str:
    """Spell out half of a surrogate pair, which JSON allows and UTF-8 does not."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def _parse_json(text: str, line: int) -> Any:
    try:
        return json.loads(text.rstrip())
    except json.JSONDecodeError as error:
        where = f"line {line + error.lineno - 1:,}, column {error.colno:,}"
        raise TableError(f"It is not valid JSON at {where}: {error.msg}.") from error
    except ValueError as error:
        raise TableError(f"It is not usable JSON: {error}.") from error


def _fields(record: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(record, list):
        record = {f"column_{position}": value for position, value in enumerate(record, 1)}
    elif not isinstance(record, dict):
        record = {"value": record}
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{key}.")
        else:
            yield _encodable(prefix + key), value


def _find_records(document: Any, options: dict[str, Any], warnings: list[str]) -> Iterable[Any]:
    if isinstance(document, list):
        if len(document) > 1 and _all_of(document, list) and _all_of(document[0], str):
            warnings.append("Took the first list for the column names.")
            return _under_names(document[0], document[1:])
        return document
    if not isinstance(document, dict):
        raise TableError("It holds a single value, not a table.")
    values = list(document.values())
    if _all_of(document.get("columns"), str) and _all_of(document.get("data"), list):
        return _under_names(document["columns"], document["data"])
    if tables := dict(_lists_of_objects(document)):
        key = options.get("sheet") or max(tables, key=lambda name: len(tables[name]))
        if key not in tables:
            raise TableError(f"It has no list {key!r}. It has {examples_of(list(tables), 20)}.")
        if len(tables) > 1 and not options.get("sheet"):
            others = examples_of([name for name in tables if name != key], 10)
            warnings.append(f"Read the list {key!r}, and not {others}. --sheet chooses another.")
        return tables[key]
    if _all_of(values, list):
        if len({len(column) for column in values}) > 1:
            raise TableError("Its lists differ in length, so they are not the columns of a table.")
        return _under_names(list(document), zip(*values, strict=True))
    if _all_of(values, dict):
        labels = dict.fromkeys(label for column in values for label in column)
        if all(label.isdigit() for label in labels):  # pandas' default: {column: {row: value}}
            return ({name: cells.get(row) for name, cells in document.items()} for row in labels)
        warnings.append("Read each top-level key as a row, named in the column 'key'.")
        return ({"key": key, **_renamed_key(row)} for key, row in document.items())
    return [document]


def _renamed_key(row: dict[str, Any]) -> dict[str, Any]:
    return {"key_2" if name == "key" else name: value for name, value in row.items()}


def _all_of(values: Any, kind: type) -> bool:
    return isinstance(values, list) and bool(values) and all(isinstance(v, kind) for v in values)


def _lists_of_objects(document: dict[str, Any]) -> Iterator[tuple[str, list[Any]]]:
    for name, value in _fields(document):
        if isinstance(value, list) and any(isinstance(item, dict) for item in value[:10]):
            yield name, value


def _under_names(names: list[str], rows: Iterable[Any]) -> Iterator[dict[str, Any]]:
    names = unique_names(names)
    for number, row in enumerate(rows, 1):
        if len(row) != len(names):
            raise TableError(f"Row {number:,} has {len(row)} values for {len(names)} columns.")
        yield dict(zip(names, row, strict=True))
