"""`sandsmith pull`."""

from typing import Annotated

from typer import Argument

from sandsmith.cli.options import BaseUrl, ConfigFile, Debug, Json, Quiet

Name = Annotated[
    str | None, Argument(metavar="[PROVIDER:MODEL]", help="Default: the configured models.")
]


def pull(
    model: Name = None,
    config: ConfigFile = None,
    base_url: BaseUrl = None,
    json: Json = False,
    quiet: Quiet = False,
    debug: Debug = False,
) -> None:
    """Download or update a model of the embedded engine, Ollama or Docker Model Runner."""
    from sandsmith.cli.output import print_json, say
    from sandsmith.cli.session import session

    with session(
        config, model=model, base_url=base_url, json=json, quiet=quiet, debug=debug
    ) as runtime:
        pulled = runtime.loop.call(runtime.models.pull())
    if json:
        print_json([{"model": name, "detail": health.detail} for name, health in pulled])
        return
    for _, health in pulled:
        say(health.detail)
