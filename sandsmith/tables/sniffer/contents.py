"""Tells a file's format by its content, and lists the tables that it may hold."""

import re
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from itertools import islice
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from sandsmith.tables.loader.database import SQLITE_SIGNATURE, open_database
from sandsmith.tables.loader.errors import TableError, check_limit
from sandsmith.tables.loader.files import Content, open_bytes, unpack, unpacking
from sandsmith.tables.loader.layouts import LAYOUT_VERSION, Layout
from sandsmith.tables.loader.texts import unique_names
from sandsmith.tables.loader.workbook import Workbook, open_workbook, reading_workbook, sheet_rows
from sandsmith.tables.sniffer.databases import database_tables, sniff_database_table
from sandsmith.tables.sniffer.placement import SAMPLE_ROWS, place_table
from sandsmith.tables.sniffer.text_files import is_regular_text, sniff_text

Packing = list[dict[str, str]]

_LOADER_OPTIONS = (
    *("sheet", "decimal", "date_order", "missing", "skip_bad_rows"),
    *("types", "max_rows", "max_columns"),
)
_DATABASE_OPTIONS = ("max_file_mb", "view_seconds")
_DEEPEST_PACKING = 2
_OTHER_FORMATS = {
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a|.{257}ustar[ \0]": (
        "packed with something other than gzip or zip. Unpack it first"
    ),
    rb"%PDF-": "a PDF. Export the table as CSV",
}
# The folder and the hidden files that macOS and editors add to an archive.
_NOT_CONTENT = re.compile(r"(?:^|/)(?:__MACOSX/|\.[^./]|~\$)|/$")


class Candidate(NamedTuple):
    """A place that may hold a table.

    Attributes:
        sniff: Returns its layout, or raises `TableError`. The layout has `is_prose` if the place
            holds a title or some notes, which count as a table only if nothing else does.
        part: "sheet" or "table" for a part that `--sheet` can name; empty for a whole file.
        prefix: What was put before its own name, to tell an archive's members apart.
    """

    name: str
    sniff: Callable[[], Layout]
    part: str = ""
    visible: bool = True
    prefix: str = ""


def table_name(file_name: str) -> str:
    return PurePosixPath(re.sub(r"(?i)(?<=.)\.gz$", "", file_name)).stem


