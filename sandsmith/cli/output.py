"""Printing. Text from users, files, models and sandboxes is shown as text, never as markup."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object) -> str:
    """Spell out the characters that a terminal would obey."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], str(text))


def say(text: object = "") -> None:
    """Print a line of the result."""
    print(plain(text))


def tell(text: object) -> None:
    """Print a line that is not part of the result."""
    print(plain(text), file=sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=str))


def print_table(
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    title: str = "",
    right: Sequence[bool] = (),
) -> None:
    """Print a table, with some columns aligned `right`. Cells wrap, and are never cut."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, show_header=any(header))
    for name, is_right in zip(header, right or [False] * len(header), strict=True):
        table.add_column(
            Text(plain(name)), overflow="fold", justify="right" if is_right else "left"
        )
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    console = Console(width=None if sys.stdout.isatty() else 100_000)
    if title:
        console.print(Text(plain(title), style="bold"))
    console.print(table)
