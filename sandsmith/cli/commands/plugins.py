"""`sandsmith plugins`."""

from sandsmith.cli.options import ConfigFile, Debug, Json


def plugins(config: ConfigFile = None, json: Json = False, debug: Debug = False) -> None:
    """List the installed plugins, and say why any cannot be used."""
    from sandsmith.cli.output import print_json, print_table
    from sandsmith.cli.session import session

    with session(config, json=json, debug=debug) as runtime:
        found = runtime.plugins
        rows = [
            (entry.kind, entry.name, entry.owner, entry.factory.summary, found.problem(entry))
            for entry in found.entries
        ]
        broken = [("plugin", bad.plugin, bad.owner, "", bad.reason) for bad in found.broken]
    if json:
        keys = ("kind", "name", "package", "summary", "problem")
        print_json([dict(zip(keys, row, strict=True)) for row in (*rows, *broken)])
        return
    print_table(
        ("Kind", "Name", "Package", "Notes"),
        (
            (kind, name, owner, f"UNAVAILABLE: {problem}" if problem else summary)
            for kind, name, owner, summary, problem in (*rows, *broken)
        ),
    )
