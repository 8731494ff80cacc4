"""`sandsmith data`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from sandsmith.cli.data_flags import reading_flags
from sandsmith.cli.options import ConfigFile, Debug, Json

if TYPE_CHECKING:
    from sandsmith.core.profile import ColumnProfile

_VALUES_IN_JSON = 20
_SETTINGS = ("format", "sheet", "sheets", "encoding", "delimiter", "skip_rows")
_FORMATS = {
    "csv": "Delimited text",
    "xlsx": "Excel workbook",
    "xls": "Excel 97 workbook",
    "ods": "OpenDocument spreadsheet",
    "sqlite": "SQLite database",
    "parquet": "Parquet",
    "json": "JSON",
    "jsonl": "JSON Lines",
}


@reading_flags
def data(
    path: Annotated[Path, Argument(metavar="DATA", help="A data file.", readable=False)],
    config: ConfigFile = None,
    json: Json = False,
    debug: Debug = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Show how a data file is read: its layout, columns and types."""
    from sandsmith.cli.output import print_json, print_table, say, tell
    from sandsmith.cli.session import session
    from sandsmith.core.text import counted
    from sandsmith.tables import profile, sniff

    with session(config, overrides=reading, json=json, debug=debug) as runtime:
        layout = sniff(path, runtime.config.data)
        found = profile(path, layout)
    if json:
        columns = [
            c.model_dump(exclude={"unusual"}) | {"values": c.values[:_VALUES_IN_JSON]}
            for c in found.columns
        ]
        print_json(
            {
                "rows": found.rows,
                "columns": columns,
                "warnings": found.warnings,
                "layout": {key: layout.get(key) for key in _SETTINGS} | _header(layout),
            }
        )
        return
    say(f"{path}: {counted(found.rows, 'row')}, {counted(len(found.columns), 'column')}")
    say(", ".join(_described(layout)))
    say()
    print_table(
        ("Column", "Type", "Missing", "Distinct", "Values"),
        (
            (
                c.name,
                c.type + " (!)" * bool(c.problem),
                f"{c.missing:,}",
                f"{c.distinct:,}",
                _span(c),
            )
            for c in found.columns
        ),
    )
    for warning in found.warnings:
        tell(f"warning: {warning}")
    for column in found.columns:
        if column.problem:
            meanwhile = "a capable model may clean it" if column.cleanable else "it cannot be used"
            tell(f"(!) {column.problem} Until then, {meanwhile}.")


def _header(layout: dict[str, Any]) -> dict[str, Any]:
    return {"header_rows": len(layout["header"]) if "header" in layout else None}


def _described(layout: dict[str, Any]) -> Iterator[str]:
    yield _FORMATS[layout["format"]]
    if "sheet" in layout:
        yield f"sheet {layout['sheet']!r}"
    if "encoding" in layout:
        yield layout["encoding"]
    if layout.get("delimiter"):
        yield f"separated by {layout['delimiter']!r}"
    if "header" in layout:
        rows, first = len(layout["header"]), layout["skip_rows"] + 1
        yield f"{rows}-row header at line {first}" if rows else "no header"


def _span(column: "ColumnProfile") -> str:
    from sandsmith.core.text import examples_of

    if column.minimum is not None and column.maximum is not None:
        return f"{column.minimum} to {column.maximum}"
    return examples_of(column.values[:3]) + (", ..." if column.distinct > 3 else "")
