"""Shows an answer to a person. Only here are numbers rounded."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import typer

from sandsmith.cli.output import print_json, print_table, say, tell

if TYPE_CHECKING:
    from sandsmith.workflows.ask.answer import Answer

_MOST_ROWS = 50


def show_answer(answer: "Answer", *, json: bool, told: set[str], quiet: bool = False) -> None:
    """Print an answer, and exit with 1 if there is none. `told` warnings are not repeated."""
    if json:
        print_json(asdict(answer))
    elif answer.result is not None:
        _show(answer.result)
        say(answer.method)
        for path in answer.artifacts:
            say(f"Saved {path}")
    for warning in answer.warnings:
        if warning not in told:
            tell(f"warning: {warning}")
    for error in answer.errors:
        tell(f"{answer.status}: {error}")
    if answer.tool and not (json or quiet):
        made = "reused" if answer.reused else "new"
        calls = answer.usage["model_calls"]
        tool = f"{answer.tool.name} v{answer.tool.version}"
        tell(f"Tool {tool} ({made}), trust: {answer.trust}, model calls: {calls}")
    if answer.status != "answered":
        raise typer.Exit(1)


def _show(result: Mapping[str, Any], title: str = "") -> None:
    plain = {key: value for key, value in result.items() if not _is_table(value)}
    if plain:
        print_table(("", ""), ((key, cell(value)) for key, value in plain.items()), title)
        say()
    for key, value in result.items():
        if key in plain:
            continue
        if isinstance(value, dict) and all(isinstance(row, dict) for row in value.values()):
            value = [{"": label, **row} for label, row in value.items()]
        elif isinstance(value, dict):
            value = [
                {"" if key == "value" else key: label, "value": item}
                for label, item in value.items()
            ]
        header = list(dict.fromkeys(name for row in value for name in row))
        rows = ([cell(row.get(name)) for name in header] for row in value[:_MOST_ROWS])
        print_table(header, rows, key if len(result) > 1 else "")
        if len(value) > _MOST_ROWS:
            say(f"... and {len(value) - _MOST_ROWS:,} more; --json has them all.")
        say()


def _is_table(value: Any) -> bool:
    records = isinstance(value, list) and all(isinstance(row, dict) for row in value)
    return bool(value) and (records or isinstance(value, dict))


def cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.2f}" if 1e4 <= abs(value) < 1e15 else f"{value:.6g}"
    if isinstance(value, list):
        more = f", ... ({len(value):,} in all)" if len(value) > _MOST_ROWS else ""
        return ", ".join(map(cell, value[:_MOST_ROWS])) + more
    if isinstance(value, dict):
        return ", ".join(f"{key}: {cell(item)}" for key, item in value.items())
    return "" if value is None else str(value)
