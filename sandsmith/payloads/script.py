"""The command line of an exported tool."""

import argparse
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sandsmith.payloads.runner import Unfit, call_tool, check_fit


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


def main(
    run: Callable[..., Any],
    reader_source: str,
    parameters: dict[str, tuple[str, str, Any]],
    columns: dict[str, str],
) -> None:
    defaults = {name: default for name, (_, _, default) in parameters.items()}
    parser = argparse.ArgumentParser(epilog=f"Parameters: {defaults}".replace("%", "%%"))
    parser.add_argument("data", help="a CSV, TSV, xlsx, Parquet or JSON file")
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--reading", default="{}", help='JSON, such as {"date_order": "dmy"}')
    given = parser.parse_args()
    reader: dict[str, Any] = {"__name__": "__main__"}
    exec(reader_source, reader)
    try:
        arguments, needs = dict(defaults), dict(columns)
        for name, _, text in (pair.partition("=") for pair in given.set):
            if name not in parameters:
                raise ValueError(
                    f"There is no parameter '{name}'. There are: {', '.join(defaults)}"
                )
            arguments[name] = from_text(text, parameters[name][0], defaults[name])
        for name, (kind, holds, _) in parameters.items():
            named = {"column": [arguments[name]], "columns": arguments[name]}.get(kind, ())
            needs |= {column: holds for column in named if needs.get(column, "any") == "any"}
        layout = reader["sniff_table"](given.data, json.loads(given.reading))
        df, told = reader["load_table"](given.data, layout)
        check_fit(df, needs)
        outcome = call_tool(run, df, arguments, f"{Path(sys.argv[0]).stem}_")
    except (Unfit, ValueError, OSError) as error:
        parser.exit(2, f"error: {error}\n")
    for line in (*told, *outcome["warnings"], *(f"saved {name}" for name in outcome["figures"])):
        print(ascii(line)[1:-1], file=sys.stderr)
    print(json.dumps(outcome["result"], indent=2))
