"""`sandsmith mcp`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from sandsmith.cli.options import BaseUrl, ConfigFile, Debug, ModelName, Quiet, SandboxName, Verbose


def mcp(
    root: Annotated[
        Path | None,
        Option(metavar="DIR", help="The only folder that is read; default the working directory."),
    ] = None,
    http: Annotated[bool, Option("--http", help="Serve streamable HTTP, not stdio.")] = False,
    host: Annotated[
        str | None,
        Option(
            metavar="ADDRESS",
            help="For HTTP; default 127.0.0.1. Any but loopback needs SANDSMITH_MCP_TOKEN.",
        ),
    ] = None,
    port: Annotated[
        int | None,
        Option("--port", min=0, max=65535, metavar="PORT", help="For HTTP; default 8765."),
    ] = None,
    model: ModelName = None,
    base_url: BaseUrl = None,
    sandbox: SandboxName = None,
    config: ConfigFile = None,
    quiet: Quiet = False,
    verbose: Verbose = False,
    debug: Debug = False,
) -> None:
    """Serve questions, a Python interpreter and the active tools to MCP clients."""
    import signal
    import sys

    from sandsmith.cli.output import tell
    from sandsmith.cli.session import session
    from sandsmith.core.errors import InputError
    from sandsmith.integrations._root import Root
    from sandsmith.integrations._support import needing
    from sandsmith.models.failures import variable

    # Other commands exit 143, but this is how a server is meant to be stopped.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with session(
        config,
        sandbox=sandbox,
        model=model,
        base_url=base_url,
        quiet=quiet,
        verbose=verbose,
        debug=debug,
    ) as runtime:
        if not http and (host, port) != (None, None):
            raise InputError("--host and --port are for HTTP. Add --http.")
        folder = Root(root, config)
        with needing("mcp"):
            from sandsmith.integrations._mcp.http import serve_http
            from sandsmith.integrations._mcp.server import SandsmithServer
            from sandsmith.integrations._mcp.stdio import serve_stdio

        def ready(where: str) -> None:
            if not quiet:
                tell(f"Serving {folder.folder} on {where}")

        server = SandsmithServer(runtime, folder)
        if http:
            token = variable("SANDSMITH_MCP_TOKEN")
            serve_http(server, host or "127.0.0.1", 8765 if port is None else port, token, ready)
        else:
            ready("stdio")
            serve_stdio(server)
