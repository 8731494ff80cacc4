"""`sandsmith config`."""

from typing import Annotated

import typer

from sandsmith.cli.options import BaseUrl, ConfigFile, Debug, Json, ModelName, SandboxName
from sandsmith.cli.output import print_json, print_table

config = typer.Typer(help="Show the settings in force, or their JSON Schema.", no_args_is_help=True)


@config.command()
def show(
    key: Annotated[
        str, typer.Argument(metavar="[KEY]", help="One setting or section, such as sandbox.")
    ] = "",
    changed: Annotated[bool, typer.Option("--changed", help="Leave out the defaults.")] = False,
    model: ModelName = None,
    base_url: BaseUrl = None,
    sandbox: SandboxName = None,
    config: ConfigFile = None,
    json: Json = False,
    debug: Debug = False,
) -> None:
    """Show each setting's value and where it comes from. Secrets are hidden."""
    from json import dumps

    from sandsmith.app.config_report import settings_in_force
    from sandsmith.cli.profile_flag import chosen_profile
    from sandsmith.cli.session import flag_settings, reporting
    from sandsmith.core.config.loading import read_layers
    from sandsmith.core.errors import InputError, did_you_mean

    with reporting(json=json, debug=debug):
        flags = flag_settings(sandbox, model, base_url)
        every = settings_in_force(read_layers(config, flags, chosen_profile.get()))
        found = [each for each in every if not key or f"{each.key}.".startswith(f"{key}.")]
        if not found:
            names = {name for each in every for name in (each.key, each.key.partition(".")[0])}
            raise InputError(f"There is no setting '{key}'. {did_you_mean(key, names)}")
    found = [each for each in found if not changed or each.source != "default"]
    if json:
        print_json({each.key: {"value": each.value, "source": each.source} for each in found})
        return
    rows = []
    for each in found:
        text = each.value if isinstance(each.value, str) else dumps(each.value, ensure_ascii=False)
        rows.append((each.key, each.source, text))
    print_table(("Setting", "From", "Value"), rows)


@config.command()
def schema(debug: Debug = False) -> None:
    """Print the JSON Schema of sandsmith.yaml, with the options of the installed plugins."""
    from sandsmith.app.config_report import config_schema
    from sandsmith.cli.session import reporting
    from sandsmith.plugins.manager import Plugins

    with reporting(debug=debug):
        print_json(config_schema(Plugins()))
