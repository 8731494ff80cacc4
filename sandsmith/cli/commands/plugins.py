"""`sandsmith plugins`."""

from typing import Annotated

from typer import Option

from sandsmith.cli.options import ConfigFile, Debug, Json


def plugins(
    load: Annotated[
        bool, Option("--load", help="Also import each implementation, to show those that fail.")
    ] = False,
    config: ConfigFile = None,
    json: Json = False,
    debug: Debug = False,
) -> None:
    """List the installed plugins, and say why any cannot be used."""
    from sandsmith.cli.output import print_json, print_table, tell
    from sandsmith.cli.session import session

    with session(config, json=json, debug=debug) as runtime:
        found = runtime.plugins
        problem = found.import_problem if load else found.problem
        rows: list[tuple[str, str, str, str, str | None]] = [
            (entry.kind, entry.name, entry.owner, entry.factory.summary, problem(entry))
            for entry in found.entries
        ]
        rows += [
            ("plugin", silent.plugin, silent.owner, "", silent.reason)
            for silent in (*found.skipped, *found.broken)
        ]
        for warning in found.unknown_disabled():
            tell(f"warning: {warning}")
    if json:
        keys = ("kind", "name", "package", "summary", "problem")
        print_json([dict(zip(keys, row, strict=True)) for row in rows])
        return
    print_table(
        ("Kind", "Name", "Package", "Notes"),
        (
            (kind, name, owner, f"UNAVAILABLE: {reason}" if reason else summary)
            for kind, name, owner, summary, reason in rows
        ),
    )
