"""`sandsmith eval`."""

from sandsmith.cli.batches import (
    CasesFile,
    Jobs,
    MaxModelCalls,
    MaxSandboxes,
    OutFile,
    StartAgain,
    counting,
)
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


def eval(
    cases: CasesFile,
    out: OutFile = None,
    jobs: Jobs = 1,
    max_model_calls: MaxModelCalls = None,
    max_sandboxes: MaxSandboxes = None,
    fresh: StartAgain = False,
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
    from sandsmith.app.answers_file import Record
    from sandsmith.app.batch import Batch, resume
    from sandsmith.app.cases import Case, read_cases
    from sandsmith.app.evaluation import own_registry, score, verdict
    from sandsmith.app.log_file import logging_to
    from sandsmith.cli.output import print_json, print_table
    from sandsmith.cli.session import session

    def on_done(case: Case, record: Record) -> None:
        answers.add(record)
        done[case.key] = record
        finished(verdict(case.expect, record), case.key)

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
        listed = read_cases(cases)
        with own_registry(runtime, cases, out, fresh) as (trial, answers):
            done = resume(listed, answers)
            missing = [case for case in listed if case.key not in done]
            with counting(len(listed), len(done), quiet=quiet, steps=verbose or debug) as finished:
                Batch(trial, missing, on_done).run(jobs, max_model_calls, max_sandboxes)
    totals = {**score(listed, [done[case.key] for case in listed]), "answers": str(answers.path)}
    if json:
        print_json(totals)
        return
    del totals["verdicts"]
    for name in ("right", "wrong", "unanswered"):
        totals[name] = f"{totals[name]} ({totals[name] / totals['cases']:.0%})"
    totals["seconds"] = f"{totals['seconds']:.1f}"
    print_table(("", ""), ((key.replace("_", " "), value) for key, value in totals.items()))
