"""The flags that commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

ConfigFile = Annotated[
    Path | None, Option("--config", metavar="FILE", help="Config file; default sandsmith.yaml.")
]
SandboxName = Annotated[str | None, Option("--sandbox", metavar="NAME", help="Sandbox backend.")]
ModelName = Annotated[
    str | None, Option("--model", metavar="PROVIDER:MODEL", help="The model for every role.")
]
BaseUrl = Annotated[str | None, Option("--base-url", metavar="URL", help="Model server address.")]
AllowHosts = Annotated[
    list[str] | None,
    Option("--allow-host", metavar="HOST", help="Let the sandbox reach this host. Repeatable."),
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show no progress.")]
Verbose = Annotated[
    bool, Option("--verbose", "-v", help="Show each step's time, tokens and model.")
]
Debug = Annotated[bool, Option("--debug", "-d", help="Also show prompts, replies and tracebacks.")]
Resume = Annotated[
    str | None, Option("--resume", metavar="ID", help="Continue the run with this id.")
]
