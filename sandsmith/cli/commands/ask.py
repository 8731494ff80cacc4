"""`sandsmith ask`."""

from typing import Annotated, Any

from typer import Argument, Option

from sandsmith.cli.data_arguments import DATA_HELP, NotesFile, OutFile, check_out, named, read_notes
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
def ask(
    question: Annotated[str, Argument(metavar="QUESTION", help="The question, in quotes.")],
    data: Annotated[list[str] | None, Argument(metavar="DATA...", help=DATA_HELP)] = None,
    continuing: Annotated[
        bool,
        Option("--continue", "-c", help="Build on the last question, and its data."),
    ] = False,
    notes: NotesFile = None,
    out: OutFile = None,
    fresh: Annotated[bool, Option("--fresh", help="Reuse no tool and no earlier choice.")] = False,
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
    """Answer a question about some data, with a checked and reusable tool."""
    from sandsmith.app.log_file import logging_to
    from sandsmith.cli.progress import hearing_notices
    from sandsmith.cli.session import session
    from sandsmith.core.errors import InputError
    from sandsmith.core.events import Idle, emit

    with (
        session(
            config,
            sandbox=sandbox,
            model=model,
            base_url=base_url,
            overrides=reading,
            json=json,
            quiet=quiet,
            verbose=verbose,
            debug=debug,
        ) as runtime,
        logging_to(runtime.config),
        hearing_notices() as told,
    ):
        runtime.loop.call(runtime.parts.warm())
        from sandsmith.cli.answers import finish
        from sandsmith.workflows.ask.follow_up import latest

        given, earlier = named(data or []), latest(runtime.parts) if continuing else None
        if earlier:
            given, earlier.data = given or earlier.data or [], None
        if not given:
            nothing = "There is no earlier question about files to continue. " * continuing
            raise InputError(f"{nothing}Name a data file after the question.")
        if out:
            check_out(out, given)
        asking = runtime.ask(question, given, fresh=fresh, notes=read_notes(notes), earlier=earlier)
        answer = runtime.loop.call(asking)
        emit(Idle())
        finish(answer, json=json, told=told, quiet=quiet, out=out)
