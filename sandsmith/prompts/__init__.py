"""Prompt templates. A file of the same name in `paths.prompts_dir` takes the place of ours."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from jinja2 import ChoiceLoader, FileSystemLoader, PackageLoader, StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment

from sandsmith.core.errors import ConfigError
from sandsmith.core.model import Message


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
