"""`sandsmith tools`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from sandsmith.cli.data_arguments import DataFiles, OutFile, check_out, named
from sandsmith.cli.data_flags import reading_flags
from sandsmith.cli.options import ConfigFile, Debug, Json, Quiet, SandboxName, Verbose
from sandsmith.cli.output import print_json, print_table, say, tell

tools = typer.Typer(
    help="List, show, run, approve, retire, import or export tools.", no_args_is_help=True
)

Name = Annotated[str, Argument(metavar="NAME", help="A tool's name.")]


@tools.command("list")
def list_tools(
    everything: Annotated[bool, Option("--all", help="Also draft, rejected and retired.")] = False,
    config: ConfigFile = None,
    json: Json = False,
    debug: Debug = False,
) -> None:
    """List the active tools, and any that await approval."""
    from sandsmith.cli.session import session

    with session(config, json=json, debug=debug) as runtime:
        registry = runtime.parts.registry
        found = [
            registry.summary(tool)
            for tool in registry.tools()
            if everything or tool.status in ("active", "staged")
        ]
    keys = ("name", "version", "status", "trust", "description")
    if json:
        print_json(found)
    elif found:
        print_table([key.title() for key in keys], ([t[key] or "" for key in keys] for t in found))
    else:
        tell("There are no tools yet. `sandsmith ask` makes them.")


@tools.command()
def show(
    name: Name,
    version: Annotated[
        int | None, Option(min=1, max=2**31, help="Default: the active one.")
    ] = None,
    config: ConfigFile = None,
    json: Json = False,
    debug: Debug = False,
) -> None:
    """Show a tool's parameters, provenance, checks and code."""
    from sandsmith.cli.session import session

    with session(config, json=json, debug=debug) as runtime:
        registry = runtime.parts.registry
        tool = registry.get(name, version)
        edited, runs = registry.edited_text(tool), registry.runs(name)
    facts = {**registry.summary(tool), "question": tool.question, "altered": edited is not None}
    if json:
        print_json(
            {**facts, "code": edited or tool.text(), "validation": tool.report, "runs": runs}
        )
        return
    shown = {key: value for key, value in facts.items() if not isinstance(value, dict)}
    shown |= {"checks": ", ".join(tool.report.get("checks", ())), "runs": len(runs)}
    print_table(("", ""), shown.items())
    if parameters := tool.spec.parameters:
        say()
        print_table(
            ("Parameter", "Type", "Default"),
            ((p.name, p.type, repr(p.default)) for p in parameters),
        )
    say(f"\n{edited or tool.text()}")


@tools.command()
@reading_flags
def run(
    name: Name,
    data: DataFiles,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="A parameter. Repeatable.")
    ] = None,
    out: OutFile = None,
    sandbox: SandboxName = None,
    config: ConfigFile = None,
    json: Json = False,
    quiet: Quiet = False,
    verbose: Verbose = False,
    debug: Debug = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Run a tool on some data. No model is needed."""
    from sandsmith.app.log_file import logging_to
    from sandsmith.cli.progress import hearing_notices
    from sandsmith.cli.session import session
    from sandsmith.core.errors import InputError
    from sandsmith.core.events import Idle, emit

    with (
        session(
            config,
            sandbox=sandbox,
            overrides=reading,
            json=json,
            quiet=quiet,
            verbose=verbose,
            debug=debug,
        ) as runtime,
        logging_to(runtime.config),
        hearing_notices() as told,
    ):
        if bad := [pair for pair in settings or () if "=" not in pair]:
            raise InputError(f"--set takes NAME=VALUE, not '{bad[0]}'.")
        given = dict(pair.split("=", 1) for pair in settings or ())
        runtime.loop.call(runtime.parts.warm(runtime.parts.registry.get(name).code))
        from sandsmith.cli.answers import finish
        from sandsmith.workflows.ask.stored_tools import run_tool

        if out:
            check_out(out, named(data))
        answer = runtime.loop.call(run_tool(runtime.parts, name, named(data), given))
        emit(Idle())
        finish(answer, json=json, told=told, quiet=quiet, out=out)


@tools.command()
def approve(
    name: Name, config: ConfigFile = None, json: Json = False, debug: Debug = False
) -> None:
    """Make active a tool that awaits approval (tools.require_approval)."""
    from sandsmith.cli.session import session

    with session(config, json=json, debug=debug) as runtime:
        registry = runtime.parts.registry
        tool = registry.approve(name)
    print_json(registry.summary(tool)) if json else say(f"{name} v{tool.version} is active.")


@tools.command()
def retire(name: Name, config: ConfigFile = None, json: Json = False, debug: Debug = False) -> None:
    """Never serve a tool again. Its file and its runs are kept."""
    from sandsmith.cli.session import session

    with session(config, json=json, debug=debug) as runtime:
        registry = runtime.parts.registry
        tool = registry.move(registry.get(name), "retired")
    print_json(registry.summary(tool)) if json else say(f"{name} v{tool.version} is retired.")


@tools.command("import")
def import_files(
    paths: Annotated[
        list[Path] | None,
        Argument(metavar="[FOLDER]...", help="Folders or files. Default: the registry's own."),
    ] = None,
    config: ConfigFile = None,
    json: Json = False,
    debug: Debug = False,
) -> None:
    """Validate tool files and adopt them. This also rebuilds a lost or damaged index."""
    from collections import Counter
    from dataclasses import asdict

    from sandsmith.app.tool_import import import_tools
    from sandsmith.cli.session import session

    with session(config, json=json, debug=debug) as runtime:
        files = runtime.loop.call(import_tools(runtime.parts, paths or []))
    if json:
        print_json([asdict(each) for each in files])
    else:
        print_table(("File", "Outcome", ""), ((f.file, f.outcome, f.reason) for f in files))
        counts = Counter(each.outcome for each in files)
        tell(", ".join(f"{count} {outcome}" for outcome, count in counts.items()))
    if any(each.is_refused for each in files):
        raise typer.Exit(1)


@tools.command()
def export(
    name: Name,
    out: Annotated[
        Path | None, Option("--out", "-o", metavar="FILE", help="A new file; default stdout.")
    ] = None,
    plain: Annotated[
        bool, Option("--plain", help="Read CSV with pandas, and leave out Sandsmith's reader.")
    ] = False,
    config: ConfigFile = None,
    debug: Debug = False,
) -> None:
    """Write a tool as a script that runs without Sandsmith, and so without a sandbox."""
    from sandsmith.cli.session import session
    from sandsmith.core.errors import InputError
    from sandsmith.workflows.ask.script_export import exported

    with session(config, debug=debug) as runtime:
        script = exported(runtime.parts.registry, name, plain=plain)
        if out is None:
            say(script)
            return
        try:
            with out.open("x", encoding="utf-8") as file:
                file.write(script)
        except OSError as error:
            raise InputError(f"Cannot write {out}: {error.strerror}. Choose another.") from error
    tell(f"Wrote {out}. Run it with: python {out} DATA...{'' if plain else ' [--set NAME=VALUE]'}")
