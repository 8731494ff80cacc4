"""`sandsmith doctor`."""

from typing import Annotated

import typer

from sandsmith.cli.options import BaseUrl, ConfigFile, Debug, Json, ModelName, SandboxName

Live = Annotated[
    bool,
    typer.Option("--live", help="Send each model one small request, which a service may bill."),
]


def doctor(
    model: ModelName = None,
    base_url: BaseUrl = None,
    sandbox: SandboxName = None,
    config: ConfigFile = None,
    live: Live = False,
    json: Json = False,
    debug: Debug = False,
) -> None:
    """Check the configuration, the sandbox and the models, and say how to mend what fails."""
    from dataclasses import asdict

    from sandsmith.app.doctor import examine
    from sandsmith.cli.output import print_json, print_table
    from sandsmith.cli.session import session

    with session(
        config, sandbox=sandbox, model=model, base_url=base_url, json=json, debug=debug
    ) as runtime:
        report = runtime.loop.call(examine(runtime, live=live))
    failed = [name for name, health in report if not health.ok]
    if json:
        checks = [{"name": name, **asdict(health)} for name, health in report]
        print_json({"ok": not failed, "checks": checks})
    else:
        print_table(
            ("Check", "", "Found"),
            (
                (name, "ok" if h.ok else "FAILED", f"{h.detail} {h.fix}".strip())
                for name, h in report
            ),
        )
    if failed:
        raise typer.Exit(3 if any(name.startswith(("sandbox", "model")) for name in failed) else 2)
