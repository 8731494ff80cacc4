"""What surrounds the commands that can pause: a run is started or found again, and left safely."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sandsmith.app.log_file import logging_to
from sandsmith.app.runs import Run
from sandsmith.cli.output import tell
from sandsmith.cli.profile_flag import chosen_profile
from sandsmith.cli.run_flags import RunFlags
from sandsmith.cli.session import session
from sandsmith.core.config.schema import Config
from sandsmith.core.errors import InputError
from sandsmith.workflows.checkpoints import Checkpoints


@contextmanager
def run_session(
    workflow: str,
    flags: RunFlags,
    inputs: Callable[[Config, str], dict[str, Any]],
    *,
    for_new_runs: Mapping[str, Any],
    own_settings: Mapping[str, Any] | None = None,
) -> Iterator[tuple[Run, str]]:
    """Give a command its run, at the first pause or the end, and the command that resumes it.

    Args:
        flags: A run remembers `--model`, `--base-url`, `--sandbox`, `--config` and its profile.
        inputs: Makes a new run's inputs from the config and the run's id.
        for_new_runs: The values of the flags that cannot go with `--resume`.
        own_settings: Keys of the workflow's config section that have a flag of the same name.
            A run remembers these too.
    """
    resume, config = flags.resume, flags.config
    choices = {"model": flags.model, "base_url": flags.base_url, "sandbox": flags.sandbox}
    choices["profile"] = chosen_profile.get()
    display = {name: getattr(flags, name) for name in ("json", "quiet", "verbose", "debug")}
    chosen: dict[str, Any] = {key: value for key, value in choices.items() if value}
    chosen |= {"config": str(config.absolute())} if config else {}
    own = {key: value for key, value in (own_settings or {}).items() if value}
    if resume is not None:
        with session(config, json=flags.json, debug=flags.debug) as runtime:
            if given := [flag for flag, value in for_new_runs.items() if value is not None]:
                raise InputError(f"A resumed run keeps its own {', '.join(given)}. Give none.")
            home = runtime.config.home
            with Checkpoints(home, workflow).open(resume) as saved:
                chosen = saved.settings | chosen
                own = chosen.pop(workflow, {}) | own
    settings = {**chosen, **display, "overrides": {workflow: own} if own else None}
    file = settings.pop("config", None)
    with session(file and Path(file), **settings) as runtime, logging_to(runtime.config):
        checkpoints = Checkpoints(runtime.config.home if resume is None else home, workflow)
        again = ["--config", str(config)] if config else []
        if profile := runtime.config.profile:
            chosen["profile"] = profile
            again += ["--profile", profile]
        if any(mark in chosen.get("base_url", "") for mark in "@?"):  # it may hold a secret
            again += ["--base-url", "URL"]
            del chosen["base_url"]
        for key in [key for key in own if "://" in str(own[key]) and "@" in own[key]]:
            again += [f"--{key}", "URL"]
            del own[key]
        chosen |= {workflow: own} if own else {}
        name = checkpoints.create(chosen) if resume is None else resume
        command = shlex.join(["sandsmith", workflow, "--resume", name, *again])
        with checkpoints.open(name) as saved:
            run = Run(runtime, workflow, saved)
            try:
                if resume is None:
                    opening = inputs(runtime.config, name)
                    if not flags.quiet:
                        tell(f"{'run':<10} {name}")
                    run.advance(opening)
                elif run.empty:
                    raise InputError(f"Run {name} ended before anything was saved. Start anew.")
                elif run.question is None:
                    run.advance()
                yield run, command
            except BaseException:
                if run.begun:
                    tell(f"The run is saved. Continue it with: {command}")
                elif resume is None:
                    checkpoints.remove(name)
                raise


def in_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def read_line(prompt: str) -> str | None:
    """Ask on stderr, which keeps stdout for the result. `None` is the end of input."""
    print(prompt, end="", file=sys.stderr, flush=True)
    line = sys.stdin.buffer.readline().decode(sys.stdin.encoding, "replace")
    if not line:
        tell("")
    return line.strip() if line else None
