"""Prompt templates. A file of the same name in `paths.prompts_dir` takes the place of ours."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, FileSystemLoader, PackageLoader, StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from sandsmith.core.errors import ConfigError
from sandsmith.core.model import Message

# Templates that were once used. A template whose variables or meaning change gets a new name.
_RETIRED = ("code", "failed_attempt", "intent", "meaning", "second_opinion", "spec", "table")


class Prompts:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._environment = SandboxedEnvironment(
            loader=ChoiceLoader([FileSystemLoader(folder), PackageLoader(__name__)]),
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._environment.filters["json"] = lambda value: json.dumps(value, ensure_ascii=False)

    def unused_overrides(self) -> list[str]:
        """Explain each file in the user's folder that no longer takes a template's place."""
        return [
            f"The prompt template {path} is no longer used. Move your changes into a copy of "
            f"one of the ask_*.j2 templates in {Path(__file__).with_name('templates')}."
            for name in _RETIRED
            if (path := self._folder / f"{name}.j2").exists()
        ]

    def check_overrides(self) -> list[str]:
        """Return the names of the user's templates, or raise if one cannot be compiled."""
        names = sorted(path.name for path in self._folder.glob("*.j2"))
        for name in names:
            try:
                self._environment.get_template(name)
            except (TemplateError, UnicodeDecodeError, OSError) as error:
                path = self._folder / name
                raise ConfigError(f"The prompt template {path} cannot be used: {error}.") from error
        return names

    def render(self, name: str, /, **values: Any) -> list[Message]:
        """Return a template's `{% call message(ROLE) %}` blocks, or all of it as the user's."""
        messages: list[Message] = []

        def message(role: Any, caller: Callable[[], str]) -> str:
            if role not in ("system", "user", "assistant"):
                raise TemplateError(f"a role is system, user or assistant, not {role!r}")
            messages.append(Message(role, caller().strip()))
            return ""

        try:
            text = self._environment.get_template(f"{name}.j2").render(message=message, **values)
        except (TemplateError, UnicodeDecodeError) as error:
            raise ConfigError(
                f"The prompt template {name}.j2 cannot be used: {error}. It is given "
                f"{', '.join(values)}. Mend or remove the copy in {self._folder}."
            ) from error
        return messages or [Message("user", text.strip())]
