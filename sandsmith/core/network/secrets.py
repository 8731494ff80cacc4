"""Secrets that stay on the host, and the placeholders that stand for them in a sandbox."""

import base64
import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from sandsmith.core.network.hosts import Pattern, Target

_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_HEADER_VALUE = re.compile(r"[!-~]([ -~]*[!-~])?")


@dataclass(frozen=True)
class Secret:
    """A value that the proxy puts into the headers of requests to `hosts`, and nowhere else."""

    value: str = field(repr=False)
    hosts: tuple[str, ...]


def check_secret(name: str, secret: Secret) -> None:
    """Raise a `ValueError`, which never quotes the value, if the secret cannot be used."""
    if not _VARIABLE.fullmatch(name):
        raise ValueError("a secret's name must be that of a variable, such as API_TOKEN")
    if not _HEADER_VALUE.fullmatch(secret.value):
        raise ValueError(
            f"the value of {name} must fit in an HTTP header: printable ASCII, not empty, and "
            "with no space or line break at either end"
        )
    if not secret.hosts:
        raise ValueError(f"{name} needs hosts: those that its value may be sent to")
    for host in secret.hosts:
        Pattern.parse(host)


def placeholder(name: str) -> str:
    """Return what the code finds in a secret's variable. It says nothing about the value."""
    return f"sandsmith-secret-{hashlib.sha256(name.encode()).hexdigest()[:24]}"


class Secrets:
    """Puts values in place of their placeholders."""

    def __init__(self, secrets: Mapping[str, Secret]) -> None:
        self._entries = [
            (placeholder(name).encode(), secret.value.encode(), [*map(Pattern.parse, secret.hosts)])
            for name, secret in secrets.items()
        ]

    def for_target(self, target: Target) -> dict[bytes, bytes]:
        """Return the values that may go to a target, by placeholder."""
        return {
            stand_in: value
            for stand_in, value, patterns in self._entries
            if any(pattern.matches(target) for pattern in patterns)
        }


def fill_header(text: bytes, values: Mapping[bytes, bytes]) -> bytes:
    """Replace the placeholders in a header's value, also inside `Basic` credentials."""
    scheme, _, encoded = text.partition(b" ")
    if scheme.lower() == b"basic":
        try:
            credentials = base64.b64decode(encoded.strip(), validate=True)
        except ValueError:
            return _replace(text, values)
        if (filled := _replace(credentials, values)) != credentials:
            return scheme + b" " + base64.b64encode(filled)
    return _replace(text, values)


def _replace(text: bytes, values: Mapping[bytes, bytes]) -> bytes:
    for stand_in, value in values.items():
        text = text.replace(stand_in, value)
    return text
