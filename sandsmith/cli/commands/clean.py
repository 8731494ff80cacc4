"""`sandsmith clean`."""

from sandsmith.cli.options import ConfigFile, Debug, Json, SandboxName


def clean(
    sandbox: SandboxName = None, config: ConfigFile = None, json: Json = False, debug: Debug = False
) -> None:
    """Remove the sandboxes and day-old drafts that dead runs left. Live runs are untouched."""
    from datetime import timedelta

    from sandsmith.cli.output import print_json, say
    from sandsmith.cli.session import session

    with session(config, sandbox=sandbox, json=json, debug=debug) as runtime:
        removed = runtime.loop.call(runtime.sandboxes.reap())
        drafts = runtime.parts.registry.remove_drafts(timedelta(days=1))
    if json:
        print_json({"sandboxes": removed, "drafts": drafts})
        return
    for name, count in removed.items():
        say(f"{name}: removed {count} orphaned sandbox{'' if count == 1 else 'es'}")
    say(f"drafts: removed {drafts}")
