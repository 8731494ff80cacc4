"""The command line: parsing and printing only.

Command modules import nothing heavy until a command runs, so that `--help` stays quick.
"""

import atexit
import gc
import io
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from sandsmith.cli.profile_flag import Profile, add_profile_flag, chosen_profile

# Each command is the function of the same name in `sandsmith.cli.commands.<name>`.
COMMANDS = (
    "ask",
    "chat",
    "data",
    "tools",
    "run",
    "improve",
    "plan",
    "build",
    "batch",
    "eval",
    "config",
    "doctor",
    "pull",
    "build_image",
    "clean",
    "graph",
    "mcp",
    "plugins",
    "new_plugin",
    "conformance",
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"sandsmith {version('sandsmith')}")
        raise typer.Exit


Version = Annotated[
    bool,
    typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
]


def _before_any_command(profile: Profile = None, version: Version = False) -> None:
    chosen_profile.set(profile)


def build(commands: Sequence[str] = COMMANDS) -> typer.Typer:
    cli = typer.Typer(
        help="A language model writes code, validators check it, and a sandbox runs it.",
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    cli.callback()(_before_any_command)
    for name in commands:
        command = getattr(import_module(f"sandsmith.cli.commands.{name}"), name)
        if isinstance(command, typer.Typer):
            cli.add_typer(command, name=name)
        else:
            cli.command()(command)
    add_profile_flag(cli)
    return cli


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # the terminal's encoding may lack a character
        sys.stdout.reconfigure(errors="backslashreplace")
    # Collecting during imports, and again at exit, would be a quarter of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))  # so that sandboxes are closed
    # Setting up every command would take a tenth of a short one's time.
    named = [name for name in COMMANDS if [name.replace("_", "-")] == sys.argv[1:2]]
    build(named or COMMANDS)(prog_name="sandsmith")
