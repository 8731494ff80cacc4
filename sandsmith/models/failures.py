"""Reads a service's refusal, and decides which of Sandsmith's errors it is."""

import json
import math
import os
import re
import time
from collections.abc import Iterable, Mapping
from email.utils import parsedate_to_datetime

from sandsmith.core.config.env_file import env_file
from sandsmith.core.errors import (
    ConfigError,
    ContextOverflowError,
    SandsmithError,
    ServiceError,
    TransientError,
)

_OVERFLOW = re.compile(
    r"context[ _](length|size|window)|prompt is too long|maximum (model|prompt) length"
    r"|too many (input )?tokens|input is too long|^request too large$",
    re.IGNORECASE,
)
# Shorter ones, such as the 1 of ?version=1, would blot out ordinary words and numbers.
_SHORTEST_SECRET = 4


class Refusal(ServiceError):
    """A service answered with an error. `text` is its explanation, free of credentials."""

    def __init__(self, where: str, status: int, text: str, wait: float | None = None) -> None:
        asked = f" It asks for a wait of {wait:.0f} s." if wait else ""
        super().__init__(f"HTTP {status} from {where}: {text.rstrip('.') or 'no reason'}.{asked}")
        self.status = status
        self.text = text
        self.wait = wait

    @property
    def is_overflow(self) -> bool:
        sized = self.status in (400, 422, 500) and _OVERFLOW.search(self.text)
        return self.status == 413 or bool(sized)

    def explained(self, *, key: str = "", missing: str = "", context: str = "") -> SandsmithError:
        """Return the error that the contract asks for, ending with the fix for its kind."""
        if self.is_overflow:
            message = f"The prompt does not fit the model's context. {self} {context}"
            return ContextOverflowError(message.strip())
        if self.status in (401, 403):
            return ConfigError(f"{self} {key}".strip())
        if self.status == 404:
            return ServiceError(f"{self} {missing}".strip())
        if self.status == 429 or (self.status >= 500 and self.status != 501):
            return TransientError(str(self), retry_after=self.wait)
        return ServiceError(str(self))


def error_text(body: str, secrets: Iterable[str]) -> str:
    """Return the explanation in an error's body, whether it is JSON or plain text."""
    try:
        found = json.loads(body)
    except (ValueError, RecursionError):
        found = body
    for key in ("error", "detail", "message"):
        if isinstance(found, dict) and found.get(key):
            found = found[key]
    return " ".join(hide(str(found), secrets).split())[:500]


def hide(text: str, secrets: Iterable[str]) -> str:
    """Blot out secrets, which servers and SDKs tend to quote in their errors."""
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "***")
    return re.sub(r"(?<=://)[^/\s@]+@", "***@", text)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that a Retry-After header asks for, as a number or as a date."""
    value = headers.get("retry-after", "")
    try:
        seconds = float(value)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(value).timestamp() - time.time()
        except (ValueError, OverflowError):
            return None
    return max(seconds, 0.0) if math.isfinite(seconds) else None


def variable(name: str) -> str | None:
    """Return a variable from the environment or, failing that, from `.env`."""
    value = os.environ.get(name) or env_file().get(name)
    return (value or "").strip() or None
