"""What `sandsmith build` reads and prints."""

import os
import re
import sys
import textwrap
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from sandsmith.cli.output import print_table, say, tell
from sandsmith.core.errors import InputError

_LARGEST_SPEC = 200_000  # bytes
_ACTIONS = {"mechanical": "mechanical fix", "fix": "reviewed fix", "give_up": "gave up", None: ""}


def read_spec(given: str | None) -> str:
    """Return the text of the file that `given` names (`-` is stdin), or else `given` itself."""
    if not (given and given.strip()):
        raise InputError("Give a SPEC, as text in quotes or a file, or --resume ID.")
    if given != "-" and not os.path.exists(given):
        if re.fullmatch(r"\S*/\S*|\S+\.\w+", given):
            raise InputError(f"There is no file {given}. Name a file, or give the spec as text.")
        return given
    try:
        with nullcontext(sys.stdin.buffer) if given == "-" else Path(given).open("rb") as file:
            content = file.read(_LARGEST_SPEC + 1)
    except OSError as error:
        raise InputError(f"Cannot read the spec {given}: {error.strerror}.") from error
    if len(content) > _LARGEST_SPEC:
        raise InputError(f"{given} is too long for a spec. Keep to 50,000 characters.")
    wide = content.startswith((b"\xff\xfe", b"\xfe\xff"))
    with suppress(UnicodeDecodeError):
        if "\0" not in (text := content.decode("utf-16" if wide else "utf-8-sig")):
            return text
    raise InputError(f"{given} is not text in UTF-8. Save the spec as plain text.")


def _short(text: str) -> str:
    return textwrap.shorten(text, 90, placeholder=" ...")


def _figures(row: dict[str, Any], priced: bool) -> list[str]:
    tokens = [f"{row[key]:,}" if row[key] else "" for key in ("input_tokens", "output_tokens")]
    speed = row.get("tokens_per_second")
    cost = ["" if row["cost"] is None else f"{row['cost']:.4f}"] if priced else []
    return [f"{row['seconds']:.1f}", *tokens, f"{speed:,.1f}" if speed else "", *cost]


def show_report(result: dict[str, Any]) -> None:
    priced = result["usage"]["cost"] is not None
    header = ["Step", "Seconds", "Tokens in", "Tokens out", "Tokens/s", *["Cost"] * priced]
    rows = [
        [step["name"], *_figures(step, priced), ", ".join(step["models"]), _short(step["note"])]
        for step in result["steps"]
    ]
    total = ["total", *_figures(result["usage"], priced), "", ""]
    print_table([*header, "Model", "Notes"], [*rows, total])
    say()
    print_table(
        ("Attempt", "Generation", "Outcome", "Then", "Why"),
        (
            (
                each["number"],
                each["generation"],
                "passed" if each["reached"] == "passed" else f"{each['reached']} failed",
                _ACTIONS.get(each["action"], each["action"]),
                _short(each["reason"] or "".join(each["errors"][:1])),
            )
            for each in result["attempts"]
        ),
    )
    say()
    added = (f"{name} {version}".strip() for name, version in result["added_packages"].items())
    say(f"Packages that the model added: {', '.join(added) or 'none'}")
    if result["status"] == "done":
        say(f"The project builds and passes its tests: {result['project']}")
    elif result["project"]:
        say(f"Attempt {result['kept_attempt']} got furthest, and is kept in {result['project']}")
    if result["logs"]:
        say(f"Logs: {result['logs']}")
    for error in result["errors"]:
        tell(f"error: {error}")
