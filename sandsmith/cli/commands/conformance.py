"""`sandsmith conformance`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer
from typer import Argument, Option

from sandsmith.cli.options import BaseUrl, ConfigFile, Debug, Json, Quiet, SandboxName, Verbose

if TYPE_CHECKING:
    from sandsmith.conformance_tests.checks import CheckResult
    from sandsmith.conformance_tests.report import Report


def conformance(
    kind: Annotated[str, Argument(metavar="KIND", help="sandbox, model or validator.")],
    name: Annotated[
        str, Argument(metavar="NAME", help="The plugin; for a model, PROVIDER or PROVIDER:MODEL.")
    ],
    only: Annotated[
        list[str] | None,
        Option(
            "--only", metavar="WORD", help="Run the checks with WORD in their name; repeatable."
        ),
    ] = None,
    junit: Annotated[
        Path | None, Option("--junit", metavar="FILE", help="Also write JUnit XML.")
    ] = None,
    strict: Annotated[bool, Option("--strict", help="Exit 1 if a check is not verified.")] = False,
    probe_address: Annotated[
        str | None,
        Option(
            "--probe-address",
            metavar="HOST:PORT",
            help="A TCP listener of yours that a remote sandbox can reach, to test its network.",
        ),
    ] = None,
    stand_in: Annotated[
        bool,
        Option("--stand-in", help="The service is an imitation: don't judge isolation or limits."),
    ] = False,
    patience: Annotated[
        int,
        Option(
            "--patience",
            metavar="SECONDS",
            min=1,
            max=3600,
            help="How long to wait for something that must happen.",
        ),
    ] = 30,
    config: ConfigFile = None,
    sandbox: SandboxName = None,
    base_url: BaseUrl = None,
    json: Json = False,
    quiet: Quiet = False,
    verbose: Verbose = False,
    debug: Debug = False,
) -> None:
    """Test whether an installed plugin keeps its contract."""
    import sys
    from contextlib import redirect_stdout
    from functools import partial

    from sandsmith.cli.output import print_json
    from sandsmith.cli.session import session
    from sandsmith.conformance_tests.checks import Conditions
    from sandsmith.conformance_tests.installed import run_suite, select

    conditions = Conditions(patience=patience, stand_in=stand_in, probe_address=probe_address)
    with session(
        config, sandbox=sandbox, base_url=base_url, json=json, quiet=quiet, debug=debug
    ) as runtime:
        checks = select(kind, only or ())
        if junit is not None:
            _write(junit, None)
        width = max(len(check.name) for check in checks)
        show = partial(_show, sys.stderr if json else sys.stdout, width, verbose)
        with redirect_stdout(sys.stderr):  # a plugin's own printing is no part of the result
            report = run_suite(
                runtime, kind, name, checks, conditions, None if json and quiet else show
            )
        if junit is not None:
            _write(junit, report.as_junit())
    if json:
        print_json(report.as_json())
    else:
        _summarise(report)
    counts = report.counts()
    if counts["failed"] or (strict and counts["unverified"]):
        raise typer.Exit(1)


def _write(file: Path, content: bytes | None) -> None:
    """Write a file or, with no content, only show that it can be written."""
    from sandsmith.core.errors import InputError

    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        existed = file.exists()
        with file.open("ab" if content is None else "wb") as handle:
            handle.write(content or b"")
        if content is None and not existed:
            file.unlink()
    except OSError as error:
        raise InputError(f"Cannot write {file}: {error.strerror}.") from error


def _show(stream: TextIO, width: int, verbose: bool, result: CheckResult) -> None:
    from sandsmith.cli.output import plain
    from sandsmith.conformance_tests.report import LABELS

    note = "" if result.verdict == "failed" else result.detail
    if verbose:
        note = f"{note or result.check.promise} ({result.seconds:.2f} s)"
    line = f"{result.check.name:<{width}}  {LABELS[result.verdict]:<12}  {note}"
    print(plain(line.rstrip()), file=stream, flush=True)


def _summarise(report: Report) -> None:
    from sandsmith.cli.output import say
    from sandsmith.conformance_tests.report import LABELS

    for outcome in report.outcomes:
        if outcome.verdict == "failed":
            say(f"\nFAILED {outcome.check.name}: {outcome.check.promise}")
            say("  " + outcome.detail.replace("\n", "\n  "))
    totals = ", ".join(f"{n} {LABELS[verdict].lower()}" for verdict, n in report.counts().items())
    say(f"\n{report.kind} {report.name}: {totals}")
