"""What `batch` and `eval` share: their flags, and the display of their progress."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sandsmith.cli.output import plain, tell

CasesFile = Annotated[
    Path, Argument(metavar="CASES", help="A JSON Lines file of questions.", readable=False)
]
OutFile = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="Where answers go. Cases already in it are not asked again.",
        readable=False,
    ),
]
StartAgain = Annotated[bool, Option("--fresh", help="Start again, and do not resume.")]
Jobs = Annotated[int, Option("--jobs", "-j", metavar="N", min=1, help="Cases at a time.")]
MaxModelCalls = Annotated[
    int | None, Option(metavar="N", min=1, help="Model calls at a time; default one a job.")
]
MaxSandboxes = Annotated[
    int | None, Option(metavar="N", min=1, help="Sandboxes in use at a time; default one a job.")
]


@contextmanager
def counting(
    total: int, done: int, *, quiet: bool, steps: bool
) -> Iterator[Callable[[str, str], None]]:
    """Give a function that reports a finished case by its outcome and a text.

    Each case gets a line. A terminal also gets a bar, unless `steps` are being shown.
    """
    from rich import progress
    from rich.console import Console

    from sandsmith.core.events import Event, Progress, listening

    live = sys.stderr.isatty() and not (quiet or steps)
    bar = progress.Progress(
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        disable=not live,
    )
    task = bar.add_task("", total=total, completed=done)

    def finished(outcome: str, text: str) -> None:
        nonlocal done
        done += 1
        bar.update(task, completed=done, description="")
        if not quiet:
            tell(f"{f'{done}/{total}':>7} {outcome:<10} {text}")

    def hear(event: Event) -> None:
        if isinstance(event, Progress):  # such as a model's download
            share = f" {(event.done or 0) / event.total:.0%}" if event.total else ""
            bar.update(task, description=plain(event.task) + share)

    if done and not quiet:
        tell(f"{done} of {total} cases are done already.")
    bar.start()
    try:
        with listening(hear):
            yield finished
    finally:
        if live:
            bar.stop()
