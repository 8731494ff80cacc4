"""Keeps secrets out of text that is recorded or shown."""

import os
import re
import shlex
from collections.abc import Mapping

from sandsmith.core.config.env_file import env_file
from sandsmith.core.sandbox import SandboxSpec

_SECRET_NAME = re.compile(r"(?i)(key|token|secret|passw(or)?d|credentials?|auth\w*)$")
_LOGIN_IN_ADDRESS = re.compile(r"(?<=://)[^/\s'\"\\]+(?=@)")
_SHORTEST = 6  # masking a value such as `1` or `utf-8` would hide the code and protect nothing


def is_secret_name(name: str) -> bool:
    """Say whether a variable or a setting is named as secrets are."""
    return bool(_SECRET_NAME.search(name))


def host_secrets() -> dict[str, str]:
    """Return the variables of this process and of `.env` that are named as secrets are."""
    host = {**env_file(), **os.environ}
    return {name: value for name, value in host.items() if value and is_secret_name(name)}


def secrets_of(spec: SandboxSpec) -> dict[str, str]:
    """Return, by name, the values that a sandbox is given and the host's own keys."""
    proxied = {name: secret.value for name, secret in spec.secrets.items()}
    return {**host_secrets(), **spec.env, **proxied}


def masked(text: str, secrets: Mapping[str, str]) -> str:
    """Replace each secret, plain or quoted, with its name, and the login in any address."""
    for name, value in sorted(secrets.items(), key=lambda pair: -len(str(pair[1]))):
        if isinstance(value, str) and len(value) >= _SHORTEST:
            for form in (value, repr(value)[1:-1], shlex.quote(value)):
                text = text.replace(form, f"[{name}]")
    return _LOGIN_IN_ADDRESS.sub("***", text)
