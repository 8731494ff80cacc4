"""`sandsmith chat`."""

from __future__ import annotations

import json as json_text
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sandsmith.cli.data_arguments import DataFiles, NotesFile, check_out, named, read_notes
from sandsmith.cli.data_flags import reading_flags
from sandsmith.cli.options import (
    BaseUrl,
    ConfigFile,
    Debug,
    Json,
    ModelName,
    Quiet,
    SandboxName,
    Verbose,
)
from sandsmith.cli.output import tell
from sandsmith.core.errors import InputError, ServiceError
from sandsmith.core.events import Idle, emit

if TYPE_CHECKING:
    from sandsmith.app.application import Runtime
    from sandsmith.workflows.ask.answer import Answer

_HELP = "Ask a question. /save FILE saves the last answer, /new starts afresh, and /quit ends."


@reading_flags
def chat(
    data: DataFiles,
    notes: NotesFile = None,
    model: ModelName = None,
    base_url: BaseUrl = None,
    sandbox: SandboxName = None,
    config: ConfigFile = None,
    json: Json = False,
    quiet: Quiet = False,
    verbose: Verbose = False,
    debug: Debug = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Answer one question after another. Each may build on the last."""
    from sandsmith.app.log_file import logging_to
    from sandsmith.cli.session import session
    from sandsmith.workflows.ask.sources import fetching, find_tables

    with (
        session(
            config,
            sandbox=sandbox,
            model=model,
            base_url=base_url,
            overrides=reading,
            json=json,
            quiet=quiet,
            verbose=verbose,
            debug=debug,
        ) as runtime,
        logging_to(runtime.config),
    ):
        conversation = Conversation(runtime, named(data), read_notes(notes), json, quiet)
        runtime.loop.call(runtime.parts.warm())
        with fetching(runtime.parts, conversation.data) as fetched:
            tables = find_tables(fetched, runtime.config.data)
        if not quiet:
            tell(f"Tables: {', '.join(tables)}. {_HELP}")
        for line in _lines():
            try:
                conversation.take(line)
            except (InputError, ServiceError) as error:
                tell(f"error: {error}")
            except KeyboardInterrupt:
                tell("Interrupted.")
            emit(Idle())


class Conversation:
    def __init__(
        self,
        runtime: Runtime,
        data: list[str | dict[str, str]],
        notes: str,
        json: bool,
        quiet: bool,
    ) -> None:
        self.data = data
        self._runtime = runtime
        self._notes = notes
        self._json = json
        self._quiet = quiet
        self._last: Answer | None = None

    def take(self, line: str) -> None:
        command, _, rest = line.partition(" ")
        if command == "/new":
            self._last = None
        elif command == "/save":
            self._save(Path(rest.strip()).expanduser())
        elif command.startswith("/"):
            tell(_HELP)
        else:
            self._ask(line)

    def _save(self, path: Path) -> None:
        from sandsmith.cli.answers import save

        if self._last is None:
            raise InputError("There is no answer to save yet.")
        check_out(path, self.data)
        save(self._last, path)

    def _ask(self, question: str) -> None:
        from sandsmith.cli.answers import show_remarks, show_result
        from sandsmith.cli.progress import hearing_notices
        from sandsmith.workflows.ask.answer import answer_fields
        from sandsmith.workflows.ask.follow_up import as_earlier

        runtime = self._runtime
        earlier = as_earlier(runtime.parts, self._last) if self._last else None
        with hearing_notices() as told:
            asking = runtime.ask(question, self.data, notes=self._notes, earlier=earlier)
            answer = runtime.loop.call(asking)
        emit(Idle())
        if self._json:
            print(json_text.dumps(answer_fields(answer)))
        else:
            show_result(answer)
        sys.stdout.flush()
        show_remarks(answer, told, with_tool=not (self._json or self._quiet))
        if answer.status == "answered":
            self._last = answer


def _lines() -> Iterator[str]:
    prompt = "\n> " if sys.stdin.isatty() and sys.stdout.isatty() else ""
    if prompt:
        with suppress(ImportError):  # which gives `input` editing and history
            import_module("readline")
    with suppress(EOFError):
        while (line := input(prompt).strip()) != "/quit":
            if line:
                yield line
