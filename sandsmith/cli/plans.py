"""What `sandsmith plan` prints, and asks."""

import textwrap
from typing import Any

from sandsmith.cli.output import say, tell
from sandsmith.cli.resuming import in_terminal, read_line
from sandsmith.workflows.safe_text import bounded

_FATES = {"done": "done", "failed": "failed", "pending": "not done"}


def agrees_to_replay(question: dict[str, Any]) -> bool:
    tell(question["question"])
    for step in question["steps"]:
        tell(f"  {step}")
    while in_terminal():
        answer = (read_line("Run them again, with their requests? [y/N] ") or "n").lower()
        if answer in ("y", "yes", "n", "no"):
            return answer[0] == "y"
    return False


def show_report(result: dict[str, Any]) -> None:
    """Print the summary or, without one, each step's fate and its own output."""
    if result["summary"]:
        say(result["summary"])
        if numbers := result["unsupported_numbers"]:
            say(f"\nUnchecked: no step produced {'; '.join(numbers)}.")
    else:
        for step in result["steps"]:
            say(f"{step['number']}. {_FATES[step['status']]}: {step['description']}")
            if said := step["output"] or (step["error"] or "").rpartition("\n")[2]:
                say(textwrap.indent(bounded(said, 2000), "   "))
    say()
    for file in (*result["artifacts"], result["notebook"]):
        say(f"Saved {file}")
    for error in result["errors"]:
        tell(f"error: {error}")
