"""`sandsmith improve`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from sandsmith.cli.run_flags import RunFlags, with_run_flags


@with_run_flags
def improve(
    flags: RunFlags,
    problem: Annotated[
        str | None, Argument(metavar="[PROBLEM]", help="What the code must do, in quotes.")
    ] = None,
    source: Annotated[
        Path | None, Option("--from", metavar="FILE", help="Start from this Python file.")
    ] = None,
    entry: Annotated[
        str | None, Option(metavar="NAME", help="The function; default solve_problem.")
    ] = None,
    tests: Annotated[Path | None, Option(metavar="FILE", help="Tests for every version.")] = None,
    iterations: Annotated[
        int | None, Option(metavar="N", help="How many versions to ask for; default 3.")
    ] = None,
    prompt: Annotated[
        str | None, Option(metavar="TEXT", help="What to ask for; default 'make it better'.")
    ] = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="Write the result here.")] = None,
    auto: Annotated[
        bool,
        Option("--auto", help="Accept what passes the tests, behaves the same and is no slower."),
    ] = False,
    answer: Annotated[
        str | None,
        Option(metavar="TEXT", help="With --resume: accept, reject, stop or 'feedback: WORDS'."),
    ] = None,
) -> None:
    """Write or take a function, then review better versions of it, with evidence."""
    from sandsmith.cli import reviews
    from sandsmith.cli.code_runs import read_source
    from sandsmith.cli.output import print_json, say, tell
    from sandsmith.cli.resuming import in_terminal, run_session
    from sandsmith.core.config.schema import Config
    from sandsmith.core.errors import InputError
    from sandsmith.workflows.improve.review import read_answer
    from sandsmith.workflows.safe_text import storable

    def inputs(settings: Config, run: str) -> dict[str, Any]:
        if answer is not None:
            raise InputError("--answer goes with --resume ID.")
        if source is None and not (problem or "").strip():
            raise InputError("Give a PROBLEM in quotes, or --from FILE.")
        if out and tests and out.resolve() == tests.resolve():
            raise InputError("--out names the test file. Choose another.")
        given = {
            "problem_description": problem,
            # A checkpoint cannot hold a huge number long enough for the graph to refuse it.
            "max_iterations": iterations and max(-1, min(iterations, 2**31)),
            "improvement_prompt": prompt,
            "initial_code": source and read_source(source, None),
            "entry_point": entry,
            "tests": tests and read_source(tests, None),
            "module_name": source and source.stem,
            "auto": auto,
            "output_path": str(out or settings.path("output_dir") / f"improve-{run}.py"),
        }
        return {key: storable(value) for key, value in given.items() if value is not None}

    with run_session(
        "improve",
        flags,
        inputs,
        for_new_runs={
            "PROBLEM": problem,
            "--from": source,
            "--entry": entry,
            "--tests": tests,
            "--iterations": iterations,
            "--prompt": prompt,
            "--out": out,
        },
    ) as (run, command):
        if answer is not None and read_answer(answer) is None:
            raise InputError("--answer is accept, reject, stop or 'feedback: WORDS'.")
        if answer is not None and run.question and not run.was_paused:
            tell("The run was not at a review, so --answer is not used on a version unseen.")
        elif answer is not None and run.question:
            run.answer(storable(answer))
        if auto and run.question:
            run.answer("auto")
        while (question := run.question) is not None:
            if in_terminal() or not flags.json:
                reviews.show_evidence(question)
            if not in_terminal() or (reply := reviews.ask_reviewer()) is None:
                break
            run.answer(reply)
        result = run.outputs
    if question:
        result |= {"status": "paused", "review": question, "resume": command}
        tell(f"Paused for review. Continue with: {command}")
        tell("Without a terminal, add --auto, or --answer accept|reject|stop|'feedback: WORDS'.")
    if flags.json:
        print_json(result)
    elif result["saved_to"]:
        if not out:
            say(result["code"].rstrip())
        if not flags.quiet:
            accepted = sum(each["decision"] == "accepted" for each in result["history"])
            tell(f"Accepted {accepted} of {len(result['history'])}. Saved {result['saved_to']}")
    for error in result["errors"]:
        tell(f"error: {error}")
    if result["status"] in ("paused", "failed"):
        raise Exit(1)
