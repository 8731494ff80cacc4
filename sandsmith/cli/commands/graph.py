"""`sandsmith graph`."""

from typing import Annotated

from typer import Argument

from sandsmith.cli.options import ConfigFile, Debug


def graph(
    workflow: Annotated[str, Argument(metavar="[WORKFLOW]", help="The workflow's name.")] = "ask",
    config: ConfigFile = None,
    debug: Debug = False,
) -> None:
    """Print a workflow as a Mermaid diagram. No service is contacted."""
    from sandsmith.app.graphs import build_graph
    from sandsmith.cli.output import say
    from sandsmith.cli.session import session

    with session(config, debug=debug) as runtime:
        say(build_graph(runtime, workflow).get_graph().draw_mermaid())
