"""`sandsmith run`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from sandsmith.cli.options import AllowHosts, ConfigFile, Debug, Json, Quiet, SandboxName, Verbose


def run(
    file: Annotated[
        Path | None, Argument(metavar="FILE", help="A Python file, or - for stdin.")
    ] = None,
    code: Annotated[str | None, Option("--code", "-c", metavar="CODE", help="The code.")] = None,
    inputs: Annotated[
        list[Path] | None,
        Option("--file", metavar="FILE", help="Copy a file into the workspace. Repeatable."),
    ] = None,
    out: Annotated[
        Path | None, Option("--out", metavar="DIR", help="Save the figures in this folder.")
    ] = None,
    timeout: Annotated[float | None, Option(metavar="SECONDS", help="Time limit.")] = None,
    network: Annotated[str | None, Option(metavar="none|all", help="Network access.")] = None,
    allow_hosts: AllowHosts = None,
    sandbox: SandboxName = None,
    config: ConfigFile = None,
    json: Json = False,
    quiet: Quiet = False,
    verbose: Verbose = False,
    debug: Debug = False,
) -> None:
    """Run Python code in a sandbox, with no model."""
    from dataclasses import asdict

    from sandsmith.app.sandbox_handles import BlockingSandbox
    from sandsmith.cli import code_runs
    from sandsmith.cli.output import print_json
    from sandsmith.cli.session import session

    flags = {"timeout_seconds": timeout, "network": network}
    with session(
        config,
        sandbox=sandbox,
        overrides={"sandbox": {key: value for key, value in flags.items() if value is not None}},
        json=json,
        quiet=quiet,
        verbose=verbose,
        debug=debug,
    ) as runtime:
        source = code_runs.read_source(file, code)
        files = code_runs.read_inputs(inputs or [])
        # One run gains nothing from a warm interpreter, so it imports only what it uses.
        hosts = [*runtime.config.sandbox.allow_hosts, *(allow_hosts or ())]
        settings = {"preload": (), "allow_hosts": hosts}
        opened = runtime.loop.call(runtime.open_sandbox(None, settings))
        terminal = code_runs.Terminal()
        with BlockingSandbox(opened, runtime.loop) as box:
            for name, content in files.items():
                box.write(name, content)
            result = box.run(source, on_output=None if json else terminal.show)
        if json:
            print_json(asdict(result))
        else:
            terminal.conclude(result, runtime.config.sandbox, verbose=verbose)
        if out or not (json or quiet):
            code_runs.save_figures(result, out)
    if result.status != "ok":
        raise Exit(1)
