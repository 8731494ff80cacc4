"""The command line of an exported tool."""

import argparse
import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sandsmith.payloads.runner import call_tool, join_warnings, read_fitting
from sandsmith.tables.binding import bind
from sandsmith.tables.dirt import dirt_warnings
from sandsmith.tables.sniffer.sniff import sniff_tables


def from_text(text: str, kind: str, default: Any) -> Any:
    if kind in ("columns", "list") and not text.startswith("["):
        each = "string" if isinstance(default[0], str) else "number"
        return [from_text(part.strip(), each, None) for part in text.split(",")]
    if kind in ("column", "string"):
        return text
    try:
        return json.loads(text.lower() if kind == "boolean" else text)
    except ValueError:
        raise ValueError(f"{text!r} is not a value of type {kind}.") from None


def main(run: Callable[..., Any], tool: dict[str, Any]) -> None:
    """`tool` has a `title`, `parameters`, the columns of its `tables`, `joins` and `cleans`."""
    defaults = {name: default for name, (_, _, default) in tool["parameters"].items()}
    parser = argparse.ArgumentParser(epilog=f"Parameters: {defaults}".replace("%", "%%"))
    parser.add_argument("data", nargs="+", help="a data file, or TABLE=FILE")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--reading", default="{}", help='JSON, such as {"date_order": "dmy"}')
    given = parser.parse_args()
    try:
        arguments = defaults | dict(_argument(pair, tool["parameters"]) for pair in given.set)
        tables, told = _read(given.data, json.loads(given.reading), tool, arguments)
        title = tool["title"] if arguments == defaults else ""
        outcome = call_tool(run, tables, arguments, title, f"{Path(sys.argv[0]).stem}_")
    except (ValueError, OSError) as error:
        parser.exit(2, f"error: {error}\n")
    for line in (*told, *outcome["warnings"], *(f"saved {name}" for name in outcome["figures"])):
        print(ascii(line)[1:-1], file=sys.stderr)
    print(json.dumps(outcome["result"], indent=2))


def _argument(pair: str, parameters: dict[str, Any]) -> tuple[str, Any]:
    name, _, text = pair.partition("=")
    if name not in parameters:
        raise ValueError(f"There is no parameter '{name}'. There are: {', '.join(parameters)}")
    kind, _, default = parameters[name]
    return name, from_text(text, kind, default)


def _read(
    data: list[str], options: dict[str, Any], tool: dict[str, Any], arguments: dict[str, Any]
) -> tuple[dict[str, Any], list[str]]:
    wanted = {name: dict(columns) for name, columns in tool["tables"].items()}
    needs = next(iter(wanted.values()))  # only a tool for one table takes columns as arguments
    for name, (kind, holds, _) in tool["parameters"].items():
        named = {"column": [arguments[name]], "columns": arguments[name]}.get(kind, ())
        needs |= {column: holds for column in named if needs.get(column, "any") == "any"}
    found = {}
    for given in data:
        name, _, file = ("", "", given) if os.path.exists(given) else given.rpartition("=")
        layouts = sniff_tables(file, options)
        for own, layout in layouts.items():
            found[name if name and len(layouts) == 1 else own] = file, layout
    bound = bind(wanted, {name: layout.get("names") for name, (_, layout) in found.items()})
    tables, told = {}, []
    for (name, columns), own in zip(wanted.items(), bound, strict=True):
        tables[name], notes = read_fitting(*found[own], columns, whole=True, cleans=tool["cleans"])
        told += [f"Using the table {own!r}."] * (len(found) > len(wanted)) + notes
        told += dirt_warnings(tables[name], columns, is_whole=True)
    return tables, [*told, *join_warnings(tables, tool["joins"])]
