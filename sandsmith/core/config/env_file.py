"""The `.env` file in the working directory."""

import os
from collections.abc import Mapping

from sandsmith.core.errors import ConfigError


def env_file() -> Mapping[str, str | None]:
    """Return its variables, without putting them in the environment."""
    if not os.path.isfile(".env"):
        return {}
    from dotenv import dotenv_values

    try:
        return dotenv_values(".env", encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError) as error:
        raise ConfigError("Cannot read .env. It must be a readable UTF-8 file.") from error


def read_variable(name: str) -> str | None:
    """Return a variable, such as an API key, from the environment or else from `.env`."""
    value = os.environ.get(name) or env_file().get(name)
    return (value or "").strip() or None
