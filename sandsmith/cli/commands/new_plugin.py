"""`sandsmith new-plugin`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from sandsmith.cli.options import ConfigFile, Debug, Json


def new_plugin(
    kind: Annotated[str, Argument(metavar="KIND", help="sandbox, model or validator.")],
    name: Annotated[str, Argument(metavar="NAME", help="The name by which config selects it.")],
    parent: Annotated[
        Path, Option("--dir", metavar="FOLDER", help="Where to put the folder sandsmith-NAME.")
    ] = Path(),
    config: ConfigFile = None,
    json: Json = False,
    debug: Debug = False,
) -> None:
    """Write a plugin package that installs and passes its suite as it stands."""
    import os
    import shlex

    from sandsmith.cli.output import print_json, say
    from sandsmith.cli.session import session
    from sandsmith.scaffold import write_plugin

    with session(config, json=json, debug=debug) as runtime:
        made = write_plugin(kind, name, parent, runtime.plugins)
    if json:
        path = str(made.folder.absolute())
        print_json({"kind": kind, "name": name, "path": path, "setting": made.setting})
        return
    say(f"Wrote {made.folder}. Install and test it:\n")
    # Without a leading "./", pip would look for a package of that name in the index.
    say(f"  pip install -e {shlex.quote(os.path.join(os.curdir, made.folder))}")
    say(f"  sandsmith conformance {kind} {name}\n")
    say(f"Then select it in sandsmith.yaml:\n\n  {made.setting}")
