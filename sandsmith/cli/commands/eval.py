"""`sandsmith eval`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from sandsmith.cli.options import (
    BaseUrl,
    ConfigFile,
    Debug,
    Json,
    ModelName,
    Quiet,
    SandboxName,
    Verbose,
)

CasesFile = Annotated[
    Path, Argument(metavar="CASES", help="A JSON Lines file of questions.", readable=False)
]


def eval(
    cases: CasesFile,
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="Where answers go. Cases already in it are not asked again."),
    ] = None,
    fresh: Annotated[bool, Option("--fresh", help="Start again, and do not resume.")] = False,
    model: ModelName = None,
    base_url: BaseUrl = None,
    sandbox: SandboxName = None,
    config: ConfigFile = None,
    json: Json = False,
    quiet: Quiet = False,
    verbose: Verbose = False,
    debug: Debug = False,
) -> None:
    """Score a model on questions whose answers are known. Run it again to resume."""
    from sandsmith.app import cases as running
    from sandsmith.app.log_file import logging_to
    from sandsmith.cli.output import print_json, print_table, tell
    from sandsmith.cli.session import session

    def on_done(case: running.Case, record: dict[str, Any]) -> None:
        if not quiet:
            place = f"{listed.index(case) + 1}/{len(listed)}"
            tell(f"{place:>7} {running.verdict(case.expect, record):<10} {case.id}")

    with (
        session(
            config,
            sandbox=sandbox,
            model=model,
            base_url=base_url,
            json=json,
            quiet=not verbose,
            verbose=verbose,
            debug=debug,
        ) as runtime,
        logging_to(runtime.config),
    ):
        listed = running.read_cases(cases)
        with running.own_registry(runtime, cases, out, fresh) as (trial, answers):
            records = trial.loop.call(running.answer_all(trial, listed, answers, on_done))
    score = {**running.score(listed, records), "answers": str(answers)}
    if json:
        print_json(score)
        return
    del score["verdicts"]
    for name in ("right", "wrong", "unanswered"):
        score[name] = f"{score[name]} ({score[name] / score['cases']:.0%})"
    score["seconds"] = f"{score['seconds']:.1f}"
    print_table(("", ""), ((key.replace("_", " "), value) for key, value in score.items()))
