"""`sandsmith new-plugin`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sandsmith.cli.options import ConfigFile, Debug, Json


def new_plugin(
    kind: Annotated[
        str,
        Argument(
            metavar="KIND",
            help="sandbox, model, validator, recipe, reader, source, project or listener.",
        ),
    ],
    name: Annotated[str, Argument(metavar="NAME", help="The name by which config selects it.")],
    parent: Annotated[
        Path, Option("--dir", metavar="FOLDER", help="Where to put the folder sandsmith-NAME.")
    ] = Path(),
    config: ConfigFile = None,
    json: Json = False,
    debug: Debug = False,
) -> None:
    """Write a plugin package that installs and passes its tests as it stands."""
    import os
    import shlex

    from sandsmith.cli.output import print_json, say
    from sandsmith.cli.session import session
    from sandsmith.scaffold import write_plugin

    with session(config, json=json, debug=debug) as runtime:
        made = write_plugin(kind, name, parent, runtime.plugins)
    if json:
        path = str(made.folder.absolute())
        use = {"setting": made.setting, "command": made.command}
        print_json({"kind": kind, "name": name, "path": path, **use})
        return
    say(f"Wrote {made.folder}. Install and test it:\n")
    # Without a leading "./", pip would look for a package of that name in the index.
    folder = os.path.join(os.curdir, made.folder)
    if made.has_suite:
        say(f"  pip install -e {shlex.quote(folder)}")
        say(f"  sandsmith conformance {kind} {name}\n")
    else:
        say(f"  pip install -e {shlex.quote(f'{folder}[test]')}")
        say(f"  pytest {shlex.quote(folder)}\n")
    if made.setting:
        say(f"Then select it in sandsmith.yaml:\n\n  {made.setting}")
    else:
        say(f"It needs no setting. Try it:\n\n  {made.command}")
