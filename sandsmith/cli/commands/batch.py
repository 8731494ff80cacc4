"""`sandsmith batch`."""

from collections import Counter
from contextlib import nullcontext
from typing import Annotated, Any

from typer import Exit, Option

from sandsmith.cli.batches import (
    CasesFile,
    Jobs,
    MaxModelCalls,
    MaxSandboxes,
    OutFile,
    StartAgain,
    counting,
)
from sandsmith.cli.data_flags import reading_flags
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


@reading_flags
def batch(
    cases: CasesFile,
    out: OutFile = None,
    jobs: Jobs = 4,
    max_model_calls: MaxModelCalls = None,
    max_sandboxes: MaxSandboxes = None,
    retry_failed: Annotated[
        bool, Option("--retry-failed", help="Also ask the cases that failed before.")
    ] = False,
    fresh: StartAgain = False,
    model: ModelName = None,
    base_url: BaseUrl = None,
    sandbox: SandboxName = None,
    config: ConfigFile = None,
    json: Json = False,
    quiet: Quiet = False,
    verbose: Verbose = False,
    debug: Debug = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Answer a file of questions, a JSON line each. With --out, run it again to resume."""
    from sandsmith.app.answers_file import Record, line_of, open_answers
    from sandsmith.app.batch import Batch, resume, settings_key
    from sandsmith.app.cases import Case, read_cases
    from sandsmith.app.log_file import logging_to
    from sandsmith.cli.output import print_json, say, tell
    from sandsmith.cli.session import session

    def on_done(case: Case, record: Record) -> None:
        if answers:
            answers.add(record)
        else:
            print(line_of(record), end="", flush=True)
        statuses[record["status"]] += 1
        finished(record["status"], case.problem or ": ".join([case.key, *record["errors"][-1:]]))

    with (
        session(
            config,
            sandbox=sandbox,
            model=model,
            base_url=base_url,
            overrides=reading,
            json=json and out is not None,
            quiet=not verbose,
            verbose=verbose,
            debug=debug,
        ) as runtime,
        logging_to(runtime.config),
    ):
        listed = read_cases(cases, scored=False)
        with open_answers(out) if out else nullcontext() as answers:
            if answers and fresh:
                answers.keep(lambda _: False, setting_aside=False)
            done = resume(listed, answers, retry_failed=retry_failed) if answers else {}
            if {record.get("settings") for record in done.values()} - {
                settings_key(runtime.config)
            }:
                tell(f"warning: {out} has answers from other settings. --fresh asks them again.")
            statuses = Counter(record["status"] for record in done.values())
            missing = [case for case in listed if case.key not in done]
            try:
                with counting(
                    len(listed), len(done), quiet=quiet, steps=verbose or debug
                ) as finished:
                    Batch(runtime, missing, on_done).run(jobs, max_model_calls, max_sandboxes)
            finally:
                if out and (left := len(listed) - statuses.total()):
                    tell(f"{left} of {len(listed)} cases are left. The same command resumes.")
    counts = {status: statuses[status] for status in ("answered", "declined", "failed")}
    summary = ", ".join(f"{count} {status}" for status, count in counts.items())
    if out and json:
        print_json({"cases": len(listed), **counts, "skipped": len(done), "answers": str(out)})
    elif out:
        say(f"{summary}. The answers are in {out}.")
    elif not quiet:
        tell(f"{summary}.")
    if counts["answered"] < len(listed):
        raise Exit(1)
