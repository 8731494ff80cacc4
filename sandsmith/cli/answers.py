"""Shows an answer to a person, and saves it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import typer

from sandsmith.cli.output import print_json, print_table, say, tell
from sandsmith.workflows.ask.answer import Answer, answer_fields
from sandsmith.workflows.ask.display import MOST_SHOWN, grids, single_values, spelled


def finish(answer: Answer, *, json: bool, told: set[str], quiet: bool, out: Path | None) -> None:
    """Print and save an answer, and exit with 1 if there is none."""
    if json:
        print_json(answer_fields(answer))
    else:
        show_result(answer)
    show_remarks(answer, told, with_tool=not (json or quiet))
    if answer.status != "answered":
        raise typer.Exit(1)
    if out:
        save(answer, out)


def show_result(answer: Answer) -> None:
    if answer.result is not None:
        _show(answer.result)
        say(answer.method)
        for path in answer.artifacts:
            say(f"Saved {path}")


def show_remarks(answer: Answer, told: set[str], *, with_tool: bool) -> None:
    """Print what is not the result. Warnings that were `told` already are not repeated."""
    for warning in answer.warnings:
        if warning not in told:
            tell(f"warning: {warning}")
    for error in answer.errors:
        tell(f"{answer.status}: {error}")
    if answer.tool and with_tool:
        made = "reused" if answer.reused else "new"
        calls = answer.usage["model_calls"]
        tool = f"{answer.tool.name} v{answer.tool.version}"
        tell(f"Tool {tool} ({made}), trust: {answer.trust}, model calls: {calls}")


def save(answer: Answer, path: Path) -> None:
    from sandsmith.workflows.ask.exports import left_out

    answer.save(path)
    tell(f"Wrote {path}")
    if lacking := left_out(answer, path):
        tell(f"It holds one table. To have {', '.join(lacking)} as well, save as .xlsx or .html.")


def _show(result: Mapping[str, Any]) -> None:
    if singles := single_values(result):
        print_table(("", ""), ((name, spelled(value)) for name, value in singles.items()))
        say()
    for grid in grids(result):
        title = grid.title if len(result) > 1 and grid.header != [grid.title] else ""
        print_table(grid.header, grid.spelled(MOST_SHOWN), title, right=grid.numeric())
        if not grid.rows:
            say("(none)")
        if len(grid.rows) > MOST_SHOWN:
            say(f"... and {len(grid.rows) - MOST_SHOWN:,} more; --out and --json have them all.")
        say()
