"""`sandsmith plan`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from sandsmith.cli.options import AllowHosts
from sandsmith.cli.run_flags import RunFlags, with_run_flags


@with_run_flags
def plan(
    flags: RunFlags,
    task: Annotated[str | None, Argument(metavar="[TASK]", help="The task, in quotes.")] = None,
    files: Annotated[
        list[Path] | None,
        Option("--file", metavar="FILE", help="Copy a file into the workspace. Repeatable."),
    ] = None,
    network: Annotated[
        str | None, Option(metavar="none|all", help="With all, steps can fetch and pip install.")
    ] = None,
    allow_hosts: AllowHosts = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Put the steps' files and the notebook here.")
    ] = None,
    replay: Annotated[
        bool, Option("--replay", help="Repeat steps that had the network, without asking.")
    ] = False,
) -> None:
    """Split a task into steps, run them in one sandbox, and summarise what they found."""
    from sandsmith.cli.output import print_json, tell
    from sandsmith.cli.plans import agrees_to_replay, show_report
    from sandsmith.cli.resuming import run_session
    from sandsmith.core.config.schema import Config
    from sandsmith.core.errors import InputError
    from sandsmith.workflows.safe_text import storable

    def inputs(settings: Config, run: str) -> dict[str, Any]:
        if not (task or "").strip():
            raise InputError("Give a TASK in quotes, or --resume ID.")
        return {
            "task": storable(task),
            "files": [storable(str(file)) for file in files or ()],
            "network": storable(network),
            "output_dir": storable(str(out or settings.path("output_dir") / f"plan-{run}")),
        }

    with run_session(
        "plan",
        flags,
        inputs,
        for_new_runs={"TASK": task, "--file": files or None, "--network": network, "--out": out},
        own_settings={"allow_hosts": allow_hosts},
    ) as (run, command):
        while (question := run.question) and (replay or agrees_to_replay(question)):
            run.answer(True)
        result = run.outputs
    if question:
        result |= {"status": "paused", "question": question, "resume": f"{command} --replay"}
        tell(f"Paused. To run them again and continue: {result['resume']}")
    if flags.json:
        print_json(result)
    elif not question:
        show_report(result)
    if result["status"] != "done":
        raise Exit(1)
