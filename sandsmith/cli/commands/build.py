"""`sandsmith build`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from sandsmith.cli.options import AllowHosts
from sandsmith.cli.run_flags import RunFlags, with_run_flags


@with_run_flags
def build(
    flags: RunFlags,
    spec: Annotated[
        str | None, Argument(metavar="[SPEC]", help="What to build: text in quotes, or a file.")
    ] = None,
    kind: Annotated[
        str | None, Option(metavar="NAME", help="nextjs (the default), python, or a plugin's.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="A new or empty folder for the project.")
    ] = None,
    registry: Annotated[
        str | None, Option(metavar="URL", help="Fetch packages from this registry.")
    ] = None,
    allow_hosts: AllowHosts = None,
    proxy: Annotated[str | None, Option(metavar="URL", help="Fetch through this proxy.")] = None,
    ca_file: Annotated[
        Path | None, Option(metavar="FILE", help="Trust these certificates when fetching.")
    ] = None,
    allow_scripts: Annotated[
        bool, Option("--allow-scripts", help="Let packages run their own install scripts.")
    ] = False,
) -> None:
    """Turn a written spec into a project that builds and passes its tests."""
    from sandsmith.cli.builds import read_spec, show_report
    from sandsmith.cli.output import print_json
    from sandsmith.cli.resuming import run_session
    from sandsmith.core.config.schema import Config
    from sandsmith.workflows.safe_text import storable

    def inputs(settings: Config, run: str) -> dict[str, Any]:
        folder = out or settings.path("output_dir") / f"build-{run}"
        return {
            "spec": storable(read_spec(spec)),
            "kind": storable(kind),
            "project_dir": storable(str(folder)),
        }

    with run_session(
        "build",
        flags,
        inputs,
        for_new_runs={"SPEC": spec, "--kind": kind, "--out": out},
        own_settings={
            "registry": registry,
            "allow_hosts": allow_hosts,
            "proxy": proxy,
            "ca_file": ca_file and str(ca_file.expanduser().absolute()),
            "allow_scripts": allow_scripts,
        },
    ) as (run, _):
        result = run.outputs
    if flags.json:
        print_json(result)
    else:
        show_report(result)
    if result["status"] != "done":
        raise Exit(1)