class Contents:
    """Lists candidates, which can be sniffed until `opened` is closed."""

    def __init__(self, options: dict[str, Any], opened: ExitStack) -> None:
        self._options = options
        self._opened = opened
        self._unpacked = 0

    def of(self, content: Content, name: str, packing: Packing) -> list[Candidate]:
        with open_bytes(content) as file:
            head = file.read(512)
        if not head:
            raise TableError("It is empty. Export the data again.")
        for signature, what in _OTHER_FORMATS.items():
            if re.match(signature, head, re.DOTALL):
                raise TableError(f"It is {what}.")
        if head.startswith(b"\x1f\x8b"):
            return self._gzip(content, name, packing)
        if head.startswith((b"PK\3\4", b"PK\5\6")):
            return self._zip(content, packing)
        if head.startswith(b"\xd0\xcf\x11\xe0"):
            return self._sheets(content, "xls", packing)
        if head.startswith(SQLITE_SIGNATURE):
            return self._database(content, packing)
        is_parquet = head.startswith(b"PAR1\x15")

        def sniff() -> Layout:
            layout = self._layout(packing)
            (_sniff_parquet if is_parquet else sniff_text)(content, self._options, layout)
            if _is_in_zip(packing) and layout["format"] == "csv":
                named_as_table = re.search(r"(?i)\.[ct]sv(\.gz)?$", name)
                layout["is_prose"] = not (named_as_table or is_regular_text(content, layout))
            return layout

        return [Candidate(table_name(name), sniff)]

    def _layout(self, packing: Packing, *more: str) -> Layout:
        kept = {k: self._options[k] for k in (*_LOADER_OPTIONS, *more) if self._options.get(k)}
        if self._options.get("footer_rows") is not None:
            kept["footer_rows"] = self._options["footer_rows"]
        layout: Layout = {"version": LAYOUT_VERSION, "options": kept, "hints": {}, "warnings": []}
        if _is_in_zip(packing):
            kept.pop("sheet", None)  # it named the member, and not a list in its JSON
        return layout | {"packing": packing} if packing else layout

    def _count(self, size: int) -> None:
        self._unpacked += size
        self._check_size()

    def _check_size(self) -> None:
        check_limit(self._unpacked / 1e6, "max_file_mb", self._options)

    def _inside(self, content: Content, name: str, packing: Packing) -> list[Candidate]:
        if len(packing) > _DEEPEST_PACKING:
            raise TableError("It has archives within archives. Unpack it first.")
        return self.of(unpack(content, packing[-1]), name, packing)

    def _gzip(self, content: Content, name: str, packing: Packing) -> list[Candidate]:
        import gzip

        # The size that gzip records wraps at 4 GB, so the stream is measured and not kept.
        if self._options.get("max_file_mb"):
            with open_bytes(content) as file, unpacking():
                stream = gzip.GzipFile(fileobj=file)
                while block := stream.read(1 << 20):
                    self._count(len(block))
        return self._inside(content, name, [*packing, {"format": "gzip"}])

    def _zip(self, content: Content, packing: Packing) -> list[Candidate]:
        import zipfile

        with open_bytes(content) as file, unpacking():
            members = zipfile.ZipFile(file).infolist()
        self._count(sum(member.file_size for member in members))
        names = list(dict.fromkeys(member.filename for member in members))
        if any(re.fullmatch(r"xl/workbook\d*\.xml", name) for name in names):
            return self._sheets(content, "xlsx", packing)
        if {"mimetype", "content.xml"} <= set(names):
            return self._sheets(content, "ods", packing)
        if "[Content_Types].xml" in names:
            raise TableError("It is an Office file but no .xlsx workbook. Save it as .xlsx or CSV.")
        names = [name for name in names if not _NOT_CONTENT.search(name)]
        check_limit(len(names), "max_tables", self._options)
        stems = [table_name(name) for name in names]
        found = []
        for name, stem in zip(names, stems, strict=True):
            if stems.count(stem) > 1:
                stem = "_".join([*PurePosixPath(name).parent.parts, stem])
            try:
                inner = self._inside(content, name, [*packing, {"format": "zip", "member": name}])
            except TableError as error:
                self._check_size()  # that limit is on the whole archive
                inner = [Candidate(stem, partial(_fail, error))]
            prefix = f"{stem}_" if len(names) > 1 else ""
            for one in inner:
                if one.part and (len(inner) > 1 or len(names) == 1):
                    found.append(one._replace(name=prefix + one.name, prefix=prefix + one.prefix))
                else:
                    found.append(one._replace(name=stem, part="table"))
        return found

    def _sheets(self, content: Content, kind: str, packing: Packing) -> list[Candidate]:
        book = self._opened.enter_context(open_workbook(content, kind))

        def sniff(title: str) -> Layout:
            layout = self._layout(packing)
            layout.update(format=kind, sheet=title, sheets=list(book.visible))
            _sniff_sheet(book, self._options, layout)
            return layout

        return [
            Candidate(title, partial(sniff, title), "sheet", visible)
            for title, visible in book.visible.items()
        ]

    def _database(self, content: Content, packing: Packing) -> list[Candidate]:
        database = self._opened.enter_context(open_database(content, self._options))

        def sniff(name: str) -> Layout:
            layout = self._layout(packing, *_DATABASE_OPTIONS)
            sniff_database_table(database, name, layout)
            return layout

        return [Candidate(n, partial(sniff, n), "table") for n in database_tables(database)]


def _is_in_zip(packing: Packing) -> bool:
    return any(step["format"] == "zip" for step in packing)


def _fail(error: TableError) -> Layout:
    raise error


def _sniff_sheet(book: Workbook, options: dict[str, Any], layout: Layout) -> None:
    most = SAMPLE_ROWS + (options.get("skip_rows") or 0)
    with reading_workbook():
        rows = list(islice(sheet_rows(book, layout["sheet"], options), most))
    if not any(rows):
        raise TableError("The sheet is empty.")
    width = max(map(len, rows))
    check_limit(width, "max_columns", options)
    place_table(list(enumerate((r + [""] * (width - len(r)) for r in rows), 1)), options, layout)
    filled = [cells for row in rows if (cells := list(filter(None, row)))]
    if all(len(cells) == 1 for cells in filled):
        # One column is a table if its cells are short and follow each other.
        sentences = sum(cells[0].count(" ") >= 3 for cells in filled)
        gaps = sum(not row for row in rows[layout["skip_rows"] : len(filled)])
        layout["is_prose"] = len(filled) < 3 or (sentences + gaps) * 3 >= len(filled)


def _sniff_parquet(content: Content, options: dict[str, Any], layout: Layout) -> None:
    from pyarrow import parquet, types

    try:
        with open_bytes(content) as file:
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
    clocks = {field.name for field in stored.schema_arrow if types.is_time(field.type)}
    for name, stored_name in zip(layout["names"], names, strict=True):
        if stored_name in clocks:  # a time of day, however much it looks like a duration
            layout["options"]["types"] = {name: "text", **layout["options"].get("types", {})}
