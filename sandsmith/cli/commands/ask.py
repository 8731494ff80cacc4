"""`sandsmith ask`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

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

DataFile = Annotated[
    Path, Argument(metavar="DATA", help="A CSV, TSV, xlsx, Parquet or JSON file.", readable=False)
]


@reading_flags
def ask(
    question: Annotated[str, Argument(metavar="QUESTION", help="The question, in quotes.")],
    data: DataFile,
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
    """Answer a question about a data file, with a checked and reusable tool."""
    from sandsmith.app import graphs
    from sandsmith.app.log_file import logging_to
    from sandsmith.cli.answers import show_answer
    from sandsmith.cli.progress import hearing_notices
    from sandsmith.cli.session import session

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
        answer = runtime.loop.call(graphs.ask(runtime, question, data, fresh))
    show_answer(answer, json=json, told=told, quiet=quiet)
