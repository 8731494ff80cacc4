"""`sandsmith data`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from sandsmith.cli.options import ConfigFile, Debug, Json
from sandsmith.cli.reading import reading_flags


@reading_flags
def data(
    path: Annotated[Path, Argument(metavar="DATA", help="A data file.", readable=False)],
    config: ConfigFile = None,
    json: Json = False,
    debug: Debug = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Show how a data file is read: its layout, columns and types."""
    from sandsmith.cli.output import print_json
    from sandsmith.cli.session import session
    from sandsmith.tables import profile, sniff

    with session(config, overrides=reading, json=json, debug=debug) as runtime:
        layout = sniff(path, runtime.config.data)
        found = profile(path, layout)
    print_json({**found.model_dump(), "layout": layout})
